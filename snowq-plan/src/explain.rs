//! Plans as people read them.

use std::fmt::{self, Display, Formatter};

use crate::window::{Window, WindowFunction};
use crate::{Aggregate, Expr, Node, Plan, Schema, SortKey};

/// A column's name as a query spells it. One that the checker made, such as `sum#2`, is bare too.
pub(crate) fn name(name: &str) -> String {
    let numbered = name.split_once('#').filter(|(_, number)| number.parse::<usize>().is_ok());
    let stem = numbered.map_or(name, |(stem, _)| stem);
    let is_word = stem.chars().all(|c| c.is_alphanumeric() || c == '_');
    let starts_well = stem.starts_with(|c: char| !c.is_numeric());
    if is_word && starts_well { name.to_owned() } else { format!("col({name:?})") }
}

impl Aggregate {
    /// The aggregate in the query language, given the schema of its input.
    pub fn show(&self, input: &Schema) -> String {
        let arguments = list(self.arguments.iter().map(|argument| argument.show(input)));
        format!("{}({arguments})", self.function.name())
    }
}

impl WindowFunction {
    fn show(&self, input: &Schema) -> String {
        match self {
            WindowFunction::Rank(rank) => format!("{}()", rank.name()),
            WindowFunction::Shift { value, rows, is_lead } => {
                let name = if *is_lead { "lead" } else { "lag" };
                format!("{name}({}, {})", value.show(input), rows.show(input))
            }
            WindowFunction::Framed { aggregate, is_distinct, frame: [first, last] } => format!(
                "{}.rows({}..{})",
                aggregate.show(input).replacen(
                    '(',
                    if *is_distinct { "_distinct(" } else { "(" },
                    1
                ),
                first.as_ref().map_or(String::new(), |first| first.show(input)),
                last.as_ref().map_or(String::new(), |last| format!("={}", last.show(input)))
            ),
        }
    }
}

fn sort_keys(keys: &[SortKey], input: &Schema) -> String {
    list(keys.iter().map(|key| match name(&input[key.column].name) {
        name if key.descending => format!("desc({name})"),
        name => name,
    }))
}

pub(crate) fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

impl Plan {
    fn headline(&self) -> String {
        let input = self.inputs.first().map_or(&self.schema, |input| &input.schema);
        let named = |(at, text): (usize, String)| match name(&self.schema[at].name) {
            name if name == text => name,
            name => format!("{name} = {text}"),
        };
        let show = |expr: &Expr| expr.show(input);
        match &self.node {
            Node::Scan { name: source, .. } => {
                let columns = list(self.schema.iter().map(|field| name(&field.name)));
                format!("Scan {} [{columns}]", source.escape_debug())
            }
            Node::Extension { name: extension, options, .. } => {
                let options = options.iter().map(|(key, value)| format!("{} = {value}", name(key)));
                format!("Extension {} [{}]", extension.escape_debug(), list(options))
            }
            Node::Join { kind, keys, condition, keeps_order, .. } => {
                let [left, right] = [0, 1].map(|side| &self.inputs[side].schema);
                let key = |&(l, r): &(usize, usize)| {
                    format!("{} == {}", name(&left[l].name), name(&right[r].name))
                };
                let both = Schema::new(left.iter().chain(right.iter()).cloned());
                let condition =
                    condition.as_ref().map(|condition| format!(" if {}", condition.show(&both)));
                format!(
                    "Join {kind:?} on [{}]{}{}",
                    list(keys.iter().map(key)),
                    condition.unwrap_or_default(),
                    if *keeps_order { " in the left's order" } else { "" }
                )
            }
            Node::Sort { keys, top } => {
                let keys = sort_keys(keys, input);
                match &top[..] {
                    [] => format!("Sort [{keys}]"),
                    top => format!(
                        "TopK {} by [{keys}]",
                        Vec::from_iter(top.iter().map(show)).join(" + ")
                    ),
                }
            }
            Node::Window(Window { partition, order, functions, top }) => {
                let functions = functions.iter().map(|function| function.show(input));
                let top =
                    top.as_ref().map(|(rank, k)| format!(" top {} by {}", show(k), rank.name()));
                format!(
                    "Window over [{}] by [{}] of [{}]{}",
                    list(partition.iter().map(|&column| name(&input[column].name))),
                    sort_keys(order, input),
                    list((input.len()..).zip(functions).map(named)),
                    top.unwrap_or_default()
                )
            }
            Node::Limit { offset, count } => {
                let part = |word, number: &Option<Expr>| {
                    number.as_ref().map_or(String::new(), |n| format!("{word}{}", show(n)))
                };
                format!("Limit{}{}", part(" ", count), part(" after ", offset))
            }
            Node::Concat => "Concat".to_owned(),
            Node::Shared { id, .. } => format!("Shared #{id}"),
            Node::Scalars { first } => {
                let numbered = input.iter().zip(*first..);
                let all =
                    numbered.map(|(field, number)| format!("${number} = {}", name(&field.name)));
                format!("Scalars [{}]", list(all))
            }
            Node::Filter { predicate } => format!("Filter {}", show(predicate)),
            Node::Project { columns } => {
                format!("Project [{}]", list(columns.iter().map(show).enumerate().map(named)))
            }
            Node::HashAggregate { keys, aggregates } => {
                let outputs = list(aggregates.iter().map(|aggregate| aggregate.show(input)));
                let keys = list(keys.iter().map(show).enumerate().map(named));
                format!("HashAggregate by [{keys}] of [{outputs}]")
            }
        }
    }

    fn draw(&self, f: &mut Formatter<'_>, indent: &str) -> fmt::Result {
        f.write_str(&self.headline())?;
        for (at, input) in self.inputs.iter().enumerate() {
            let (branch, rail) =
                if at + 1 == self.inputs.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            write!(f, "\n{indent}{branch}")?;
            input.draw(f, &format!("{indent}{rail}"))?;
        }
        Ok(())
    }
}

/// Draws the tree of operators, the last to run at the top.
impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.draw(f, "")
    }
}

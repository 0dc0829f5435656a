//! `snowq query --emit rust`: a whole program that answers a query.
//!
//! A struct's fields differ from the columns that the query was written for: they have Rust's
//! names, and types where the file has none. Each choice of that kind is tried on the checker that
//! the macro uses. Where none serves, a `let` before the query gives it the table that it expects.

use std::collections::HashSet;

use snowq::ExecutionContext;
use snowq::format::csv::RawCsv;
use snowq::plan::definition::{Binding, Chain, Query, StepKind};
use snowq::plan::{Field, Node, Plan, Schema, Type, Usage, check, field_name};

use super::row::{Needs, Row};
use super::{layout, names};
use crate::census::Census;
use crate::report::{Failure, print_notes};
use crate::typed::Table;

/// The types that a column with no values may be given, in the order that they are tried.
const GUESSES: [Type; 6] =
    [Type::String, Type::Int64, Type::Double, Type::Bool, Type::Date, Type::Timestamp];

/// Locals of `main`, which no table's variable may hide.
const LOCALS: [&str; 2] = ["answer", "options"];

/// The program for `query`, which is written as `text` and is known to fit `tables`.
pub fn program(
    ctx: &ExecutionContext,
    text: &str,
    query: &Query,
    tables: &mut [Table],
) -> Result<String, Failure> {
    let (mentions, usage) = (Mentions::of(query), Usage::of(query));
    let mut used = Vec::from_iter(tables.iter_mut().filter(|t| mentions.tables.contains(&*t.name)));
    let mut declared = Vec::new();
    for table in &mut used {
        if field_name::RESERVED.contains(&table.name.as_str()) {
            let hint = "give it another with --table NAME=PATH";
            return Err(Failure::Usage(format!(
                "`{}` is no name for a table in Rust; {hint}",
                table.name
            )));
        }
        table.require_a_column()?;
        let name = table.name.clone();
        let is_used =
            |column: &str| usage.may_read(&name, column) || mentions.dropped.contains(column);
        // A struct has a field, and `drop` must leave a column.
        let is_kept = |column: &str| is_used(column) && !mentions.dropped.contains(column);
        let spare = table
            .readable()
            .map(|field| field.name.clone())
            .find(|name| !mentions.dropped.contains(&**name));
        let spare = spare.filter(|_| !table.readable().any(|field| is_kept(&field.name)));
        let is_needed = |column: &str| is_used(column) || spare.as_deref() == Some(column);
        // A struct has a name that the header repeats only together with its repeats.
        let repeats = table.header().map(RawCsv::repeats).unwrap_or_default();
        let repeats = repeats.iter().filter(|(first, _)| is_needed(first));
        let repeats = HashSet::<&str>::from_iter(repeats.map(|(_, repeat)| repeat.as_str()));
        let census = Census::take(ctx, table, |name| is_needed(name) || repeats.contains(name))?;
        let mut fields = Vec::from_iter(census.columns.into_iter().map(|(field, _)| field));
        fields.iter_mut().for_each(|field| field.nullable |= field.ty == Type::Null);
        let stand_ins = table
            .schema()
            .iter()
            .filter(|field| table.unreadable(&field.name).is_some() && is_used(&field.name));
        fields.extend(stand_ins.cloned());
        declared.push(check::Table::new(name, Schema::new(fields)));
    }
    let used = Vec::from_iter(used.into_iter().map(|table| &*table));
    if check::check(query, &declared, &[]).is_err() {
        // The query does something that only a nullable column allows.
        edit_fields(&mut declared, |field| field.nullable = true);
    }
    guess_types(ctx, query, &used, &mut declared)?;
    let expected = check::check(query, &declared, &[]).map_err(snowq::Error::from)?.plan;

    let table_names = Vec::from_iter(used.iter().map(|table| table.name.as_str()));
    let structs = used.iter().zip(&declared).zip(names::structs(&table_names));
    let rows = Vec::from_iter(structs.map(|((table, declared), name)| {
        let own = declared.schema.iter().filter(|field| table.unreadable(&field.name).is_none());
        let typed = own.map(|field| match field.ty {
            Type::Null => Field::nullable(&field.name, Type::Double),
            _ => field.clone(),
        });
        Row::new(table, name, &Vec::from_iter(typed))
    }));
    let variables = names::snake_case(&table_names, "table", &LOCALS);
    let is_direct = reads_alike(query, &rows, &expected);
    let lets = rows.iter().zip(&declared).zip(&variables);
    let lets =
        lets.filter_map(|((row, declared), variable)| adapter(row, declared, variable, is_direct));
    let body = layout::body(&Vec::from_iter(lets), text, &last_steps(&expected.schema));
    // Names in the query, and those of the result, become identifiers as they are.
    let is_ascii = body.is_ascii() && expected.schema.iter().all(|field| field.name.is_ascii());
    assemble(&rows, &variables, &body, is_ascii)
}

fn assemble(
    rows: &[Row],
    variables: &[String],
    body: &str,
    is_ascii: bool,
) -> Result<String, Failure> {
    let variables = Vec::from_iter(variables.iter().map(|name| names::ident(name)));
    let mut needs = Needs::default();
    needs.items.extend(["Query", "Source"]);
    let (mut structs, mut parameters, mut openings) = (String::new(), Vec::new(), String::new());
    for (row, variable) in rows.iter().zip(&variables) {
        structs += &(row.definition("", &mut needs) + "\n");
        parameters.push(format!("{variable}: Source<{}>", row.name));
        openings += &row.opening(&format!("let {variable} = "), "?;", &mut needs)?;
    }
    let allowance = "#![allow(confusable_idents, mixed_script_confusables, uncommon_codepoints)]\n";
    Ok(format!(
        "{}{}\n{}\n{structs}#[snowq::query]\n{}\n{body}}}\n\n\
         fn main() -> snowq::Result<()> {{\n{openings}    {}\n    \
         println!(\"{{result:#}}\");\n    Ok(())\n}}\n",
        needs.comment(),
        if is_ascii { "" } else { allowance },
        needs.imports(),
        layout::signature("fn answer", &parameters, " -> Query<Answer> {"),
        layout::call("let result = answer", &variables, ".collect()?;", 1),
    ))
}

/// The names that a query needs to exist, apart from the columns that it reads.
#[derive(Default)]
struct Mentions<'a> {
    tables: HashSet<&'a str>,
    dropped: HashSet<&'a str>,
    lets: HashSet<&'a str>,
}

impl<'a> Mentions<'a> {
    fn of(query: &'a Query) -> Self {
        let mut mentions = Mentions::default();
        for binding in &query.lets {
            if let Binding::Chain(chain) = &binding.value {
                mentions.add(chain);
            }
            mentions.lets.insert(&binding.name.text);
        }
        mentions.add(&query.chain);
        mentions
    }

    fn add(&mut self, chain: &'a Chain) {
        self.tables.extend(Some(&*chain.table.text).filter(|name| !self.lets.contains(name)));
        for step in &chain.steps {
            match &step.kind {
                StepKind::Drop(columns) => {
                    self.dropped.extend(columns.iter().map(|c| &*c.name.text))
                }
                StepKind::Concat(other)
                | StepKind::CrossJoin(other)
                | StepKind::Join { other, .. } => self.add(other),
                _ => {}
            }
        }
    }
}

fn edit_fields(tables: &mut [check::Table], edit: impl Fn(&mut Field)) {
    for table in tables {
        let mut fields = Vec::from_iter(table.schema.iter().cloned());
        fields.iter_mut().for_each(&edit);
        table.schema = Schema::new(fields);
    }
}

/// Gives each column that has no type the first that `query` accepts, if there is one.
fn guess_types(
    ctx: &ExecutionContext,
    query: &Query,
    tables: &[&Table],
    declared: &mut Vec<check::Table>,
) -> snowq::Result<()> {
    for (at, table) in tables.iter().enumerate() {
        let schema = declared[at].schema.clone();
        let untyped = Vec::from_iter(schema.iter().filter(|field| field.ty == Type::Null));
        let blank = if untyped.is_empty() { Vec::new() } else { table.blank_as_text(ctx)? };
        for Field { name, .. } in untyped {
            let attempt = |ty| {
                let mut typed = declared.clone();
                edit_fields(&mut typed[at..=at], |field| {
                    field.ty = if field.name == *name { ty } else { field.ty }
                });
                check::check(query, &typed, &[]).is_ok().then_some(typed)
            };
            let mut guesses =
                GUESSES.into_iter().filter(|&ty| ty != Type::String || blank.contains(name));
            if let Some(typed) = guesses.find_map(attempt) {
                *declared = typed;
            }
        }
    }
    Ok(())
}

/// Whether `query`, as it stands, does with the fields of `rows` what is `expected`.
fn reads_alike(query: &Query, rows: &[Row], expected: &Plan) -> bool {
    let table = |row: &Row| {
        let fields =
            row.members.iter().map(|it| Field { name: it.name.clone(), ..it.column.clone() });
        let aliases = row.members.iter().enumerate();
        let aliases =
            aliases.filter_map(|(at, it)| Some((at, Row::alias(it)?.to_owned()))).collect();
        check::Table { aliases, ..check::Table::new(&row.table.name, Schema::new(fields)) }
    };
    check::check(query, &Vec::from_iter(rows.iter().map(table)), &[]).is_ok_and(|checked| {
        checked.plan.schema == expected.schema && nameless(&checked.plan) == nameless(expected)
    })
}

/// `plan` with no names of columns, and none of the operators that only change those.
fn nameless(plan: &Plan) -> Plan {
    if let (Node::Project { columns }, [input]) = (&plan.node, &plan.inputs[..])
        && columns.iter().map(|column| column.as_column()).eq((0..input.schema.len()).map(Some))
    {
        return nameless(input);
    }
    let inputs = plan.inputs.iter().map(nameless).collect();
    Plan { node: plan.node.clone(), inputs, schema: Schema::new([]) }
}

/// The `let` that turns the source `variable` into the table that is `declared`, if they differ.
fn adapter(row: &Row, declared: &check::Table, variable: &str, is_direct: bool) -> Option<String> {
    let renamed = row.members.iter().filter(|it| !is_direct && it.name != it.column.name);
    let renames = renamed
        .map(|it| format!("{} = {}", names::reference(&it.column.name), names::ident(&it.name)));
    let is_absent =
        |field: &&Field| field.ty == Type::Null || row.table.unreadable(&field.name).is_some();
    let nulls = declared.schema.iter().filter(is_absent);
    let nulls = nulls.map(|field| format!("{} = None", names::reference(&field.name)));
    let steps = step("rename", renames) + &step("derive", nulls);
    let (table, variable) = (names::ident(&declared.name), names::ident(variable));
    (!steps.is_empty() || table != variable).then(|| format!("let {table} = {variable}{steps};"))
}

/// The steps after which each column of `result` has a type and a field of its own.
fn last_steps(result: &Schema) -> String {
    let untyped = result.iter().filter(|field| field.ty == Type::Null);
    let casts = untyped.map(|field| format!("{0} = None as f64", names::reference(&field.name)));
    let (plain, other): (Vec<_>, Vec<_>) = result
        .iter()
        .map(|field| field.name.as_str())
        .partition(|name| field_name::of(name) == *name);
    let mut taken = HashSet::<String>::from_iter(plain.into_iter().map(str::to_owned));
    let clashing =
        Vec::from_iter(other.into_iter().filter(|name| !taken.insert(field_name::of(name))));
    let mut known = HashSet::from_iter(result.iter().map(|field| field.name.clone()));
    let renames = clashing.into_iter().map(|old| {
        let mut fresh = std::iter::repeat_with(|| names::unique(&mut known, old, " "));
        let new = fresh.find(|new| taken.insert(field_name::of(new))).unwrap_or_default();
        print_notes(&[format!(
            "the result's column {old:?} is {new:?} in the program, to have a field of its own"
        )]);
        format!("{} = {}", names::reference(&new), names::reference(old))
    });
    step("derive", casts) + &step("rename", renames)
}

/// A step with these arguments, or nothing if there are none.
fn step(name: &str, arguments: impl Iterator<Item = String>) -> String {
    let list = Vec::from_iter(arguments).join(", ");
    if list.is_empty() { list } else { format!(".{name}({list})") }
}

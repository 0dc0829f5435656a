//! The steps of a chain.

use std::sync::Arc;

use snowq::plan::definition::{Expr, Output, Reference, StepKind};
use snowq::plan::{JoinKind, Value};

use super::expr::{Scope, Typed};
use super::join::join;
use super::names::{Label, find, unused};
use super::{Columns, Failure, Fault, Relation, Row, World, aggregate, whole};

/// New columns, each with its value.
pub type Outputs = Vec<(Arc<str>, Typed)>;

pub(super) fn apply<'a>(
    step: &StepKind,
    mut input: Relation<'a>,
    world: World<'_, 'a>,
) -> Relation<'a> {
    let mut step = step.clone();
    let windows = super::window::lift(&mut step, &mut input, &|name| world.constant(name));
    let output = apply_plain(&step, input, world);
    if windows.is_empty() || matches!(step, StepKind::Select(_)) {
        return output;
    }
    apply_plain(&StepKind::Drop(windows), output, world)
}

fn apply_plain<'a>(step: &StepKind, input: Relation<'a>, world: World<'_, 'a>) -> Relation<'a> {
    let (mut columns, mut labels) = (input.columns.clone(), input.labels.clone());
    let constants = &|name: &Reference| world.constant(name);
    let scope = Scope { columns: &input.columns, labels: &input.labels, constants };
    let position = |name| find(&input.labels, name).expect("a known column");
    let count = |count| match scope.resolve(count).value(&Row::new()) {
        Ok(Value::Int64(count @ 0..)) => count as usize,
        other => panic!("{other:?} is no number of rows"),
    };
    match step {
        StepKind::Filter(predicate) => {
            let predicate = scope.resolve(predicate);
            let kept = each(input, columns, move |row| Ok(predicate.holds(&row)?.then_some(row)));
            Relation { labels, ..kept }
        }
        StepKind::Select(outputs) => {
            let outputs = resolve(outputs, scope);
            select(input, outputs)
        }
        StepKind::Derive(outputs) => {
            let mut outputs = resolve(outputs, scope);
            for (name, value) in &mut outputs {
                let at = labels.iter().position(|label| label.is_bare(name)).unwrap_or_else(|| {
                    labels.push(Label::new(name.clone()));
                    columns.push((unused(name, &columns), value.ty));
                    columns.len() - 1
                });
                (*name, columns[at].1) = (columns[at].0.clone(), value.ty);
            }
            // Of two faults in one row, that of the leftmost column is reported.
            outputs.sort_by_key(|(new, _)| columns.iter().position(|(name, _)| name == new));
            let derived = each(input, columns, move |mut row| {
                row.extend(compute(&outputs, &row)?);
                Ok(Some(row))
            });
            Relation { labels, ..derived }
        }
        StepKind::Drop(dropped) => {
            let dropped = Vec::from_iter(dropped.iter().map(position));
            let kept = columns.into_iter().zip(labels).zip(0..).filter(|c| !dropped.contains(&c.1));
            let read = |(((key, ty), label), _): (((Arc<str>, _), _), _)| {
                ((key.clone(), Typed::column(key, ty)), label)
            };
            let (outputs, labels) = kept.map(read).unzip();
            Relation { labels, ..select(input, outputs) }
        }
        StepKind::Rename(renames) => {
            for rename in renames {
                labels[position(&rename.old)].name = rename.new.text.as_str().into();
            }
            Relation { labels, ..input }
        }
        StepKind::Aggregate { keys, outputs } => {
            let (grouping, outputs) = aggregate::split(keys, outputs, scope);
            select(grouping.apply(input), outputs)
        }
        StepKind::Sort(keys) => {
            let keys = Vec::from_iter(keys.iter().map(|k| (scope.resolve(&k.value), k.descending)));
            whole::sort(input, &keys)
        }
        StepKind::Limit(rows) => {
            let rows = count(rows);
            whole::slice(input, 0, rows)
        }
        StepKind::Offset(rows) => {
            let rows = count(rows);
            whole::slice(input, rows, usize::MAX)
        }
        StepKind::Distinct => whole::distinct(input),
        StepKind::Concat(other) => whole::concat(input, world.pull(other)),
        StepKind::Join { kind, other, on } => {
            join(*kind, [input, world.pull(other)], &other.table.text, Some(on), constants)
        }
        StepKind::CrossJoin(other) => {
            join(JoinKind::Inner, [input, world.pull(other)], &other.table.text, None, constants)
        }
        StepKind::Extension { .. } => panic!("the language gives a user's operator no meaning"),
    }
}

/// Of `a.x, b.x`, the one from the right of the join is called `b_x`.
pub fn resolve(outputs: &[Output], scope: Scope) -> Outputs {
    let source = |output: &Output| match &output.value {
        Expr::Reference(column) => Some((find(scope.labels, column)?, column.table.clone()?.text)),
        _ => None,
    };
    let resolve = |output: &Output| {
        let name = &output.name.text;
        let namesakes = outputs.iter().filter(|other| other.name.text == *name);
        let name = match source(output) {
            Some((at, table)) if namesakes.filter_map(source).any(|other| other.0 < at) => {
                format!("{table}_{name}")
            }
            _ => name.clone(),
        };
        (name.into(), scope.resolve(&output.value))
    };
    outputs.iter().map(resolve).collect()
}

pub fn columns_of(outputs: &Outputs) -> Columns {
    outputs.iter().map(|(name, value)| (name.clone(), value.ty)).collect()
}

fn compute(outputs: &Outputs, row: &Row) -> Result<Row, Fault> {
    outputs.iter().map(|(name, value)| Ok((name.clone(), value.value(row)?))).collect()
}

pub fn select(input: Relation<'_>, outputs: Outputs) -> Relation<'_> {
    each(input, columns_of(&outputs), move |row| compute(&outputs, &row).map(Some))
}

/// Replaces each row with what `work` makes of it, which may be nothing.
fn each<'a>(
    input: Relation<'a>,
    columns: Columns,
    work: impl Fn(Row) -> Result<Option<Row>, Fault> + 'a,
) -> Relation<'a> {
    let is_ordered = input.is_ordered;
    let work = move |row| work(row).map_err(|fault| Failure { fault, is_first: is_ordered });
    let rows = input.rows.filter_map(move |row| row.and_then(&work).transpose());
    Relation::new(columns, is_ordered, rows)
}

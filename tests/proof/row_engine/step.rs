//! The steps of a chain.

use std::sync::Arc;

use snowq::plan::definition::{Output, StepKind};

use super::expr::{Constants, Scope, Typed};
use super::{Columns, Failure, Fault, Relation, Row, aggregate};

/// New columns, each with its value.
pub type Outputs = Vec<(Arc<str>, Typed)>;

pub fn apply<'a>(step: &StepKind, input: Relation<'a>, constants: &Constants) -> Relation<'a> {
    let mut columns = input.columns.clone();
    let scope = Scope { columns: &input.columns, constants };
    match step {
        StepKind::Filter(predicate) => {
            let predicate = scope.resolve(predicate);
            each(input, columns, move |row| Ok(predicate.holds(&row)?.then_some(row)))
        }
        StepKind::Select(outputs) => {
            let outputs = resolve(outputs, scope);
            select(input, outputs)
        }
        StepKind::Derive(outputs) => {
            let mut outputs = resolve(outputs, scope);
            for new in columns_of(&outputs) {
                match columns.iter_mut().find(|(name, _)| *name == new.0) {
                    Some(old) => *old = new,
                    None => columns.push(new),
                }
            }
            // Of two faults in one row, that of the leftmost column is reported.
            outputs.sort_by_key(|(new, _)| columns.iter().position(|(name, _)| name == new));
            each(input, columns, move |mut row| {
                row.extend(compute(&outputs, &row)?);
                Ok(Some(row))
            })
        }
        StepKind::Drop(dropped) => {
            columns.retain(|(name, _)| dropped.iter().all(|old| old.name.text != **name));
            let kept = |(name, ty): (Arc<str>, _)| (name.clone(), Typed::column(name, ty));
            select(input, columns.into_iter().map(kept).collect())
        }
        StepKind::Rename(renames) => {
            let renamed = |(name, ty): (Arc<str>, _)| {
                let rename = renames.iter().find(|rename| rename.old.name.text == *name);
                let new = rename.map_or(name.clone(), |rename| rename.new.text.as_str().into());
                (new, Typed::column(name, ty))
            };
            select(input, columns.into_iter().map(renamed).collect())
        }
        StepKind::Aggregate { keys, outputs } => {
            let (grouping, outputs) = aggregate::split(keys, outputs, scope);
            select(grouping.apply(input), outputs)
        }
        StepKind::Extension { .. } => panic!("the language gives a user's operator no meaning"),
        other => panic!("the row engine has no such step: {other:?}"),
    }
}

pub fn resolve(outputs: &[Output], scope: Scope) -> Outputs {
    let resolve =
        |output: &Output| (output.name.text.as_str().into(), scope.resolve(&output.value));
    outputs.iter().map(resolve).collect()
}

pub fn columns_of(outputs: &Outputs) -> Columns {
    outputs.iter().map(|(name, value)| (name.clone(), value.ty)).collect()
}

fn compute(outputs: &Outputs, row: &Row) -> Result<Row, Fault> {
    outputs.iter().map(|(name, value)| Ok((name.clone(), value.value(row)?))).collect()
}

fn select(input: Relation<'_>, outputs: Outputs) -> Relation<'_> {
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
    Relation { columns, is_ordered, rows: Box::new(rows) }
}

//! Picks the code for each step, and checks those that work row by row.

use std::collections::{HashMap, HashSet};

use super::call::condition;
use super::expr::Place;
use super::scope::{Column, Scope};
use super::table::distinct_rows;
use super::{Checker, Result, Rows};
use crate::definition::{self, Name, Output, Reference, Rename, Step, StepKind};
use crate::diagnostic::quoted;
use crate::{Diagnostic, Expr, JoinKind, Location, Node};

impl Checker<'_> {
    pub(super) fn step(&mut self, rows: Rows, step: &Step) -> Result<Rows> {
        let rows = match &step.kind {
            StepKind::Filter(predicate) => {
                let own = Vec::from_iter(0..rows.scope.columns.len());
                let (rows, mut checked) =
                    self.with_windows(rows, step.location, |checker, scope| {
                        Ok(vec![checker.expr(predicate, &mut Place::row(scope, &[]))?])
                    })?;
                let predicate = condition(checked.remove(0), "`filter`", predicate.location())?;
                rows.through(Node::Filter { predicate }).pick(&own)
            }
            StepKind::Select(outputs) => {
                let outputs = &unclash(outputs, &rows.scope);
                let (rows, columns, scope) = self.row_outputs(rows, outputs, step.location)?;
                rows.project(columns, scope)
            }
            StepKind::Derive(outputs) => self.derive(rows, outputs, step.location)?,
            StepKind::Drop(columns) => drop_columns(rows, columns)?,
            StepKind::Rename(renames) => rename(rows, renames)?,
            StepKind::Aggregate { keys, outputs } => {
                self.aggregate(rows, keys, outputs, step.location)?
            }
            StepKind::Sort(keys) => self.sort(rows, keys, step.location)?,
            StepKind::Limit(count) => {
                let count = Some(self.row_count(count, "limit", &rows.scope)?);
                rows.through(Node::Limit { offset: None, count })
            }
            StepKind::Offset(count) => {
                let offset = Some(self.row_count(count, "offset", &rows.scope)?);
                rows.through(Node::Limit { offset, count: None })
            }
            StepKind::Distinct => distinct_rows(rows),
            StepKind::Concat(other) => self.concat(rows, other)?,
            StepKind::Join { kind, other, on } => self.join(rows, *kind, other, Some(on))?,
            StepKind::CrossJoin(other) => self.join(rows, JoinKind::Inner, other, None)?,
            StepKind::Extension { name, options } => self.extension(rows, name, options)?,
        };
        if rows.scope.names().next().is_none() {
            return Err(Diagnostic::new(step.location, "this step leaves no columns")
                .hint("a table needs at least one"));
        }
        Ok(rows)
    }

    /// The value and the name of each of `outputs`.
    pub(super) fn outputs(
        &mut self,
        outputs: &[Output],
        place: &mut Place,
    ) -> Result<(Vec<Expr>, Scope)> {
        distinct(outputs.iter().map(|output| &output.name))?;
        let (mut values, mut scope) = (Vec::new(), Scope::default());
        for output in outputs {
            let value = self.expr(&output.value, place)?;
            scope.columns.push(Column::computed(&output.name, &value));
            values.push(value);
        }
        Ok((values, scope))
    }

    /// As [`outputs`](Self::outputs), for each of `rows`, which gain the columns of any windows.
    fn row_outputs(
        &mut self,
        rows: Rows,
        outputs: &[Output],
        step: Location,
    ) -> Result<(Rows, Vec<Expr>, Scope)> {
        let mut names = Scope::default();
        let (rows, values) = self.with_windows(rows, step, |checker, scope| {
            let values;
            (values, names) = checker.outputs(outputs, &mut Place::row(scope, outputs))?;
            Ok(values)
        })?;
        Ok((rows, values, names))
    }

    fn derive(&mut self, rows: Rows, outputs: &[Output], step: Location) -> Result<Rows> {
        let (mut columns, mut scope) = (rows.scope.read_all(), rows.scope.clone());
        let (rows, values, new) = self.row_outputs(rows, outputs, step)?;
        for ((output, value), column) in outputs.iter().zip(values).zip(new.columns) {
            match scope.find(&Reference { table: None, name: output.name.clone() })? {
                Some(at) => {
                    let old = &mut scope.columns[at];
                    (old.field.ty, old.field.nullable) = (value.ty, value.nullable);
                    (old.origin, columns[at]) = (column.origin, value);
                }
                None => {
                    scope.columns.push(column);
                    columns.push(value);
                }
            }
        }
        Ok(rows.project(columns, scope))
    }
}

/// `outputs`, where `a.x, b.x` are named as a join's result would name them: `x` and `b_x`.
pub(super) fn unclash(outputs: &[Output], input: &Scope) -> Vec<Output> {
    let qualified = |output: &Output| match &output.value {
        definition::Expr::Reference(column) if column.name.text == output.name.text => {
            Some((column.table.clone()?, input.find(column).ok()??))
        }
        _ => None,
    };
    let mut leftmost = HashMap::new();
    for output in outputs {
        if let Some((_, at)) = qualified(output) {
            let least = leftmost.entry(&output.name.text).or_insert(at);
            *least = at.min(*least);
        }
    }
    let named = |output: &Output| {
        let mut output = output.clone();
        if let Some((table, at)) = qualified(&output)
            && at > leftmost[&output.name.text]
        {
            output.name.text = format!("{}_{}", table.text, output.name.text);
        }
        output
    };
    outputs.iter().map(named).collect()
}

fn drop_columns(rows: Rows, dropped: &[Reference]) -> Result<Rows> {
    let dropped = positions(&rows.scope, dropped.iter())?;
    let kept = Vec::from_iter((0..rows.scope.columns.len()).filter(|at| !dropped.contains(at)));
    Ok(rows.pick(&kept))
}

fn rename(rows: Rows, renames: &[Rename]) -> Result<Rows> {
    let old = positions(&rows.scope, renames.iter().map(|rename| &rename.old))?;
    let mut scope = rows.scope.clone();
    for (at, Rename { new, .. }) in old.into_iter().zip(renames) {
        let column = &mut scope.columns[at];
        (column.field.name, column.alias, column.origin) = (new.text.clone(), None, new.location);
    }
    let is_taken = |new: &&Name| scope.names().filter(|name| *name == new.text).count() > 1;
    if let Some(new) = renames.iter().map(|rename| &rename.new).rfind(is_taken) {
        return Err(duplicate(new));
    }
    let columns = rows.scope.read_all();
    Ok(rows.project(columns, scope))
}

/// The positions of columns that may each be named once.
fn positions<'a>(scope: &Scope, all: impl Iterator<Item = &'a Reference>) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for reference in all {
        let (position, name) = (scope.position(reference)?, &reference.name);
        if positions.contains(&position) {
            let message = format!("{} is named twice in this step", quoted(&name.text));
            return Err(Diagnostic::new(name.location, message).hint("remove one of them"));
        }
        if scope.columns[position].is_hidden {
            let name = quoted(&name.text);
            let message = format!("{name} is a `using` key, which the result has only once");
            return Err(Diagnostic::new(reference.name.location, message)
                .hint(format!("write {name} alone")));
        }
        positions.push(position);
    }
    Ok(positions)
}

/// Refuses the first name that repeats an earlier one.
pub(super) fn distinct<'a>(mut names: impl Iterator<Item = &'a Name>) -> Result<()> {
    let mut seen = HashSet::new();
    names.find(|name| !seen.insert(&name.text)).map_or(Ok(()), |name| Err(duplicate(name)))
}

fn duplicate(name: &Name) -> Diagnostic {
    Diagnostic::new(name.location, format!("two columns would be named {}", quoted(&name.text)))
        .hint("give one of them another name")
}

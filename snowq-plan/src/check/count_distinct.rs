//! Lowers a grouping with `count_distinct` in it to plain groupings.

use super::narrow::never_null;
use super::scope::{Column, Scope};
use super::{Checker, Result, Rows};
use crate::{Aggregate, AggregateFunction, Expr, Location, Node};

/// An aggregate that a grouping needs.
#[derive(Clone, PartialEq)]
pub struct Measure {
    pub aggregate: Aggregate,
    /// Whether it is a count that takes each value of its argument once.
    pub is_distinct: bool,
}

impl Checker<'_> {
    /// Groups `rows` by `keys`. The result has the columns of `scope`: the keys, then `measures`.
    pub(super) fn group(
        &mut self,
        rows: Rows,
        keys: Vec<Expr>,
        measures: Vec<Measure>,
        scope: Scope,
        step: Location,
    ) -> Result<Rows> {
        let (distinct, plain): (Vec<_>, Vec<_>) =
            (0..measures.len()).partition(|&at| measures[at].is_distinct);
        let aggregates = plain.iter().map(|&at| measures[at].aggregate.clone()).collect();
        if distinct.is_empty() {
            return Ok(rows.then(Node::HashAggregate { keys, aggregates }, scope));
        }

        // Each branch gives the keys and some of the measures' operands: one row for each distinct
        // value, or one for each group with the plain aggregates finished.
        let width = keys.len();
        let mut branches = Vec::new();
        for &at in &distinct {
            let keys = [&*keys, &measures[at].aggregate.arguments].concat();
            branches.push((Node::HashAggregate { keys, aggregates: Vec::new() }, vec![at]));
        }
        if !plain.is_empty() {
            branches.push((Node::HashAggregate { keys, aggregates }, plain));
        }
        let mut operands = scope.clone();
        for &at in &distinct {
            let argument = &measures[at].aggregate.arguments[0];
            operands.columns[width + at] = Column::internal("value", width + at, argument);
        }
        let rows = self.stack(rows, branches, &operands, width, step)?;

        let mut keys = rows.scope.read_all();
        let finish = |(operand, measure): (Expr, &Measure)| Aggregate {
            // A finished aggregate is the one value of its column in its group.
            function: match measure.aggregate.function {
                _ if measure.is_distinct => AggregateFunction::Count,
                // These keep the sign of a zero, which the greatest value does not.
                AggregateFunction::First | AggregateFunction::Last => AggregateFunction::First,
                _ => AggregateFunction::Max,
            },
            arguments: vec![operand],
        };
        let aggregates =
            Vec::from_iter(keys.split_off(width).into_iter().zip(&measures).map(finish));
        let mut finished = scope.clone();
        for (column, aggregate) in finished.columns[width..].iter_mut().zip(&aggregates) {
            column.field.nullable = aggregate.is_nullable(width > 0);
        }
        let as_written = |(value, column): (Expr, &Column)| {
            if column.field.nullable { value } else { never_null(value) }
        };
        let values = finished.read_all().into_iter().zip(&scope.columns).map(as_written).collect();
        Ok(rows.then(Node::HashAggregate { keys, aggregates }, finished).project(values, scope))
    }

    /// The rows of each branch in turn. A branch is a node over `rows` and the measures that it
    /// serves. It gives the first `width` of `columns` and its own operands, and null for the rest.
    fn stack(
        &mut self,
        rows: Rows,
        mut branches: Vec<(Node, Vec<usize>)>,
        columns: &Scope,
        width: usize,
        step: Location,
    ) -> Result<Rows> {
        if branches.len() == 1 {
            return Ok(rows.then(branches.remove(0).0, columns.clone()));
        }
        let (rows, mut padded, mut inputs) = (self.share(rows), columns.clone(), Vec::new());
        padded.columns[width..].iter_mut().for_each(|column| column.field.nullable = true);
        for (node, served) in branches {
            self.grow(rows.size + columns.columns.len(), step)?;
            let given = Vec::from_iter((0..width).chain(served.iter().map(|at| width + at)));
            let branch = rows.clone().then(node, columns.pick(&given));
            let mut values = Vec::from_iter(columns.columns.iter().map(|c| Expr::null(c.field.ty)));
            let mut scope = padded.clone();
            for (value, &at) in branch.scope.read_all().into_iter().zip(&given) {
                (scope.columns[at].field.nullable, values[at]) = (value.nullable, value);
            }
            inputs.push(branch.project(values, scope));
        }
        Ok(Rows::combine(Node::Concat, inputs, padded))
    }
}

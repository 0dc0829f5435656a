//! The steps that work on a table as a whole: `sort`, `limit`, `offset`, `distinct` and `concat`.

use std::collections::HashMap;

use super::call::{a, convert};
use super::expr::Place;
use super::scope::Scope;
use super::{Checker, Result, Rows};
use crate::definition::{self, Chain, Name, Order};
use crate::diagnostic::quoted;
use crate::{Diagnostic, Expr, ExprKind, Location, Node, SortKey, Type, Value};

impl Checker<'_> {
    pub(super) fn sort(&mut self, rows: Rows, orders: &[Order], step: Location) -> Result<Rows> {
        const HINT: &str = "name columns, as in `sort(a, desc(b))`";
        if orders.is_empty() {
            return Err(Diagnostic::new(step, "`sort` needs at least one key").hint(HINT));
        }
        let own = Vec::from_iter(0..rows.scope.columns.len());
        let (rows, values) = self.with_windows(rows, step, |checker, scope| {
            let key = |Order { value, .. }: &Order| match value {
                definition::Expr::Literal(_, location) => {
                    Err(Diagnostic::new(*location, "this key is the same for every row").hint(HINT))
                }
                _ => checker.expr(value, &mut Place::row(scope, &[])),
            };
            orders.iter().map(key).collect()
        })?;
        let (rows, positions) = rows.with_keys(values);
        let key =
            |(column, order): (usize, &Order)| SortKey { column, descending: order.descending };
        let keys = positions.into_iter().zip(orders).map(key).collect();
        Ok(rows.through(Node::Sort { keys, top: Vec::new() }).pick(&own))
    }

    /// The number of rows that is `written` in the step named `step`.
    pub(super) fn row_count(
        &mut self,
        written: &definition::Expr,
        step: &str,
        scope: &Scope,
    ) -> Result<Expr> {
        let count = self.whole_number(written, step, scope)?;
        if let ExprKind::Literal(Value::Int64(..0)) = count.kind {
            return Err(Diagnostic::new(
                written.location(),
                format!("`{step}` cannot be negative"),
            )
            .hint("to count from the end, sort the other way"));
        }
        Ok(count)
    }

    /// The constant Int64 that is `written` for the step or function named `step`.
    pub(super) fn whole_number(
        &mut self,
        written: &definition::Expr,
        step: &str,
        scope: &Scope,
    ) -> Result<Expr> {
        let count = self.expr(written, &mut Place::row(scope, &[]))?;
        let (problem, hint) = match &count {
            _ if count.calls_user() => {
                let message = format!("`{step}` cannot take a call of a Rust function");
                return Err(Diagnostic::new(written.location(), message)
                    .hint("pass its result as a parameter"));
            }
            _ if !count.is_constant() => {
                ("cannot depend on a column".to_owned(), "give it a number or a parameter")
            }
            Expr { ty, .. } if *ty != Type::Int64 => {
                (format!("needs an Int64, but this is {}", a(*ty)), "give it a whole number")
            }
            Expr { nullable: true, .. } => {
                ("needs a number, but this can be null".to_owned(), "add `.unwrap_or(n)`")
            }
            _ => return Ok(count),
        };
        Err(Diagnostic::new(written.location(), format!("`{step}` {problem}")).hint(hint))
    }

    pub(super) fn concat(&mut self, first: Rows, other: &Chain) -> Result<Rows> {
        let (first, second) = (first.settled()?, self.chain(other)?.settled()?);
        let order = counterparts(&first.scope, &second.scope, &other.table)?;
        let mut scope = first.scope.clone();
        for (column, &at) in scope.columns.iter_mut().zip(&order) {
            let (own, theirs) = (&mut column.field, &second.scope.columns[at].field);
            own.nullable |= theirs.nullable;
            own.ty = match [own.ty, theirs.ty] {
                [Type::Null, ty] | [ty, Type::Null] => ty,
                [ty, same] if ty == same => ty,
                types if types.iter().all(|ty| ty.is_number()) => Type::Double,
                types => {
                    let (name, [ours, theirs]) = (quoted(&own.name), types.map(a));
                    let message = format!("{name} is {theirs} here, but {ours} before `concat`");
                    return Err(Diagnostic::new(other.table.location, message)
                        .hint("convert one of them in a `derive`"));
                }
            };
        }
        let inputs = vec![conform(first, 0.., &scope), conform(second, order, &scope)];
        Ok(Rows::combine(Node::Concat, inputs, scope))
    }
}

pub(super) fn distinct_rows(rows: Rows) -> Rows {
    let visible = rows.scope.visible();
    let keys = visible.iter().map(|&at| rows.scope.read(at)).collect();
    let scope = rows.scope.pick(&visible);
    rows.then(Node::HashAggregate { keys, aggregates: Vec::new() }, scope)
}

/// For each column of `first`, the position of the one with its name in `second`, which is `table`.
fn counterparts(first: &Scope, second: &Scope, table: &Name) -> Result<Vec<usize>> {
    let lacks = |side: &str, name: &str| {
        let message = format!("the {side} side of `concat` has no column named {}", quoted(name));
        Diagnostic::new(table.location, message)
            .hint("`drop` or `rename` it on the other side, or add it with `derive(name = None)`")
    };
    let mut unused: HashMap<&str, usize> = second.names().zip(0..).collect();
    let order = first.names().map(|name| unused.remove(name).ok_or_else(|| lacks("second", name)));
    let order = order.collect::<Result<Vec<_>>>()?;
    if order.len() < second.columns.len()
        && let Some((name, _)) = second.names().zip(0..).find(|(_, at)| !order.contains(at))
    {
        return Err(lacks("first", name));
    }
    Ok(order)
}

/// The columns of `rows` at `positions`, with the names and types of `wanted`.
fn conform(rows: Rows, positions: impl IntoIterator<Item = usize>, wanted: &Scope) -> Rows {
    let (mut values, mut scope) = (Vec::new(), wanted.clone());
    for (column, at) in scope.columns.iter_mut().zip(positions) {
        let value = convert(rows.scope.read(at), column.field.ty);
        column.field.nullable = value.nullable;
        values.push(value);
    }
    rows.project(values, scope)
}

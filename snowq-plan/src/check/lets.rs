//! `let` chains: computed once for all their uses, and scalars where they are one row.

use std::collections::BTreeSet;

use super::expr::Place;
use super::scope::Scope;
use super::{Checker, Named, Result, Rows};
use crate::definition::{Binding, Let, Reference};
use crate::{Expr, ExprKind, Location, Node, Value};

/// A `let` of one row, whose columns are parameters to whatever follows it.
pub struct Scalars {
    rows: Rows,
    /// The position of the parameter that the first column is.
    first: usize,
    location: Location,
}

impl<'a> Checker<'a> {
    pub(super) fn bind(&mut self, Let { name, value }: &'a Let) -> Result<()> {
        let named = match value {
            Binding::Chain(chain) => {
                let rows = self.chain(chain)?.settled()?;
                let mut rows = self.share(rows);
                rows.scope.qualify(&name.text);
                let first = rows.is_one_row.then_some(self.parameters);
                if let Some(first) = first {
                    self.parameters += rows.scope.columns.len();
                    self.scalars.push(Scalars {
                        rows: rows.clone(),
                        first,
                        location: name.location,
                    });
                }
                Named::Chain { rows, first }
            }
            Binding::Constant(value) => {
                Named::Scalar(self.expr(value, &mut Place::constant(&Scope::default()))?)
            }
        };
        self.names.push((name, named));
        Ok(())
    }

    /// `rows`, computed once however many copies are made.
    pub(super) fn share(&mut self, rows: Rows) -> Rows {
        if matches!(rows.plan.node, Node::Shared { .. }) {
            return rows;
        }
        let (id, columns) = (self.shared, (0..rows.scope.columns.len()).collect());
        self.shared += 1;
        rows.through(Node::Shared { id, columns })
    }

    /// The value of `t.c`, if `t` is a `let` of one row.
    pub(super) fn scalar(&self, reference: &Reference) -> Result<Option<Expr>> {
        let named = reference.table.as_ref().and_then(|table| self.named(&table.text));
        let Some((_, Named::Chain { rows, first: Some(first) })) = named else { return Ok(None) };
        let column = rows.scope.position(reference)?;
        let kind = ExprKind::Parameter(first + column, Value::Null);
        Ok(Some(Expr { kind, ..rows.scope.read(column) }))
    }

    /// `rows`, after each `let` whose scalars they need, directly or through another.
    pub(super) fn with_scalars(&mut self, mut rows: Rows) -> Result<Rows> {
        let mut used = BTreeSet::new();
        rows.plan.edit_parameters(|position, _| _ = used.insert(*position));
        while let Some(Scalars { rows: mut row, first, location }) = self.scalars.pop() {
            if used.range(first..first + row.scope.columns.len()).next().is_none() {
                continue;
            }
            self.grow(row.size, location)?;
            row.plan.edit_parameters(|position, _| _ = used.insert(*position));
            let scope = rows.scope.clone();
            rows = Rows::combine(Node::Scalars { first }, vec![row, rows], scope);
            super::within_limits(&rows, location)?;
        }
        Ok(rows)
    }
}

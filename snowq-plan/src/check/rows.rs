//! A plan under construction, with the names of its columns.

use std::collections::HashSet;

use super::Result;
use super::scope::{Column, Scope};
use crate::diagnostic::quoted;
use crate::{Diagnostic, Expr, Node, Plan};

/// The result of a chain so far.
#[derive(Clone)]
pub struct Rows {
    pub plan: Plan,
    /// The names of the plan's columns.
    pub scope: Scope,
    /// The steps on the longest path from a source.
    pub steps: usize,
    /// The operators on the longest path from a scan.
    pub height: usize,
    /// The operations that a copy of the plan holds, as of the last whole step.
    pub size: usize,
    /// Whether there is always exactly one row.
    pub is_one_row: bool,
}

impl Rows {
    /// The result of `node` over `inputs`, which gives the columns of `scope`.
    pub fn combine(node: Node, inputs: Vec<Rows>, scope: Scope) -> Rows {
        let most = |measure: fn(&Rows) -> usize| inputs.iter().map(measure).max().unwrap_or(0);
        let is_one_row = match &node {
            Node::HashAggregate { keys, .. } => keys.is_empty(),
            Node::Project { .. } | Node::Shared { .. } => inputs[0].is_one_row,
            _ => false,
        };
        let (steps, height) = (most(|rows| rows.steps), most(|rows| rows.height + 1));
        let size = inputs.iter().map(|rows| rows.size).sum();
        let inputs = inputs.into_iter().map(|rows| rows.plan).collect();
        let plan = Plan { node, inputs, schema: scope.schema() };
        Rows { plan, scope, steps, height, size, is_one_row }
    }

    /// These rows, passed through `node` to give the columns of `scope`.
    pub fn then(self, node: Node, scope: Scope) -> Rows {
        Rows::combine(node, vec![self], scope)
    }

    /// These rows, passed through a `node` that keeps their columns.
    pub fn through(self, node: Node) -> Rows {
        let scope = self.scope.clone();
        self.then(node, scope)
    }

    /// These rows as `columns`, with no operator if that would change nothing.
    pub fn project(self, columns: Vec<Expr>, scope: Scope) -> Rows {
        if columns == self.scope.read_all() && scope.schema() == self.plan.schema {
            return Rows { scope, ..self };
        }
        self.then(Node::Project { columns }, scope)
    }

    /// Only the columns at these positions.
    pub fn pick(self, positions: &[usize]) -> Rows {
        let values = positions.iter().map(|&at| self.scope.read(at)).collect();
        let scope = self.scope.pick(positions);
        self.project(values, scope)
    }

    /// These rows with a column added for each of `keys` that is not one, and each key's position.
    pub fn with_keys(self, keys: Vec<Expr>) -> (Rows, Vec<usize>) {
        let (mut values, mut scope) = (self.scope.read_all(), self.scope.clone());
        let position = |key: Expr| {
            key.as_column().unwrap_or_else(|| {
                scope.columns.push(Column::internal("key", values.len(), &key));
                values.push(key);
                values.len() - 1
            })
        };
        let positions = keys.into_iter().map(position).collect();
        (self.project(values, scope), positions)
    }

    /// These rows as a chain hands them on: with no hidden column, and each clash between the
    /// sides of a join renamed.
    pub fn settled(self) -> Result<Rows> {
        let visible = self.scope.visible();
        let mut scope = self.scope.pick(&visible);
        let mut taken: HashSet<String> = scope.names().map(str::to_owned).collect();
        let mut seen = HashSet::new();
        for column in &mut scope.columns {
            let is_repeated = !seen.insert(column.field.name.clone());
            let Some(prefix) = column.prefix.take().filter(|_| is_repeated) else { continue };
            let new = format!("{prefix}_{}", column.field.name);
            if !taken.insert(new.clone()) {
                let (old, new) = (quoted(&column.field.name), quoted(&new));
                let message = format!("{old} is on both sides of a join, and {new} is taken too");
                return Err(
                    Diagnostic::new(column.origin, message).hint("`rename` or `drop` one of them")
                );
            }
            column.alias = column.alias.take().map(|alias| format!("{prefix}_{alias}"));
            column.field.name = new;
        }
        let values = visible.iter().map(|&at| self.scope.read(at)).collect();
        Ok(self.project(values, scope))
    }
}

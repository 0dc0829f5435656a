//! Which columns a query could read, known before any column has a type.

use std::collections::HashSet;

use crate::JoinKind;
use crate::definition::{Binding, Chain, Expr, Output, Query, StepKind};

/// A bound on the columns whose types or values can matter to a query.
#[derive(Debug, Default)]
pub struct Usage<'a> {
    /// The sources that a chain starts from.
    tables: HashSet<&'a str>,
    /// The sources whose columns reach the result, or a step that reads them all, unnamed.
    whole: HashSet<&'a str>,
    /// Every name in an expression or a `rename`.
    names: HashSet<&'a str>,
    /// Whether a name may be `<table>_<column>`, which a join makes of a clash.
    has_join: bool,
    /// Each `let` so far, with the sources that it passes on whole.
    lets: Vec<(&'a str, Vec<&'a str>)>,
}

impl<'a> Usage<'a> {
    /// What `query` could read.
    pub fn of(query: &'a Query) -> Self {
        let mut usage = Usage::default();
        for binding in &query.lets {
            let passed = match &binding.value {
                Binding::Chain(chain) => usage.chain(chain),
                Binding::Constant(_) => Vec::new(),
            };
            usage.lets.push((&binding.name.text, passed));
        }
        let passed = usage.chain(&query.chain);
        usage.whole.extend(passed);
        usage
    }

    /// Whether the query could read this column of this source.
    pub fn may_read(&self, table: &str, column: &str) -> bool {
        let renames = |name: &&str| name.strip_suffix(column).is_some_and(|t| t.ends_with('_'));
        let is_named =
            || self.names.contains(column) || self.has_join && self.names.iter().any(renames);
        self.whole.contains(table) || self.tables.contains(table) && is_named()
    }

    /// Notes what `chain` names, and gives the sources that it passes on whole.
    fn chain(&mut self, chain: &'a Chain) -> Vec<&'a str> {
        let table = chain.table.text.as_str();
        let known = self.lets.iter().rfind(|(name, _)| *name == table).map(|known| known.1.clone());
        let mut passed = known.unwrap_or_else(|| vec![table]);
        self.tables.extend(&passed);
        for step in &chain.steps {
            match &step.kind {
                StepKind::Filter(value) | StepKind::Limit(value) | StepKind::Offset(value) => {
                    self.expr(value)
                }
                StepKind::Sort(keys) => keys.iter().for_each(|key| self.expr(&key.value)),
                StepKind::Derive(outputs) => self.outputs(outputs),
                StepKind::Drop(_) => {}
                StepKind::Rename(all) => self.names.extend(all.iter().map(|r| &*r.old.name.text)),
                StepKind::Select(outputs) => {
                    self.outputs(outputs);
                    passed.clear();
                }
                StepKind::Aggregate { keys, outputs } => {
                    self.outputs(keys.iter().chain(outputs));
                    passed.clear();
                }
                StepKind::Distinct | StepKind::Extension { .. } => {
                    self.whole.extend(passed.drain(..))
                }
                StepKind::Concat(other) => {
                    let other = self.chain(other);
                    self.whole.extend(passed.drain(..).chain(other));
                }
                StepKind::Join { kind: JoinKind::Semi | JoinKind::Anti, other, on } => {
                    self.expr(on);
                    self.chain(other);
                }
                StepKind::Join { other, on, .. } => {
                    self.expr(on);
                    self.join(other, &mut passed);
                }
                StepKind::CrossJoin(other) => self.join(other, &mut passed),
            }
        }
        passed
    }

    fn join(&mut self, other: &'a Chain, passed: &mut Vec<&'a str>) {
        self.has_join = true;
        passed.extend(self.chain(other));
        passed.sort_unstable();
        passed.dedup();
    }

    fn outputs(&mut self, outputs: impl IntoIterator<Item = &'a Output>) {
        outputs.into_iter().for_each(|output| self.expr(&output.value));
    }

    fn expr(&mut self, expr: &'a Expr) {
        expr.each_reference(&mut |column| _ = self.names.insert(&column.name.text));
    }
}

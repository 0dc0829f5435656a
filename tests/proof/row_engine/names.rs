//! What a query calls each column, and what a chain's result calls it.

use std::sync::Arc;

use snowq::plan::definition::Reference;

use super::expr::Typed;
use super::step::select;
use super::{Columns, Relation};

/// The ways to name one column. Rows hold it under a key of its own, since names can clash.
#[derive(Clone)]
pub struct Label {
    pub name: Arc<str>,
    /// Each `t` that picks it in `t.c`.
    pub tables: Vec<String>,
    /// The table that it came from, if that was on the right of a join.
    pub right: Option<String>,
    /// Whether it is one side's own copy of a `using` key, which only `t.c` reaches.
    pub is_hidden: bool,
}

impl Label {
    pub fn new(name: Arc<str>) -> Self {
        Label { name, tables: Vec::new(), right: None, is_hidden: false }
    }

    pub fn is_bare(&self, name: &str) -> bool {
        !self.is_hidden && *self.name == *name
    }
}

pub fn plain(columns: &Columns) -> Vec<Label> {
    columns.iter().map(|(name, _)| Label::new(name.clone())).collect()
}

/// The position of the column that `reference` names, if any.
pub fn find(labels: &[Label], Reference { table, name }: &Reference) -> Option<usize> {
    let fits = |label: &Label| match table {
        Some(table) => *label.name == name.text && label.tables.contains(&table.text),
        None => label.is_bare(&name.text),
    };
    assert!(labels.iter().filter(|label| fits(label)).count() < 2, "{name:?} is ambiguous");
    labels.iter().position(fits)
}

/// A key like `wanted` that none of `columns` has.
pub fn unused(wanted: &str, columns: &Columns) -> Arc<str> {
    let mut key = wanted.to_owned();
    while columns.iter().any(|(taken, _)| **taken == *key) {
        key.push('\'');
    }
    key.into()
}

impl<'a> Relation<'a> {
    /// These rows as a chain hands them on: each column under its name, and a right-hand clash
    /// under `<table>_<column>`.
    pub(super) fn settled(self) -> Relation<'a> {
        let all = || self.labels.iter().zip(&self.columns);
        if all().all(|(label, (key, _))| label.is_bare(key)) {
            return self;
        }
        let visible = all().enumerate().filter(|(_, (label, _))| !label.is_hidden);
        let outputs = visible.map(|(at, (label, (key, ty)))| {
            let clashes = self.labels[..at].iter().any(|other| other.is_bare(&label.name));
            let name = match &label.right {
                Some(table) if clashes => format!("{table}_{}", label.name).into(),
                _ => label.name.clone(),
            };
            (name, Typed::column(key.clone(), *ty))
        });
        let outputs = outputs.collect();
        select(self, outputs)
    }

    /// These rows as the table `name`, which hides any other.
    pub(super) fn called(mut self, name: &str) -> Relation<'a> {
        self.labels = plain(&self.columns);
        self.labels.iter_mut().for_each(|label| label.tables.push(name.to_owned()));
        self
    }
}

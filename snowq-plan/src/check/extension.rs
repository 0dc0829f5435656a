//! The step that runs a user's own operator.

use super::scope::{Column, Scope};
use super::step::distinct;
use super::{Checker, Result, Rows};
use crate::definition::Name;
use crate::diagnostic::{quoted, suggest};
use crate::{Diagnostic, Field, Node, Options, Schema};

/// What the checker needs to know of an operator that a user has registered.
pub trait Extension {
    /// Its name in a plan.
    fn name(&self) -> &str;

    /// The columns that it gives for this input, or why it cannot take the input or the options.
    fn schema(&self, options: &Options, input: &Schema) -> std::result::Result<Schema, String>;
}

impl Checker<'_> {
    pub(super) fn extension(&self, rows: Rows, name: &Name, options: &Options) -> Result<Rows> {
        let (called, location) = (quoted(&name.text), name.location);
        let Some(index) = self.extensions.iter().rposition(|known| known.name() == name.text)
        else {
            let known = self.extensions.iter().map(|known| known.name());
            return Err(Diagnostic::new(location, format!("there is no extension named {called}"))
                .hint(suggest(&name.text, "registered extensions", known)));
        };
        let rows = rows.settled()?;
        let schema = self.extensions[index]
            .schema(options, &rows.plan.schema)
            .map_err(|reason| Diagnostic::new(location, format!("{called}: {reason}")))?;
        let names = Vec::from_iter(schema.iter().map(|f| Name { text: f.name.clone(), location }));
        distinct(names.iter())?;
        let column = |field: &Field| Column::new(field.clone(), location);
        let node = Node::Extension { index, name: name.text.clone(), options: options.clone() };
        Ok(rows.then(node, Scope { columns: schema.iter().map(column).collect() }))
    }
}

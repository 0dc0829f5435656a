//! The columns that a step can name.

use super::{Result, Table};
use crate::definition::{Name, Reference};
use crate::diagnostic::{quoted, suggest};
use crate::{Diagnostic, Expr, Field, Location, Schema};

/// One column, and the ways to name it.
#[derive(Clone)]
pub struct Column {
    pub field: Field,
    /// The `t` that picks it in `t.c`.
    pub table: Option<String>,
    pub alias: Option<String>,
    /// Where it got its name.
    pub origin: Location,
}

impl Column {
    /// A column that a step computes.
    pub fn computed(name: &Name, value: &Expr) -> Column {
        let field = Field { name: name.text.clone(), ty: value.ty, nullable: value.nullable };
        Column { field, table: None, alias: None, origin: name.location }
    }
}

/// The columns of a plan, in order. Several may have one name, which is an error only in a use.
#[derive(Clone, Default)]
pub struct Scope {
    pub columns: Vec<Column>,
}

impl Scope {
    pub fn of_table(table: &Table, origin: Location) -> Scope {
        let column = |(position, field): (usize, &Field)| Column {
            field: field.clone(),
            table: Some(table.name.clone()),
            alias: table.aliases.iter().find(|alias| alias.0 == position).map(|a| a.1.clone()),
            origin,
        };
        Scope { columns: table.schema.iter().enumerate().map(column).collect() }
    }

    /// Makes `table` the one qualifier of every column.
    pub fn qualify(&mut self, table: &str) {
        self.columns.iter_mut().for_each(|column| column.table = Some(table.to_owned()));
    }

    pub fn schema(&self) -> Schema {
        Schema::new(self.columns.iter().map(|column| column.field.clone()))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.field.name.as_str())
    }

    /// The expression that reads the column at `position`.
    pub fn read(&self, position: usize) -> Expr {
        Expr::column(position, &self.columns[position].field)
    }

    /// The expressions that give every column unchanged.
    pub fn read_all(&self) -> Vec<Expr> {
        (0..self.columns.len()).map(|position| self.read(position)).collect()
    }

    /// The position of the column that `reference` names, if any does.
    pub fn find(&self, Reference { table, name }: &Reference) -> Result<Option<usize>> {
        let table = table.as_ref().map(|table| &table.text);
        let matching = |called: fn(&Column) -> Option<&String>| {
            let fits = |column: &Column| {
                called(column) == Some(&name.text)
                    && (table.is_none() || table == column.table.as_ref())
            };
            Vec::from_iter((0..self.columns.len()).filter(|&at| fits(&self.columns[at])))
        };
        let mut found = matching(|column| Some(&column.field.name));
        if found.is_empty() {
            found = matching(|column| column.alias.as_ref());
        }
        if found.len() > 1 {
            let message = format!("{} columns are named {}", found.len(), quoted(&name.text));
            return Err(Diagnostic::new(name.location, message));
        }
        Ok(found.pop())
    }

    /// The position of the column that `reference` must name.
    pub fn position(&self, reference: &Reference) -> Result<usize> {
        self.find(reference)?.ok_or_else(|| self.unknown(reference, []))
    }

    /// The error for a `reference` that names no column. `others` are further names to suggest.
    pub fn unknown<'a>(
        &'a self,
        Reference { table, name }: &Reference,
        others: impl IntoIterator<Item = &'a str>,
    ) -> Diagnostic {
        let is_in_scope = |table: &Name| {
            self.columns.iter().any(|column| column.table.as_ref() == Some(&table.text))
        };
        let column = quoted(&name.text);
        match table {
            Some(table) if !is_in_scope(table) => {
                let message = format!("no column here comes from {}", quoted(&table.text));
                Diagnostic::new(table.location, message).hint(format!(
                    "write {column} alone, since a table's name lasts only until a `select`, \
                     an `aggregate` or the end of a `let`"
                ))
            }
            Some(table) => {
                let own = self.columns.iter().filter(|c| c.table.as_ref() == Some(&table.text));
                let message = format!("{} has no column named {column}", quoted(&table.text));
                Diagnostic::new(name.location, message).hint(suggest(
                    &name.text,
                    "columns",
                    own.map(|c| c.field.name.as_str()),
                ))
            }
            None => Diagnostic::new(name.location, format!("there is no column named {column}"))
                .hint(suggest(&name.text, "names here", self.names().chain(others))),
        }
    }
}

//! The columns that a step can name.

use super::{Result, Table};
use crate::definition::{Name, Reference};
use crate::diagnostic::{quoted, suggest};
use crate::{Diagnostic, Expr, Field, Location, Schema};

/// One column, and the ways to name it.
#[derive(Clone)]
pub struct Column {
    pub field: Field,
    /// Each `t` that picks it in `t.c`.
    pub tables: Vec<String>,
    pub alias: Option<String>,
    /// For a column from the right of a join, what goes before its name if that clashes.
    pub prefix: Option<String>,
    /// Whether only `t.c` reaches it, as with one side's own copy of a `using` key.
    pub is_hidden: bool,
    /// Where it got its name.
    pub origin: Location,
}

impl Column {
    /// A column with just its own name.
    pub fn new(field: Field, origin: Location) -> Column {
        Column { field, tables: Vec::new(), alias: None, prefix: None, is_hidden: false, origin }
    }

    /// A column that a step computes.
    pub fn computed(name: &Name, value: &Expr) -> Column {
        let field = Field { name: name.text.clone(), ty: value.ty, nullable: value.nullable };
        Column::new(field, name.location)
    }

    /// A column at `position` that passes between the operators of one step.
    pub fn internal(role: &str, position: usize, value: &Expr) -> Column {
        let name = Name { text: format!("{role}#{position}"), location: Location::default() };
        Column::computed(&name, value)
    }

    fn is_from(&self, table: &Name) -> bool {
        self.tables.contains(&table.text)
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
            tables: vec![table.name.clone()],
            alias: table.aliases.iter().find(|alias| alias.0 == position).map(|a| a.1.clone()),
            ..Column::new(field.clone(), origin)
        };
        Scope { columns: table.schema.iter().enumerate().map(column).collect() }
    }

    /// Makes `table` the one qualifier of every column.
    pub fn qualify(&mut self, table: &str) {
        self.columns.iter_mut().for_each(|column| column.tables = vec![table.to_owned()]);
    }

    pub fn schema(&self) -> Schema {
        Schema::new(self.columns.iter().map(|column| column.field.clone()))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().filter(|c| !c.is_hidden).map(|column| column.field.name.as_str())
    }

    /// Whether `table` qualifies any column.
    pub fn has_table(&self, table: &Name) -> bool {
        self.columns.iter().any(|column| column.is_from(table))
    }

    /// The positions of the columns that are not hidden.
    pub fn visible(&self) -> Vec<usize> {
        (0..self.columns.len()).filter(|&at| !self.columns[at].is_hidden).collect()
    }

    /// The columns at these positions.
    pub fn pick(&self, positions: &[usize]) -> Scope {
        Scope { columns: positions.iter().map(|&at| self.columns[at].clone()).collect() }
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
        let matching = |called: fn(&Column) -> Option<&String>| {
            let fits = |column: &Column| {
                called(column) == Some(&name.text)
                    && table.as_ref().map_or(!column.is_hidden, |table| column.is_from(table))
            };
            Vec::from_iter((0..self.columns.len()).filter(|&at| fits(&self.columns[at])))
        };
        let mut found = matching(|column| Some(&column.field.name));
        if found.is_empty() {
            found = matching(|column| column.alias.as_ref());
        }
        if found.len() > 1 {
            return Err(self.ambiguous(name, &found));
        }
        Ok(found.pop())
    }

    /// The error for a `name` that fits each of the columns `found`.
    fn ambiguous(&self, name: &Name, found: &[usize]) -> Diagnostic {
        let (column, found) = (quoted(&name.text), self.pick(found).columns);
        if found.iter().all(|column| column.prefix.is_none()) {
            let message = format!("{} columns are named {column}", found.len());
            return Diagnostic::new(name.location, message);
        }
        let picks_one =
            |table: &&String| found.iter().filter(|c| c.tables.contains(table)).count() == 1;
        let spelt = |table: &String| format!("`{table}.{}", &column[1..]);
        let choices = found.iter().map(|c| c.tables.iter().find(picks_one).map(spelt));
        let hint = match choices.collect::<Option<Vec<_>>>() {
            Some(choices) => format!("write {}", choices.join(" or ")),
            None => format!(
                "give each side a name of its own with `let side = ..;`, and write `side.{}",
                &column[1..]
            ),
        };
        Diagnostic::new(name.location, format!("{column} is on both sides of a join")).hint(hint)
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
        let column = quoted(&name.text);
        match table {
            Some(table) if !self.has_table(table) => {
                let message = format!("no column here comes from {}", quoted(&table.text));
                Diagnostic::new(table.location, message).hint(format!(
                    "write {column} alone, since a table's name lasts only until a `select`, \
                     an `aggregate` or the end of a `let`"
                ))
            }
            Some(table) => {
                let own = self.columns.iter().filter(|c| c.is_from(table));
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

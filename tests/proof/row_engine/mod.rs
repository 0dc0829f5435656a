//! The reference engine: one map for each row, and one row at a time.
//!
//! It is written from the language's reference. It takes the parser's tree and the plain `Value`
//! and `Type` from SnowQ, and nothing else, so a fault in the checker, a kernel or a hash table
//! cannot be in both. It expects a query that the checker accepts, and panics on any other.

mod aggregate;
mod expr;
mod function;
mod join;
mod names;
mod number;
mod statistics;
mod step;
mod table;
mod text;
mod time;
mod value;
mod whole;
mod window;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use snowq::plan::definition::{Binding, Chain, Let, Query, Reference};
use snowq::plan::{Type, Value};

use self::expr::{Scope, Typed};
use self::names::Label;
pub use self::table::Table;
pub use self::value::order;

/// The value of each column, by name.
pub type Row = BTreeMap<Arc<str>, Value>;

/// The name and type of each column, in order.
pub type Columns = Vec<(Arc<str>, Type)>;

/// Why an operation has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Overflow,
    DivisionByZero,
    TimeOutOfRange,
    NoSuchDate,
    NotInFormat,
    BadPattern,
}

/// Why a query has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure {
    pub fault: Fault,
    /// Whether the language puts this fault first. If not, an engine may meet another before it.
    pub is_first: bool,
}

/// Rows that are computed as they are pulled.
pub struct Relation<'a> {
    /// The key under which rows hold each column. In a result it is the column's name.
    pub columns: Columns,
    labels: Vec<Label>,
    /// Whether the language specifies the order of the rows.
    pub is_ordered: bool,
    pub rows: Box<dyn Iterator<Item = Result<Row, Failure>> + 'a>,
}

impl<'a> Relation<'a> {
    fn new(
        columns: Columns,
        is_ordered: bool,
        rows: impl Iterator<Item = Result<Row, Failure>> + 'a,
    ) -> Self {
        Relation { labels: names::plain(&columns), columns, is_ordered, rows: Box::new(rows) }
    }
}

/// The rows of `query`, which reads the named `tables`.
pub fn run<'a>(query: &Query, tables: &[(&str, &'a Table)]) -> Relation<'a> {
    let fault = &Cell::new(None);
    let result = World { lets: &query.lets, tables, fault }.pull(&query.chain).settled();
    let failure = fault.get().map(|fault| Err(Failure { fault, is_first: false }));
    Relation { rows: Box::new(failure.into_iter().chain(result.rows)), ..result }
}

/// What a chain can name. A `let` is computed afresh for each use.
#[derive(Clone, Copy)]
struct World<'w, 'a> {
    lets: &'w [Let],
    tables: &'w [(&'w str, &'a Table)],
    /// A fault in a scalar, which fails the query even if no row asks for the value.
    fault: &'w Cell<Option<Fault>>,
}

impl<'w, 'a> World<'w, 'a> {
    /// Each `let` of this name, the latest first, with what it can see.
    fn named(self, name: &str) -> impl Iterator<Item = (&'w Binding, Self)> {
        let all = self.lets.iter().enumerate().rev().filter(move |(_, l)| l.name.text == name);
        all.map(move |(at, item)| (&item.value, World { lets: &self.lets[..at], ..self }))
    }

    fn table(self, name: &str) -> Relation<'a> {
        let named = self.named(name).find_map(|(value, world)| match value {
            Binding::Chain(chain) => Some(world.pull(chain).settled()),
            Binding::Constant(_) => None,
        });
        let source = || self.tables.iter().find(|table| table.0 == name).expect("a known table");
        named.unwrap_or_else(|| source().1.scan()).called(name)
    }

    fn pull(self, chain: &Chain) -> Relation<'a> {
        let source = self.table(&chain.table.text);
        chain.steps.iter().fold(source, |input, step| step::apply(&step.kind, input, self))
    }

    /// A constant, or with a table's name a column of an ungrouped aggregate.
    fn constant(self, Reference { table, name }: &Reference) -> Typed {
        let Some(table) = table else {
            let Some((Binding::Constant(value), world)) = self.named(&name.text).next() else {
                panic!("nothing is named {name:?}")
            };
            let constants = &|name: &Reference| world.constant(name);
            return Scope { columns: &Vec::new(), labels: &[], constants }.resolve(value);
        };
        let Relation { columns, mut rows, .. } = self.table(&table.text);
        let (key, ty) = columns.iter().find(|(own, _)| **own == name.text).expect("a known column");
        let row = rows.next().expect("one row").inspect_err(|f| self.fault.set(Some(f.fault)));
        let mut scalar = Typed::literal(row.map_or(Value::Null, |row| row[key].clone()));
        scalar.ty = *ty;
        scalar
    }
}

//! The reference engine: one map for each row, and one row at a time.
//!
//! It is written from the language's reference. It takes the parser's tree and the plain `Value`
//! and `Type` from SnowQ, and nothing else, so a fault in the checker, a kernel or a hash table
//! cannot be in both. It expects a query that the checker accepts, and panics on any other.

mod aggregate;
mod expr;
mod function;
mod step;
mod table;
mod text;
mod time;
mod value;

use std::collections::BTreeMap;
use std::sync::Arc;

use snowq::plan::definition::{Binding, Chain, Query};
use snowq::plan::{Type, Value};

use self::expr::Constants;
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
    pub columns: Columns,
    /// Whether the language specifies the order of the rows.
    pub is_ordered: bool,
    pub rows: Box<dyn Iterator<Item = Result<Row, Failure>> + 'a>,
}

/// The rows of `query`, which reads the named `tables`.
pub fn run<'a>(query: &Query, tables: &[(&str, &'a Table)]) -> Relation<'a> {
    pull(&query.chain, query, query.lets.len(), tables)
}

/// The rows of `chain`, which sees the first `visible` of the query's `let`s.
fn pull<'a>(
    chain: &Chain,
    query: &Query,
    visible: usize,
    tables: &[(&str, &'a Table)],
) -> Relation<'a> {
    let (name, lets) = (&chain.table.text, &query.lets[..visible]);
    let named = lets.iter().enumerate().rev().find_map(|(at, item)| match &item.value {
        Binding::Chain(chain) if item.name.text == *name => Some(pull(chain, query, at, tables)),
        _ => None,
    });
    let source = named.unwrap_or_else(|| {
        tables.iter().find(|(table, _)| table == name).expect("a known table").1.scan()
    });
    let constants = Constants::of(lets);
    chain.steps.iter().fold(source, |input, step| step::apply(&step.kind, input, &constants))
}

//! What the row engine says of a query, and whether SnowQ's result agrees with it.

use std::cmp::Ordering;

use snowq::plan::definition::{Binding, Chain, Query, StepKind};
use snowq::plan::{Value, parse};
use snowq::{DynTable, Error, Result};

use crate::data::{TABLES, columns};
use crate::row_engine::{self, Columns, Failure, Fault, Row, Table, order};

type Rows = Vec<Vec<Value>>;

/// Whether a plan may skip work that the query asks for, and so an error in that work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rewrites {
    Off,
    On,
}

pub struct Answer {
    columns: Columns,
    /// In a canonical order, unless the language gives them one.
    pub rows: Result<Rows, Failure>,
    is_ordered: bool,
    /// A key, a least or a greatest value may be either of two equal zeros.
    pub has_loose_zeros: bool,
}

pub fn definition(text: &str) -> Query {
    parse::text(text, &TABLES).query.unwrap_or_else(|mistake| panic!("{mistake:?} in {text}"))
}

impl Answer {
    pub fn new(query: &Query, tables: &[(&str, &Table)]) -> Self {
        let row_engine::Relation { columns, is_ordered, rows, .. } = row_engine::run(query, tables);
        let has = |test: fn(&StepKind) -> bool| chains(query).any(|chain| has_step(chain, test));
        // A chain that both sides of a `concat` use may be computed before either.
        let may_share = chains(query).count() > 1 && has(|s| matches!(s, StepKind::Concat(_)));
        let rows = rows.map(|row| Ok(values(row?, &columns))).collect::<Result<_, Failure>>();
        let rows = rows.map(|rows| canonical(rows, is_ordered));
        let rows = rows.map_err(|f| Failure { is_first: f.is_first && !may_share, ..f });
        let has_loose_zeros = has(|step| {
            use StepKind::{Aggregate, CrossJoin, Distinct, Join};
            matches!(step, Aggregate { .. } | Distinct | Join { .. } | CrossJoin(_))
        });
        Answer { columns, rows, is_ordered, has_loose_zeros }
    }

    /// Says how `result` differs from this answer, if it does. `slack` gives, by a column's name,
    /// how far the order of a sum can move its Doubles.
    pub fn check(
        &self,
        result: Result<DynTable>,
        rewrites: Rewrites,
        slack: impl Fn(&str) -> f64,
    ) -> Result<(), String> {
        match (&self.rows, result) {
            (Ok(expected), Ok(table)) => self.check_rows(expected, &table, slack),
            (Err(_), Ok(_) | Err(Error::Arithmetic(_))) if rewrites == Rewrites::On => Ok(()),
            (Err(failure), Err(Error::Arithmetic(message)))
                if !failure.is_first || message.contains(words(failure.fault)) =>
            {
                Ok(())
            }
            (Err(failure), Ok(_)) => Err(format!("expected {:?}, got rows", failure.fault)),
            (Err(failure), Err(error)) => Err(format!("expected {:?}, got {error}", failure.fault)),
            (Ok(_), Err(error)) => Err(format!("expected rows, got {error}")),
        }
    }

    fn check_rows(
        &self,
        expected: &Rows,
        table: &DynTable,
        slack: impl Fn(&str) -> f64,
    ) -> Result<(), String> {
        let schema = table.schema();
        if columns(schema) != self.columns {
            return Err(format!("expected the columns {:?}, got {schema:?}", self.columns));
        }
        let got = canonical(table.rows().collect(), self.is_ordered);
        let slack = Vec::from_iter(schema.iter().map(|field| slack(&field.name)));
        let agree = |at: usize, a: &Value, b: &Value| match (a, b) {
            (_, Value::Null) if !schema[at].nullable => false,
            (Value::Double(a), Value::Double(b)) if a.is_nan() => b.is_nan(),
            (Value::Double(a), Value::Double(b)) if self.has_loose_zeros => {
                a == b || (a - b).abs() <= slack[at]
            }
            _ => a == b,
        };
        for (row, (expected, got)) in expected.iter().zip(&got).enumerate() {
            if let Some(at) = (0..schema.len()).find(|&at| !agree(at, &expected[at], &got[at])) {
                let field = &schema[at];
                return Err(format!(
                    "row {row}, {field:?}\nexpected {expected:?}\n     got {got:?}"
                ));
            }
        }
        if got.len() != expected.len() {
            return Err(format!("expected {} rows, got {}", expected.len(), got.len()));
        }
        Ok(())
    }
}

/// The values of `row` in the order of `columns`.
pub fn values(mut row: Row, columns: &Columns) -> Vec<Value> {
    columns.iter().map(|(name, _)| row.remove(name).unwrap()).collect()
}

fn canonical(mut rows: Rows, is_ordered: bool) -> Rows {
    if !is_ordered {
        rows.sort_by(|a, b| {
            a.iter().zip(b).map(|(a, b)| order(a, b)).find(|o| o.is_ne()).unwrap_or(Ordering::Equal)
        });
    }
    rows
}

/// The chain of each `let`, and the last.
fn chains(query: &Query) -> impl Iterator<Item = &Chain> {
    let named = query.lets.iter().filter_map(|item| match &item.value {
        Binding::Chain(chain) => Some(chain),
        Binding::Constant(_) => None,
    });
    named.chain([&query.chain])
}

fn has_step(chain: &Chain, test: fn(&StepKind) -> bool) -> bool {
    chain.steps.iter().any(|step| {
        test(&step.kind) || matches!(&step.kind, StepKind::Concat(other) if has_step(other, test))
    })
}

pub fn words(fault: Fault) -> &'static str {
    match fault {
        Fault::Overflow => "integer overflow",
        Fault::DivisionByZero => "integer division by zero",
        Fault::TimeOutOfRange => "out of range",
        Fault::NoSuchDate => "no such date",
        Fault::NotInFormat => "cannot be parsed",
        Fault::BadPattern => "invalid regular expression",
    }
}

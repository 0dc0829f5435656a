//! What the row engine says of a query, and whether SnowQ's result agrees with it.

use std::cmp::Ordering;

use snowq::plan::definition::{Binding, Query, StepKind};
use snowq::plan::{Value, parse};
use snowq::{DynTable, Error, Result};

use crate::data::{TABLE, columns};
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
    is_aggregated: bool,
}

pub fn definition(text: &str) -> Query {
    parse::text(text, &[TABLE]).query.unwrap_or_else(|mistake| panic!("{mistake:?} in {text}"))
}

impl Answer {
    pub fn new(query: &Query, table: &Table) -> Self {
        let row_engine::Relation { columns, is_ordered, rows } =
            row_engine::run(query, &[(TABLE, table)]);
        let rows = rows.map(|row| Ok(values(row?, &columns))).collect::<Result<_, _>>();
        let rows = rows.map(|rows| canonical(rows, is_ordered));
        Answer { columns, rows, is_ordered, is_aggregated: aggregates(query) }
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
            (Value::Double(a), Value::Double(b)) if self.is_aggregated => {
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

fn aggregates(query: &Query) -> bool {
    let named = query.lets.iter().filter_map(|item| match &item.value {
        Binding::Chain(chain) => Some(chain),
        Binding::Constant(_) => None,
    });
    let mut steps = named.chain([&query.chain]).flat_map(|chain| &chain.steps);
    steps.any(|step| matches!(step.kind, StepKind::Aggregate { .. }))
}

fn words(fault: Fault) -> &'static str {
    match fault {
        Fault::Overflow => "integer overflow",
        Fault::DivisionByZero => "integer division by zero",
        Fault::TimeOutOfRange => "out of range",
        Fault::NoSuchDate => "no such date",
        Fault::NotInFormat => "not a date of this format",
    }
}

//! The row engine of the tests, as the rival and as the judge of SnowQ's answers.

use snowq::DynTable;
use snowq::plan::Value;
use snowq::plan::definition::Query;

use crate::Result;
use crate::row_engine::{self, Columns, Row, Table, order};
use crate::shapes::{Shape, TABLE};

/// Sums in another order differ by about 1e-16 of the total for each row.
const TOLERANCE: f64 = 1e-9;

/// The table as one map for each row, in memory before any clock starts.
pub struct Baseline(Table);

/// The row engine's result, in a canonical order unless the language gives it one.
pub struct Answer {
    name: &'static str,
    is_ordered: bool,
    rows: Vec<Vec<Value>>,
}

pub fn parse(shape: &Shape) -> Result<Query> {
    Ok(snowq::plan::parse::text(shape.text, &[TABLE]).query.map_err(snowq::Error::from)?)
}

impl Baseline {
    pub fn new(table: &DynTable) -> Self {
        let columns = table.schema().iter().map(|field| (field.name.as_str().into(), field.ty));
        Baseline(Table::new(columns.collect(), table.rows()))
    }

    /// The result's columns, whether its rows have a specified order, and the rows.
    pub fn run(&self, query: &Query) -> Result<(Columns, bool, Vec<Row>)> {
        let result = row_engine::run(query, &[(TABLE, &self.0)]);
        let rows: std::result::Result<_, _> = result.rows.collect();
        Ok((result.columns, result.is_ordered, rows.map_err(|failure| format!("{failure:?}"))?))
    }

    pub fn answer(&self, shape: &Shape) -> Result<Answer> {
        let (columns, is_ordered, rows) = self.run(&parse(shape)?)?;
        let values = |row: &Row| columns.iter().map(|(name, _)| row[name].clone()).collect();
        let rows = canonical(rows.iter().map(values).collect(), is_ordered);
        Ok(Answer { name: shape.name, is_ordered, rows })
    }
}

impl Answer {
    /// Fails unless `result` has every value of this answer, and no more.
    pub fn check(&self, result: &DynTable) -> Result<()> {
        let (name, rows) = (self.name, canonical(result.rows().collect(), self.is_ordered));
        if rows.len() != self.rows.len() {
            return Err(format!("{name} has {} rows, not {}", rows.len(), self.rows.len()).into());
        }
        let same = |(a, b): (&Value, &Value)| match (a, b) {
            (Value::Double(a), Value::Double(b)) => (a - b).abs() <= TOLERANCE * b.abs(),
            _ => a == b,
        };
        for (got, expected) in rows.iter().zip(&self.rows) {
            if got.len() != expected.len() || !got.iter().zip(expected).all(same) {
                return Err(format!("{name} has {got:?} in place of {expected:?}").into());
            }
        }
        Ok(())
    }
}

/// A grouped result has its one key first.
fn canonical(mut rows: Vec<Vec<Value>>, is_ordered: bool) -> Vec<Vec<Value>> {
    if !is_ordered {
        rows.sort_by(|a, b| order(&a[0], &b[0]));
    }
    rows
}

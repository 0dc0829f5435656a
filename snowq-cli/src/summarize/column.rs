//! What one column holds, by the engine's own queries.

use snowq::plan::build::{Expr, Pipeline, avg, col, count, desc, lit, max, min, sum};
use snowq::plan::{Field, Type, Value};
use snowq::{DynTable, ExecutionContext, Result};

use crate::census::{over, whole};

/// Enough for a bar for each month, or for each two hours.
const BINS: usize = 12;
/// The commonest values that are named.
const COMMONEST: usize = 5;

pub struct Summary {
    pub field: Field,
    pub nulls: i64,
    pub distinct: i64,
    pub min: Value,
    pub max: Value,
    pub mean: Value,
    /// The rows in each of some equal ranges, from the least finite value to the greatest.
    pub bins: Vec<i64>,
    /// For text and Bools, the values that the most rows have, with those rows.
    pub commonest: Vec<(Value, i64)>,
}

impl Summary {
    /// The summary of a column that has no values.
    pub fn blank(field: Field, nulls: i64) -> Summary {
        let [min, max, mean] = [const { Value::Null }; 3];
        Summary { field, nulls, distinct: 0, min, max, mean, bins: vec![], commonest: vec![] }
    }

    /// The summary of the one column of `values`, which has some that are not among its `nulls`.
    pub fn of(ctx: &ExecutionContext, values: DynTable, nulls: i64) -> Result<Summary> {
        let field = values.schema()[0].clone();
        let rows = |table: &DynTable, steps: &dyn Fn(Pipeline) -> Pipeline| -> Result<Vec<Value>> {
            Ok(over(table.clone(), steps)?.collect(ctx)?.rows().flatten().collect())
        };
        // All but the mean comes from this table, which is small when values repeat.
        let tally = over(values.clone(), |all| {
            let present = all.select([("value", col(&field.name))]).filter(value().is_some());
            present.group_by(["value"]).aggregate([("rows", count())])
        });
        let tally = tally?.collect(ctx)?;
        let ends = |all: Pipeline| all.aggregate([("min", min(value())), ("max", max(value()))]);
        let mut range = rows(&tally, &ends)?;
        let mut summary = Summary {
            distinct: tally.len() as i64,
            min: range[0].clone(),
            max: range[1].clone(),
            ..Summary::blank(field.clone(), nulls)
        };

        if matches!(field.ty, Type::String | Type::Bool) {
            let top =
                |all: Pipeline| all.sort([desc("rows"), "value".into()]).limit(COMMONEST as i64);
            let top = rows(&tally, &top)?;
            summary.commonest = top.chunks(2).map(|row| (row[0].clone(), whole(&row[1]))).collect();
            return Ok(summary);
        }
        if field.ty.is_number() {
            let mean = |all: Pipeline| all.aggregate([("mean", avg(col(&field.name)))]);
            summary.mean = rows(&values, &mean)?.remove(0);
        }
        if range.iter().any(|end| matches!(end, Value::Double(end) if !end.is_finite())) {
            range = rows(&tally, &|all| ends(all.filter(value().abs().lt(f64::INFINITY))))?;
        }
        let starts = bin_starts(&range[0], &range[1]);
        if !starts.is_empty() {
            let from = |(at, start): (usize, &Value)| {
                (format!("from {at}"), sum(col("rows")).filter(value().ge(lit(start.clone()))))
            };
            let tails = rows(&tally, &|all| {
                let finite = all.filter(value().le(lit(range[1].clone())));
                finite.aggregate(starts.iter().enumerate().map(from))
            })?;
            let tails = Vec::from_iter(tails.iter().map(whole).chain([0]));
            summary.bins = tails.windows(2).map(|pair| pair[0] - pair[1]).collect();
        }
        Ok(summary)
    }
}

fn value() -> Expr {
    col("value")
}

/// The least value of each bin. Bins of whole values each span the same number of them, so that an
/// even spread gives even bars.
fn bin_starts(least: &Value, greatest: &Value) -> Vec<Value> {
    let whole = |least: i64, greatest: i64, make: fn(i64) -> Value| {
        let step = greatest.abs_diff(least) / BINS as u64 + 1;
        let starts = std::iter::successors(Some(least), |start| start.checked_add_unsigned(step));
        starts.take_while(|&start| start <= greatest).map(make).collect()
    };
    match (least, greatest) {
        (&Value::Int64(least), &Value::Int64(greatest)) => whole(least, greatest, Value::Int64),
        (&Value::Date(least), &Value::Date(greatest)) => whole(least, greatest, Value::Date),
        (&Value::Timestamp(least), &Value::Timestamp(greatest)) => {
            whole(least, greatest, Value::Timestamp)
        }
        (&Value::Double(least), &Value::Double(greatest)) => {
            // Halves keep the widest range from overflowing.
            let half_step = (greatest / 2.0 - least / 2.0) / BINS as f64;
            let offsets = (0..BINS).map(|bin| half_step * bin as f64);
            let mut starts =
                Vec::from_iter(offsets.map(|half| (least + half + half).min(greatest)));
            starts.dedup();
            starts.into_iter().map(Value::Double).collect()
        }
        _ => Vec::new(),
    }
}

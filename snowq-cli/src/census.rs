//! Counts a table's rows, and the values in its columns.

use snowq::plan::build::{Pipeline, col, count, count_of, scan};
use snowq::plan::{Field, Value};
use snowq::{DynQuery, DynSource, ExecutionContext, Result};

use crate::progress::watch;
use crate::typed::Table;

/// The columns that one query counts, which keeps it far below the most that a query may hold.
const COLUMNS_AT_ONCE: usize = 4096;

pub struct Census {
    pub rows: i64,
    /// Each column that was asked for, with its nulls. It is nullable only if it has any.
    pub columns: Vec<(Field, i64)>,
}

impl Census {
    /// Settles the types of `table` in the same pass, and counts the columns that are `wanted`
    /// and can be read.
    pub fn take(
        ctx: &ExecutionContext,
        table: &mut Table,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Census> {
        let attempt = |table: &Table| {
            let fields = table.readable().filter(|field| wanted(&field.name));
            Census::of(ctx, &table.source(), &Vec::from_iter(fields.cloned()))
        };
        let guessed = attempt(table);
        if table.settle(ctx)? { guessed } else { attempt(table) }
    }

    pub fn of(ctx: &ExecutionContext, source: &DynSource, fields: &[Field]) -> Result<Census> {
        let mut census = Census { rows: 0, columns: Vec::new() };
        for fields in fields.chunks(COLUMNS_AT_ONCE) {
            let values = fields.iter().map(|field| count_of(col(&field.name)));
            let counts = [count()].into_iter().chain(values).zip(0..);
            let outputs = counts.map(|(count, at)| (format!("count {at}"), count));
            let query = over(source.clone(), |rows| rows.aggregate(outputs))?;
            let counts = watch(ctx, "counting", |ctx| query.collect(ctx))?;
            let mut counts = counts.rows().flatten().map(|count| whole(&count));
            census.rows = counts.next().unwrap_or(0);
            for (field, values) in fields.iter().zip(counts) {
                let nulls = census.rows - values;
                census.columns.push((Field { nullable: nulls > 0, ..field.clone() }, nulls));
            }
        }
        Ok(census)
    }
}

/// The query that applies `steps` to `source`.
pub fn over(
    source: impl Into<DynSource>,
    steps: impl FnOnce(Pipeline) -> Pipeline,
) -> Result<DynQuery> {
    DynQuery::new(&steps(scan("rows")), [("rows", source.into())])
}

/// A count, or a sum of counts, which is null where there are none.
pub fn whole(count: &Value) -> i64 {
    if let Value::Int64(count) = count { *count } else { 0 }
}

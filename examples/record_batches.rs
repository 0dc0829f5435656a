//! Takes Arrow record batches in and gives them out, as arrow-rs, DataFusion and DuckDB pass them.

use std::sync::Arc;

use snowq::format::arrow::arrow_array::{ArrayRef, Float32Array, RecordBatch, StringArray};
use snowq::{Query, Schema, Source, Table};

#[derive(Schema)]
struct Reading {
    city: String,
    celsius: Option<f64>,
}

#[snowq::query]
fn warmest(readings: Source<Reading>) -> Query<Warmest> {
    readings.group_by(city).aggregate(peak = max(celsius)).sort(city)
}

/// Prints the warmest reading of each city.
pub fn main() -> Result<(), snowq::Error> {
    let theirs = RecordBatch::try_from_iter([
        ("sensor", Arc::new(StringArray::from(vec!["a", "b", "c"])) as ArrayRef),
        ("celsius", Arc::new(Float32Array::from(vec![Some(21.5), None, Some(23.0)]))),
        ("city", Arc::new(StringArray::from(vec!["Oslo", "Lima", "Oslo"]))),
    ])?;
    let readings = Table::<Reading>::from_record_batches([theirs])?; // skips `sensor`

    for batch in warmest(&readings).record_batches()? {
        let ours: RecordBatch = batch?;
        assert_eq!((ours.num_rows(), ours.schema().field(1).name().as_str()), (2, "peak"));
        println!("{ours:?}");
    }
    Ok(())
}

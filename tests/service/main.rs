//! What a service relies on: cancellation, deadlines, failing disks, tracing, and many queries at once.

mod cancel;
mod counting;
mod crowd;
mod disks;
mod spans;

use std::sync::LazyLock;

use snowq::{DynQuery, Schema, Table};

/// Enough for several threads.
const ROWS: i64 = 24_000;

#[derive(Schema)]
struct Row {
    id: i64,
    sparse: i64,
    few: i64,
    text: String,
    /// In quarters, so that sums are exact in any order.
    x: f64,
}

fn row(id: i64) -> Row {
    let key = id * 7919 % 20_011;
    Row { id, sparse: key << 30, few: id % 7, text: format!("secret {key}"), x: key as f64 / 4.0 }
}

static TABLE: LazyLock<Table<Row>> = LazyLock::new(|| (0..ROWS).map(row).collect());

fn query(text: &str) -> DynQuery {
    DynQuery::parse(text, [("t", TABLE.as_dyn().clone().into())]).expect(text)
}

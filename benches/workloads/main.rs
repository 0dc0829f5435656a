//! Times each workload under criterion: a hand-written loop, then SnowQ on one thread with and
//! without fused kernels, then on all cores. `SNOWQ_BENCH_ROWS` sets the size, 10M by default.

mod by_hand;
mod data;
mod queries;
#[expect(dead_code, reason = "the queries' text is for the row engine")]
mod shapes;
mod user_function;

use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};
use snowq::plan::Value;
use snowq::{ExecutionContext, Query};

use crate::data::{H2o, Trades};

fn compare<T>(
    criterion: &mut Criterion,
    name: &str,
    rows: usize,
    query: Query<T>,
    by_hand: impl Fn() -> Vec<f64>,
) {
    let (fused, one, all) =
        (query.into_dyn(), ExecutionContext::new().with_threads(1), ExecutionContext::new());
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(rows as u64)).sampling_mode(SamplingMode::Flat);
    group.bench_function("by hand, 1 thread", |bencher| bencher.iter_with_large_drop(&by_hand));
    let runs = [
        ("matrix, 1 thread", &fused.without_fusion(), &one),
        ("fused, 1 thread", &fused, &one),
        ("fused, all cores", &fused, &all),
    ];
    for (label, query, ctx) in runs {
        let mut is_checked = false;
        group.bench_function(label, |bencher| {
            if !std::mem::replace(&mut is_checked, true) {
                let result = query.collect(ctx).unwrap();
                let last = result.column(result.schema().len() - 1);
                check(name, (0..last.len()).map(|row| last.value(row)), by_hand());
            }
            bencher.iter(|| query.collect(ctx).unwrap());
        });
    }
}

/// Compares the two results' last columns, in sorted order and with a null as 0.
fn check(name: &str, got: impl Iterator<Item = Value>, mut expected: Vec<f64>) {
    let number = |value| match value {
        Value::Double(value) => value,
        Value::Int64(value) => value as f64,
        _ => 0.0,
    };
    let mut got: Vec<f64> = got.map(number).collect();
    got.sort_unstable_by(f64::total_cmp);
    expected.sort_unstable_by(f64::total_cmp);
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-9 * b.abs();
    assert!(
        got.len() == expected.len() && got.iter().zip(&expected).all(is_close),
        "{name} is wrong"
    );
}

fn main() {
    let rows = std::env::var("SNOWQ_BENCH_ROWS")
        .map_or(10_000_000, |rows| rows.parse().expect("a number of rows"));
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    macro_rules! compare {
        ($columns:expr => $($name:ident),*) => {{
            let columns = $columns;
            let table = columns.table();
            $(compare(&mut criterion, stringify!($name), rows, queries::$name(&table), || by_hand::$name(&columns));)*
        }};
    }
    compare!(Trades::new(rows) => scan, filter_half, filter_rare, group_1k, filter_group, group_sparse);
    compare!(H2o::new(rows) => q1, q2, q3, q4, q5, q7, q10);
    user_function::compare(&mut criterion, &Trades::new(rows).table());
    criterion.final_summary();
}

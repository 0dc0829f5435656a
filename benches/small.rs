//! Times a filter and a grouping of 1,000 rows, from the call of the query function to its result,
//! and the conversion of structs to a table and back.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::time::Duration;

use criterion::Criterion;
use snowq::{Query, Schema, Source, Table};

#[derive(Schema, Clone, Debug, PartialEq)]
struct Trade {
    symbol: String,
    venue: i64,
    price: f64,
    size: i64,
}

#[snowq::query]
fn by_text(trades: Source<Trade>, least: i64) -> Query<ByText> {
    trades.filter(size >= least).group_by(symbol).aggregate(n = count(), value = sum(price * size))
}

#[snowq::query]
fn by_integer(trades: Source<Trade>, least: i64) -> Query<ByInteger> {
    trades.filter(size >= least).group_by(venue).aggregate(n = count(), value = sum(price * size))
}

const LEAST: i64 = 500;

/// Prices are in quarters, so that sums are exact in any order.
fn trades(rows: usize) -> Vec<Trade> {
    let mut random = fastrand::Rng::with_seed(1);
    let trade = |_| Trade {
        symbol: format!("SYM{}", random.u8(..20)),
        venue: random.i64(0..20),
        price: f64::from(random.u16(..)) / 4.0,
        size: random.i64(0..1000),
    };
    (0..rows).map(trade).collect()
}

fn by_hand<K: Ord>(trades: &[Trade], key: impl Fn(&Trade) -> K) -> BTreeMap<K, (i64, f64)> {
    let mut groups = BTreeMap::new();
    for trade in trades.iter().filter(|trade| trade.size >= LEAST) {
        let (n, value) = groups.entry(key(trade)).or_default();
        *n += 1;
        *value += trade.price * trade.size as f64;
    }
    groups
}

fn small(criterion: &mut Criterion) {
    let rows = trades(1000);
    let table = Table::from(&rows[..]);
    let mut group = criterion.benchmark_group("1,000 rows");
    macro_rules! time {
        ($($label:literal: $query:ident($source:ident) by $key:ident),*) => {$(
            let run = || $query(black_box(&$source), black_box(LEAST)).collect().unwrap();
            let found = BTreeMap::from_iter(run().rows().map(|row| (row.$key, (row.n, row.value))));
            assert_eq!(found, by_hand(&rows, |trade| trade.$key.to_owned()));
            group.bench_function($label, |bencher| bencher.iter(run));
        )*};
    }
    time!(
        "table, text key": by_text(table) by symbol,
        "table, integer key": by_integer(table) by venue,
        "slice, text key": by_text(rows) by symbol,
        "slice, integer key": by_integer(rows) by venue
    );
}

fn conversions(criterion: &mut Criterion) {
    let rows = trades(1_000_000);
    let table = Table::from(&rows[..]);
    assert!(table.to_vec() == rows);
    let mut group = criterion.benchmark_group("1,000,000 rows");
    group.sample_size(10);
    group.bench_function("table of a slice", |bencher| bencher.iter(|| Table::from(&rows[..])));
    group.bench_function("structs of a table", |bencher| bencher.iter(|| table.to_vec()));
    group.bench_function("one column", |bencher| bencher.iter(|| table.columns().price()));
}

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    small(&mut criterion);
    conversions(&mut criterion);
    criterion.final_summary();
}

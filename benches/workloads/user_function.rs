//! Pairs of queries that differ only in whether their arithmetic is in a Rust function.
//! `plain` reads one Double. The others also read an integer that has nulls.

use criterion::{Criterion, SamplingMode, Throughput};
use snowq::{ExecutionContext, Query, Source, Table};

use crate::data::Trade;

fn fee(price: f64, size: i64) -> f64 {
    price * size as f64 * 0.0005 + 0.25
}

fn tax(price: f64) -> f64 {
    price * price * 0.0005 + 0.25
}

fn weight(size: i64, account: i64) -> i64 {
    size * 3 + account
}

#[snowq::query]
fn integer_called(trades: Source<Trade>) -> Query<IntegerCalled> {
    trades.aggregate(most = max(weight(size, account) as i64))
}

#[snowq::query]
fn integer_written(trades: Source<Trade>) -> Query<IntegerWritten> {
    trades.aggregate(most = max(size * 3 + account))
}

#[snowq::query]
fn plain_called(trades: Source<Trade>) -> Query<PlainCalled> {
    trades.aggregate(taxes = sum(tax(price) as f64))
}

#[snowq::query]
fn plain_written(trades: Source<Trade>) -> Query<PlainWritten> {
    trades.aggregate(taxes = sum(price * price * 0.0005 + 0.25))
}

#[snowq::query]
fn total_called(trades: Source<Trade>) -> Query<TotalCalled> {
    trades.aggregate(fees = sum(fee(price, size) as f64))
}

#[snowq::query]
fn total_written(trades: Source<Trade>) -> Query<TotalWritten> {
    trades.aggregate(fees = sum(price * size * 0.0005 + 0.25))
}

#[snowq::query]
fn grouped_called(trades: Source<Trade>) -> Query<GroupedCalled> {
    trades.filter(price > 105.0).group_by(symbol).aggregate(fees = sum(fee(price, size) as f64))
}

#[snowq::query]
fn grouped_written(trades: Source<Trade>) -> Query<GroupedWritten> {
    trades
        .filter(price > 105.0)
        .group_by(symbol)
        .aggregate(fees = sum(price * size * 0.0005 + 0.25))
}

#[snowq::query]
fn filter_called(trades: Source<Trade>) -> Query<FilterCalled> {
    trades.filter(fee(price, size) as f64 > 900.0).select(ts)
}

#[snowq::query]
fn filter_written(trades: Source<Trade>) -> Query<FilterWritten> {
    trades.filter(price * size * 0.0005 + 0.25 > 900.0).select(ts)
}

/// Times each pair on one thread.
pub fn compare(criterion: &mut Criterion, trades: &Table<Trade>) {
    let ctx = ExecutionContext::new().with_threads(1);
    for (name, called, written) in [
        ("plain", plain_called(trades).into_dyn(), plain_written(trades).into_dyn()),
        ("integer", integer_called(trades).into_dyn(), integer_written(trades).into_dyn()),
        ("total", total_called(trades).into_dyn(), total_written(trades).into_dyn()),
        ("grouped", grouped_called(trades).into_dyn(), grouped_written(trades).into_dyn()),
        ("filter", filter_called(trades).into_dyn(), filter_written(trades).into_dyn()),
    ] {
        let [got, expected] = [&called, &written].map(|query| query.collect(&ctx).unwrap());
        assert!(got.rows().eq(expected.rows()), "{name} is wrong");
        let mut group = criterion.benchmark_group(format!("user_function_{name}"));
        group
            .throughput(Throughput::Elements(trades.len() as u64))
            .sampling_mode(SamplingMode::Flat);
        for (label, query) in [("called", called), ("written", written)] {
            group.bench_function(label, |bencher| bencher.iter(|| query.collect(&ctx).unwrap()));
        }
    }
}

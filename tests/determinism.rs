//! Results depend on the data: not on the thread count, and only by rounding on the batch size.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fastrand::Rng;
use snowq::plan::Value;
use snowq::{Csv, DynQuery, ExecutionContext, Query, Schema, Source, Table};

#[derive(Schema, Clone)]
struct Reading {
    id: i64,
    few: Option<String>,
    some: i64,
    sparse: i64,
    note: String,
    x: Option<f64>,
    n: i64,
}

/// Doubles of very different sizes, so that any change in the order of a sum shows.
fn readings(rows: i64) -> Vec<Reading> {
    let mut rng = Rng::with_seed(7);
    let reading = |id| {
        let (few, sparse) = (rng.u8(0..8), rng.i64(0..rows / 3));
        Reading {
            id,
            few: (few > 0).then(|| format!("kind {few}")),
            some: rng.i64(0..3000),
            sparse: sparse.wrapping_mul(0x1e37_79b9_7f4a_7c15),
            note: format!("note {}", rng.i64(0..rows)),
            x: (rng.u8(0..10) > 0).then(|| rng.f64() * 10f64.powi(rng.i32(-6..6))),
            n: rng.i64(-1000..1000),
        }
    };
    (0..rows).map(reading).collect()
}

static ROWS: LazyLock<Vec<Reading>> = LazyLock::new(|| readings(150_000));

#[snowq::query]
fn totals(t: Source<Reading>) -> Query<Totals> {
    t.aggregate(s = sum(x), m = avg(x), c = count(x), total = sum(n), first = min(note))
}

#[snowq::query]
fn streamed(t: Source<Reading>) -> Query<Streamed> {
    t.filter(x > 0.5 && n % 3 != 0).select(id, few, note, y = x * n)
}

#[snowq::query]
fn direct(t: Source<Reading>) -> Query<Direct> {
    t.group_by(some).aggregate(s = sum(x), hi = max(x), total = sum(n))
}

#[snowq::query]
fn direct_any_order(t: Source<Reading>) -> Query<DirectAnyOrder> {
    t.group_by(few, some).aggregate(rows = count(), total = sum(n))
}

#[snowq::query]
fn hashed(t: Source<Reading>) -> Query<Hashed> {
    t.group_by(sparse).aggregate(s = sum(x), rows = count())
}

#[snowq::query]
fn hashed_few(t: Source<Reading>) -> Query<HashedFew> {
    t.group_by(k = sparse % 50, few).aggregate(s = sum(x), last = max(note))
}

#[snowq::query]
fn hashed_text(t: Source<Reading>) -> Query<HashedText> {
    t.group_by(note, few).aggregate(s = sum(x))
}

/// The second sum adds in the order in which the first gives its groups.
#[snowq::query]
fn regrouped(t: Source<Reading>) -> Query<Regrouped> {
    t.group_by(sparse).aggregate(s = sum(x), rows = count()).group_by(rows).aggregate(s = sum(s))
}

#[snowq::query]
fn statistics(t: Source<Reading>) -> Query<Statistics> {
    t.aggregate(s = stddev(x), r = corr(x, n), m = median(x), a = first(x), z = last(few))
}

#[snowq::query]
fn direct_statistics(t: Source<Reading>) -> Query<DirectStatistics> {
    t.group_by(few).aggregate(v = variance(n), r = corr(n, id), q = quantile(x, 0.9), z = last(id))
}

#[snowq::query]
fn hashed_statistics(t: Source<Reading>) -> Query<HashedStatistics> {
    t.group_by(k = sparse % 50 * 1_000_003).aggregate(s = stddev(x), a = first(note), z = last(n))
}

#[snowq::query]
fn hashed_medians(t: Source<Reading>) -> Query<HashedMedians> {
    t.group_by(sparse).aggregate(s = stddev(x), m = median(x))
}

fn queries(t: impl Source<Reading> + Copy) -> [DynQuery; 12] {
    [
        totals(t).into_dyn(),
        streamed(t).into_dyn(),
        direct(t).into_dyn(),
        direct_any_order(t).into_dyn(),
        hashed(t).into_dyn(),
        hashed_few(t).into_dyn(),
        hashed_text(t).into_dyn(),
        regrouped(t).into_dyn(),
        statistics(t).into_dyn(),
        direct_statistics(t).into_dyn(),
        hashed_statistics(t).into_dyn(),
        hashed_medians(t).into_dyn(),
    ]
}

fn rows(query: &DynQuery, ctx: &ExecutionContext) -> Vec<Vec<Value>> {
    query.collect(ctx).unwrap().rows().collect()
}

#[test]
fn the_same_bits_at_any_thread_count() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("readings.csv");
    ROWS.iter().cloned().collect::<Table<_>>().write_csv(&path).unwrap();
    let file = Csv::<Reading>::open(&path).unwrap();
    let [one, two, seven] = [1, 2, 7].map(|threads| {
        let ctx = ExecutionContext::new().with_threads(threads);
        let table = file.load_with(&ctx).unwrap();
        Vec::from_iter(queries(&table).iter().chain(&queries(&file)).map(|query| rows(query, &ctx)))
    });
    for (at, expected) in one.iter().enumerate() {
        assert!(
            !expected.is_empty() && two[at] == *expected && seven[at] == *expected,
            "query {at}"
        );
    }
}

#[test]
fn the_same_rows_at_any_batch_size_fused_or_not() {
    let table: Table<Reading> = readings(20_000).into_iter().collect();
    let sorted = |query: &DynQuery, batch_size| {
        let mut rows = rows(query, &ExecutionContext::new().with_batch_size(batch_size));
        let exact = |row: &Vec<Value>| {
            Vec::from_iter(
                row.iter().filter(|v| !matches!(v, Value::Double(_))).map(Value::to_string),
            )
        };
        rows.sort_by_cached_key(exact);
        rows.concat()
    };
    let is_close = |pair: (&Value, &Value)| match pair {
        (Value::Double(a), Value::Double(b)) => (a - b).abs() <= 1e-9 * a.abs(),
        (a, b) => a == b,
    };
    for query in queries(&table) {
        let expected = sorted(&query.without_fusion(), 1024);
        for batch_size in [1, 3, 1024, 65_536] {
            let got = sorted(&query, batch_size);
            assert!(
                got.len() == expected.len() && got.iter().zip(&expected).all(is_close),
                "{batch_size}: {query:?}"
            );
        }
    }
}

#[test]
fn hashed_groups_are_those_of_a_map() {
    let mut expected = BTreeMap::new();
    for row in ROWS.iter() {
        let (sum, rows): &mut (Option<f64>, i64) = expected.entry(row.sparse).or_default();
        *sum = row.x.map(|x| sum.unwrap_or(0.0) + x).or(*sum);
        *rows += 1;
    }
    let result = hashed(ROWS.iter().cloned().collect::<Table<_>>()).collect().unwrap();
    assert_eq!(result.len(), expected.len());
    assert!(
        result.rows().map(|row| (row.sparse, (row.s, row.rows))).collect::<BTreeMap<_, _>>()
            == expected
    );
}

#[test]
fn a_morsel_with_no_rows_adds_no_hashed_groups() {
    let table: Table<Reading> = readings(10).into_iter().collect();
    let text = "t.filter(id < 0).group_by(x).aggregate(rows = count(), s = sum(n))";
    let query = DynQuery::parse(text, [("t", table.into_dyn().into())]).unwrap();
    assert!(rows(&query, &ExecutionContext::new()).is_empty());
}

#[derive(Schema)]
struct Number {
    value: i64,
}

#[snowq::query]
fn scattered(t: Source<Number>) -> Query<Scattered> {
    t.group_by(k = value % 700_000 * 1_000_003)
        .aggregate(rows = count(), total = sum(value))
        .aggregate(groups = count(), least = min(rows), most = max(rows), total = sum(total))
}

/// Enough rows that the hash aggregate folds its runs before the input ends.
#[test]
fn groups_survive_an_early_fold() {
    let table: Table<Number> = (0..2_800_000).map(|value| Number { value }).collect();
    let row = scattered(&table).collect().unwrap().rows().next().unwrap();
    let total = Some(2_800_000 * 2_799_999 / 2);
    assert_eq!(row, Scattered { groups: 700_000, least: Some(4), most: Some(4), total });
}

#[snowq::query]
fn fragile(t: Source<Number>) -> Query<Fragile> {
    t.filter(100 % (value - 90_001) < 1000)
        .select(y = if value >= 90_000 { value * 9_000_000_000_000_000 } else { 0 })
}

/// The filter fails on row 90,001 and the projection on every row from 90,000.
#[test]
fn the_first_error_in_row_order_is_reported() {
    let table: Table<Number> = (0..200_000).map(|value| Number { value }).collect();
    for (threads, batch_size) in [(1, 1024), (7, 1024), (2, 3), (2, 65_536)] {
        let ctx = ExecutionContext::new().with_threads(threads).with_batch_size(batch_size);
        assert_eq!(
            fragile(&table).collect_with(&ctx).unwrap_err().to_string(),
            "integer overflow in `value * 9000000000000000`, for a row where that is `90000 * 9000000000000000`"
        );
    }
}

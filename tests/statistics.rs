//! Variance, correlation, quantiles, first and last: at their edges, and in each way of grouping.

use std::collections::BTreeMap;

use fastrand::Rng;
use snowq::plan::Value::{self, Double, Int64, Null};
use snowq::plan::build::{col, corr, first, last, median, quantile, scan, stddev, variance};
use snowq::{Csv, DynQuery, DynSource, ExecutionContext, Query, Schema, Source, Table};

#[derive(Schema, Clone, Default)]
struct Point {
    key: i64,
    n: Option<i64>,
    x: Option<f64>,
    text: Option<String>,
}

fn source(points: impl IntoIterator<Item = Point>) -> DynSource {
    Table::from_iter(points).into_dyn().into()
}

fn doubles(values: impl IntoIterator<Item = f64>) -> DynSource {
    source(values.into_iter().map(|x| Point { x: Some(x), ..Point::default() }))
}

fn integers(values: impl IntoIterator<Item = i64>) -> DynSource {
    source(values.into_iter().map(|n| Point { n: Some(n), ..Point::default() }))
}

fn run(text: &str, t: &DynSource) -> snowq::Result<Vec<Vec<Value>>> {
    let query = DynQuery::parse(text, [("t", t.clone())])?;
    Ok(query.collect(&ExecutionContext::new().with_threads(3))?.rows().collect())
}

/// Asserts the value of `aggregate` over all of `t`: with no key, a small key and a hashed key.
#[track_caller]
fn assert_gives(aggregate: &str, t: &DynSource, expected: Value) {
    for grouping in ["", ".group_by(key)", ".group_by(k = key as f64)"] {
        let rows = run(&format!("t{grouping}.aggregate(v = {aggregate}).select(v)"), t).unwrap();
        assert!(is_close(&rows[0][0], &expected), "{aggregate}{grouping}: {rows:?}");
    }
}

fn is_close(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Double(a), Double(b)) if b.is_finite() => (a - b).abs() <= 1e-11 * b.abs(),
        _ => a == b,
    }
}

#[test]
fn a_huge_mean_costs_no_digits() {
    const ROWS: i64 = 70_000;
    // Each of 0 to 6 comes equally often, and their population variance is 4.
    let (steps, expected) =
        (|| (0..ROWS).map(|row| row % 7), 4.0 * ROWS as f64 / (ROWS - 1) as f64);
    for base in [0, 1_000_000_000_000_000, i64::MIN, i64::MAX - 6] {
        let t = integers(steps().map(|step| base + step));
        assert_gives("variance(n)", &t, Double(expected));
        assert_gives("corr(n, -1 - n)", &t, Double(-1.0));
    }
    for (base, unit) in [(1e9, 1.0 / 1024.0), (1e15, 1.0), (-1e15, 0.125)] {
        let t = doubles(steps().map(|step| base + step as f64 * unit));
        assert_gives("stddev(x)", &t, Double(expected.sqrt() * unit));
    }
}

#[test]
fn an_outlier_that_comes_first_costs_few_digits() {
    const ROWS: usize = 200_000;
    let t = doubles(std::iter::once(1e9).chain(std::iter::repeat_n(0.1, ROWS - 1)));
    assert_gives("variance(x)", &t, Double((1e9 - 0.1) * (1e9 - 0.1) / ROWS as f64));
}

#[test]
fn spreads_at_their_edges() {
    assert_gives("stddev(x)", &doubles([3.5]), Null);
    assert_gives("variance(x)", &doubles([0.1; 1000]), Double(0.0));
    assert_gives("variance(x)", &doubles([1.0, f64::INFINITY]), Double(f64::NAN));
    assert_gives("variance(x)", &doubles([1e200, -1e200, 0.0]), Double(f64::INFINITY));
    assert_gives("variance(n)", &integers([i64::MIN, i64::MAX]), Double(2f64.powi(127)));
    assert_gives("corr(x, 2)", &doubles([1.0, 2.0]), Double(f64::NAN));
    assert_gives("(1 / min(x)).abs()", &doubles([-0.0, 2.0]), Double(f64::INFINITY));
    assert_gives("corr(n, (n % 2) as f64)", &integers([1 << 53, (1 << 53) + 1]), Double(f64::NAN));
    assert_gives("corr(x, n)", &doubles([1.0, 2.0]), Null);
    assert_gives("corr(x, x.min(2))", &doubles([1e300, 1.5]), Double(f64::NAN));
    assert_gives("corr(x, -x)", &doubles([1e120, 3e120, 4e120]), Double(-1.0));
}

#[test]
fn quantiles_at_their_edges() {
    let t = doubles([f64::NAN, 2.0, f64::INFINITY, 1.0, f64::NEG_INFINITY]);
    let (low, high) = (f64::NEG_INFINITY, f64::INFINITY);
    for (q, expected) in
        [(0.0, low), (0.1, low), (0.375, 1.5), (0.6, high), (0.75, high), (1.0, f64::NAN)]
    {
        assert_gives(&format!("quantile(x, {q})"), &t, Double(expected));
    }
    assert_gives("median(n)", &t, Null);
    assert_gives("median(x)", &doubles([f64::MIN, f64::MAX]), Double(0.0));
    assert_gives("median(n)", &integers([i64::MAX, i64::MAX - 1]), Double(i64::MAX as f64));
}

#[test]
fn quantiles_are_exact_however_the_values_are_spread() {
    const ROWS: usize = 40_001;
    let shapes: [fn(&mut Rng) -> f64; 6] = [
        |rng| rng.f64() - 0.5,
        |rng| f64::from_bits(rng.u64(..)),
        |rng| f64::from(rng.u8(..3)),
        |rng| if rng.u8(..10) == 0 { rng.f64() } else { 0.0 },
        |rng| if rng.bool() { f64::NAN } else { f64::from(rng.i16(..)) / 100.0 },
        |rng| 1.0 / rng.f64().powi(4),
    ];
    for shape in shapes {
        let rng = &mut Rng::with_seed(3);
        let mut values = Vec::from_iter((0..ROWS).map(|_| shape(rng)));
        let t = doubles(values.clone());
        values.iter_mut().filter(|x| x.is_nan()).for_each(|x| *x = f64::NAN);
        values.sort_by(f64::total_cmp);
        let eighths = [7, 0, 4, 8, 1, 4];
        let outputs =
            eighths.iter().zip('a'..).map(|(k, v)| format!("{v} = quantile(x, {k} / 8),"));
        let rows = run(&format!("t.aggregate({})", String::from_iter(outputs)), &t).unwrap();
        assert_eq!(rows, [eighths.map(|k| Double(values[k * (ROWS - 1) / 8]))]);
    }
}

#[test]
fn small_integers_have_the_moments_that_they_have_as_doubles() {
    let rng = &mut Rng::with_seed(5);
    let point =
        |row: i64| Point { key: rng.i64(0..4), n: Some(row % 256 - 900), ..Point::default() };
    let t = source((0..50_000).map(point));
    let query = |a: &str, b: &str, filter| {
        let outputs =
            format!("r = corr({a}, {b}), v = variance({a}), w = stddev({b}), c = count()");
        let text = format!("t{filter}.group_by(key).aggregate({outputs}, m = median(n)).sort(key)");
        run(&text, &t).unwrap().concat()
    };
    for (b, filter) in
        [("(n % 5 + key)", ""), ("(n.unwrap_or(-900) * 0 + key % 2)", ".filter(n > -890)")]
    {
        for a in ["n", "(n.unwrap_or(-900) % 7)"] {
            let whole = query(a, b, filter);
            let real = query(&format!("{a} as f64"), &format!("{b} as f64"), filter);
            assert!(whole.iter().zip(&real).all(|(a, b)| is_close(a, b)), "{whole:?}\n{real:?}");
        }
    }
}

const OUTPUTS: &str = "m = median(x), q = quantile(n, 0.25), top = quantile(x, 1), v = variance(n),
    a = first(x), z = last(n), early = first(text), late = last(text), rows = count()";

/// [`OUTPUTS`] of one group.
fn by_hand(points: &[&Point]) -> Vec<Value> {
    let xs = Vec::from_iter(points.iter().filter_map(|point| point.x));
    let ns = Vec::from_iter(points.iter().filter_map(|point| point.n));
    let mut texts = points.iter().filter_map(|point| point.text.clone());
    let quantile = |mut values: Vec<f64>, q: f64| {
        values.sort_by(f64::total_cmp);
        let place = q * values.len().checked_sub(1)? as f64;
        let (low, high) = (values[place as usize], values[place.ceil() as usize]);
        Some(Double(low + (high - low) * place.fract()))
    };
    let (count, sum) = (ns.len() as i64, ns.iter().sum::<i64>());
    let spread = count * ns.iter().map(|n| n * n).sum::<i64>() - sum * sum;
    let values = [
        quantile(xs.clone(), 0.5),
        quantile(ns.iter().map(|&n| n as f64).collect(), 0.25),
        quantile(xs.clone(), 1.0),
        (count > 1).then(|| Double(spread as f64 / (count * (count - 1)) as f64)),
        xs.first().copied().map(Double),
        ns.last().copied().map(Int64),
        texts.clone().next().map(Value::String),
        texts.next_back().map(Value::String),
        Some(Int64(points.len() as i64)),
    ];
    values.map(|value| value.unwrap_or(Null)).into()
}

#[test]
fn every_way_of_grouping_gives_what_a_map_does() {
    const ROWS: i64 = 40_000;
    type Test = fn(&&Point) -> bool;
    let keys: [fn(&mut Rng, i64) -> i64; 5] = [
        |rng, _| rng.i64(0..3),
        |rng, _| rng.i64(0..300),
        |_, row| row / 7 * 1000,
        |rng, _| rng.i64(0..3) << 40,
        |rng, _| rng.i64(0..9000) << 40,
    ];
    let folder = tempfile::tempdir().unwrap();
    for (at, key) in keys.into_iter().enumerate() {
        let rng = &mut Rng::with_seed(11);
        let points = Vec::from_iter((0..ROWS).map(|row| Point {
            key: key(rng, row),
            n: (rng.u8(..4) > 0).then(|| rng.i64(-500..500)),
            x: (rng.u8(..4) > 0).then(|| f64::from(rng.i16(..)) / 100.0),
            text: rng.bool().then(|| format!("text {}", rng.u16(..))),
        }));
        let (table, path) = (Table::from_iter(points.clone()), folder.path().join(format!("{at}")));
        table.write_csv(&path).unwrap();
        let file = Csv::<Point>::open(&path).unwrap().into_dyn_source();
        let table = table.into_dyn().into();
        // Each case: its table, its filter in a query and by hand, and the outputs to leave out.
        let cases: [(_, _, Test, _); 4] = [
            (&table, "", |_| true, 0),
            (&table, ".filter(!(n > 400))", |point| point.n.is_none_or(|n| n <= 400), 0),
            (&table, "", |_| true, 3),
            (&file, "", |_| true, 0),
        ];
        for (t, filter, is_kept, skipped) in cases {
            let mut groups = BTreeMap::<i64, Vec<&Point>>::new();
            points.iter().filter(is_kept).for_each(|p| groups.entry(p.key).or_default().push(p));
            let outputs =
                if skipped == 0 { OUTPUTS } else { &OUTPUTS[OUTPUTS.find("v =").unwrap()..] };
            let text = format!("t{filter}.group_by(key).aggregate({outputs}).sort(key).drop(key)");
            let rows = run(&text, t).unwrap();
            assert_eq!(rows.len(), groups.len());
            for (row, points) in rows.iter().zip(groups.values()) {
                let expected = &by_hand(points)[skipped..];
                let agrees = row.iter().zip(expected).all(|(a, b)| is_close(a, b));
                assert!(agrees, "keys {at}, {text}\n{row:?}\n{expected:?}");
            }
        }
    }
}

#[snowq::query]
fn percentile(t: Source<Point>, q: f64) -> Query<Percentile> {
    t.group_by(key).aggregate(value = quantile(key, q), spread = stddev(key), latest = last(key))
}

#[test]
fn a_parameter_is_checked_when_the_query_runs() {
    let t = Table::from_iter([Point { key: 4, ..Point::default() }]);
    let row = percentile(&t, 0.9).collect().unwrap().rows().next();
    assert_eq!(row, Some(Percentile { key: 4, value: 4.0, spread: None, latest: 4 }));
    for q in [-0.1, 1.5, f64::NAN] {
        let message = percentile(&t, q).collect().unwrap_err().to_string();
        assert!(message.starts_with("a quantile is a number from 0 to 1"), "{message}");
    }
}

#[test]
fn mistakes_are_explained() {
    let t = doubles([1.0]);
    for (aggregate, expected) in [
        ("quantile(x, 90)", "column 29: a quantile is a number from 0 to 1, but this is 90"),
        ("quantile(x, -0.5)", "from 0 to 1, but this is -0.5"),
        ("quantile(x, 3 / 2)", "from 0 to 1, so it cannot be 1.5"),
        ("quantile(x, \"half\")", "from 0 to 1, but this is a String"),
        ("quantile(x, x)", "the same for every row"),
        ("quantile(x)", "`quantile` takes a value and a number from 0 to 1"),
        ("median(x, 0.5)", "`median` takes one value"),
        ("median(text)", "`median` needs a number, but this is a String"),
        ("stddev(x > 1)", "`stddev` needs a number, but this is a Bool"),
        ("corr(x)", "`corr` takes two values"),
        ("corr(x, text)", "`corr` needs a number"),
        ("first()", "`first` takes one value"),
        ("median(first(x))", "inside another aggregate"),
    ] {
        let message = run(&format!("t.aggregate(v = {aggregate})"), &t).unwrap_err().to_string();
        assert!(message.contains(expected), "{aggregate}: {message}");
    }
}

#[test]
fn the_builder_has_each_aggregate() {
    let (x, t) = (|| col("x"), doubles([4.0, 1.0, 7.0]));
    let values = [variance, stddev, median, first, last].map(|aggregate| aggregate(x()));
    let values = values.into_iter().chain([corr(x(), -x()), quantile(x(), 0.25)]);
    let built = scan("t").aggregate(["a", "b", "c", "d", "e", "f", "g"].into_iter().zip(values));
    let table = DynQuery::new(&built, [("t", t)]).unwrap().collect(&ExecutionContext::new());
    let expected = [9.0, 3.0, 4.0, 4.0, 7.0, -1.0, 2.5].map(Double);
    assert_eq!(Vec::from_iter(table.unwrap().rows()), [expected]);
}

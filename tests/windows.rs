//! Window functions over more rows than the row engine can frame, and their mistakes.

use snowq::plan::Value;
use snowq::{DynQuery, ExecutionContext, Query, Schema, Source, Table};

#[derive(Clone, Schema)]
struct Reading {
    /// The row's number.
    at: i64,
    sensor: i64,
    level: Option<i64>,
}

const ROWS: i64 = 90_000;

/// One sensor has most of the rows, so that its partition spans several tasks.
fn readings() -> Vec<Reading> {
    let mut rng = fastrand::Rng::with_seed(5);
    let reading = |at| Reading {
        at,
        sensor: if rng.u8(..5) > 0 { 40 } else { rng.i64(0..300) },
        level: (rng.u8(..9) > 0).then(|| rng.i64(-500..500)),
    };
    (0..ROWS).map(reading).collect()
}

fn run(text: &str, rows: &[Reading]) -> snowq::Result<Vec<Vec<Value>>> {
    let table = Table::from_iter(rows.iter().cloned());
    let query = DynQuery::parse(text, [("t", (&table).into_dyn_source())])?;
    let rows = |threads| {
        let ctx = ExecutionContext::new().with_threads(threads);
        query.collect(&ctx).map(|table| Vec::from_iter(table.rows()))
    };
    let (one, three) = (rows(1)?, rows(3)?);
    assert!(one == three, "threads change `{text}`");
    Ok(one)
}

/// Holds `function` to `expected` of the levels in the frame, at a sample of the rows.
fn check(function: &str, (first, last): (i64, i64), expected: fn(Vec<i64>) -> Value) {
    let rows = readings();
    let text = format!("t.select(v = {function}.over(sensor).rows({first}..={last}))");
    let found = run(&text, &rows).unwrap();
    for sensor in [0, 40, 41, 299] {
        let own = Vec::from_iter(rows.iter().filter(|row| row.sensor == sensor));
        let (len, step) = (own.len() as i64, 1 + own.len() / 40);
        for at in (0..len).step_by(step).chain([len - 1]) {
            let frame = (at + first).max(0)..(at + last + 1).min(len);
            let levels = frame.filter_map(|at| own[at as usize].level).collect();
            assert_eq!(found[own[at as usize].at as usize], [expected(levels)], "{text} at {at}");
        }
    }
}

const FRAMES: [(i64, i64); 6] =
    [(-6, 0), (-3000, 2000), (-ROWS, 0), (-ROWS, -5000), (7, ROWS), (-ROWS, 4000)];

#[test]
fn sums_and_extremes_of_wide_frames() {
    for frame in FRAMES {
        check("sum(level)", frame, |all| {
            all.into_iter().reduce(|a, b| a + b).map_or(Value::Null, Value::Int64)
        });
    }
    check("max(level)", (-20_000, 3), |all| {
        all.into_iter().max().map_or(Value::Null, Value::Int64)
    });
}

#[test]
fn medians_and_distinct_counts_of_wide_frames() {
    for frame in [FRAMES[1], FRAMES[3]] {
        check("median(level)", frame, |mut all| {
            all.sort_unstable();
            let middle = |len: usize| (all[(len - 1) / 2] + all[len / 2]) as f64 / 2.0;
            if all.is_empty() { Value::Null } else { Value::Double(middle(all.len())) }
        });
        check("count_distinct(level)", frame, |all| {
            Value::Int64(std::collections::BTreeSet::from_iter(all).len() as i64)
        });
    }
}

#[test]
fn a_huge_value_leaves_no_trace_on_later_frames() {
    let rows = &readings()[..5];
    let text = "t.select(v = sum(if at == 0 { 1e300 } else { 0.5 }).rows(-1..=0)).offset(2)";
    assert_eq!(run(text, rows).unwrap(), vec![[Value::Double(1.0)]; 3]);
}

#[test]
fn a_bounded_rank_gives_the_rows_of_an_unbounded_one() {
    let rows = readings();
    for rank in ["row_number", "rank", "dense_rank"] {
        for order in ["desc(level)", "desc(at)", "level % 3, desc(at)"] {
            let place = format!("t.derive(place = {rank}().over(sensor).order_by({order}))");
            let bounded = run(&format!("{place}.filter(place <= 3)"), &rows).unwrap();
            assert!(bounded.len() >= 900);
            assert!(bounded == run(&format!("{place}.filter(place + 0 <= 3)"), &rows).unwrap());
        }
    }
}

#[snowq::query]
fn peaks(readings: Source<Reading>, most: i64, back: i64) -> Query<Peak> {
    readings
        .derive(
            run = cum_sum((level > lag(level)) as i64),
            recent = count().rows(-back..=0),
            all = sum(at).over(),
        )
        .filter(row_number().order_by(desc(level)) <= most)
        .select(at, run, recent, all)
}

#[test]
fn a_compiled_query_nests_windows_and_takes_their_sizes_as_parameters() {
    let levels = [Some(1), Some(5), None, Some(2), Some(9)];
    let rows = (0..).zip(levels).map(|(at, level)| Reading { at, sensor: 0, level });
    let query = peaks(Table::from_iter(rows), 2, 2);
    assert!(query.explain().contains("top 2 by row_number"), "{}", query.explain());
    assert!(query.explain().contains("= lag(level, 1)") && !query.explain().contains("col("));
    let found = query.collect().unwrap();
    let found = Vec::from_iter(found.rows().map(|peak| (peak.at, peak.run, peak.recent, peak.all)));
    assert_eq!(found, [(1, 1, 2, 10), (4, 2, 3, 10)]);
}

#[test]
fn mistakes_are_named() {
    for (step, message) in [
        ("derive(r = rank())", "`rank` needs an order"),
        ("derive(r = level.over(sensor))", "not an aggregate or a window function"),
        ("derive(r = lag(level).rows(-1..=0))", "`lag` takes no `rows`"),
        ("derive(r = sum(level).rows(3))", "`rows` takes one range"),
        ("derive(r = sum(level).rows(0..0))", "this frame holds no rows"),
        ("derive(r = sum(level).rows(-at..=0))", "cannot depend on a column"),
        ("derive(r = sum(level).over(at).over(sensor))", "has `over` twice"),
        ("derive(r = sum(level).over(\"sensor\"))", "the same for every row"),
        ("derive(r = sum(level))", "`.over(key)`"),
        ("aggregate(r = sum(lag(level)))", "a window can be used only in"),
        ("derive(r = sum(level).over(sensor).filter(at > 0))", "before `over`"),
        ("derive(r = cum_sum(level).filter(at > 0))", "`sum(x).filter(condition).rows(..=0)`"),
        ("derive(r = lag(level).filter(at > 0))", "`lag` takes no `filter`"),
        ("derive(r = rank().over(order_by(at)))", "only the partition's keys"),
        ("derive(r = level.shift(1))", "`lag(x, rows)`"),
        ("aggregate(r = first(level).order_by(at))", "`sort` before this step"),
        ("aggregate(r = rank().order_by(sum(level)))", "in a later `derive`"),
        ("derive(r = cum_sum(9223372036854775807))", "integer overflow"),
    ] {
        let error = run(&format!("t.{step}"), &readings()[..3]).unwrap_err().to_string();
        assert!(error.contains(message), "{step}: {error}");
    }
}

//! What a compiled query takes from the Rust around it: the user's functions, and slices.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use snowq::plan::Value;
use snowq::{Date, DynQuery, ExecutionContext, Query, Schema, Source, Table, Timestamp};

#[derive(Schema, Clone)]
pub(crate) struct Trade {
    id: i64,
    symbol: String,
    price: f64,
    size: Option<i64>,
    is_buy: bool,
    day: Date,
    at: Timestamp,
}

/// Enough rows for several threads, of which one in 20 has the size 0 and the symbol `BAD`.
fn trades() -> Vec<Trade> {
    let trade = |id: i64| Trade {
        id,
        symbol: if id % 20 == 0 { "BAD".to_owned() } else { format!("S{}", id % 7) },
        price: (id % 100) as f64 / 4.0,
        size: (id % 13 != 1).then_some(id % 20),
        is_buy: id % 3 == 0,
        day: Date::constant(2024, 1, 1 + (id % 31) as i8),
        at: Timestamp::from_second(id).unwrap(),
    };
    (0..24_000).map(trade).collect()
}

fn table() -> Table<Trade> {
    trades().into_iter().collect()
}

/// The rows, which are the same with and without fused kernels and on any number of threads.
#[track_caller]
fn rows<T>(query: Query<T>) -> Vec<Vec<Value>> {
    let run = |query: &DynQuery, threads| {
        let context = ExecutionContext::new().with_threads(threads);
        Vec::from_iter(query.collect(&context).unwrap().rows())
    };
    let query = query.into_dyn();
    let rows = run(&query, 2);
    assert!(rows == run(&query.without_fusion(), 1), "fusion changes the result");
    rows
}

fn fee(price: f64, size: i64) -> f64 {
    price * size as f64 + 0.5
}

/// Panics for the size 0, which is also what a null holds.
fn per(size: i64) -> i64 {
    1000 / size
}

/// Panics unless both are from one row, and the size is neither null nor 0.
fn paired(id: i64, size: i64) -> f64 {
    assert!(size == id % 20 && size != 0 && id % 13 != 1);
    size as f64
}

fn spelt(size: i64) -> String {
    per(size).to_string()
}

fn digit(symbol: &str) -> i64 {
    symbol[1..].parse().unwrap()
}

fn never() -> i64 {
    panic!("no row reaches this call")
}

fn is_even(n: i64) -> bool {
    n % 2 == 0
}

mod pricing {
    pub fn lots(size: i64) -> Option<u32> {
        (size >= 10).then_some(size as u32 / 10)
    }
}

/// Each test compares a query that calls functions with one that has the same meaning written out.
macro_rules! agree {
    ($($test:ident($t:ident) { $($calling:tt)* } == { $($written:tt)* })*) => {$(
        #[test]
        fn $test() {
            #[snowq::query]
            fn calling($t: Source<Trade>) -> Query<Calling> { $($calling)* }
            #[snowq::query]
            fn written($t: Source<Trade>) -> Query<Written> { $($written)* }
            let table = table();
            let expected = rows(written(&table));
            assert!(!expected.is_empty() && rows(calling(&table)) == expected);
        }
    )*};
}

agree! {
    a_null_gives_null(t) {
        t.select(a = fee(price, size) as f64, b = -fee(price, 2) as f64 + id, c = pricing::lots(size) as Option<i64>)
    } == {
        t.select(a = price * size + 0.5, b = -(price * 2 + 0.5) + id, c = if size >= 10 { 1 } else { None })
    }

    nulls_and_filtered_rows_are_not_passed(t) {
        t.filter(size != 0 || size.is_none()).select(a = per(size) as i64, b = digit(symbol.replace("BAD", "S9")) as i64)
    } == {
        t.filter(size != 0 || size.is_none())
            .select(a = 1000.div_euclid(size), b = symbol.substring(1, 1).parse::<i64>().unwrap_or(9))
    }

    earlier_terms_guard_later_ones(t) {
        t.filter(symbol != "BAD" && digit(symbol) as i64 > 2 && !is_even(per(size) as i64) as bool).select(id)
    } == {
        t.filter(symbol > "S2" && !(1000.div_euclid(size) % 2 == 0)).select(id)
    }

    branches_not_taken_are_not_called(t) {
        t.select(
            a = if size != 0 { per(size) as i64 } else if id < 0 { never() as i64 } else { -1 },
            b = size == 0 || per(size) as i64 > 100,
            c = if symbol == "BAD" { 0 } else if is_buy { digit(symbol) as i64 } else { 1 + per(size) as i64 },
            d = if size > 0 { format!("{}!", spelt(size) as String) } else { "none" },
            e = if size == 0 { "zero" } else if is_even(per(size) as i64) as bool { "even" } else { "odd" },
            f = id.unwrap_or(never() as i64),
            g = (if size == 0 { 7 } else { None }).unwrap_or((spelt(size) as String).len()),
        )
    } == {
        t.select(
            a = if size != 0 { 1000.div_euclid(size) } else { -1 },
            b = size == 0 || 1000.div_euclid(size) > 100,
            c = if symbol == "BAD" { 0 } else if is_buy { id % 7 } else { 1 + 1000.div_euclid(size) },
            d = if size > 0 { format!("{}!", 1000.div_euclid(size)) } else { "none" },
            e = if size == 0 { "zero" } else if 1000.div_euclid(size) % 2 == 0 { "even" } else { "odd" },
            f = id,
            g = if size == 0 { 7 } else { format!("{}", 1000.div_euclid(size)).len() },
        )
    }

    in_and_around_aggregates(t) {
        t.filter(symbol != "BAD").group_by(is_buy)
            .aggregate(a = sum(per(size) as i64), b = fee(max(price), count()) as f64, c = count(never() as i64).filter(id < 0))
            .sort(is_buy)
    } == {
        t.filter(symbol != "BAD").group_by(is_buy)
            .aggregate(a = sum(1000.div_euclid(size)), b = max(price) * count() + 0.5, c = 0)
            .sort(is_buy)
    }

    in_keys_and_sorts(t) {
        t.filter(symbol != "BAD").group_by(k = digit(symbol) as i64, s = spelt(size) as String)
            .aggregate(n = count(), again = digit(symbol) as i64)
            .sort(is_even(k) as bool, k, s)
    } == {
        t.filter(symbol != "BAD").group_by(k = id % 7, s = format!("{}", 1000.div_euclid(size)))
            .aggregate(n = count(), again = k)
            .sort(k % 2 == 0, k, s)
    }

    in_join_conditions(t) {
        let u = t.select(key = id, other = size);
        t.join(u, !is_even(id) as bool && per(size) as i64 == key && other != 0 && per(other) as i64 > id % 300)
            .select(id, key).sort(id)
    } == {
        let u = t.select(key = id, other = size);
        t.join(u, matches!(size, 1 | 3 | 5 | 7 | 9 | 11 | 13 | 15 | 17 | 19) && 1000.div_euclid(size) == key
            && other != 0 && 1000.div_euclid(other) > id % 300)
            .select(id, key).sort(id)
    }

    a_filter_after_a_join_stays_there(t) {
        let good = t.filter(size > 0).select(key = id);
        t.join(good, id == key).filter(per(size) as i64 > 100).aggregate(n = count())
    } == {
        t.filter((1..10).contains(size)).aggregate(n = count())
    }

    integers_of_any_width_are_passed_whole(t) {
        t.derive(n = (id - 12_000) * 1_000_000, edge = id + 2_147_471_648)
            .select(a = fee(1.0, n) as f64, b = fee(1.0, edge) as f64, c = is_even(size) as bool)
    } == {
        t.select(a = (id - 12_000) * 1_000_000 + 0.5, b = id + 2_147_471_648.5, c = if size.is_some() { size % 2 == 0 } else { None })
    }

    a_null_is_not_replaced_by_values_of_several_rows(t) {
        t.filter(size != 0 || size.is_none()).select(a = paired(id, size) as f64, b = paired(id, size) as f64 >= 0)
            .concat(t.filter(size.is_none()).select(a = paired(id, size) as f64, b = 0 <= paired(id, size) as f64))
    } == {
        t.filter(size != 0 || size.is_none()).select(a = size as f64, b = size >= 0)
            .concat(t.filter(size.is_none()).select(a = size as f64, b = false))
    }

    spare_values_reach_no_other_use_of_a_column(t) {
        t.filter(size != 0 || size.is_none())
            .select(id, a = paired(id, size) as f64 + price, b = fee(price.sqrt(), size) as f64, c = price * id)
            .concat(t.select(id, a = fee(price, size) as f64, b = fee(price, id.div_euclid(2)) as f64, c = price * id))
    } == {
        t.filter(size != 0 || size.is_none())
            .select(id, a = size + price, b = price.sqrt() * size + 0.5, c = price * id)
            .concat(t.select(id, a = price * size + 0.5, b = price * id.div_euclid(2) + 0.5, c = price * id))
    }

    with_constant_arguments(t) {
        let base = fee(2.0, 3) as f64;
        t.filter(price > base).select(id, base = per(10) as i64).concat(t.filter(id < 0).select(id, base = per(0) as i64))
    } == {
        t.filter(price > 6.5).select(id, base = 100)
    }
}

#[test]
fn every_type_goes_in_and_comes_out() {
    fn same<T>(value: T) -> T {
        value
    }
    #[snowq::query]
    fn through(t: Source<Trade>) -> Query<Through> {
        t.select(
            id = same(id) as i64,
            symbol = same(symbol) as String,
            price = same(price) as f64,
            size = same(size) as i64,
            is_buy = same(is_buy) as bool,
            day = same(day) as Date,
            at = same(at) as snowq::Timestamp,
        )
    }
    let table = table();
    assert!(rows(through(&table)) == Vec::from_iter(table.clone().into_dyn().rows()));
    let first = through(&table).collect().unwrap().rows().next().unwrap();
    assert_eq!((first.id, first.size), (0, Some(0)));
}

#[test]
fn a_result_that_does_not_fit_is_an_error_that_shows_the_call() {
    #[snowq::query]
    fn sizes(t: Source<Trade>) -> Query<Sizes> {
        t.select(n = i64::cast_unsigned(id - 1) as i64)
    }
    let error = sizes(table()).collect().unwrap_err().to_string();
    let expected = "integer overflow in `i64::cast_unsigned(id - 1) as i64`, \
        for a row where that is `i64::cast_unsigned(-1) as i64`";
    assert_eq!(error, expected);
}

#[test]
fn spliced_queries_keep_their_own_functions() {
    mod inner {
        use super::*;

        fn step(n: i64) -> i64 {
            n + 1
        }

        #[snowq::query]
        pub(crate) fn query(t: Source<Trade>, ids: &[i64]) -> Query<Stepped> {
            t.filter(ids.contains(id)).select(n = step(id) as i64)
        }
    }
    fn step(n: i64) -> i64 {
        n * 10
    }
    #[snowq::query]
    fn outer(t: Source<inner::Stepped>, ids: &[i64]) -> Query<Outer> {
        t.filter(ids.contains(n)).select(n = step(n) as i64)
    }
    let query = outer(inner::query(table(), &[1, 2, 3]), &[3, 4, 5]);
    assert!(query.explain().contains("n = step(id) as i64"), "{}", query.explain());
    assert_eq!(rows(query), [[Value::Int64(30)], [Value::Int64(40)]]);
}

#[test]
fn a_panic_reaches_the_caller_and_leaves_the_engine_usable() {
    fn checked(id: i64, refused: i64) -> i64 {
        assert!(id != refused, "refused {id}");
        id
    }
    #[snowq::query]
    fn totals(t: Source<Trade>, refused: i64) -> Query<Totals> {
        let all = t.select(n = checked(id, refused) as i64);
        all.concat(all).aggregate(total = sum(n))
    }
    let (table, context) = (table(), ExecutionContext::new().with_threads(3));
    for refused in [0, 23_999] {
        let query = totals(&table, refused);
        let panic = catch_unwind(AssertUnwindSafe(|| query.collect_with(&context))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&format!("refused {refused}")));
        let streamed = || query.batches_with(&context).map(Iterator::count);
        assert!(catch_unwind(AssertUnwindSafe(streamed)).is_err());
        let row = totals(&table, -1).collect_with(&context).unwrap().rows().next();
        assert_eq!(row, Some(Totals { total: Some(24_000 * 23_999) }));
    }
}

#[test]
fn text_and_json_refuse_a_call_by_name() {
    let tables = || [("t", table().into_dyn().into())];
    let json = |call: &str| {
        let step = format!(r#"{{"filter": {{"{call}": [{{"col": "id"}}]}}}}"#);
        let plan = format!(r#"{{"version": 1, "from": "t", "steps": [{step}]}}"#);
        DynQuery::from_json(&plan, tables())
    };
    let text = |call: &str| DynQuery::parse(&format!("t.select(x = {call})"), tables());
    for (query, expected) in [
        (text("fee(price, size) as f64"), "`fee` is not built in, and only a `#[query]` can call"),
        (text("pricing::lots(size) as i64"), "`pricing::lots` is not built in"),
        (text("fee(price, size)"), "there is no function named `fee`"),
        (text("dat(1, 2, 3) as Date"), "did you mean"),
        (json("is_even as bool"), "`is_even` is not built in"),
        (json("is_even"), "there is no function named `is_even`"),
        (json(""), "there is no function named"),
    ] {
        let error = query.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn slices_of_integers_are_found_however_they_are_spread() {
    #[snowq::query]
    fn listed(t: Source<Trade>, ids: &[i64]) -> Query<Listed> {
        t.filter(ids.contains(&id)).select(
            id,
            sized = ids.contains(size),
            next = !ids.contains(id + 1),
        )
    }
    let table = table();
    let sparse = (0..3000).map(|n| n * 7).chain([i64::MIN, i64::MAX]).collect();
    for ids in [vec![], vec![0, 5, 5, 6, 23_999, -3], Vec::from_iter(0..30_000), sparse] {
        let set: HashSet<i64> = ids.iter().copied().collect();
        let row = |t: Trade| {
            let sized = t.size.is_some_and(|size| set.contains(&size));
            vec![t.id.into(), sized.into(), Value::Bool(!set.contains(&(t.id + 1)))]
        };
        let expected =
            Vec::from_iter(trades().into_iter().filter(|t| set.contains(&t.id)).map(row));
        assert!(rows(listed(&table, &ids)) == expected, "{} ids", ids.len());
    }
}

#[test]
fn slices_hold_any_type_and_are_copied() {
    #[snowq::query]
    fn counts(
        t: Source<Trade>,
        symbols: &[&str],
        labels: &[String],
        prices: &[f64],
        days: Vec<Date>,
        flags: &[bool],
        sizes: &[Option<u8>],
    ) -> Query<Counts> {
        t.aggregate(
            a = count().filter(symbols.contains(symbol)),
            b = count().filter(labels.contains(format!("é{id}"))),
            c = count().filter(prices.contains(price)),
            d = count().filter(days.contains(day)),
            e = count().filter(flags.contains(is_buy)),
            f = count().filter(sizes.contains(size)),
        )
    }
    let day = Date::constant(2024, 1, 2);
    let query = {
        let labels = ["é7".to_owned(), "é".to_owned()];
        counts(
            table(),
            &["BAD", ""],
            &labels,
            &[-0.0, f64::NAN],
            vec![day],
            &[true],
            &[None, Some(0)],
        )
    };
    let count = |test: &dyn Fn(&Trade) -> bool| trades().iter().filter(|t| test(t)).count() as i64;
    let expected = [1200, 1, 240, count(&|t| t.day == day), 8000, count(&|t| t.size == Some(0))];
    assert_eq!(rows(query), [expected.map(Value::Int64)]);
}

#[test]
fn an_item_that_does_not_fit_is_an_error() {
    #[snowq::query]
    fn listed(t: Source<Trade>, ids: &[u64]) -> Query<Listed> {
        t.filter(ids.contains(id))
    }
    let error = listed(table(), &[1, u64::MAX]).collect().unwrap_err().to_string();
    assert!(error.contains("the parameter `ids`"), "{error}");
}

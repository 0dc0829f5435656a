use snowq::plan::build::{avg, col, count, count_of, if_else, lit, max, min, scan, sum};
use snowq::plan::{Location, Usage, Value, parse};
use snowq::{DynQuery, Error, ExecutionContext, Place, Query, Schema, Source, Table};

use crate::{rows, tables};

#[test]
fn a_pipeline_is_the_query_that_its_text_is() {
    let built = scan("t")
        .filter(col("a").gt(lit(2)).and(!col("k").eq("odd")))
        .derive([("b", -(col("a") + 1) * 2.5 % 7), ("c", if_else(col("a").le(4), 1, 0))])
        .rename([("key", "k")])
        .drop(["a"])
        .group_by(["key"])
        .aggregate([
            ("n", count().filter(col("c").ne(0))),
            ("m", count_of(col("b"))),
            ("x", sum(col("b")) / avg(col("c")) - min(col("b")) + max(col("c")).as_f64()),
        ])
        .select(["x", "n"]);
    let text = r#"t.filter(a > 2 && !(k == "odd"))
        .derive(b = -(a + 1) * 2.5 % 7, c = if a <= 4 { 1 } else { 0 }).rename(key = k).drop(a)
        .group_by(key).aggregate(n = count().filter(c != 0), m = count(b),
            x = sum(b) / avg(c) - min(b) + max(c) as f64).select(x, n)"#;
    let (query, parsed) = (DynQuery::new(&built, tables()), DynQuery::parse(text, tables()));
    assert_eq!(query.as_ref().unwrap().explain(), parsed.unwrap().explain());
    assert_eq!(rows(query), rows(DynQuery::without_rewrites(&built, tables())));
}

#[test]
fn a_mistake_in_a_pipeline_has_the_number_of_its_step() {
    let deep = (0..100_000).fold(col("a"), |sum, _| sum + 1);
    for (value, message) in [(col("b") + 1, "no column named `b`"), (deep, "levels deep")] {
        let built = scan("t").drop(["k"]).select([("c", value)]);
        let Err(Error::Query { diagnostic, .. }) = DynQuery::new(&built, tables()) else {
            panic!()
        };
        assert!(diagnostic.location == Location(2) && diagnostic.message.contains(message));
    }
}

#[test]
fn a_mistake_in_text_has_its_line_and_column() {
    let error = DynQuery::parse("t\n.filter(k == \"é\" && bb)", tables()).unwrap_err();
    assert!(error.to_string().starts_with("line 2, column 21: there is no column named `bb`"));
    let Error::Query { place: Place::Text { bytes, .. }, .. } = error else { panic!() };
    assert_eq!(bytes, 23..25);
}

#[test]
fn batches_come_in_order_and_stop_at_an_error() {
    let query = DynQuery::parse("t.filter(a != 1).select(b = 10 % (7 - a))", tables()).unwrap();
    let mut batches =
        Vec::from_iter(query.batches(&ExecutionContext::new().with_batch_size(3)).unwrap());
    assert!(matches!(batches.pop(), Some(Err(Error::Arithmetic(_)))));
    let values = |batch: snowq::data::Batch| {
        Vec::from_iter((0..batch.len()).flat_map(|row| batch.values(row)))
    };
    let found = Vec::from_iter(batches.into_iter().map(|batch| values(batch.unwrap())));
    assert_eq!(
        found,
        [&[3, 0][..], &[2, 1, 0], &[0]].map(|b| Vec::from_iter(b.iter().map(|&n| Value::Int64(n))))
    );
}

#[derive(Schema)]
struct Number {
    n: i64,
}

#[snowq::query]
fn doubled(numbers: Source<Number>) -> Query<Doubled> {
    numbers.filter(n != 1).select(twice = n * 2)
}

#[test]
fn a_compiled_query_gives_typed_batches() {
    let numbers: Table<Number> = (0..5).map(|n| Number { n }).collect();
    let batches = doubled(&numbers).batches_with(&ExecutionContext::new().with_batch_size(3));
    let twice = |table: Table<Doubled>| Vec::from_iter(table.rows().map(|row| row.twice));
    assert_eq!(
        Vec::from_iter(batches.unwrap().map(|table| twice(table.unwrap()))),
        [[0, 4], [6, 8]]
    );
}

#[test]
fn usage_bounds_the_columns_that_are_read() {
    for (text, expected) in [
        ("t.filter(a > 1)", "abc"),
        ("u", ""),
        ("t.filter(a > 1).aggregate(n = sum(b))", "ab"),
        ("t.rename(d = c).select(d)", "c"),
        ("let t = t.filter(a > 1); t.select(b)", "ab"),
        ("let v = t.filter(a > 1); v", "abc"),
        ("u.semi_join(t, using(a))", "a"),
        ("u.join(t, using(a))", "abc"),
        ("let v = u.join(t, using(a)); v.select(t_c)", "ac"),
        ("t.sort(b).select(c)", "bc"),
        ("t.distinct().select(c)", "abc"),
        ("u.concat(t).select(c)", "abc"),
    ] {
        let query = parse::text(text, &["t", "u"]).query.unwrap();
        let read = ["a", "b", "c"].into_iter().filter(|c| Usage::of(&query).may_read("t", c));
        assert_eq!(String::from_iter(read), expected, "{text}");
    }
}

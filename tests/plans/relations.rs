//! Joins, sorting, `concat`, `let` and `count_distinct`, on tables small enough to work by hand.

use snowq::plan::build::{Lets, col, col_of, count_distinct, desc, scan, using};
use snowq::plan::{Field, Schema, Type, Value, json, parse};
use snowq::{DynQuery, DynSource, DynTable, ExecutionContext};

fn tables() -> [(&'static str, DynSource); 2] {
    let table = |rows: &[(i64, Option<i64>)]| {
        let fields = [Field::required("k", Type::Int64), Field::nullable("x", Type::Int64)];
        let row = |&(k, x): &(i64, Option<i64>)| vec![k.into(), x.map_or(Value::Null, Into::into)];
        let rows = Vec::from_iter(rows.iter().map(row));
        DynTable::from_rows(Schema::new(fields), &rows).unwrap().into()
    };
    [
        ("a", table(&[(1, Some(10)), (1, Some(10)), (2, Some(20)), (3, None)])),
        ("b", table(&[(2, Some(5)), (3, Some(30)), (4, Some(10))])),
    ]
}

/// The names, with `?` after those that may be null, and then the rows.
fn shown(query: snowq::Result<DynQuery>) -> String {
    let query = query.unwrap();
    let name = |field: &Field| format!("{}{}", field.name, if field.nullable { "?" } else { "" });
    let mut lines = vec![Vec::from_iter(query.schema().iter().map(name)).join(" ")];
    for batch in query.batches(&ExecutionContext::new().with_batch_size(2)).unwrap() {
        let batch = batch.unwrap();
        let line = |row| Vec::from_iter(batch.values(row).iter().map(Value::to_string)).join(" ");
        lines.extend((0..batch.len()).map(line));
    }
    lines.join("; ").replace("None", "-")
}

/// Each query gives its answer as text, as JSON, and with no rewrites.
#[track_caller]
fn assert_gives(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(shown(DynQuery::parse(text, tables())), *expected, "{text}");
        let query = parse::text(text, &["a", "b"]).query.unwrap();
        let stored = json::write(&query, &[]);
        assert_eq!(shown(DynQuery::from_json(&stored, tables())), *expected, "{stored}");
        assert_eq!(shown(DynQuery::without_rewrites(&query, tables())), *expected, "{text}");
    }
}

#[test]
fn whole_tables_are_ordered_cut_and_stacked() {
    assert_gives(&[
        ("a.sort(desc(k % 2), desc(x))", "k x?; 1 10; 1 10; 3 -; 2 20"),
        ("let n = 1; a.distinct().sort(k).offset(n).limit(n * 1)", "k x?; 2 20"),
        ("b.limit(1).concat(a.offset(3).select(x = k / 2, k = None))", "k? x?; 2 5.0; - 1.5"),
    ]);
}

#[test]
fn joins_name_and_type_their_columns() {
    assert_gives(&[
        ("a.join(b, using(k)).sort(b.k)", "k x? b_x?; 2 20 5; 3 - 30"),
        ("a.join(b, b.k - 2 == a.k * 1 && a.x > b.x)", "k x? b_k b_x?; 2 20 4 10"),
        (
            "b.left_join(a, using(k) && b.x > 5).select(k, own = a.k).sort(k)",
            "k own?; 2 -; 3 3; 4 -",
        ),
        (
            "a.distinct().full_join(b, using(k)).sort(k)",
            "k x? b_x?; 1 10 -; 2 20 5; 3 - 30; 4 - 10",
        ),
        ("a.full_join(b, using(k)).filter(a.k.is_none()).select(k)", "k; 4"),
        ("a.semi_join(b, using(k) && a.x > b.x)", "k x?; 2 20"),
        ("a.anti_join(b, using(x)).sort(k)", "k x?; 2 20; 3 -"),
        ("a.offset(3).cross_join(b.limit(1)).select(b.k, a.k)", "b_k k; 2 3"),
        ("let j = a.join(b, using(k)); j.filter(j.b_x > 5).drop(x)", "k b_x?; 3 30"),
        ("a.join(b.limit(1), using(k)).drop(a.x).select(x)", "x?; 5"),
        ("b.limit(1).full_join(a.limit(1).select(k = None), using(k)).sort(k)", "k? x?; 2 5; - -"),
    ]);
}

#[test]
fn a_let_of_one_row_gives_scalars() {
    assert_gives(&[
        ("let m = b.aggregate(x = min(x)); let y = m.x * 2; a.filter(x > y)", "k x?; 2 20"),
        (
            "let m = b.aggregate(n = count()).rename(k = n); let low = a.filter(k < m.k);
             let t = low.aggregate(n = count(), x = sum(x)); let u = t;
             low.sort(desc(k)).limit(u.n - 1).select(share = x / t.x)",
            "share?; 0.5; 0.25",
        ),
        ("let unused = a.aggregate(n = sum(k % 0)); b.limit(1)", "k x?; 2 5"),
    ]);
}

#[test]
fn distinct_values_are_counted_beside_other_aggregates() {
    assert_gives(&[
        ("a.aggregate(n = count_distinct(x))", "n; 2"),
        ("a.aggregate(n = count_distinct(k).filter(x > 0), m = count_distinct(k))", "n m; 2 3"),
        (
            "a.group_by(k).aggregate(s = sum(k), d = count_distinct(x), n = count(), x = avg(x)).sort(k)",
            "k s d n x?; 1 2 1 2 10.0; 2 2 1 1 20.0; 3 3 0 1 -",
        ),
        ("a.limit(0).aggregate(d = count_distinct(x), n = count(), s = sum(k))", "d n s?; 0 0 -"),
    ]);
}

#[test]
fn a_built_query_is_the_query_that_its_text_is() {
    let joined = scan("c").left_join(scan("b"), using(["k"]).and(col_of("b", "x").gt(col("n"))));
    let counted = joined.group_by(["k"]).aggregate([("d", count_distinct(col_of("c", "x")))]);
    let built = Lets::default()
        .constant("n", 1)
        .chain("c", scan("a").concat(scan("b")).distinct())
        .finish(counted.sort([desc("d"), "k".into()]).offset(col("n")).limit(2));
    let text = "let n = 1; let c = a.concat(b).distinct();
        c.left_join(b, using(k) && b.x > n).group_by(k).aggregate(d = count_distinct(c.x))
            .sort(desc(d), k).offset(n).limit(2)";
    let parsed = parse::text(text, &["a", "b"]).query.unwrap();
    assert_eq!(json::write(&built, &[]), json::write(&parsed, &[]));
    assert_eq!(shown(DynQuery::new(&built, tables())), "k d; 1 1; 3 1");
}

#[test]
fn the_deepest_plans_run_and_deeper_ones_are_refused() {
    let around = |inner| scan("b").semi_join(inner, using(["k"]));
    let nested = |levels| (0..levels).fold(scan("b"), |inner, _| around(inner));
    let named = (0..126).fold(Lets::default().chain("c", around(scan("b"))), |lets, _| {
        lets.chain("c", around(scan("c")))
    });
    for query in [(*nested(32).sort(["k"])).clone(), named.finish(scan("c").sort(["k"]))] {
        assert_eq!(shown(DynQuery::new(&query, tables())), "k x?; 2 5; 3 30; 4 10");
    }
    assert!(DynQuery::new(&nested(100_000), tables()).unwrap_err().to_string().contains("inside"));
}

use snowq::plan::build::{col, lit, scan};
use snowq::plan::definition::MAX_DEPTH;
use snowq::plan::{Options, Setting, Value, json, parse};
use snowq::{DynQuery, Error, Place};

use crate::{rows, tables};

/// Plans like this one are stored by users, so the file never changes.
const VERSION_1: &str = include_str!("version_1.json");

#[test]
fn a_version_1_plan_runs() {
    let (least, low) = (i64::MIN.into(), f64::NEG_INFINITY.into());
    let row = ["north".into(), 3.into(), 10.0.into(), least, (-0.0).into(), low, Value::Null];
    assert_eq!(rows(DynQuery::from_json(VERSION_1, tables())), [row]);
}

#[test]
fn a_plan_is_written_as_it_was_read() {
    let document = json::read(VERSION_1).document.unwrap();
    assert_eq!(json::write(&document.query, &document.tables), VERSION_1);
}

#[test]
fn literals_are_exact() {
    let mut random = fastrand::Rng::with_seed(1);
    let doubles = [0.0, -0.0, 2.0, f64::NAN, f64::INFINITY, f64::MAX, 5e-324, i64::MAX as f64];
    let others = (0..300).map(|_| f64::from_bits(random.u64(..))).filter(|x| !x.is_nan());
    let mut values = Vec::from_iter(doubles.into_iter().chain(others).map(Value::from));
    values.extend([i64::MIN, i64::MAX, (1 << 53) + 1].map(Value::from));
    values.extend(["\"\n\u{0}é".into(), Value::Date(-800_000), Value::Timestamp(-1)]);
    let columns = values.iter().enumerate().map(|(at, v)| (format!("c{at}"), lit(v.clone())));
    let text = json::write(&scan("t").select(columns), &[]);
    assert_eq!(rows(DynQuery::from_json(&text, tables()))[0], values);
}

#[test]
fn options_of_extensions_survive() {
    let list = Setting::List(vec![1.into(), f64::NAN.into()]);
    let options = Options::default().with("list", list).with("text", "x");
    let text = json::write(&scan("t").extension("e", options), &[]);
    assert!(text.contains(r#"{"list": [1, {"double": "NaN"}], "text": "x"}"#), "{text}");
    assert_eq!(json::write(&json::read(&text).document.unwrap().query, &[]), text);
}

#[test]
fn the_deepest_queries_load() {
    let sum = format!("t.select(b = a{})", " + 1".repeat(MAX_DEPTH - 1));
    let filters = format!("t.aggregate(b = count(){})", ".filter(true)".repeat(MAX_DEPTH - 2));
    for text in [sum, filters] {
        let plan = json::write(&parse::text(&text, &["t"]).query.unwrap(), &[]);
        let loaded = DynQuery::from_json(&plan, tables()).unwrap();
        assert_eq!(loaded.explain(), DynQuery::parse(&text, tables()).unwrap().explain());
    }
}

fn mistake(plan: &str) -> (String, String) {
    match DynQuery::from_json(plan, tables()) {
        Err(Error::Query { diagnostic, place: Place::Json(path) }) => (path, diagnostic.message),
        other => panic!("{plan}: {other:?}"),
    }
}

#[test]
fn a_mistake_has_its_path() {
    let step =
        |step| format!(r#"{{"version": 1, "from": "t", "steps": [{{"drop": []}}, {step}]}}"#);
    let edit = |old, new| VERSION_1.replace(old, new);
    for (plan, path, message) in [
        (String::new(), "$", "EOF"),
        (r#"{"from": "t"}"#.to_owned(), "$", "`version` is missing"),
        (r#"{"version": 2, "new": 1}"#.to_owned(), "$.version", "version of the plan format"),
        (r#"{"version": 1, "from": "t", "step": []}"#.to_owned(), "$.step", "no field named"),
        (r#"{"version": 1, "from": "t", "from": "t"}"#.to_owned(), "$.from", "twice"),
        (r#"{"version": 1, "from": "u"}"#.to_owned(), "$.from", "no table named"),
        (step(r#"{"filter": {"gt": [1, oops]}}"#), "$.steps[1].filter.gt[1]", "line 1"),
        (step(r#"{"fitler": true}"#), "$.steps[1].fitler", "no step named"),
        (step(r#"{"filter": true, "drop": []}"#), "$.steps[1]", "expected a step"),
        (
            step(r#"{"filter": {"not": [{"col": "b"}]}}"#),
            "$.steps[1].filter.not[0].col",
            "no column",
        ),
        (step(r#"{"filter": {"sum": "a"}}"#), "$.steps[1].filter.sum", "not a kind of value"),
        (step(r#"{"filter": {"if": []}}"#), "$.steps[1].filter.if", "if"),
        (step(r#"{"filter": {"date": []}}"#), "$.steps[1].filter.date", "date"),
        (step(r#"{"filter": 9223372036854775808}"#), "$.steps[1].filter", "does not fit"),
        (step(r#"{"filter": -9223372036854775809}"#), "$.steps[1].filter", "does not fit"),
        (step(r#"{"filter": {"double": "1e999"}}"#), "$.steps[1].filter.double", "not a double"),
        (step(r#"{"extension": {"name": "e"}}"#), "$.steps[1].extension.name", "no extension"),
        (edit("skip_rows", "skip"), "$.tables.orders.options.skip", "unknown field"),
        (edit(r#"["?"]"#, "[1]"), "$.tables.orders.options.nulls[0]", "expected a string"),
        (edit(r#""csv""#, r#""xls""#), "$.tables.orders.format", "unknown"),
        (edit("int64", "int"), "$.tables.orders.columns[2].type", "no type named"),
    ] {
        let found = mistake(&plan);
        assert!(found.0 == path && found.1.contains(message), "{found:?} for {path}");
    }
}

#[test]
fn a_call_with_any_number_of_arguments_is_checked() {
    let scalars = snowq::plan::Function::all().map(|function| function.name);
    for name in scalars.chain(["count", "sum", "filter", "date", "timestamp"]) {
        for argument in [col("a"), col("k"), lit(true), lit(Value::Null)] {
            for count in 0..5 {
                let value = snowq::plan::build::call(name, vec![argument.clone(); count]);
                let outcome = DynQuery::new(&scan("t").aggregate([("b", value)]), tables());
                assert!(matches!(outcome, Ok(_) | Err(Error::Query { .. })), "{name}/{count}");
            }
        }
    }
}

#[test]
fn deep_nesting_is_refused() {
    let nested = |levels| {
        let (open, close) = (r#"{"not": ["#.repeat(levels), "]}".repeat(levels));
        format!(r#"{{"version": 1, "from": "t", "steps": [{{"filter": {open}true{close}}}]}}"#)
    };
    for plan in [nested(MAX_DEPTH), nested(2 * MAX_DEPTH), nested(100_000), "[".repeat(1 << 20)] {
        assert!(mistake(&plan).1.contains("levels deep"));
    }
}

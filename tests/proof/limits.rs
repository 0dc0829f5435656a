//! Input at each limit runs, and input past it is refused, on the stack of an ordinary thread.

use snowq::format::csv::RawCsv;
use snowq::format::{FileFormat, RawDataFile};
use snowq::plan::definition::{MAX_COLUMNS, MAX_PATTERN};
use snowq::plan::{Field, Schema, Type, Value, json};
use snowq::{CsvOptions, DynQuery, DynTable, ExecutionContext, Result};

use crate::answer::definition;

fn on_small_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T, String> {
    let work = || work().map_err(|error| error.to_string());
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    std::thread::scope(|scope| thread.spawn_scoped(scope, work).unwrap().join().unwrap())
}

fn ctx() -> ExecutionContext {
    ExecutionContext::new().with_threads(1)
}

/// Rows of a number `i` and a text `s`, which is different in each and starts with `text`.
fn table(rows: i64, text: &str) -> DynTable {
    let fields = [Field::required("i", Type::Int64), Field::required("s", Type::String)];
    let rows = (0..rows).map(|i| vec![Value::Int64(i), Value::String(format!("{text}{i}"))]);
    DynTable::from_rows(Schema::new(fields), &Vec::from_iter(rows)).unwrap()
}

/// Explains and runs `text`, and gives the first row.
fn run_on(table: DynTable, text: &str) -> Result<Option<Vec<Value>>, String> {
    on_small_stack(|| {
        let query = DynQuery::parse(text, [("t", table.into())])?;
        assert!(!query.explain().is_empty());
        Ok(query.collect(&ctx())?.rows().next())
    })
}

fn run_plan(plan: &str) -> Result<usize, String> {
    let query = || DynQuery::from_json(plan, [("t", table(2, "a").into())]);
    on_small_stack(|| Ok(query()?.collect(&ctx())?.len()))
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, String>, cause: &str) {
    let message = outcome.err().expect("a refusal");
    assert!(message.contains(cause) && message.len() < 4000, "{message}");
}

/// `query(most)` runs, as text and as a plan, and the next is refused.
#[track_caller]
fn assert_limit(most: usize, cause: &str, query: impl Fn(usize) -> String) {
    let text = query(most);
    run_on(table(2, "a"), &text).unwrap();
    run_plan(&on_small_stack(|| Ok(json::write(&definition(&text), &[]))).unwrap()).unwrap();
    assert_refused(run_on(table(2, "a"), &query(most + 1)), cause);
}

#[test]
fn depth() {
    let select = |value: String| format!("t.select(x = {value})");
    assert_limit(63, "nested more than 64", |n| select("(1 + ".repeat(n) + "i" + &")".repeat(n)));
    assert_limit(127, "128 levels", |n| select("i + ".repeat(n) + "i"));
    assert_limit(127, "128 levels", |n| select("s".to_owned() + &".trim()".repeat(n)));
    assert_limit(32, "32 others", |n| "t.concat(".repeat(n) + "t" + &")".repeat(n));
    for step in [".select(i = i + 1)", ".sort(i)", ".distinct()", ".limit(9)", ".concat(t)"] {
        assert_limit(128, "128 steps", |n| "t".to_owned() + &step.repeat(n));
    }
    assert_limit(128, "128 steps", |n| "t".to_owned() + &".semi_join(t, using(i))".repeat(n));
    // The deepest expression, under the tallest plan.
    let deep = format!("t.select(i = {}i)", "i + ".repeat(127));
    assert_limit(85, "too many operators", |n| deep.clone() + &".sort(-i)".repeat(n));
}

#[test]
fn length() {
    assert_limit((1 << 20) - 1, "longer than 1 MiB", |n| "t".to_owned() + &" ".repeat(n));
    assert_limit(9997, "30000 tokens", |n| format!("t.filter({}i > 0)", "true && ".repeat(n)));
    let arms = String::from_iter((0..1000).map(|n| format!("if i == {n} {{ {n} }} else ")));
    let first = run_on(table(2, "a"), &format!("t.select(x = {arms} {{ -1 }})"));
    assert_eq!(first.unwrap().unwrap(), [Value::Int64(0)]);
}

#[test]
fn what_doubles_the_plan() {
    assert_limit(13, "expands", |n| format!("let k = 1; {} t", "let k = k + k;".repeat(n)));
    assert_limit(12, "expands", |n| "t".to_owned() + &".derive(i = i - min(i).over())".repeat(n));
    let long = format!("let k = {:?};", "a".repeat(1 << 19));
    assert_limit(3, "expands", |n| format!("{long} {} t", "let k = k.min(k);".repeat(n)));
}

#[test]
fn rewrites_do_not_multiply_a_large_expression() {
    let large = format!("let k = 1.0; {}", "let k = k + k;".repeat(10));
    let copies = String::from_iter((0..50).map(|at| format!("x{at} = x,")));
    let concats = ".concat(t)".repeat(50);
    for chain in
        [format!("t.select(x = k * i).select({copies})"), format!("t{concats}.filter(k > i)")]
    {
        let query = DynQuery::parse(&format!("{large} {chain}"), [("t", table(2, "a").into())]);
        assert_eq!(query.unwrap().explain().matches("1.0").count(), 1 << 10);
    }
}

#[test]
fn plans() {
    let plan = |steps: String| format!(r#"{{"version": 1, "from": "t", "steps": [{steps}]}}"#);
    assert_refused(run_plan(&plan("[".repeat(574) + &"]".repeat(574))), "$.steps[0]: ");
    assert_refused(run_plan(&plan("[".repeat(575) + &"]".repeat(575))), "576 levels");
    assert_refused(run_plan(&plan("1,".repeat(1_000_000))), "1000000 values");
    assert_refused(run_plan(&plan(" ".repeat(64 << 20))), "64 MiB");
}

#[test]
fn patterns() {
    let cause = "longer than 64 KiB";
    let padded = |start: &str, n: usize| start.to_owned() + &" ".repeat(n - start.len());
    assert_limit(MAX_PATTERN, cause, |n| {
        format!("t.filter(s.like({:?}))", padded("%_", n - 1) + "%")
    });
    assert_limit(MAX_PATTERN, cause, |n| format!("t.filter(s.is_match({:?}))", padded("(?x)a", n)));
    assert_limit(MAX_PATTERN, cause, |n| {
        format!("t.select(x = format!({:?}, s))", padded("{}", n))
    });
    assert_limit(MAX_PATTERN, cause, |n| {
        format!("t.select(x = s.parse_date({:?}).ok())", padded("%F", n))
    });
    let regex = |pattern: String| format!("t.filter(s.is_match({pattern:?}))");
    assert_limit(250, "nested", |n| regex("(".repeat(n) + "a" + &")".repeat(n)));
    assert_refused(run_on(table(2, "a"), &regex("((a{1000}){1000}){1000}".into())), "size limit");

    for test in ["like", "is_match"] {
        let query = format!("t.filter(\"a\".{test}(s))");
        assert_eq!(run_on(table(1, &padded("(?x)", MAX_PATTERN - 1)), &query), Ok(None));
        assert_refused(run_on(table(1, &padded("(?x)", MAX_PATTERN)), &query), "may have 64 KiB");
    }
}

#[test]
fn text_that_grows() {
    let cause = "may add 64 KiB";
    for step in [r#"format!("{0}{0}", s)"#, r#"format!("<{}>", s).replace("<", s)"#] {
        let query =
            format!("t{}.select(n = s.len() + i)", format!(".derive(s = {step})").repeat(60));
        assert_refused(run_on(table(100, "a"), &query), cause);
    }
    let lets = r#"let k = format!("{0}{0}", k);"#.repeat(40);
    assert_refused(run_on(table(1, ""), &format!("let k = \"a\"; {lets} t.select(x = k)")), cause);
    let squared = r#"t.select(x = s.replace("", s))"#;
    assert_refused(run_on(table(1, &"a".repeat(1 << 20)), squared), cause);

    // Long text is no fault in itself, nor is growth in a branch that no row takes.
    let long = || table(1, &"a".repeat(5 << 20));
    let len = |text: &str| run_on(long(), &format!("t.select(n = {text}.len())")).unwrap().unwrap();
    assert_eq!(len(r#"format!("<{}>", s.replace("0", "12"))"#), [Value::Int64((5 << 20) + 4)]);
    assert_eq!(len(r#"(if i > 0 { s.replace("", s) } else { "" })"#), [Value::Int64(0)]);
    let doubled = |len: usize| {
        run_on(table(100, &"a".repeat(len)), r#"t.select(n = format!("{0}{0}", s).len() + i)"#)
    };
    assert!(doubled((64 << 10) - 2).is_ok());
    assert_refused(doubled(64 << 10), cause);
}

#[test]
fn columns() {
    let csv = |n: usize| {
        let text = "a,".repeat(n - 1) + "a\n";
        on_small_stack(|| Ok(RawCsv::spool("t", text.as_bytes(), CsvOptions::new())?.names().len()))
    };
    assert_eq!(csv(MAX_COLUMNS), Ok(MAX_COLUMNS));
    assert_refused(csv(MAX_COLUMNS + 1), "line 1: the file has more than 65536 columns");

    let jsonl = |members: String| {
        let line = format!("{{{members}}}\n");
        let file = || RawDataFile::spool("t", line.as_bytes(), FileFormat::Jsonl);
        on_small_stack(|| file()?.infer(&ctx(), |_| None).map(drop))
    };
    let keys = |n| Vec::from_iter((0..n).map(|at| format!("\"{at}\":1"))).join(",");
    assert_eq!(jsonl(keys(MAX_COLUMNS)), Ok(()));
    assert_refused(jsonl(keys(MAX_COLUMNS + 1)), "more than 65536 different keys");
    assert_eq!(jsonl(format!("\"a\":{}{}", "[".repeat(200_000), "]".repeat(200_000))), Ok(()));

    let wide = |n| {
        let fields = (0..n).map(|at| Field::nullable(format!("c{at}"), Type::Int64));
        DynTable::from_rows(Schema::new(fields), &[]).unwrap()
    };
    assert_eq!(run_on(wide(MAX_COLUMNS), "t.select(c7)"), Ok(None));
    assert_refused(run_on(wide(MAX_COLUMNS + 1), "t.select(c7)"), "more than 65536 columns");
}

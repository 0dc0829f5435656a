//! The functions of text and time: what the corpus and the generated queries leave open.

use fastrand::Rng;
use snowq::plan::build::{col, date, scan};
use snowq::plan::{Field, Schema, Type, Value};
use snowq::{DynQuery, DynSource, DynTable, ExecutionContext, Result};

/// The table `t`, which has the text `s` and its row number `id`.
fn tables<'a>(texts: impl IntoIterator<Item = Option<&'a str>>) -> [(&'static str, DynSource); 1] {
    let fields = [Field::required("id", Type::Int64), Field::nullable("s", Type::String)];
    let row =
        |(id, text): (i64, Option<&str>)| vec![id.into(), text.map_or(Value::Null, Into::into)];
    let rows = Vec::from_iter((0..).zip(texts).map(row));
    [("t", DynTable::from_rows(Schema::new(fields), &rows).unwrap().into())]
}

fn first_column(query: Result<DynQuery>) -> Result<Vec<Value>> {
    Ok(query?.collect(&ExecutionContext::new())?.rows().map(|mut row| row.remove(0)).collect())
}

/// The value of `expr` where `s` is `text`, as a query spells it, or else the error.
fn outcome(expr: &str, text: &str) -> String {
    let query = DynQuery::parse(&format!("t.select(x = {expr})"), tables([Some(text)]));
    first_column(query).map_or_else(|error| error.to_string(), |values| values[0].to_string())
}

fn word(rng: &mut Rng, letters: &[char], len: usize) -> String {
    (0..len).map(|_| letters[rng.usize(..letters.len())]).collect()
}

/// Keeps, for each character of the pattern, the lengths of text that it can have matched so far.
fn like(text: &str, pattern: &str) -> bool {
    let text = Vec::from_iter(text.chars());
    let mut reached = Vec::from_iter((0..=text.len()).map(|len| len == 0));
    for wanted in pattern.chars() {
        let next = |len: usize| match wanted {
            '%' => reached[..=len].contains(&true),
            _ => len > 0 && reached[len - 1] && (wanted == '_' || wanted == text[len - 1]),
        };
        reached = (0..=text.len()).map(next).collect();
    }
    reached[text.len()]
}

#[test]
fn patterns_match_each_row_alone_however_the_rows_are_selected() {
    let mut rng = Rng::with_seed(1);
    let text = |row: usize| {
        (!row.is_multiple_of(11)).then(|| word(&mut rng, &['a', 'b', 'c', 'é', '🦀'], row % 14))
    };
    let texts = Vec::from_iter((0..300).map(text));
    let tables = tables(texts.iter().map(Option::as_deref));
    for round in 0..300 {
        let pattern = word(&mut rng, &['a', 'b', 'é', '🦀', '_', '%', '%'], round % 8);
        let needle = pattern.replace(['%', '_'], "");
        let step = [1, 2, 9][round % 3];
        let kept = || scan("t").filter((col("id") % step as i64).eq(0));
        for (test, pattern) in [
            (col("s").like(&*pattern), pattern.clone()),
            (col("s").contains(&*needle), format!("%{needle}%")),
        ] {
            let found = first_column(DynQuery::new(&kept().select([("x", test)]), tables.clone()));
            let expected = texts
                .iter()
                .step_by(step)
                .map(|text| text.as_ref().map_or(Value::Null, |text| like(text, &pattern).into()));
            assert_eq!(found.unwrap(), Vec::from_iter(expected), "{pattern}");
        }
    }
}

#[test]
fn long_patterns_do_not_backtrack() {
    let (text, gaps) = ("é".repeat(20_000), "é_".repeat(100));
    assert_eq!(outcome(&format!("s.like(\"{}b%\")", "%é".repeat(200)), &text), "false");
    assert_eq!(outcome(&format!("s.like(\"%{gaps}b%\")"), &text), "false");
    assert_eq!(outcome(&format!("s.like(\"%{gaps}b%\")"), &(text + "b")), "true");
}

#[test]
fn dates_are_read_by_a_format() {
    for (text, format, expected) in [
        ("29/02/2024", "%d/%m/%Y", "2024-02-29"),
        ("5 March 99", "%d %B %y", "1999-03-05"),
        ("20240131 23:59", "%Y%m%d %H:%M", "2024-01-31"),
        ("2024-060", "%Y-%j", "2024-02-29"),
        ("2024-03", "%Y-%m", "2024-03-01"),
        ("2024", "%Y", "2024-01-01"),
    ] {
        assert_eq!(
            outcome(&format!("s.parse_date({format:?})"), text),
            format!("date({expected:?})")
        );
    }
}

#[test]
fn errors_name_their_cause() {
    for (expr, expected) in [
        (r#"s.parse_date("%d/%m/%Y")"#, r#"where that is `"30/02/2024".parse_date("%d/%m/%Y")`"#),
        (r#"s.parse_date("%d/%m")"#, r#""%d/%m" is not a format for dates"#),
        ("date(2023, 2, 29 + id)", "no such date in `date(2023, 2, 29 + id)`"),
        ("date(2023, 2, 29)", "no date has year 2023, month 2 and day 29"),
        ("date(9999, 12, 31) + days(1)", r#"out of range in `date("9999-12-31") + days(1)`"#),
        ("timestamp(date(9999, 12, 31))", "out of range"),
        (r#"date(-9999, 1, 3).unwrap_or(timestamp("2024-01-31")).trunc("year")"#, "out of range"),
        ("date(s)", "parse_date"),
        (r#"date(2024, 1, 1).trunc("weak")"#, "there is no unit named `weak`"),
        ("date(2024, 1, 1).trunc(s)", "`trunc` takes a unit in quotes"),
        (r#"id.trunc("day")"#, "it takes (Date) or (Timestamp)"),
        ("date(2024, 1, 1) + 1", "write `x + days(n)`"),
        ("date(2024, 1, 1) + days(1.5)", "`+ days(..)` cannot take a Date and a Double"),
        ("days(1) - date(2024, 1, 1)", "write `x + days(3)`"),
    ] {
        let found = outcome(expr, "30/02/2024");
        assert!(found.contains(expected), "{expr} gives {found}");
    }
}

#[test]
fn dates_made_of_literals_are_literals_in_the_plan() {
    let start = date(1993, 11, 30).add_months(3);
    let query = scan("t").select([("x", start.add_days(col("id")).trunc("week"))]);
    let plan = DynQuery::new(&query, tables([None])).unwrap().explain().to_string();
    assert!(plan.contains(r#"(date("1994-02-28") + days(id)).trunc("week")"#), "{plan}");
}

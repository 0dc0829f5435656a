//! The functions of numbers, text and time: what the corpus and the generated queries leave open.

use fastrand::Rng;
use snowq::plan::build::{col, date, format, scan};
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
fn seconds_are_counted_as_jiff_counts_them() {
    for text in ["1969-12-31T23:59:58.5Z", "1970-01-01T00:00:01.5Z", "9999-12-30T22:00:00Z"] {
        let at: snowq::Timestamp = text.parse().unwrap();
        let [second, count] = ["second", "as_second"]
            .map(|name| outcome(&format!("s.parse::<Timestamp>().{name}()"), text));
        assert_eq!(second.parse::<u8>(), text[17..19].parse());
        assert_eq!(count, at.as_second().to_string());
        let back = format!("(s.parse::<Timestamp>() - seconds({count})).as_second()");
        assert_eq!(outcome(&back, text), "0");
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
        (r#"timestamp("2024-01-31") - timestamp("2024-01-30")"#, "`a.as_second() - b.as_second()`"),
        ("date(2024, 1, 1) + hours(9223372036854775807)", "out of range"),
        ("date(2024, 1, 1) - seconds(id - 9223372036854775807)", "out of range"),
        ("id + minutes(1)", "`+ minutes(..)` cannot take an Int64 and an Int64"),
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

#[track_caller]
fn assert_outcomes(text: &str, cases: &[(&str, &str)]) {
    for (expr, expected) in cases {
        assert_eq!(outcome(expr, text), *expected, "{expr}");
    }
}

#[test]
fn numbers_keep_their_type_and_their_edges() {
    assert_outcomes(
        "",
        &[
            ("(id - 3).abs()", "3"),
            ("(id + 2.5).round()", "3.0"),
            ("(id - 2.5).round()", "-3.0"),
            ("(id + 0.49999999999999994).round()", "0.0"),
            ("(id + i64::MAX).round().floor().ceil()", "9223372036854775807"),
            ("(id + 1234.5678).round(2)", "1234.57"),
            ("(id + 1250.0).round(-2)", "1300.0"),
            ("(id + 0.1).round(i64::MAX)", "0.1"),
            ("(id + 0.0).round(400)", "0.0"),
            ("(id + 1e300).round(i64::MIN)", "0.0"),
            ("(id + 1e300).round(20)", "1e300"),
            ("(id - 1250).round(-2)", "-1300"),
            ("(id + 17).round(3)", "17"),
            ("(id + i64::MIN).round(-20)", "0"),
            ("(id - 1.5).floor()", "-2.0"),
            ("(id - 1.5).ceil()", "-1.0"),
            ("(id + 9).sqrt()", "3.0"),
            ("(id - 1).sqrt()", "NaN"),
            ("id.ln()", "-inf"),
            ("id.exp()", "1.0"),
            ("(id - 2).powi(3)", "-8.0"),
            ("(id + 2).powi(-2)", "0.25"),
            ("(id - 1).powi(i64::MAX)", "-1.0"),
            ("(id + 16).powf(0.25)", "2.0"),
            ("(id - 7).div_euclid(2)", "-4"),
            ("(id - 7.0).div_euclid(-2)", "4.0"),
            ("id.max(0.5)", "0.5"),
            ("id.max(f64::NAN)", "NaN"),
            ("id.min(f64::NAN)", "0.0"),
            ("id.min(None)", "None"),
            (r#"s.max("a")"#, r#""a""#),
        ],
    );
}

#[test]
fn text_is_unicode() {
    assert_outcomes(
        "\u{a0} Straße, ΟΔΟΣ\n",
        &[
            ("s.trim()", r#""Straße, ΟΔΟΣ""#),
            ("s.trim().to_lowercase()", r#""straße, οδος""#),
            ("s.trim().to_uppercase()", r#""STRASSE, ΟΔΟΣ""#),
            (r#"s.split_part(", ", 1)"#, r#""ΟΔΟΣ\n""#),
            (r#"s.split_part("Ο", -2)"#, r#""Δ""#),
            (r#"s.split_part(",", 2)"#, r#""""#),
            (r#"s.split_part(",", i64::MIN)"#, r#""""#),
            (r#"s.split_part("", 6)"#, r#""ß""#),
            (r#"s.trim().replace("Ο", "oo")"#, r#""Straße, ooΔooΣ""#),
            (r#""aé".replace("", "-")"#, r#""-a-é-""#),
            (r#"s.is_match(r"(?i)\bοδος\b")"#, "true"),
            (r#"s.is_match(r"^\w")"#, "false"),
            (r#""ß".is_match(s.split_part("", 6))"#, "true"),
        ],
    );
}

#[test]
fn text_is_parsed_or_recovered_from() {
    assert_outcomes(
        "-12",
        &[
            ("s.parse::<i64>()", "-12"),
            ("s.parse::<f64>()", "-12.0"),
            ("s.parse::<bool>().ok()", "None"),
            ("s.parse::<bool>().is_err()", "true"),
            ("s.parse::<i64>().is_ok()", "true"),
            ("s.parse::<bool>().unwrap_or(true)", "true"),
            (r#"s.parse_date("%Y-%m").ok()"#, "None"),
            (r#""2024-02-29".parse::<snowq::Date>()"#, r#"date("2024-02-29")"#),
            (
                r#""2024-02-29 10:00+01".parse::<Timestamp>()"#,
                r#"timestamp("2024-02-29T09:00:00")"#,
            ),
            ("if id > 0 { s.parse::<bool>() } else { false }", "false"),
        ],
    );
}

#[test]
fn formats_are_those_of_rust() {
    macro_rules! compare {
        ($values:expr, $($template:literal)*) => {for value in $values {$(
            let spelt = Value::from(value).to_string().replace("NaN", "f64::NAN").replace("inf", "f64::INFINITY");
            let found = outcome(&format!("format!({:?}, {spelt})", $template), "");
            assert_eq!(found, format!("{:?}", format!($template, value)), "{}", $template);
        )*}};
    }
    compare!([0, 7, -7, 1250, i64::MIN], "{}" "{:02}" "{:+05}" "{:5}" "{:<5}|" "{:é^6}" "{:<05}" "{:.2}"
        "{:?}" "{:x}" "{:+#08X}" "{:#b}" "{:o}" "{:e}" "{:.1E}" "{{{0}}}{0:>3}");
    compare!([0.0, -0.0, 2.5, -1234.5678, 1e21, f64::NAN, f64::NEG_INFINITY], "{}" "{:?}" "{:.2}" "{:.0}"
        "{:+}" "{:08.1}" "{:*>+9.3}" "{:^9}" "{:e}" "{:.2e}" "{:.1?}");
    compare!(["", "é🦀\"x"], "{}" "{:6}" "{:>6}" "{:🦀^7}" "{:.2}" "{:05}" "{:4.1}" "{:9?}");
    compare!([true], "{}" "{:>6}" "{:.1}");
    assert_outcomes(
        "é",
        &[
            (r#"format!("{s}-{id:03}-{s}")"#, r#""é-000-é""#),
            (r#"format!("{n}{}{s}", 1, n = id + 2)"#, r#""21é""#),
            (r#"match id + 1 { n => format!("{n}") }"#, r#""1""#),
            (
                r#"format!("{} {}", date(2024, 1, 31), timestamp("2024-01-31"))"#,
                r#""2024-01-31 2024-01-31T00:00:00""#,
            ),
            (r#"format!("{s}{}", None)"#, "None"),
        ],
    );
}

#[test]
fn mistakes_in_numbers_and_text_name_their_cause() {
    for (expr, expected) in [
        ("(id + i64::MIN).abs()", "integer overflow"),
        ("(id + i64::MAX).round(-1)", "integer overflow"),
        ("(id + i64::MIN).div_euclid(-1)", "integer overflow"),
        ("1.div_euclid(id)", "division by zero in `1.div_euclid(id)`"),
        ("id.round(1, 2)", "`round` takes at most one argument"),
        ("id.powi(0.5)", "it takes (Double, Int64)"),
        ("id.sqr()", "did you mean `sqrt`?"),
        (r#"s.is_match("a(")"#, "column 25: this is not a regular expression: unclosed group"),
        (r#"s.is_match("a{1000}{1000}{1000}")"#, "exceeds size limit"),
        (
            "s.is_match(s)",
            r#"invalid regular expression in `s.is_match(s)`, for a row where that is `"(".is_match("(")`"#,
        ),
        ("s.parse::<i64>()", r#"for a row where that is `"(".parse::<i64>()`"#),
        ("s.parse::<char>()", "text cannot be parsed as this type"),
        ("s.parse()", "write `x.parse::<i64>()`"),
        ("s as i64", "write `x.parse::<i64>()`"),
        ("s + s", "join text with `format!"),
        ("format!(s)", "`format!` starts with text in quotes"),
        ("format!()", "`format!` starts with text in quotes"),
        (r#"format!("{} {}", s)"#, "more `{}` than there are values"),
        (r#"format!("{}", s, id)"#, "no `{}` for this value"),
        (r#"format!("{", s)"#, "a `{` has no partner"),
        (r#"format!("{:w$}", s)"#, "`{:w$}` is not a format"),
        (r#"format!("{:99999}", s)"#, "is not a format"),
        (r#"format!("{:x}", s)"#, "`{:x}` cannot write a String"),
        (r#"format!("{idd}")"#, "did you mean `id`?"),
    ] {
        let found = outcome(expr, "(");
        assert!(found.contains(expected), "{expr} gives {found}");
    }
}

#[test]
fn each_row_may_have_a_pattern_of_its_own() {
    let patterns = Vec::from_iter((0..200).map(|n| format!("^{}$", n / 2 * 2)));
    let query = scan("t").select([("x", format("{}", [col("id")]).is_match(col("s")))]);
    let found = first_column(DynQuery::new(&query, tables(patterns.iter().map(|p| Some(&**p)))));
    assert_eq!(found.unwrap(), Vec::from_iter((0..200).map(|n| Value::Bool(n % 2 == 0))));
}

#[test]
fn plans_show_functions_as_they_are_written() {
    for expr in [
        "(id - 1).abs().div_euclid(2).max(id)",
        "(-2).min(id)",
        "(id as f64).powi(2).round(1)",
        r#"s.replace("a", "b").split_part(",", 0).is_match("\\d")"#,
        "s.parse::<i64>() + s.parse::<i64>().ok()",
        r#"s.parse_date("%Y").ok()"#,
        r#"format!("{:02}-{}", id, s.trim())"#,
    ] {
        let plan =
            DynQuery::parse(&format!("t.select(x = {expr})"), tables([None])).unwrap().explain();
        assert!(plan.contains(expr), "{plan}");
    }
}

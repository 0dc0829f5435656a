//! Runs each SnowQ cell of `docs/idioms.md` on that page's tables.

use snowq::format::csv::{CsvOptions, RawCsv};
use snowq::plan::{Value, time};
use snowq::{DynQuery, ExecutionContext, Result};

const PAGE: &str = include_str!("../docs/idioms.md");

/// The values of a column of the result of `query`, as the page writes them.
fn values(query: &str, column: &str) -> Result<Vec<String>> {
    let ctx = ExecutionContext::new();
    let mut tables = Vec::new();
    for (name, block) in ["t", "u"].into_iter().zip(PAGE.split("```csv").skip(1)) {
        let text = block.split_once("```").expect("a closed block").0.trim_start();
        let file = RawCsv::spool(name, text.as_bytes(), CsvOptions::default())?;
        tables.push((name, file.infer(&ctx, |_| None)?.into()));
    }
    let table = DynQuery::parse(&format!("{query}.select({column})"), tables)?.collect(&ctx)?;
    let show = |mut row: Vec<Value>| match row.remove(0) {
        Value::Null => "null".to_owned(),
        Value::String(text) => text.to_string(),
        Value::Date(days) => time::date(days).to_string(),
        other => other.to_string(),
    };
    Ok(table.rows().map(show).collect())
}

#[test]
fn each_idiom_gives_the_values_beside_it() {
    let mut checked = 0;
    for section in PAGE.split("\n## ") {
        for row in section.lines().filter(|line| line.starts_with("| `")) {
            let [_, _, code, gives] = Vec::from_iter(row.split(" | "))[..] else { continue };
            let (code, gives) =
                (code.trim_matches('`').replace("\\|", "|"), gives.trim_end_matches(" |"));
            let (column, gives) = gives.split_once(": ").unwrap_or(("v", gives));
            let query = match section.lines().next() {
                Some("Steps") => code,
                Some("Aggregates") => format!("t.aggregate(v = {code})"),
                _ => format!("t.select(v = {code})"),
            };
            let found = values(&query, column.trim_matches('`'));
            let mut found = found.unwrap_or_else(|error| panic!("{query}: {error}"));
            let mut expected = Vec::from_iter(gives.split(", "));
            if query.contains("join(") {
                found.sort();
                expected.sort();
            }
            assert_eq!(found, expected, "{query}");
            checked += 1;
        }
    }
    let headers = PAGE.matches("| SQL | Polars | SnowQ |").count();
    let idioms = PAGE.split_once("## Steps").expect("a section of steps").1;
    assert_eq!(checked + headers, idioms.lines().filter(|line| line.starts_with("| ")).count());
}

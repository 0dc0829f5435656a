//! The 22 queries of TPC-H, as the benchmark suite has them.

mod data;
mod official;

use snowq::ExecutionContext;
use snowq::plan::{Value, parse};
use tpchgen::distribution::Distributions;
use tpchgen::text::TextPool;

use self::data::TableFile;
use crate::answer::Answer;
use crate::data::columns;
use crate::row_engine::Table;
use crate::ways;

const SUITE: &str = include_str!("../../../benches/race/suites/tpch.toml");

/// A scale at which every query finds rows.
const SCALE: f64 = 0.0125;

/// A tenth of a cent, which is more than the order of a sum moves a total at this scale.
const SLACK: f64 = 1e-3;

fn text(number: i32) -> String {
    let suite: toml::Table = SUITE.parse().unwrap();
    suite["query"][format!("q{number:02}")]["snowq"].as_str().unwrap().to_owned()
}

/// Reports every query that fails `check`.
fn check_each(check: impl Fn(i32) -> Result<(), String>) {
    let failure = |number| check(number).err().map(|why| format!("q{number:02}: {why}"));
    let failures = Vec::from_iter((1..=22).filter_map(failure));
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn queries_agree_with_the_row_engine() {
    let folder = tempfile::tempdir().unwrap();
    let comments = TextPool::new(1 << 20, Distributions::static_default());
    let files = data::generate(folder.path(), SCALE, &comments);
    let sources = files.each_ref().map(TableFile::load);
    check_each(|number| {
        let text = text(number);
        let written = parse::text(&text, &files.each_ref().map(|file| file.name)).query.unwrap();
        // The row engine copies every column that it is given, so it gets only those in the text.
        let read = |file: &TableFile| {
            let mut used = columns(&file.schema);
            used.retain(|(name, _)| text.contains(&**name));
            (!used.is_empty()).then(|| (file.name, Table::read_csv(&file.path, used)))
        };
        let tables = Vec::from_iter(files.iter().filter_map(read));
        let answer = Answer::new(&written, &Vec::from_iter(tables.iter().map(|(n, t)| (*n, t))));
        if !answer.rows.as_ref().is_ok_and(|rows| rows.iter().any(|row| row[0] != Value::Null)) {
            return Err("the row engine finds nothing".to_owned());
        }
        ways::ALL.iter().zip([1, 3, 2]).try_for_each(|(way, threads)| {
            let ctx = ExecutionContext::new().with_threads(threads);
            let result =
                (way.build)(&text, &written, sources.to_vec()).and_then(|q| q.collect(&ctx));
            answer
                .check(result, way.rewrites, |_| SLACK)
                .map_err(|why| format!("{}: {why}", way.name))
        })
    });
}

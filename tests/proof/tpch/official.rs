//! Results at scale factor 1 against the official answers, which `tpchgen` carries.

use std::fs;
use std::path::PathBuf;

use snowq::format::csv::write_table;
use snowq::{DynQuery, ExecutionContext};
use tpchgen::q_and_a::answers_sf1;
use tpchgen::text::TextPool;

use super::data::{self, TableFile};
use super::{check_each, text};

/// Compares the `result` of query `number`, which is CSV with a header, row by row.
fn check(number: i32, result: &[u8]) -> Result<(), String> {
    let official = answers_sf1::answer(number).unwrap().trim().lines().skip(1);
    let official = Vec::from_iter(official.map(|line| Vec::from_iter(line.split('|'))));
    let rows: Result<Vec<_>, _> = csv::Reader::from_reader(result).into_records().collect();
    let rows = rows.map_err(|error| error.to_string())?;
    if rows.len() != official.len() {
        return Err(format!("expected {} rows, got {}", official.len(), rows.len()));
    }
    // The answers are in cents. That of Q17 is 348406.02, where exact arithmetic gives 348406.054.
    let slack = if number == 17 { 0.04 } else { 0.01 };
    let agree = |(a, b): (&&str, &str)| match (a.trim().parse::<f64>(), b.parse::<f64>()) {
        (Ok(a), Ok(b)) => (a - b).abs() <= slack,
        _ => a.trim() == b.trim(),
    };
    // The keys of Q11 are cut short in the crate.
    let unchecked = usize::from(number == 11);
    for (at, (expected, got)) in official.iter().zip(&rows).enumerate() {
        if expected.len() != got.len() || !expected.iter().zip(got).skip(unchecked).all(agree) {
            return Err(format!("row {at}: expected {expected:?}, got {got:?}"));
        }
    }
    Ok(())
}

#[test]
#[ignore = "generates a gigabyte; run it with --release"]
fn scale_factor_1() {
    let (folder, ctx) = (tempfile::tempdir().unwrap(), ExecutionContext::new());
    let files = data::generate(folder.path(), 1.0, TextPool::get_or_init_default());
    let tables = files.each_ref().map(TableFile::load);
    check_each(|number| {
        let mut result = Vec::new();
        let table = DynQuery::parse(&text(number), tables.clone()).and_then(|q| q.collect(&ctx));
        write_table(&ctx, &table.map_err(|error| error.to_string())?, &mut result).unwrap();
        check(number, &result)
    });
}

#[test]
#[ignore = "needs SNOWQ_RESULTS, a folder of q01.csv to q22.csv"]
fn folder_of_results() {
    let folder = PathBuf::from(std::env::var_os("SNOWQ_RESULTS").expect("SNOWQ_RESULTS is set"));
    check_each(|number| {
        let path = folder.join(format!("q{number:02}.csv"));
        check(number, &fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?)
    });
}

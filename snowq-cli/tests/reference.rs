//! `snowq generate` and `snowq reference`, run as a user runs them.

use std::fs;
use std::process::{Command, Output};

const TICKS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../data/ticks.csv");
const TINY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../data/ticks_tiny.csv");

fn snowq(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_snowq")).args(arguments).output().unwrap()
}

fn stdout(arguments: &[&str]) -> String {
    let output = snowq(arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_seed_decides_the_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ticks.csv");
    let generate = |seed| {
        stdout(&["generate", "--output", path.to_str().unwrap(), "--seed", seed]);
        fs::read_to_string(&path).unwrap()
    };
    assert_eq!(generate("42"), fs::read_to_string(TICKS).unwrap());
    assert_ne!(generate("43"), generate("42"));
}

#[test]
fn filter_project_keeps_buys_above_the_price() {
    let rows = stdout(&["reference", "--input", TINY, "--query", "filter_project"]);
    assert_eq!(rows, "ts,symbol,notional,spread\n1,AAA,1015.0,0.5\n5,BBB,,0.25\n");
}

#[test]
fn group_by_skips_nulls_at_any_batch_size() {
    for size in ["1", "1024"] {
        let rows =
            stdout(&["reference", "--input", TINY, "--query", "group_by", "--batch-size", size]);
        let mut rows: Vec<&str> = rows.lines().collect();
        rows.sort_unstable();
        let header = "symbol,rows,priced,volume,low,high,mean";
        assert_eq!(
            rows,
            [
                "AAA,3,3,60,99.5,102.0,101.0",
                "BBB,2,1,7,120.25,120.25,120.25",
                "CCC,1,0,,,,",
                header
            ]
        );
    }
}

#[test]
fn the_profile_lists_operators_in_pipeline_order() {
    let output = snowq(&["reference", "--input", TICKS, "--query", "filter_project", "--profile"]);
    let report = String::from_utf8(output.stderr).unwrap();
    let names: Vec<&str> = report.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(names[2..5], ["Filter", "Project", "Write"], "{report}");
}

#[test]
fn a_missing_file_is_an_error_that_names_it() {
    let output = snowq(&["reference", "--input", "absent.csv", "--query", "group_by"]);
    assert!(!output.status.success());
    assert!(String::from_utf8(output.stderr).unwrap().starts_with("error: absent.csv: "));
}

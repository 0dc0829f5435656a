//! Files too large for their types to be known before the query runs, and tables of several files.

use std::fmt::Write;
use std::process::Command;

use tempfile::TempDir;

/// More than a guess is made from.
const ROWS: usize = 30_000;

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Folder {
        let folder = tempfile::tempdir().unwrap();
        files
            .iter()
            .for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
        Folder(folder)
    }

    /// `t.csv`, whose column `x` is `usual` in every row but the `last`.
    fn ending(usual: &str, last: &str) -> Folder {
        let mut text = "row,x\n".to_owned();
        (1..ROWS).for_each(|row| writeln!(text, "row number {row},{usual}").unwrap());
        Folder::with(&[("t.csv", &format!("{text}last,{last}\n"))])
    }

    /// Standard output and standard error. A failure must leave the first empty.
    fn run(&self, arguments: &[&str]) -> Result<(String, String), String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_snowq"));
        let output = command.current_dir(&self.0).args(arguments).output().unwrap();
        let [out, notes] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        assert!(output.status.success() || out.is_empty(), "{notes}");
        if output.status.success() { Ok((out, notes)) } else { Err(notes) }
    }
}

#[test]
fn a_late_cell_changes_the_type_of_every_row() {
    for (usual, last, first_read, last_read) in [
        ("1", "2", "1", "2"),
        ("1", "2.5", "1.0", "2.5"),
        ("1", "5.0", "1.0", "5.0"),
        ("1", "007", "\"1\"", "\"007\""),
        ("1", "+441632960000", "\"1\"", "\"+441632960000\""),
        ("1", "99999999999999999999", "\"1\"", "\"99999999999999999999\""),
        ("1.50", "none", "\"1.50\"", "\"none\""),
        ("1.50", "9007199254740993", "\"1.50\"", "\"9007199254740993\""),
        ("1.50", "1e-0400", "\"1.50\"", "\"1e-0400\""),
        ("", "3", "null", "3"),
        ("TRUE", "maybe", "\"TRUE\"", "\"maybe\""),
        ("2024-01-31", "20240131", "\"2024-01-31\"", "\"20240131\""),
        ("2024-01-31", "2024-02-01 10:00", "\"2024-01-31T00:00:00\"", "\"2024-02-01T10:00:00\""),
        (
            "2024-01-31 10:00",
            "2016-12-31 23:59:60",
            "\"2024-01-31 10:00\"",
            "\"2016-12-31 23:59:60\"",
        ),
    ] {
        let folder = Folder::ending(usual, last);
        let (out, _) = folder.run(&["query", "t.select(x)", "t.csv", "--format", "jsonl"]).unwrap();
        let row = |value| format!("{{\"x\":{value}}}\n");
        assert!(
            out == row(first_read).repeat(ROWS - 1) + &row(last_read),
            "{last}: {}",
            &out[..40]
        );
    }
}

#[test]
fn cells_that_no_scan_reaches_count_too() {
    let folder = Folder::ending("1", "2.5");
    for query in ["t.select(x).limit(1)", "t.filter(row == \"row number 1\").select(x)"] {
        assert_eq!(folder.run(&["query", query, "t.csv"]).unwrap().0, "x\n1.0\n");
    }
}

#[test]
fn a_mistake_or_an_error_under_a_wrong_guess_is_not_reported() {
    let query = ["query", "t.aggregate(n = max(x.len()))", "t.csv"];
    let (out, notes) = Folder::ending("1", "many").run(&query).unwrap();
    assert_eq!((&*out, notes.matches("line 30001").count()), ("n\n4\n", 1), "{notes}");

    let query = ["query", "t.aggregate(n = count().filter(x * x > 1))", "t.csv"];
    assert_eq!(Folder::ending("4000000000", "0.5").run(&query).unwrap().0, "n\n29999\n");
    assert!(Folder::ending("4000000000", "5").run(&query).unwrap_err().contains("overflow"));
}

#[test]
fn a_late_fault_leaves_no_output() {
    let folder = Folder::ending("1", "2,3");
    assert!(folder.run(&["query", "t", "t.csv"]).unwrap_err().contains("line 30001"));
    std::fs::write(folder.0.path().join("out.csv"), "old").unwrap();
    folder.run(&["query", "t", "t.csv", "-o", "out.csv"]).unwrap_err();
    assert_eq!(std::fs::read_to_string(folder.0.path().join("out.csv")).unwrap(), "old");
}

#[test]
fn a_right_guess_reads_the_file_once() {
    let query = ["query", "t.aggregate(n = sum(x))", "t.csv", "--profile"];
    let surveys =
        |last| Folder::ending("1", last).run(&query).unwrap().1.matches("CsvInfer").count();
    assert_eq!([surveys("2"), surveys("2.5")], [1, 2]);
}

#[test]
fn a_glob_is_one_table_with_the_types_and_styles_of_all_its_files() {
    let folder = Folder::with(&[
        ("b.csv", "Day;N\n25/02/2024;2.5\n"),
        ("a.csv", "n,day\n1,01/02/2024\n"),
        (".hidden.csv", "other\n"),
    ]);
    let rows = "n,day\n1.0,2024-02-01\n2.5,2024-02-25\n";
    assert_eq!(folder.run(&["query", "t", "--table", "t=*.csv"]).unwrap().0, rows);
    let (plan, _) = folder.run(&["plan", "t", "--table", "t=*.csv"]).unwrap();
    std::fs::write(folder.0.path().join("plan.json"), plan).unwrap();
    assert_eq!(folder.run(&["run", "plan.json"]).unwrap().0, rows);
}

#[test]
fn a_glob_names_the_file_that_does_not_fit() {
    let error = |second: &str, glob: &str| {
        let folder = Folder::with(&[("a.csv", "x,y\n1,2\n"), ("b.csv", second)]);
        folder.run(&["query", "t", "--table", glob]).unwrap_err()
    };
    assert!(error("x,y,z\n1,2,3\n", "t=?.csv").contains("b.csv has a column \"z\""));
    assert!(error("x,z\n1,2\n", "t=?.csv").contains("b.csv, line 1, column \"y\""));
    assert!(error("x,y\n1,2\n3\n", "t=?.csv").contains("b.csv, line 3"));
    assert!(error("", "t=*.tsv").contains("no file matches"));
}

#[test]
fn a_file_that_fitted_the_guess_need_not_fit_what_another_widens_it_to() {
    let folder = Folder::ending("1", "9007199254740993");
    std::fs::write(folder.0.path().join("u.csv"), "row,x\nother,0.5\n").unwrap();
    let query = ["query", "t.filter(row == \"last\").select(x)", "--table", "t=*.csv"];
    assert_eq!(folder.run(&query).unwrap().0, "x\n9007199254740993\n");
}

#[test]
fn a_style_that_one_file_proves_holds_for_the_others_that_allow_it() {
    let files = [("a.csv", "x;\n1.234;\n1,5;\n"), ("b.csv", "x\n1.234\n"), ("c.csv", "x\n1.5\n")];
    let query = ["query", "t", "--table", "t=*.csv", "--schema", "x:double"];
    assert_eq!(Folder::with(&files).run(&query).unwrap().0, "x\n1234.0\n1.5\n1234.0\n1.5\n");
}

#[test]
fn a_late_decimal_comma_is_not_hidden_by_a_filter_or_a_limit() {
    let run = |early: &str, query: &str| {
        let text = format!("k;x\n{}1;1.234\n2;1,5\n", early.repeat(ROWS));
        Folder::with(&[("t.csv", &text)]).run(&["query", query, "t.csv", "--schema", "x:double"])
    };
    assert_eq!(run("1;1.234\n", "t.select(x).limit(1)").unwrap().0, "x\n1234.0\n");
    assert_eq!(run("1;7\n", "t.filter(k == 1).aggregate(m = max(x))").unwrap().0, "m\n1234.0\n");
}

#[test]
fn plain_cells_and_addresses_prove_no_style() {
    let run = |text, flags: &[&str]| {
        Folder::with(&[("t.csv", text)])
            .run(&[&["query", "t.limit(1)", "t.csv"], flags].concat())
            .unwrap()
            .0
    };
    assert_eq!(run("x\n1.234\n9007199254740993\n", &[]), "x\n1.234\n");
    assert_eq!(run("x\n1.234\n9007199254740993\n", &["--schema", "x:double"]), "x\n1.234\n");
    assert_eq!(run("x\n192.168.100.200\n10.100.100.100\n", &[]), "x\n192.168.100.200\n");
}

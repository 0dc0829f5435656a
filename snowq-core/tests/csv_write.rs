//! Writing CSV, and showing tables.

use std::fs;
use std::io::{self, Write};

use snowq_core::data::DynTable;
use snowq_core::exec::ExecutionContext;
use snowq_core::format::csv::{CsvFile, write_rows, write_table};
use snowq_core::format::replace_file;
use snowq_plan::{Field, Schema, Type, Value, time};

use Value::{Bool, Date, Double, Int64, Null, Timestamp};

fn text(text: &str) -> Value {
    Value::String(text.to_owned())
}

fn table(fields: &[(&str, Type)], rows: &[Vec<Value>]) -> DynTable {
    let schema = Schema::new(fields.iter().map(|&(name, ty)| Field::nullable(name, ty)));
    DynTable::from_rows(schema, rows).unwrap()
}

fn numbers(count: i64) -> DynTable {
    table(&[("n", Type::Int64)], &(0..count).map(|n| vec![Int64(n)]).collect::<Vec<_>>())
}

fn written(table: &DynTable, threads: usize) -> String {
    let mut out = Vec::new();
    write_table(&ExecutionContext::new().with_threads(threads), table, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[track_caller]
fn assert_round_trip(fields: &[(&str, Type)], rows: &[Vec<Value>]) {
    let (table, folder) = (table(fields, rows), tempfile::tempdir().unwrap());
    let path = folder.path().join("table.csv");
    table.write_csv(&path).unwrap();
    let read = CsvFile::open(path, table.schema().clone()).unwrap().load(&ExecutionContext::new());
    assert_eq!(read.unwrap().rows().collect::<Vec<_>>(), rows);
}

#[test]
fn what_is_written_reads_back_unchanged() {
    let texts = ["", "NA", " ", "\u{feff}x", "a,b", "a;b", "\"", "5\" pipe", "\r", "\n\n", "é\0"];
    let doubles = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 5e-324, f64::MAX, 0.1 + 0.2];
    let columns = [
        (Type::String, texts.map(text).to_vec()),
        (Type::Double, doubles.map(Double).to_vec()),
        (Type::Int64, [i64::MIN, 0, i64::MAX].map(Int64).to_vec()),
        (Type::Bool, vec![Bool(true), Bool(false)]),
        (Type::Date, [*time::DAYS.start(), -1, *time::DAYS.end()].map(Date).to_vec()),
        (Type::Timestamp, [*time::MICROS.start(), -1, *time::MICROS.end()].map(Timestamp).to_vec()),
        (Type::Null, vec![Null]),
    ];
    for (ty, values) in columns {
        let values = [&[Null], &values[..], &[Null]].concat();
        let rows = |width| values.iter().map(|v| vec![v.clone(); width]).collect::<Vec<_>>();
        assert_round_trip(&[("a", ty)], &rows(1));
        assert_round_trip(&[("a", ty), ("b", ty)], &rows(2));
    }
    for name in texts.into_iter().chain(["a|b|c", "a\tb"]) {
        assert_round_trip(&[(name, Type::Int64)], &[vec![Int64(1)]]);
        assert_round_trip(&[(name, Type::Int64), ("z", Type::Int64)], &[]);
    }
}

#[test]
fn only_text_that_needs_quotes_has_them() {
    let fields = [("s", Type::String), ("x", Type::Double), ("t", Type::Timestamp)];
    let rows = [
        vec![text("plain"), Double(1.0), Timestamp(0)],
        vec![text(""), Null, Timestamp(500_000)],
        vec![text("a \"b\""), Double(2.5), Null],
    ];
    let expected = "s,x,t\nplain,1.0,1970-01-01T00:00:00\n\"\",,1970-01-01T00:00:00.5\n\
                    \"a \"\"b\"\"\",2.5,\n";
    assert_eq!(written(&table(&fields, &rows), 1), expected);
}

#[test]
fn rows_keep_their_order_on_any_number_of_threads() {
    let (table, rows) = (numbers(300_000), (0..300_000).map(|n| format!("{n}\n")));
    let expected = "n\n".to_owned() + &rows.collect::<String>();
    assert!([1, 7].iter().all(|&threads| written(&table, threads) == expected));
}

#[test]
fn only_selected_rows_are_written() {
    let (mut batch, mut out) = (numbers(4).blocks()[0].clone(), Vec::new());
    batch.selection_mut().retain(&[0b1010], 4);
    write_rows(&ExecutionContext::new(), &[batch], &mut out).unwrap();
    assert_eq!(out, b"1\n3\n");
}

#[test]
fn a_failed_write_leaves_the_old_file_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("table.csv");
    fs::write(&path, "old").unwrap();
    let fail = |file: &mut fs::File| file.write_all(b"new").and(Err(io::Error::other("full")));
    assert!(replace_file(&path, fail).unwrap_err().to_string().ends_with("table.csv: full"));
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
#[cfg(unix)]
fn links_permissions_and_open_descriptors_are_kept() {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let (link, target) = (folder.path().join("link"), folder.path().join("target"));
    symlink("target", &link).unwrap();
    numbers(1).write_csv(&link).unwrap();
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    numbers(2).write_csv(&link).unwrap();
    assert!(link.is_symlink());
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);

    let open = fs::File::options().append(true).open(&target).unwrap();
    numbers(1).write_csv(format!("/dev/fd/{}", open.as_raw_fd())).unwrap();
    assert_eq!(fs::read_to_string(&target).unwrap(), "n\n0\n1\nn\n0\n");
}

#[test]
fn a_shown_table_is_aligned_and_escaped() {
    let rows = [
        vec![text("日本語です"), Double(1.5)],
        vec![text("a\n\u{1b}"), Null],
        vec![text("null"), Double(-1000.25)],
        vec![Null, Double(0.0)],
    ];
    let expected = r#"name           price
String        Double
----------  --------
日本語です      1.5
a\n\u{1b}       null
"null"      -1000.25
null            0.0
(4 rows)"#;
    let table = table(&[("name", Type::String), ("price", Type::Double)], &rows);
    assert_eq!(table.to_string(), expected);
}

#[test]
fn a_long_table_is_shown_by_its_ends() {
    let table = numbers(100);
    let expected = "    n\nInt64\n-----\n    0\n    1\n    …\n   99\n(100 rows, 3 shown)";
    assert_eq!(format!("{table:.3}"), expected);
    assert_eq!(table.to_string().lines().count(), 3 + 41 + 1);
    assert_eq!(format!("{table:#}").lines().count(), 3 + 100 + 1);
    assert_eq!(numbers(0).to_string(), "    n\nInt64\n-----\n(0 rows)");
}

//! Reading CSV: dialects, nulls, errors, and agreement with the `csv` crate.

use std::io::Write;
use std::sync::Arc;

use snowq_core::data::{Batch, DynTable};
use snowq_core::exec::{self, ExecutionContext};
use snowq_core::format::csv::{CsvFile, CsvOptions, RawCsv};
use snowq_core::{Error, Result, Scannable};
use snowq_plan::{Field, Schema, Type, Value};
use tempfile::NamedTempFile;

use Value::{Bool, Date, Double, Int64, Null, Timestamp};

fn text(text: &str) -> Value {
    Value::String(text.to_owned())
}

fn saved(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    file
}

/// Nullable columns named `a`, `b` and so on.
fn schema(types: &[Type]) -> Schema {
    Schema::new(types.iter().zip('a'..).map(|(&ty, name)| Field::nullable(name, ty)))
}

/// Loads `file` with chunks, batches and threads of several sizes, which must all agree.
fn load(file: &CsvFile) -> Result<Vec<Vec<Value>>> {
    let with = |chunk, threads, batch| {
        let ctx = ExecutionContext::new().with_threads(threads).with_batch_size(batch);
        Ok(file.clone().with_chunk_size(chunk).load(&ctx)?.rows().collect())
    };
    let whole = with(1 << 16, 1, 1024);
    for (chunk, threads, batch) in [(1, 1, 1024), (3, 2, 2), (7, 7, 3), (70, 2, 1), (4096, 1, 2)] {
        assert_eq!(format!("{:?}", with(chunk, threads, batch)), format!("{whole:?}"), "{chunk}");
    }
    whole
}

fn read(bytes: impl AsRef<[u8]>, types: &[Type]) -> Result<Vec<Vec<Value>>> {
    load(&CsvFile::open(saved(bytes).path(), schema(types))?)
}

fn column(cells: &str, ty: Type) -> Vec<Value> {
    let rows: String = cells.split('|').map(|cell| format!("{cell},0\n")).collect();
    read(format!("a,b\n{rows}"), &[ty]).unwrap().concat()
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, place: (u64, &str), shown: &str, cause: &str) {
    let Err(Error::Csv { line, column, text, reason, .. }) = outcome else {
        panic!("not a CSV error: {:?}", outcome.err())
    };
    assert_eq!(((line, &*column.unwrap_or_default()), &*text), (place, shown), "{reason}");
    assert!(reason.contains(cause), "{reason}");
}

#[test]
fn each_type_is_parsed() {
    let ints = [0, -7, 5, 12, 3, i64::MAX, i64::MIN].map(Int64);
    let cells = "0|-7|+5| 12 |\"3\"|9223372036854775807|-9223372036854775808";
    assert_eq!(column(cells, Type::Int64), ints);
    let doubles = [1.5, -0.0, 0.5, 1e-3, 0.1 + 0.2, f64::NAN, f64::NEG_INFINITY, 2.0].map(Double);
    assert_eq!(column("1.5|-0|.5|1E-3|0.30000000000000004|NaN|-inf| 2.", Type::Double), doubles);
    assert_eq!(column("true|FALSE| True", Type::Bool), [true, false, true].map(Bool));
    assert_eq!(column("1970-02-01| 1969-12-31", Type::Date), [Date(31), Date(-1)]);
    let cells = "1970-01-01 00:00:01|1970-01-01T01:00:00.25+01:00|1970-01-02";
    let micros = [1_000_000, 250_000, 86_400_000_000];
    assert_eq!(column(cells, Type::Timestamp), micros.map(Timestamp));
    let cells = " é |5\" pipe|\"a,\"\"b\"\"\r\nc\"";
    assert_eq!(column(cells, Type::String), [" é ", "5\" pipe", "a,\"b\"\r\nc"].map(text));
}

#[test]
fn usual_markers_are_null_except_in_text() {
    let cells = "|\"\"|NA|n/a|Null|\\N";
    for ty in [Type::Null, Type::Bool, Type::Int64, Type::Double, Type::Date, Type::Timestamp] {
        assert_eq!(column(cells, ty), vec![Null; 6]);
    }
    let texts = ["", "NA", "n/a", "Null", "\\N"].map(text);
    assert_eq!(column(cells, Type::String), [&[Null], &texts[..]].concat());
}

#[test]
fn a_given_marker_is_null_everywhere() {
    let file = saved("a,b\n-999,NA\n1,\"na\"\nNA,-999\n2,NAB\n");
    let file = CsvFile::open(file.path(), schema(&[Type::Int64, Type::String])).unwrap();
    let rows = load(&file.null("NA").null("-999")).unwrap();
    assert_eq!(rows, [[Null, Null], [Int64(1), Null], [Null, Null], [Int64(2), text("NAB")]]);
}

#[test]
fn every_dialect_gives_the_same_rows() {
    let expected = [[Int64(1), text("x")], [Null, Null], [Int64(2), text("y")]];
    for delimiter in [",", ";", "\t", "|"] {
        for newline in ["\n", "\r\n", "\r", "\r\r\n"] {
            for file in [
                "a,b\n1,x\n,\n2,y\n",
                "\u{feff}\"a\",b\n1,x\n,\n2,y",
                "\na,b\n\n1,x\n,\n2,y\n\n",
                "Title,\n\nSubtitle\na,b\n  \n1,x\n,\n \n \n2,y\n ",
            ] {
                let file = file.replace(',', delimiter).replace('\n', newline);
                assert_eq!(read(&file, &[Type::Int64, Type::String]).unwrap(), expected);
            }
            let file = "a,b\n\n1,\"x\ny\"\nz,x\n".replace(',', delimiter).replace('\n', newline);
            assert_fails(read(file, &[Type::Int64]), (5, "a"), "z", "whole number");
            let rows = read("a\n\n1\n\n\n2\n\n".replace('\n', newline), &[Type::Int64]).unwrap();
            assert_eq!(rows.concat(), [Null, Int64(1), Null, Null, Int64(2), Null]);
        }
    }
}

#[test]
fn the_header_is_read_without_a_schema() {
    let file = saved("x;\"p,q,r\";;5\" y\n");
    let raw = RawCsv::open(file.path(), CsvOptions::default()).unwrap();
    assert_eq!((raw.delimiter(), raw.names().join("/")), (';', "x/p,q,r//5\" y".to_owned()));
    let with = |given| {
        RawCsv::open(file.path(), CsvOptions { delimiter: Some(given), ..CsvOptions::default() })
    };
    assert_eq!(with(' ').unwrap().names().len(), 2);
    assert!(with('"').unwrap_err().to_string().contains("cannot separate"));
}

#[test]
fn names_match_exactly_or_else_loosely() {
    let types = [Type::Int64; 2];
    assert_eq!(read("A, B ,x,a\n1,2,3,4\n", &types).unwrap(), [[Int64(4), Int64(2)]]);
    assert_eq!(read("a,b", &types).unwrap().len(), 0);
    assert_fails(read("a,c\n", &types), (1, "b"), "a, c", "no such column");
    assert_fails(read("a,B,\" b\"\n", &types), (1, "b"), "a, B,  b", "2 columns");
    assert_fails(read("\na,b,a\n", &types), (2, "a"), "a, b, a", "2 columns");
    assert_eq!(read("Report\na,b\n1,2\n", &types).unwrap(), [[Int64(1), Int64(2)]]);
    assert_eq!(read("a\nb;c\nd;e\n", &[Type::String]).unwrap(), [[text("b;c")], [text("d;e")]]);
    assert!(read("\n", &types).unwrap_err().to_string().contains("empty"));
}

#[test]
fn a_repeated_name_is_found_only_together_with_its_repeats() {
    let file = saved("v,v,,v\n1,2,3,4\n");
    let read = |names: &[&str]| {
        let fields = names.iter().map(|&name| Field::nullable(name, Type::Int64));
        load(&CsvFile::open(file.path(), Schema::new(fields))?)
    };
    assert_eq!(read(&["column_3", "v_2"]).unwrap(), [[Int64(3), Int64(2)]]);
    assert_eq!(read(&["v_3", "v", "v_2"]).unwrap(), [[Int64(4), Int64(1), Int64(2)]]);
    assert_fails(read(&["v", "v_2"]), (1, "v"), "v, v, , v", "3 columns");
}

#[test]
fn malformed_rows_are_errors_even_in_skipped_columns() {
    let fails = |bytes: &[u8], place, shown, cause| {
        assert_fails(read(bytes, &[Type::Int64]), place, shown, cause);
    };
    fails(b"a,b\n1,2\n3\n4,5,6\n", (3, "b"), "3", "1 field, but the header has 2");
    fails(b"a,b\n1,2,3\n4\n", (2, "#3"), "1,2,3", "3 fields");
    fails(b"a\n1\n\n2,5\n", (4, "#2"), "2,5", "2 fields");
    fails(b"a,b\n1,2\n3,\"x\n4,y", (3, "b"), "\"x\\n4,y", "never closed");
    fails(b"a,b\n1,\"x\n2,\"y\"\n3,z\n", (2, "b"), "\"x\\n2,\"y\"", "closing quote");
    fails(b"a,b\n1,x\n2,caf\xe9\n", (3, "b"), "caf\\xe9", "UTF-8");
    fails(b"a,\"b\n1,2\n", (1, "#2"), "\"b\\n1,2\\n", "never closed");
    fails(b"\xe9,a\n", (1, "#1"), "\\xe9", "UTF-8");
    fails(b"a,b\n \n1,2\n\t \n3\n", (5, "b"), "3", "1 field");
}

#[test]
fn a_cell_that_does_not_fit_is_an_error() {
    for (ty, cell) in [
        (Type::Int64, "1.5"),
        (Type::Int64, "9223372036854775808"),
        (Type::Int64, "-"),
        (Type::Double, "1e999"),
        (Type::Double, "1,500"),
        (Type::Bool, "yes"),
        (Type::Date, "2023-02-29"),
        (Type::Date, "01/02/2024"),
        (Type::Date, "2024-01-01T10:00"),
        (Type::Timestamp, "2024-01-01T10:00:00.0000001"),
        (Type::Null, "0"),
    ] {
        assert_fails(read(format!("a;b\n;\n{cell};\n"), &[ty]), (3, "a"), cell, "expected");
    }
    let long = read(format!("a\n\u{1b}{}\n", "é".repeat(200)), &[Type::Int64]);
    assert_fails(long, (2, "a"), &format!("\\u{{1b}}{}…", "é".repeat(59)), "expected");
    let file = saved("a,b\n1,x\nNA,\n");
    let required = |name, ty| CsvFile::open(file.path(), Schema::new([Field::required(name, ty)]));
    assert_fails(load(&required("b", Type::String).unwrap()), (3, "b"), "", "Option");
    let message = load(&required("a", Type::Int64).unwrap()).unwrap_err().to_string();
    let expected =
        "line 3, column \"a\": the cell is null; make the field an `Option` to allow that";
    assert_eq!(message, format!("{}, {expected}: `NA`", file.path().display()));
}

#[test]
fn rows_before_the_first_error_are_given_first() {
    let file = saved("a,b\n1,1\n2,2\n3,x\ny,4\n5\n");
    let file = CsvFile::open(file.path(), schema(&[Type::Int64; 2])).unwrap();
    assert_fails(load(&file), (4, "b"), "x", "expected");
    let (ctx, mut batch) = (ExecutionContext::new(), Batch::default());
    let mut scan = Arc::new(file).scan(&[1, 0]).unwrap();
    scan.open(&ctx).unwrap();
    assert!(scan.next(&ctx, &mut batch).unwrap());
    batch.check(scan.schema()).unwrap();
    assert_eq!((batch.len(), batch.values(1)), (2, vec![Int64(2), Int64(2)]));
    assert_fails(scan.next(&ctx, &mut batch), (4, "b"), "x", "expected");
}

#[test]
fn a_scan_of_no_columns_counts_rows() {
    let file = CsvFile::open(saved("a,b\nx,1\n\ny,2\n").path(), schema(&[Type::Int64])).unwrap();
    let mut scan = Arc::new(file).scan(&[]).unwrap();
    assert_eq!(exec::collect(&ExecutionContext::new(), &mut *scan, false).unwrap().len(), 2);
}

#[test]
fn rows_and_headers_may_be_far_longer_than_a_chunk() {
    let long = "line,\n".repeat(50_000);
    let ctx = ExecutionContext::new().with_threads(3);
    let load = |bytes: String| {
        let file = CsvFile::open(saved(bytes).path(), schema(&[Type::String]))?;
        Ok(file.with_chunk_size(100).load(&ctx)?.rows().flatten().collect::<Vec<_>>())
    };
    let rows = load(format!("a,\"{long}\"\n\"{long}\",1\nx,2\n"));
    assert_eq!(rows.unwrap(), [text(&long), text("x")]);
    let shown = format!("\"{}line,…", "line,\\n".repeat(9));
    assert_fails(load(format!("a,b\nx,1\ny,\"{long}")), (3, "b"), &shown, "never closed");
}

#[test]
fn a_file_that_changes_is_an_error() {
    let bytes = format!("a\n{}", "1\n".repeat(1000));
    for threads in [1, 7] {
        let on_disk = saved(&bytes);
        let file = CsvFile::open(on_disk.path(), schema(&[Type::Int64])).unwrap();
        let mut scan = Arc::new(file.clone().with_chunk_size(16)).scan(&[0]).unwrap();
        on_disk.as_file().set_len(1002).unwrap();
        let ctx = ExecutionContext::new().with_threads(threads);
        assert_fails(exec::collect(&ctx, &mut *scan, true), (502, ""), "", "shorter");
        std::fs::write(on_disk.path(), "b\n1\n").unwrap();
        assert!(file.load(&ctx).unwrap_err().to_string().contains("header changed"));
    }
}

#[test]
#[cfg(unix)]
fn a_pipe_can_be_scanned_again() {
    use std::os::fd::AsRawFd;
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"a\n7\n").unwrap();
    drop(writer);
    let file = CsvFile::open(format!("/dev/fd/{}", reader.as_raw_fd()), schema(&[Type::Int64]));
    assert_eq!(load(&file.unwrap()).unwrap(), [[Int64(7)]]);
}

fn random_field(random: &mut fastrand::Rng) -> String {
    let (len, is_quoted) = (random.choice([0, 1, 2, 5, 5, 90]).unwrap(), random.u8(..3) == 0);
    let pieces: &[&str] = if is_quoted {
        &["x", "é", ",", "\n", "\r", "\"\""]
    } else {
        &["x", "é", " ", "5\"", "5\"\""]
    };
    let inner: String = (0..len).map(|_| *random.choice(pieces).unwrap()).collect();
    if is_quoted { format!("\"{inner}\"") } else { inner }
}

#[track_caller]
fn assert_fields(table: &DynTable, bytes: &str) {
    let found = table.rows().flatten().map(|cell| if cell == Null { text("") } else { cell });
    let records = csv::Reader::from_reader(bytes.as_bytes()).into_records();
    let expected = records.flat_map(|row| row.unwrap().iter().map(text).collect::<Vec<_>>());
    assert!(found.eq(expected), "{bytes:?}");
}

#[test]
fn fields_are_those_of_the_csv_crate() {
    let mut random = fastrand::Rng::with_seed(7);
    let contexts = [1, 2, 7].map(|threads| ExecutionContext::new().with_threads(threads));
    let mut damaged_but_read = 0;
    for _ in 0..600 {
        let width = random.usize(2..6);
        let mut bytes = "a,b,c,d,e"[..2 * width - 1].to_owned();
        for _ in 0..random.usize(1..25) {
            bytes += random.choice(["\n", "\n", "\r\n", "\r", "\n\n"]).unwrap();
            bytes += &(0..width).map(|_| random_field(&mut random)).collect::<Vec<_>>().join(",");
        }
        let at = random.usize(2 * width..=bytes.len());
        let is_damaged = random.bool() && bytes.is_char_boundary(at);
        if is_damaged {
            bytes.insert(at, random.choice(['"', ',', '\n']).unwrap());
        }
        let file = CsvFile::open(saved(&bytes).path(), schema(&vec![Type::String; width])).unwrap();
        let ctx = contexts[random.usize(..3)].clone().with_batch_size(random.usize(1..30));
        let chunk = random.choice([2, 5, 63, 64, 65, 200, 5000]).unwrap();
        let table = match file.clone().with_chunk_size(chunk).load(&ctx) {
            Ok(table) => table,
            Err(error) => {
                assert!(is_damaged, "{error} in {bytes:?}");
                assert_eq!(error.to_string(), file.load(&contexts[0]).unwrap_err().to_string());
                continue;
            }
        };
        damaged_but_read += usize::from(is_damaged);
        assert_fields(&table, &bytes);
    }
    assert!(damaged_but_read > 50);
}

/// Chunks here are read in several parts, and start inside quotes that close soon, late or never.
#[test]
fn fields_of_large_chunks_are_those_of_the_csv_crate() {
    let mut random = fastrand::Rng::with_seed(8);
    let fields: [fn(&mut fastrand::Rng) -> String; 6] = [
        random_field,
        |random| "é".repeat(random.usize(..7)),
        |random| "x".repeat(random.usize(..80)),
        |random| format!("\"{}\"", "x,".repeat(random.usize(..40))),
        |random| format!("\"{}\"", "a,b,c\n".repeat(random.usize(..4000))),
        // Read from the wrong side of a quote, this never falls back in step.
        |random| format!("\"{}\"", ",\n".repeat(random.usize(1..9)) + ","),
    ];
    for (round, field) in fields.iter().cycle().take(12).enumerate() {
        let (mut bytes, newline) = ("a,b,c".to_owned(), ["\n", "\r\n"][round / 6]);
        while bytes.len() < 300_000 {
            bytes = bytes + newline + &[(); 3].map(|()| field(&mut random)).join(",");
        }
        let load = |bytes: &str, chunk| {
            let file = CsvFile::open(saved(bytes).path(), schema(&[Type::String; 3]))?;
            file.with_chunk_size(chunk).load(&ExecutionContext::new().with_threads(3))
        };
        let line = bytes.matches('\n').count() as u64 + 2;
        for chunk in [4096, random.usize(4097..20_000), 140_000] {
            assert_fields(&load(&bytes, chunk).unwrap(), &bytes);
            let damaged = format!("{bytes}{newline}1,\"2\"x,3{newline}");
            assert_fails(load(&damaged, chunk), (line, "b"), "\"2\"x,3", "closing quote");
        }
    }
}

#[test]
fn values_among_empty_and_quoted_cells_are_those_written() {
    let mut random = fastrand::Rng::with_seed(9);
    let types = [Type::Int64, Type::Double, Type::Bool, Type::Timestamp];
    for (empty, quoted) in [(0.3, 0.0), (0.3, 1.0), (0.0, 0.5), (1.0, 0.5)] {
        let (mut bytes, mut expected) = ("a,b,c,d".to_owned(), Vec::new());
        for at in 0..4 * 700 {
            let (int, flag) = (random.i64(..) >> random.u32(..64), random.bool());
            let double = f64::from(random.i32(..)) / random.choice([1.0, 100.0, 7.0]).unwrap();
            let digits = random.u32(1..=6);
            let fraction = random.i64(0..10i64.pow(digits));
            let (cell, value) = match at % 4 {
                _ if random.f64() < empty => (String::new(), Null),
                0 => (int.to_string(), Int64(int)),
                1 => (double.to_string(), Double(double)),
                2 => (flag.to_string(), Bool(flag)),
                _ => (
                    format!(
                        "1970-01-01 00:00:01.{fraction:00$}{1}",
                        digits as usize,
                        &"Z"[..flag.into()]
                    ),
                    Timestamp(1_000_000 + fraction * 10i64.pow(6 - digits)),
                ),
            };
            bytes += if at % 4 == 0 { "\n" } else { "," };
            bytes += &if random.f64() < quoted { format!("\"{cell}\"") } else { cell };
            expected.push(value);
        }
        assert_eq!(read(bytes, &types).unwrap().concat(), expected);
    }
}

#[test]
fn rows_that_end_unlike_the_header_are_still_divided() {
    let file = saved("a,b\n".to_owned() + &"1,2\r".repeat(1000));
    let file = CsvFile::open(file.path(), schema(&[Type::Int64])).unwrap().with_chunk_size(100);
    assert_eq!(load(&file).unwrap().len(), 1000);
    assert!(batches(file, 1024).all(|batch| batch.len() <= 26));
}

#[test]
fn lines_of_spaces_do_not_end_a_batch() {
    let file = saved("a,b\n".to_owned() + &"1,2\n \n".repeat(500));
    let file = CsvFile::open(file.path(), schema(&[Type::Int64, Type::Int64])).unwrap();
    assert_eq!(load(&file).unwrap(), vec![[Int64(1), Int64(2)]; 500]);
    assert_eq!(batches(file, 1024).count(), 1);
}

#[test]
fn a_late_point_waits_for_a_later_decimal_comma() {
    let whole = format!("7;{}\n", "x".repeat(1000)).repeat(100);
    for (last, expected) in [("1,5", 1234.0), ("1.5", 1.234), ("2", 1.234)] {
        let file = saved(format!("a;b\n{whole}1.234;x\n{whole}{whole}{last};x\n"));
        let file = CsvFile::open(file.path(), schema(&[Type::Double])).unwrap();
        let second = batches(file, 100).nth(1).unwrap();
        assert_eq!(second.values(0), [Double(expected)]);
    }
}

/// The batches of a scan of the first column, each read only when it is asked for.
fn batches(file: CsvFile, rows: usize) -> impl Iterator<Item = Batch> {
    let ctx = ExecutionContext::new().with_threads(1).with_batch_size(rows);
    let mut scan = Arc::new(file).scan(&[0]).unwrap();
    scan.open(&ctx).unwrap();
    std::iter::from_fn(move || {
        let mut batch = Batch::default();
        scan.next(&ctx, &mut batch).unwrap().then_some(batch)
    })
}

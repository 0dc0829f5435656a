//! What is particular to Parquet. The generated queries read it in every layout.

pub mod write;

use std::fs;
use std::path::Path;

use fastrand::Rng;
use parquet::file::properties::WriterProperties;
use snowq::format::{FileFormat, RawDataFile};
use snowq::plan::{Field, Schema, Type};
use snowq::{DynQuery, ExecutionContext, Parquet, Query, Source};

use self::write::{Raw, Written, in_any_layout, write};
use crate::generated::table::any_value;

/// The values of the answer, row after row.
fn ask_as(path: &Path, query: &str, given: Option<Type>) -> Result<String, String> {
    let ctx = ExecutionContext::new();
    let answer = || {
        let file = RawDataFile::open(path, FileFormat::Parquet)?.infer(&ctx, |_| given)?;
        DynQuery::parse(query, [("t", file.into())])?.collect(&ctx)
    };
    let values = Vec::from_iter(answer().map_err(|error| error.to_string())?.rows().flatten());
    Ok(Vec::from_iter(values.iter().map(ToString::to_string)).join(" "))
}

fn ask(file: &Written, query: &str) -> Result<String, String> {
    ask_as(file.path.path(), query, None)
}

fn ints(values: impl IntoIterator<Item = i64>) -> Vec<Raw> {
    values.into_iter().map(Raw::Int).collect()
}

fn bytes<'a>(values: impl IntoIterator<Item = &'a [u8]>) -> Vec<Raw> {
    values.into_iter().map(|value| Raw::Bytes(value.into())).collect()
}

/// Checks what a column gives, or the end of its error, with and without a dictionary.
#[track_caller]
fn reads(field: &str, values: Vec<Raw>, given: Option<Type>, expected: Result<&str, &str>) {
    for has_dictionary in [false, true] {
        let properties = WriterProperties::builder().set_dictionary_enabled(has_dictionary).build();
        let file =
            write(&format!("optional {field};"), std::slice::from_ref(&values), 2, properties);
        match (ask_as(file.path.path(), "t", given), expected) {
            (Err(error), Err(end)) => assert!(error.ends_with(end), "{error}"),
            (answer, _) => assert_eq!(answer.as_deref().map_err(String::as_str), expected),
        }
    }
}

#[test]
fn numbers_keep_their_values() {
    reads("int32 x (INTEGER(8,true))", ints([-128, 127]), None, Ok("-128 127"));
    reads("int32 x (INTEGER(32,false))", ints([-1, 7]), None, Ok("4294967295 7"));
    let too_large = "row 3, column \"x\": 18446744073709551615 is outside the range of an Int64";
    reads("int64 x (INTEGER(64,false))", ints([1, i64::MAX, -1]), None, Err(too_large));
    reads("float x", vec![Raw::Float(0.25), Raw::Null], None, Ok("0.25 None"));
    reads("fixed_len_byte_array(2) x (FLOAT16)", bytes([&[0, 0xbe][..]]), None, Ok("-1.5"));
    reads("int32 x (DECIMAL(9,2))", ints([-1999, 10]), None, Ok("-19.99 0.1"));
    reads(
        "int64 x (DECIMAL(18,0))",
        ints([(1 << 53) + 1]),
        Some(Type::Int64),
        Ok("9007199254740993"),
    );
    reads("binary x (DECIMAL(9,1))", bytes([&[0xff, 0x83][..], &[0x01]]), None, Ok("-12.5 0.1"));
    let wide = [[0; 15].as_slice(), &[1], &[0; 16]].concat();
    reads(
        "fixed_len_byte_array(32) x (DECIMAL(76,38))",
        bytes([&*wide]),
        None,
        Ok("3.4028236692093845"),
    );
    let inexact = "no Double is exactly 9007199254740993";
    reads("int64 x", ints([1, (1 << 53) + 1]), Some(Type::Double), Err(inexact));
    reads("double x", vec![Raw::Float(1.0)], Some(Type::Int64), Err("the schema says Int64"));
}

#[test]
fn times_keep_their_instants() {
    let first = Ok("timestamp(\"1970-01-01T00:00:01\")");
    reads("int64 x (TIMESTAMP(MILLIS,true))", ints([1000]), None, first);
    reads("int64 x (TIMESTAMP_MICROS)", ints([1_000_000]), None, first);
    reads("int64 x (TIMESTAMP(NANOS,false))", ints([1_000_000_000]), None, first);
    reads("int96 x", vec![Raw::Int96(2_440_588, 1_000_000_000)], None, first);
    // Nanoseconds in 64 bits end in 2262.
    reads(
        "int96 x",
        vec![Raw::Int96(5_373_483, 0)],
        None,
        Ok("timestamp(\"9999-12-30T00:00:00\")"),
    );
    let too_fine = Err("is not a whole microsecond, as a Timestamp is");
    reads("int96 x", vec![Raw::Int96(2_440_588, 1)], None, too_fine);
    reads(
        "int64 x (TIMESTAMP(NANOS,true))",
        ints([1001]),
        None,
        Err("as a Timestamp is; declare the column an Int64 to read its nanoseconds"),
    );
    reads("int64 x (TIMESTAMP(NANOS,true))", ints([1001]), Some(Type::Int64), Ok("1001"));
    // The files of one table could mix units.
    reads("int64 x (TIMESTAMP(MILLIS,true))", ints([1]), Some(Type::Int64), Err("says Int64"));
    reads("int32 x (DATE)", ints([i32::MAX.into()]), None, Err("is outside the range of a Date"));
}

#[test]
fn binary_is_text_if_it_is_utf8() {
    reads("binary x", bytes(["é".as_bytes(), b""]), None, Ok("\"é\" \"\""));
    // The halves of a character are valid side by side.
    let halves = bytes([b"a", b"b", &[0xc3][..], &[0xa9]]);
    reads(
        "binary x",
        halves,
        None,
        Err("row 3, column \"x\": the value is binary, and not UTF-8 text"),
    );
    let id = Ok("\"abababab-abab-abab-abab-abababababab\"");
    reads("fixed_len_byte_array(16) x (UUID)", bytes([&[0xab; 16][..]]), None, id);
}

#[test]
fn only_what_a_query_reaches_has_to_fit() {
    let fields = "optional int64 id; repeated int32 tags; optional binary blob;";
    let columns = [ints([1, 2, 3]), ints([1, 2, 3]), bytes([&b"a"[..], &[0xff], b"c"])];
    let file = write(fields, &columns, 9, WriterProperties::default());
    assert_eq!(ask(&file, "t.filter(id != 2).drop(tags)").unwrap(), "1 \"a\" 3 \"c\"");
    assert_eq!(ask(&file, "t.select(blob).limit(1)").unwrap(), "\"a\"");
    assert!(ask(&file, "t.select(blob)").unwrap_err().contains("row 2, column \"blob\""));
    let error = ask(&file, "t.aggregate(n = count(tags))").unwrap_err();
    assert!(error.contains("column \"tags\"") && error.contains("a list"), "{error}");
}

/// Overwrites the chunks that `is_spoilt` picks by row group and column, so that to read one fails.
fn spoil(file: &Written, is_spoilt: impl Fn(usize, usize) -> bool) {
    let mut bytes = fs::read(&file.path).unwrap();
    for (at, group) in file.metadata.row_groups().iter().enumerate() {
        for (_, chunk) in group.columns().iter().enumerate().filter(|(c, _)| is_spoilt(at, *c)) {
            let (start, len) = chunk.byte_range();
            bytes[start as usize..][..len as usize].fill(0xff);
        }
    }
    fs::write(&file.path, bytes).unwrap();
}

#[test]
fn row_groups_and_columns_that_cannot_matter_are_not_read() {
    let fields =
        "optional int64 id; optional double x; optional binary name (STRING); optional int64 junk;";
    let x = [1.0, 2.0, f64::NAN, 4.0, 5.0, 6.0].map(Raw::Float).into();
    let names = bytes(["a", "b", "c", "d", "e", "f"].map(str::as_bytes));
    let file = write(fields, &[ints(1..7), x, names, ints(1..7)], 2, WriterProperties::default());
    spoil(&file, |group, column| group != 1 || column == 3);
    for (test, ids) in [
        ("id == 3", "3"),
        ("id > 2 && id <= 4", "3 4"),
        ("!(id < 4 || id >= 5)", "4"),
        ("matches!(name, \"c\" | \"zebra\")", "3"),
        ("x > 3.5 && x < 4.5", "4"),
        ("x > 100.0", "3"),
        ("id.is_none()", ""),
    ] {
        assert_eq!(
            ask(&file, &format!("t.filter({test}).select(id)")).as_deref(),
            Ok(ids),
            "{test}"
        );
    }
    assert_eq!(ask(&file, "t.aggregate(n = count())").unwrap(), "6");
    assert!(ask(&file, "t.filter(id > 2).select(id)").unwrap_err().contains("damaged"));
    assert!(ask(&file, "t.filter(id == 3)").unwrap_err().contains("column \"junk\""));
}

#[test]
fn statistics_that_are_wrong_are_an_error() {
    let properties = WriterProperties::builder().set_dictionary_enabled(false).build();
    let file = write("required int64 x;", &[ints([1, 2, 3])], 9, properties);
    let mut bytes = fs::read(&file.path).unwrap();
    let value = bytes.windows(8).position(|value| value == 2i64.to_le_bytes()).unwrap();
    bytes[value + 2] = 1;
    fs::write(&file.path, bytes).unwrap();
    let error = ask(&file, "t.group_by(x).aggregate(n = count())").unwrap_err();
    assert!(error.ends_with("its statistics do not fit its values"), "{error}");
}

#[test]
fn a_large_row_group_is_shared_out() {
    let rows = 300_000;
    let x = (0..rows).map(|row| if row % 3 == 0 { Raw::Null } else { Raw::Int(row % 1000) });
    let file =
        write("optional int64 x;", &[x.collect()], usize::MAX / 2, WriterProperties::default());
    let sum: i64 = (0..rows).filter(|row| row % 3 > 0).map(|row| row % 1000).sum();
    assert_eq!(
        ask(&file, "t.aggregate(n = count(x), s = sum(x))").unwrap(),
        format!("200000 {sum}")
    );
}

#[test]
fn damage_is_an_error_and_never_a_panic() {
    let schema = Schema::new(Type::ALL.map(|ty| Field::nullable(ty.name(), ty)));
    let mut refused = 0;
    for seed in 0..std::env::var("SNOWQ_DAMAGED").map_or(10, |files| files.parse().unwrap()) {
        let rng = &mut Rng::with_seed(seed);
        let rows = Vec::from_iter((0..40).map(|_| Type::ALL.map(|ty| any_value(rng, ty)).into()));
        let file = in_any_layout(rng, &schema, &rows);
        let whole = fs::read(&file.path).unwrap();
        for _ in 0..60 {
            let mut bytes = whole.clone();
            match rng.usize(..bytes.len()) {
                at if rng.u8(..20) == 0 => bytes.truncate(at),
                at => bytes[at] = [0, 0xff, rng.u8(..), bytes[at] ^ 1][rng.usize(..4)],
            }
            fs::write(&file.path, bytes).unwrap();
            let queries = ["t", "t.filter(Int64 > 0).distinct()"];
            refused += usize::from(ask(&file, queries[rng.usize(..2)]).is_err());
        }
    }
    assert!(refused > 100, "{refused}");
}

#[derive(snowq::Schema, Debug, PartialEq)]
struct Reading {
    level: u8,
}

#[snowq::query]
fn total(readings: Source<Reading>) -> Query<Total> {
    readings.aggregate(level = sum(level))
}

#[test]
fn a_struct_reads_a_glob_and_holds_it_to_its_fields() {
    let folder = tempfile::tempdir().unwrap();
    let save = |name: &str, field: &str, values: Vec<Raw>| {
        let file = write(field, &[values], 2, WriterProperties::default());
        fs::copy(&file.path, folder.path().join(name)).unwrap();
    };
    let open = |name: &str| Parquet::<Reading>::open(folder.path().join(name));
    save("a1.parquet", "optional int64 level;", ints([1, 2, 3]));
    save("a2.parquet", "required int32 Level;", ints([255]));
    let totals = total(open("a*.parquet").unwrap()).collect().unwrap();
    assert_eq!(Vec::from_iter(totals.rows()), [Total { level: Some(261) }]);

    save("null", "optional int64 level;", vec![Raw::Int(1), Raw::Int(1), Raw::Null]);
    save("large", "optional int64 level;", ints([256]));
    save("text", "optional binary level;", Vec::new());
    save("other", "optional int64 depth;", Vec::new());
    for (name, words) in [
        ("null", "row 3, column \"level\": the value is null"),
        ("large", "256 is not a whole number from 0 to 255"),
        ("text", "the file has String here"),
        ("other", "no such column: `depth`"),
    ] {
        let error = open(name).and_then(|file| file.load()).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn huge_pages_count_against_the_memory_limit() {
    let properties = WriterProperties::builder().set_dictionary_enabled(false).build();
    let file =
        write("required binary x;", &[vec![Raw::Bytes(vec![b'a'; 40 << 20])]], 1, properties);
    let file = RawDataFile::open(&file.path, FileFormat::Parquet).unwrap();
    let ctx = ExecutionContext::new().with_memory_limit(4 << 20);
    let file = file.infer(&ctx, |_| None).unwrap();
    let query = DynQuery::parse("t.aggregate(n = count(x))", [("t", file.into())]).unwrap();
    let error = query.collect(&ctx).unwrap_err().to_string();
    assert!(error.starts_with("ParquetScan needs more memory"), "{error}");
}

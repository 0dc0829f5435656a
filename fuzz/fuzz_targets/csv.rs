//! A CSV file reads the same however it is divided, and as the `csv` crate reads it.
//!
//! The first two bytes of an input choose the settings, and the rest is the file.
#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use snowq::format::csv::{CsvFile, RawCsv};
use snowq::plan::{Field, Schema, Type, Value};
use snowq::{CsvOptions, ExecutionContext, Scannable};
use snowq_fuzz::seeds;

const DELIMITERS: [u8; 4] = *b",;\t|";
const TYPES: [Type; 6] =
    [Type::Int64, Type::Double, Type::String, Type::Date, Type::Bool, Type::Timestamp];

const SAMPLES: [&str; 7] = [
    include_str!("../../data/corpus.csv"),
    include_str!("../../data/ticks_tiny.csv"),
    include_str!("../../tests/plans/orders.csv"),
    "\u{feff}Title,\r\n\r\na,b,\r\n  \r\n1,\"x\r\n\"\"y\",\r\n5\" pipe,NA,\r\n",
    "a;b;c\r1.234;1,5;31/01/2024\r1.234,5;2;01/02/2024\r",
    "a,b,c\n\"1,234\",$5.00,01/31/2024 10:00\n\"12,345.6\",7%,1/2/2024 9:30\n",
    "a\n\n007\n1e3\n",
];
const WORDS: [&str; 16] = [
    "\"\"",
    "\",\"",
    "\r\n",
    "\r\r\n",
    "\u{feff}",
    "NA",
    "\\N",
    "true",
    "NaN",
    "-inf",
    "1.234",
    "1,234",
    "9223372036854775808",
    "2024-02-29",
    "T23:59:60.5+01:00",
    "é",
];

static CONTEXTS: LazyLock<[ExecutionContext; 2]> = LazyLock::new(|| {
    let context =
        |(threads, rows)| ExecutionContext::new().with_threads(threads).with_batch_size(rows);
    [(1, 1024), (3, 3)].map(context)
});

/// The rows of `file`, which must not depend on the size of a chunk or on the number of threads.
fn load(file: &CsvFile, chunk: usize) -> Result<Vec<Vec<Value>>, String> {
    let [whole, divided] = [(4096, &CONTEXTS[0]), (chunk, &CONTEXTS[1])].map(|(chunk, ctx)| {
        let table = file.clone().with_chunk_size(chunk).load(ctx);
        table.map(|table| Vec::from_iter(table.rows())).map_err(|error| error.to_string())
    });
    assert_eq!(whole, divided, "in chunks of {chunk}");
    whole
}

/// Each column of `raw`, with the type that `ty` gives for its place.
fn declared(raw: &RawCsv, ty: impl Fn(usize) -> Type) -> CsvFile {
    let names = raw.distinct_names().into_iter().enumerate();
    let schema = Schema::new(names.map(|(at, name)| Field::nullable(name, ty(at))));
    raw.clone().with_distinct_schema(schema).expect("its own names are found")
}

/// Compares the text of every cell, and each number that Rust can parse, with the `csv` crate's.
fn compare(path: &Path, text: &[u8], delimiter: u8, chunk: usize) {
    let options = CsvOptions::new().no_header().skip_rows(0).delimiter(delimiter.into());
    let Ok(raw) = RawCsv::open(path, options) else { return };
    let Ok(rows) = load(&declared(&raw, |_| Type::String), chunk) else { return };
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text);
    let Ok(records) = reader.into_records().collect::<Result<Vec<_>, _>>() else { return };
    let cell =
        |value: &Value| if let Value::String(text) = value { text.clone() } else { String::new() };
    let cells = Vec::from_iter(rows.iter().map(|row| Vec::from_iter(row.iter().map(cell))));
    // The two differ, as documented, over which blank lines are rows.
    let is_kept = |row: &&Vec<String>| row.len() > 1 || !row[0].trim().is_empty();
    let expected =
        Vec::from_iter(records.iter().map(|row| Vec::from_iter(row.iter().map(String::from))));
    assert_eq!(
        Vec::from_iter(cells.iter().filter(is_kept)),
        Vec::from_iter(expected.iter().filter(is_kept))
    );

    let file = raw.infer(&CONTEXTS[0], |_| None).expect("a file that reads as text has types");
    let typed = load(&file, chunk).expect("inferred types fit every cell");
    assert_eq!(typed.len(), cells.len());
    for (values, cells) in typed.iter().zip(&cells) {
        for ((value, cell), field) in values.iter().zip(cells).zip(file.schema().iter()) {
            let is_plain = !file.options().styles.contains_key(&field.name);
            match (value, cell.trim().parse::<i64>(), cell.trim().parse::<f64>()) {
                (Value::String(text), ..) => assert_eq!(text, cell),
                (Value::Int64(n), Ok(parsed), _) => assert_eq!(*n, parsed),
                (Value::Double(x), _, Ok(parsed)) if is_plain => {
                    assert!(*x == parsed || x.is_nan() && parsed.is_nan(), "{x} from {cell}");
                }
                (Value::Null, _, parsed) => assert!(parsed.is_err(), "null from {cell}"),
                _ => {}
            }
        }
    }
}

fuzz_target!(
    init: seeds::plant(SAMPLES.map(|text| ["\0\x07", text].concat()), WORDS.into_iter()),
    |input: &[u8]| {
        let [choice, chunk, text @ ..] = input else { return };
        let (choice, chunk) = (usize::from(*choice), usize::from(*chunk) + 1);
        let saved = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&saved, text).unwrap();
        if choice & 4 == 0 {
            return compare(saved.path(), text, DELIMITERS[choice & 3], chunk);
        }
        let Ok(raw) = RawCsv::open(&saved, CsvOptions::new()) else { return };
        _ = load(&declared(&raw, |at| TYPES[(at * (choice & 3) + (choice >> 3)) % TYPES.len()]), chunk);
        if let Ok(file) = raw.infer(&CONTEXTS[0], |_| None) {
            _ = load(&file, chunk);
        }
    }
);

//! Parquet and Arrow IPC files as SnowQ writes them, and IPC files as a source.

use std::sync::Arc;

use arrow_ipc::CompressionType;
use arrow_ipc::writer::{DictionaryHandling, FileWriter, IpcWriteOptions, StreamWriter};
use snowq::format::arrow::arrow_array::types::{Int8Type, Int32Type};
use snowq::format::arrow::arrow_array::*;
use snowq::format::arrow::from_record_batches;
use snowq::format::{DataFile, FileFormat, OutputFormat, RawDataFile, write};
use snowq::plan::{Field, Schema, Type, Value};
use snowq::{DynQuery, DynTable, Error, ExecutionContext, Result};

use super::every_type;

const FORMATS: [(OutputFormat, FileFormat); 2] =
    [(OutputFormat::Parquet, FileFormat::Parquet), (OutputFormat::Arrow, FileFormat::Arrow)];

fn written(ctx: &ExecutionContext, format: OutputFormat, query: &DynQuery) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(ctx, format, query.schema(), query.batches(ctx).unwrap(), &mut bytes).unwrap();
    bytes
}

fn open(bytes: &[u8], format: FileFormat) -> Result<DataFile> {
    RawDataFile::spool("t", bytes, format)?.infer(&ExecutionContext::new(), |_| None)
}

fn ask(bytes: &[u8], query: &str) -> Result<Vec<Vec<Value>>> {
    let query = DynQuery::parse(query, [("t", open(bytes, FileFormat::Arrow)?.into())])?;
    Ok(query.collect(&ExecutionContext::new())?.rows().collect())
}

fn check_round_trip(table: DynTable, text: &str) {
    let query = DynQuery::parse(text, [("t", table.into())]).unwrap();
    let ctx = ExecutionContext::new().with_threads(3);
    let expected = query.collect(&ctx).unwrap();
    for (output, format) in FORMATS {
        let bytes = written(&ctx, output, &query);
        let alone = ExecutionContext::new().with_threads(1).with_batch_size(333);
        assert!(bytes == written(&alone, output, &query), "{output:?} depends on the context");
        let copy = open(&bytes, format).unwrap().load(&ctx).unwrap();
        assert!(copy.rows().eq(expected.rows()), "{output:?} of {text}");
    }
}

#[test]
fn every_type_comes_back_from_a_file() {
    for len in [0, 1, 9, 1000] {
        check_round_trip(every_type(len), "t");
    }
    check_round_trip(every_type(5000), "t.filter(int64 > -30)");
    check_round_trip(every_type(5000), "t.filter(int64 == 7)");
}

#[test]
fn integers_of_every_width_come_back() {
    let mut random = fastrand::Rng::with_seed(1);
    let schema = Schema::new((0..64).map(|bits| Field::required(format!("n{bits}"), Type::Int64)));
    for len in [2, 257, 258, 700] {
        let mut row = |_| Vec::from_iter((0..64).map(|bits| Value::Int64(random.i64(..) >> bits)));
        let rows = Vec::from_iter((0..len).map(&mut row));
        check_round_trip(DynTable::from_rows(schema.clone(), &rows).unwrap(), "t");
    }
}

#[test]
fn text_comes_back_from_many_pages_and_groups() {
    let schema = Schema::new(["few", "many"].map(|name| Field::nullable(name, Type::String)));
    let text = |n: usize| {
        if n.is_multiple_of(11) { Value::Null } else { Value::String(format!("é{n:9}")) }
    };
    let rows = Vec::from_iter((0..140_000).map(|n| vec![text(n % 700), text(n)]));
    check_round_trip(DynTable::from_rows(schema, &rows).unwrap(), "t");
}

#[test]
fn long_text_ends_a_group_early() {
    let schema = Schema::new([Field::required("s", Type::String)]);
    let one = DynTable::from_rows(schema.clone(), &[vec![Value::String("x".repeat(1 << 20))]]);
    let table = DynTable::new(schema, vec![one.unwrap().as_batch(); 65]).unwrap();
    let lengths = Vec::from_iter(table.to_record_batches().unwrap().iter().map(|b| b.num_rows()));
    assert_eq!(lengths, [64, 1]);
}

/// A record batch with columns of each layout, of which `list` cannot be read.
fn layouts(len: usize, dictionary: &[&str]) -> RecordBatch {
    let text = || (0..len).map(|n| (n % 5 != 1).then(|| format!("{}{n}", "é".repeat(n % 9))));
    let keys = (0..len).map(|n| (n % 7 != 2).then_some((n % dictionary.len()) as i8));
    let values = Arc::new(StringArray::from(dictionary.to_vec()));
    let lists = (0..len).map(|n| Some([Some(n as i32)]));
    RecordBatch::try_from_iter_with_nullable(
        [
            (
                "list",
                Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists)) as ArrayRef,
            ),
            ("view", Arc::new(StringViewArray::from_iter(text()))),
            ("text", Arc::new(StringArray::from_iter(text()))),
            ("key", Arc::new(DictionaryArray::<Int8Type>::new(keys.collect(), values))),
            ("flag", Arc::new(BooleanArray::from_iter((0..len).map(|n| n % 3 == 0)))),
            ("none", Arc::new(NullArray::new(len))),
            ("n", Arc::new(UInt64Array::from_iter_values(0..len as u64))),
        ]
        .map(|(name, array)| (name, array, true)),
    )
    .unwrap()
}

const READABLE: &str = "t.select(view, text, key, flag, none, n)";

/// `batches` as a file and as a stream, with each compression.
fn encodings(batches: &[RecordBatch]) -> Vec<Vec<u8>> {
    let codecs = [None, Some(CompressionType::LZ4_FRAME), Some(CompressionType::ZSTD)];
    let both = |codec| {
        let options = IpcWriteOptions::default().try_with_compression(codec).unwrap();
        let options = options.with_dictionary_handling(DictionaryHandling::Delta);
        let file = FileWriter::try_new_with_options(vec![], &batches[0].schema(), options.clone());
        let mut file = file.unwrap();
        batches.iter().for_each(|batch| file.write(batch).unwrap());
        [file.into_inner().unwrap(), stream(batches, options)]
    };
    codecs.into_iter().flat_map(both).collect()
}

fn stream(batches: &[RecordBatch], options: IpcWriteOptions) -> Vec<u8> {
    let stream = StreamWriter::try_new_with_options(vec![], &batches[0].schema(), options);
    let mut stream = stream.unwrap();
    batches.iter().for_each(|batch| stream.write(batch).unwrap());
    stream.into_inner().unwrap()
}

fn readable_rows(batches: &[RecordBatch]) -> Vec<Vec<Value>> {
    let project = |batch: &RecordBatch| batch.project(&[1, 2, 3, 4, 5, 6]);
    let schema = project(&batches[0]).unwrap().schema();
    from_record_batches(&schema, batches.iter().map(project)).unwrap().rows().collect()
}

#[test]
fn files_and_streams_are_read_with_growing_dictionaries() {
    let batches = [(3, 2), (0, 2), (33_000, 4)].map(|(n, k)| layouts(n, &["b", "", "a", "b"][..k]));
    let expected = readable_rows(&batches);
    assert_eq!(expected[7][..3], ["éééé4", "éééé4", "b"].map(|s| Value::String(s.to_owned())));
    for bytes in encodings(&batches) {
        assert!(ask(&bytes, READABLE).unwrap() == expected);
        let error = ask(&bytes, "t").unwrap_err().to_string();
        assert!(error.contains(r#"column "list""#) && error.contains("a list"), "{error}");
    }
}

#[test]
fn a_replaced_dictionary_holds_from_its_place_on() {
    let batches = [layouts(2, &["x", "y"]), layouts(2, &["z", "x"])];
    let bytes = stream(&batches, IpcWriteOptions::default());
    let counts = ask(&bytes, "t.group_by(key).aggregate(c = count()).sort(key)").unwrap();
    let row = |(key, n): (&str, i64)| [Value::String(key.to_owned()), Value::Int64(n)];
    assert_eq!(counts, [("x", 2), ("y", 1), ("z", 1)].map(row));
}

#[test]
fn the_rows_before_a_misfit_are_given() {
    let numbers = UInt64Array::from_iter_values((0..40_000).chain([u64::MAX]));
    let batch = RecordBatch::try_from_iter([("n", Arc::new(numbers) as ArrayRef)]).unwrap();
    let bytes = stream(&[batch], IpcWriteOptions::default());
    assert_eq!(ask(&bytes, "t.limit(40000)").unwrap().len(), 40_000);
    let error = ask(&bytes, "t").unwrap_err().to_string();
    assert!(error.starts_with(r#"t, row 40001, column "n": 18446744073709551615 is"#), "{error}");
}

#[test]
fn damage_is_an_error_or_another_table() {
    let mut random = fastrand::Rng::with_seed(3);
    let (ctx, mut refused) = (ExecutionContext::new(), 0);
    let rounds = 50;
    for whole in encodings(&[layouts(20, &["a"]), layouts(9, &["a", "b"])]) {
        for _ in 0..rounds {
            let mut bytes = whole.clone();
            let at = random.usize(..bytes.len());
            match random.u8(..8) {
                0 => bytes.truncate(at),
                1..4 => bytes[at] = random.u8(..),
                _ => bytes[at] ^= 1 << random.u8(..8),
            }
            let outcome = open(&bytes, FileFormat::Arrow).and_then(|file| {
                let fields = snowq::Scannable::schema(&file).iter();
                let fields = fields.filter(|field| file.unreadable(&field.name).is_none());
                let raw = RawDataFile::spool("t", &*bytes, FileFormat::Arrow)?;
                raw.with_schema(Schema::new(fields.cloned()))?.load(&ctx)
            });
            assert!(matches!(outcome, Ok(_) | Err(Error::Data { .. })), "{outcome:?}");
            refused += usize::from(outcome.is_err());
        }
    }
    assert!(refused > rounds, "{refused}");
}

#[test]
fn other_files_are_named() {
    for (bytes, message) in [
        (&b"FEA1\0\0\0\0"[..], "Feather version 1"),
        (b"a,b\n1,2\n", "not an Arrow IPC file"),
        (b"", "not an Arrow IPC file"),
        (b"ARROW1\0\0", "cut short"),
    ] {
        let error = open(bytes, FileFormat::Arrow).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

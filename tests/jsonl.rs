//! JSON Lines as a source.

use snowq::format::{DataFile, FileFormat, OutputFormat, RawDataFile};
use snowq::plan::{Field, Type, Value, time};
use snowq::{DynQuery, DynTable, ExecutionContext, Jsonl, Result, Scannable, Schema};
use tempfile::TempDir;

fn raw(text: impl AsRef<[u8]>) -> Result<RawDataFile> {
    RawDataFile::spool("t.jsonl", text.as_ref(), FileFormat::Jsonl)
}

fn inferred(text: impl AsRef<[u8]>) -> Result<DataFile> {
    raw(text)?.infer(&ExecutionContext::new(), |_| None)
}

fn rows(file: Result<DataFile>) -> Result<Vec<Vec<Value>>, String> {
    let table = file.and_then(|file| file.load(&ExecutionContext::new()));
    table.map(|table| table.rows().collect()).map_err(|error| error.to_string())
}

/// The key `a` of each line, as `ty`.
fn declared(text: impl AsRef<[u8]>, ty: Type) -> Result<Vec<Value>, String> {
    let schema = snowq::plan::Schema::new([Field::nullable("a", ty)]);
    rows(raw(text).and_then(|raw| raw.with_schema(schema))).map(|rows| rows.concat())
}

/// A line for each of the values, which spaces divide, under the key `a`.
fn lines(values: &str) -> String {
    values.split(' ').map(|value| format!("{{\"a\":{value}}}\n")).collect()
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    folder
}

#[derive(Schema, Debug, PartialEq)]
struct Order {
    id: u8,
    note: Option<String>,
}

fn orders(files: &[(&str, &str)]) -> Result<Vec<Order>, String> {
    let folder = folder(files);
    let table = Jsonl::<Order>::open(folder.path().join("*.jsonl")).and_then(|file| file.load());
    table.map(|table| table.rows().collect()).map_err(|error| error.to_string())
}

#[test]
fn the_layout_of_the_lines_makes_no_difference() {
    let expected = Ok(vec![vec![1.into(), "é\n\"".into()], vec![2.into(), Value::Null]]);
    let plain = "{\"a\":1,\"b\":\"é\\n\\\"\"}\n{\"a\":2,\"b\":null}\n";
    let utf_16 = Vec::from_iter(plain.encode_utf16().flat_map(u16::to_le_bytes));
    for text in [
        plain.as_bytes(),
        plain.trim_end().as_bytes(),
        format!("\u{feff}{}", plain.replace('\n', "\r\n \r\n")).as_bytes(),
        &[b"\xff\xfe", &utf_16[..]].concat(),
        &utf_16,
        b"\n { \"\\u0061\" : 1 ,\t\"b\": \"\\u00e9\\n\\\"\" } \n\n{\"a\":2}",
        b"[\n  {\n    \"a\": 1,\r\n    \"b\": \"\\u00e9\\n\\\"\"\n  },{\"b\":null,\"a\":2}]",
    ] {
        assert_eq!(rows(inferred(text)), expected, "{}", text.escape_ascii());
    }
    for empty in ["", "\n", "[]"] {
        assert_eq!(declared(empty, Type::Int64), Ok(vec![]));
    }
}

#[test]
fn a_wrong_line_is_an_error_even_where_no_column_reads_it() {
    let deep = format!("{{\"a\":1,\"b\":{}}}", "[".repeat(500_000));
    for (line, cause) in [
        (&br#"{"a":1,"b":2,"b":2}"#[..], "the key `b` twice"),
        (br#"{"a":1,"\u0061":2}"#, "the key `a` twice"),
        (br#"[1,2]"#, "expected a JSON object: `[1,2]`"),
        (br#"{"a":1,"b":2} x"#, "byte 15, trailing characters: `x`"),
        (br#"{"a":1,"b":2}{"a":1}"#, "trailing characters"),
        (br#"{"a":1,"b":02}"#, "invalid number"),
        (br#"{"a":1,"b":NaN}"#, "JSON has no NaN"),
        (br#"{"a":1,"b":"x"#, "the line ends before its object does"),
        (b"{\"a\":1,\"b\":[1,\n2]}", "pretty-printed"),
        (b"{\n  \"a\": 1\n}", "pretty-printed"),
        (b"{\"a\":1,\"b\":\"\xe9\"}", "not UTF-8, as JSON must be: `\\xe9"),
        (deep.as_bytes(), "invalid JSON"),
    ] {
        let text = [b"{\"a\":1,\"b\":2}\n\n{\"b\":2,\"b2\":[]}\n", line].concat();
        for error in [declared(&text, Type::Int64).unwrap_err(), rows(inferred(&text)).unwrap_err()]
        {
            assert!(error.starts_with("t.jsonl, line 4: ") && error.contains(cause), "{error}");
        }
    }
    let error = rows(inferred("[{\"a\":1},\n2]")).unwrap_err();
    assert!(error.contains("line 2") && error.contains("not one of objects"), "{error}");
    let error = declared("[{\"a\":1},{\"a\":true}]", Type::Int64).unwrap_err();
    assert!(error.starts_with("t.jsonl, row 2, column \"a\""), "{error}");
}

#[test]
fn a_line_without_end_is_refused() {
    let folder = folder(&[("t.jsonl", "{\"a\":1}\n{\"a\":\"")]);
    let path = folder.path().join("t.jsonl");
    std::fs::File::options().write(true).open(&path).unwrap().set_len(130 << 20).unwrap();
    let ctx = ExecutionContext::new().with_threads(1);
    let error =
        RawDataFile::open(path, FileFormat::Jsonl).unwrap().infer(&ctx, |_| None).unwrap_err();
    assert!(error.to_string().ends_with("line 2: a row is longer than 128 MiB"), "{error}");
}

#[test]
fn an_inferred_type_loses_nothing() {
    for (values, ty) in [
        ("null", Type::Null),
        ("true null false", Type::Bool),
        ("1 -9223372036854775808 9007199254740993", Type::Int64),
        (r#"1 2.5 1E+300 "NaN" "-inf""#, Type::Double),
        (r#""2024-02-29" "9999-12-31""#, Type::Date),
        (r#""2024-01-31" "2024-01-31T10:00:00\u002B01:00""#, Type::Timestamp),
        ("1 9223372036854775808", Type::String),
        ("0.5 9007199254740993", Type::String),
        ("9007199254740993 9223372036854775808", Type::String),
        ("0.5 9007199254740993.5", Type::String),
        ("0.5 1.5e-999", Type::String),
        ("1 1e999", Type::String),
        ("1 true", Type::String),
        (r#""1" "2""#, Type::String),
        (r#""true""#, Type::String),
        (r#""2024-01-31" """#, Type::String),
        (r#""2024-01-31T10:00:00.0000001""#, Type::String),
    ] {
        assert_eq!(inferred(lines(values)).unwrap().schema()[0].ty, ty, "{values}");
        let read = rows(inferred(lines(values))).unwrap().concat();
        if ty == Type::String {
            assert_eq!(
                read,
                Vec::from_iter(values.split(' ').map(|it| it.trim_matches('"').into()))
            );
        }
    }
}

#[test]
fn a_declared_type_takes_what_spells_it_exactly() {
    assert_eq!(
        declared(lines(r#"5.0 "7" null"#), Type::Int64),
        Ok(vec![5.into(), 7.into(), Value::Null])
    );
    for (value, ty, cause) in [
        ("1.5", Type::Int64, "a whole number that fits in 64 bits: `1.5`"),
        ("9007199254740993", Type::Double, "does not round"),
        ("1700000000", Type::Date, "a date such as"),
        ("1", Type::Bool, "true or false"),
        (r#""\ud800""#, Type::String, "unpaired surrogate"),
    ] {
        let error = declared(lines(&format!("null {value}")), ty).unwrap_err();
        assert!(
            error.contains("line 2, column \"a\": expected") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_nested_column_is_an_error_only_if_it_is_read() {
    let text = "{\"n\":1,\"a\":{\"b\": [\"\\n\"]}}\n{\"n\":2,\"a\":3}";
    let ctx = ExecutionContext::new();
    let run = |query| DynQuery::parse(query, [("t", inferred(text)?.into())])?.collect(&ctx);
    assert_eq!(run("t.select(n)").unwrap().len(), 2);
    assert!(run("t.select(a)").unwrap_err().to_string().contains("a JSON object"));
    assert_eq!(declared(text, Type::String), Ok(vec!["{\"b\": [\"\\n\"]}".into(), "3".into()]));
}

#[test]
fn a_field_is_a_key_that_some_row_of_some_file_has() {
    let expected = vec![Order { id: 1, note: None }, Order { id: 2, note: Some("x".into()) }];
    let files = [("1.jsonl", r#"{"ID":1}"#), ("2.jsonl", r#"{"note":"x","Note":"y","ID":2}"#)];
    assert_eq!(orders(&files), Ok(expected));
    for (text, cause) in [
        (r#"{"id":1,"notes":"x"}"#, "column \"note\": the file has no such column: `id, notes`"),
        (r#"{"id":1,"NOTE":"x","Note":"x"}"#, "2 columns of this name"),
        ("{\"id\":1}\n{\"note\":null}", "line 2, column \"id\": the object lacks this key"),
        (r#"{"id":null,"note":null}"#, "line 1, column \"id\": the value is null"),
        (r#"{"id":256,"note":null}"#, "line 1, column \"id\": 256 is not"),
    ] {
        let error = orders(&[("1.jsonl", text)]).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    let blank = inferred(r#"{"a":1,"":2}"#).unwrap();
    assert_eq!(blank.schema()[1].name, "column_2");
    assert_eq!(rows(Ok(blank)), Ok(vec![vec![1.into(), 2.into()]]));
}

#[test]
fn what_is_written_reads_back() {
    let (mut random, ctx) = (fastrand::Rng::with_seed(1), ExecutionContext::new());
    let types = [Type::Bool, Type::Int64, Type::Double, Type::String, Type::Date, Type::Timestamp];
    let schema = snowq::plan::Schema::new(types.map(|ty| Field::nullable(format!("\"{ty}\""), ty)));
    let mut value = |ty| match ty {
        _ if random.u8(..8) == 0 => Value::Null,
        Type::Bool => random.bool().into(),
        Type::Int64 => (random.i64(..) >> random.u32(..64)).into(),
        Type::Double => {
            let (any, whole) =
                (f64::from_bits(random.u64(..)), (random.i64(..) >> random.u32(..64)) as f64);
            random
                .choice([any, whole, whole / 100.0, f64::NAN, f64::NEG_INFINITY, -0.0])
                .unwrap()
                .into()
        }
        Type::Date => Value::Date(random.i64(time::DAYS)),
        Type::Timestamp => Value::Timestamp(random.i64(time::MICROS)),
        _ => random
            .choice(["", "null", "NA", " 1", "a\\\"\0\n", "雪😀", "\n\"\\/\t\r\x08\x0c"])
            .unwrap()
            .into(),
    };
    let written = Vec::from_iter((0..4000).map(|_| types.map(&mut value).to_vec()));
    let table = DynTable::from_rows(schema.clone(), &written).unwrap();
    for format in [OutputFormat::Jsonl, OutputFormat::Json] {
        let (mut text, batches) = (Vec::new(), table.blocks().iter().cloned().map(Ok));
        snowq::format::write(&ctx, format, &schema, batches, &mut text).unwrap();
        let file = inferred(text).unwrap();
        assert_eq!(file.schema(), &schema);
        for (read, written) in rows(Ok(file)).unwrap().iter().zip(&written) {
            assert_eq!(format!("{read:?}"), format!("{written:?}"));
        }
    }
}

#[test]
fn each_line_is_read_once_wherever_the_chunks_end() {
    // Lines of 64 bytes start where chunks do, or a byte to either side. One spans three chunks.
    for shift in [63, 64, 65] {
        let width =
            |row| if row == 0 { shift } else { 64 + usize::from(row == 20_000) * (640 << 10) };
        let line = |row| format!("{{\"a\":{row:6},\"b\":\"{}\"}}\n", "x".repeat(width(row) - 20));
        let text = String::from_iter((0..30_000).map(line));
        assert_eq!(declared(&text, Type::Int64), Ok(Vec::from_iter((0..30_000).map(Value::from))));
    }
}

#[test]
fn the_whole_file_gives_the_types_and_the_first_error() {
    let text = format!("{{\"a\":1,\"b\":\"{}\"}}\n", "x".repeat(200)).repeat(12_000);
    let late = inferred(format!("{text}{{\"c\":true,\"a\":0.5}}")).unwrap();
    let types = Vec::from_iter(late.schema().iter().map(|field| field.ty));
    assert_eq!(types, [Type::Double, Type::String, Type::Bool]);

    let raw = raw(format!("{text}!\n{}", "?\n".repeat(1 << 20))).unwrap();
    let file = raw.clone().with_schema(late.schema().pick(&[0])).unwrap();
    for threads in [1, 4] {
        let ctx = ExecutionContext::new().with_threads(threads).with_batch_size(7);
        for error in [raw.clone().infer(&ctx, |_| None).unwrap_err(), file.load(&ctx).unwrap_err()]
        {
            assert_eq!(error.to_string(), "t.jsonl, line 12001: expected a JSON object: `!`");
        }
        let query = DynQuery::parse("t.limit(12000)", [("t", file.clone().into())]).unwrap();
        assert_eq!(query.collect(&ctx).unwrap().len(), 12_000);
    }
}

/// A first line is parsed by serde_json, and a later one like it by comparing bytes.
#[test]
fn a_damaged_line_means_the_same_first_as_after_a_whole_one() {
    const NOISE: &[u8] = b"\"\"\\\\,,::{}[]0019..-+eEu \t\rabntf\x01\xc3";
    let seeds = [
        r#"{"a":-10.5e+3,"b":0,"a_key_of_more_than_16_bytes":true}"#,
        r#"{"b": null, "a": "x\n\u00e9é and more than a vector holds\\", "c": false}"#,
        r#"{"a":[1,{"b":"]"}],"b":1234567890123456789012345678.9}"#,
    ];
    let (mut random, mut valid) = (fastrand::Rng::with_seed(1), 0);
    let schema = snowq::plan::Schema::new([Field::nullable("a", Type::String)]);
    let ctx = ExecutionContext::new().with_threads(1);
    let last_row = |text: &[u8]| {
        let file = raw(text).and_then(|raw| raw.with_schema(schema.clone()));
        let table = file.and_then(|file| file.load(&ctx));
        table.map(|table| table.rows().last()).ok()
    };
    for seed in seeds.iter().cycle().take(1500) {
        let mut line = seed.as_bytes().to_vec();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..=line.len());
            let removed = at..line.len().min(at + random.usize(..2));
            line.splice(removed, random.choice(NOISE).copied().filter(|_| random.u8(..4) > 0));
        }
        let first = last_row(&[b"\t{\"a\":1}\t\n", &line[..]].concat());
        let later = last_row(&[seed.as_bytes(), b"\n", &line].concat());
        assert_eq!(first, later, "{}", line.escape_ascii());
        valid += usize::from(first.is_some());
    }
    assert!((250..1250).contains(&valid), "{valid}");
}

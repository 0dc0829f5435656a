//! The streaming writers, held to the `csv` crate and serde_json.

#![cfg(feature = "json")]

use std::cell::Cell;
use std::io::{self, Write};
use std::path::Path;

use fastrand::Rng;
use snowq_core::Error;
use snowq_core::data::{Batch, DynTable, Storage, TableBuilder};
use snowq_core::exec::ExecutionContext;
use snowq_core::format::{OutputFormat, Screen, blame, write};
use snowq_plan::{Field, Schema, Type, Value, time};

const TYPES: [Type; 7] =
    [Type::Bool, Type::Int64, Type::Double, Type::String, Type::Date, Type::Timestamp, Type::Null];

/// A number of any length, often next to a power of ten.
fn integer(rng: &mut Rng) -> i64 {
    let sign = if rng.bool() { 1 } else { -1 };
    match rng.u8(..16) {
        0 => [i64::MIN, 0, i64::MAX][rng.usize(..3)],
        1..4 => sign * (10i64.pow(rng.u32(..19)) + rng.i64(-1..=1)),
        _ => rng.i64(..) >> rng.u32(..64),
    }
}

fn double(rng: &mut Rng) -> f64 {
    let decimal: f64 = format!("{}e-{}", integer(rng), rng.u8(..12)).parse().unwrap();
    match rng.u8(..16) {
        0 => [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, f64::MIN, 5e-324][rng.usize(..6)],
        1 => f64::from_bits(rng.u64(..)),
        2 => decimal.next_up(),
        3 => decimal.next_down(),
        _ => decimal,
    }
}

fn text(rng: &mut Rng) -> String {
    const ODD: [char; 12] = [',', '"', '\n', '\r', '\\', '\t', ';', '|', '\0', '\u{7f}', 'é', ' '];
    let (longest, rarity) = ([1, 8, 70, 200][rng.usize(..4)], [2, 100, 10_000][rng.usize(..3)]);
    let len = rng.usize(..longest);
    let character = |_| match rng.u32(..rarity) {
        0 => ODD[rng.usize(..ODD.len())],
        _ => rng.alphanumeric(),
    };
    (0..len).map(character).collect()
}

fn value(rng: &mut Rng, ty: Type) -> Value {
    match ty {
        Type::Bool => Value::Bool(rng.bool()),
        Type::Int64 => Value::Int64(integer(rng)),
        Type::Double => Value::Double(double(rng)),
        Type::String => Value::String(text(rng)),
        Type::Date => Value::Date(rng.i64(time::DAYS) >> rng.u32(..24)),
        Type::Timestamp => {
            let (micros, unit) = (rng.i64(time::MICROS) >> rng.u32(..40), 10i64.pow(rng.u32(..7)));
            Value::Timestamp(micros / unit * unit)
        }
        Type::Null => Value::Null,
    }
}

/// Values of every kind, a few that repeat, or short decimals. Each is stored in its own way.
fn column(rng: &mut Rng, ty: Type, len: usize) -> Vec<Value> {
    let few: Vec<_> = (0..5).map(|_| value(rng, ty)).collect();
    let (kind, has_nulls, power) = (rng.u8(..3), rng.bool(), 10f64.powi(rng.i32(0..9)));
    let cell = |_| match (kind, ty) {
        _ if has_nulls && rng.u8(..4) == 0 => Value::Null,
        (0, _) => few[rng.usize(..few.len())].clone(),
        (1, Type::Double) => Value::Double(f64::from(rng.i32(..) >> rng.u32(..32)) / power),
        _ => value(rng, ty),
    };
    (0..len).map(cell).collect()
}

fn table(rng: &mut Rng, types: &[Type], len: usize) -> DynTable {
    let field = |(at, &ty)| Field::nullable(format!("{at}{}_", text(rng)), ty);
    let schema = Schema::new(types.iter().enumerate().map(field));
    let columns: Vec<_> = types.iter().map(|&ty| column(rng, ty, len)).collect();
    let row = |row: usize| columns.iter().map(|column| column[row].clone()).collect();
    let rows: Vec<Vec<_>> = (0..len).map(row).collect();
    DynTable::from_rows(schema, &rows).unwrap()
}

/// The rows of `table` in batches of any size, some with a selection.
fn batches(rng: &mut Rng, table: &DynTable) -> Vec<Batch> {
    let mut batches = Vec::new();
    for block in table.blocks() {
        let mut start = 0;
        while start < block.len() {
            let (mut batch, end) = (Batch::default(), rng.usize(start..=block.len()));
            batch.lend(block, start..end);
            if rng.bool() {
                let word = |row: usize| rng.u64(..) >> (row + 64).saturating_sub(end);
                let kept: Vec<_> = (start..end).step_by(64).map(word).collect();
                batch.selection_mut().retain(&kept, end - start);
            }
            batches.push(batch);
            start = end;
        }
    }
    batches
}

fn json(value: &Value) -> serde_json::Value {
    match value {
        Value::Null => serde_json::Value::Null,
        Value::Bool(value) => (*value).into(),
        Value::Int64(value) => (*value).into(),
        Value::Double(value) if value.is_finite() => (*value).into(),
        Value::Double(value) => value.to_string().into(),
        Value::String(text) => text.as_str().into(),
        Value::Date(days) => time::date(*days).to_string().into(),
        Value::Timestamp(micros) => time::datetime(*micros).to_string().into(),
    }
}

/// One field as the `csv` crate writes it, in quotes too if it has one of the `delimiters`.
fn field(text: &str, delimiters: &str) -> String {
    let always = text.contains(|character| delimiters.contains(character));
    let style = if always { csv::QuoteStyle::Always } else { csv::QuoteStyle::Necessary };
    let mut writer = csv::WriterBuilder::new().quote_style(style).from_writer(Vec::new());
    writer.write_record([text]).unwrap();
    let line = String::from_utf8(writer.into_inner().unwrap()).unwrap();
    line.strip_suffix('\n').unwrap().to_owned()
}

fn expected(text: OutputFormat, schema: &Schema, rows: &[Vec<Value>]) -> String {
    let objects = rows.iter().map(|row| {
        let member = |(field, value): (&Field, _)| {
            format!("{}:{}", serde_json::Value::from(&*field.name), json(value))
        };
        format!("{{{}}}", Vec::from_iter(schema.iter().zip(row).map(member)).join(","))
    });
    let cell = |value| match json(value) {
        serde_json::Value::Null => String::new(),
        serde_json::Value::String(text) => {
            field(&text, if schema.len() == 1 { ";\t|" } else { "" })
        }
        other => other.to_string(),
    };
    match text {
        OutputFormat::Jsonl => objects.map(|object| object + "\n").collect(),
        OutputFormat::Json if rows.is_empty() => "[]\n".to_owned(),
        OutputFormat::Json => format!("[\n{}\n]\n", Vec::from_iter(objects).join(",\n")),
        _ => std::iter::once(schema.iter().map(|name| field(&name.name, ";\t|")).collect())
            .chain(rows.iter().map(|row| row.iter().map(cell).collect()))
            .map(|cells: Vec<String>| cells.join(",") + "\n")
            .collect(),
    }
}

fn assert_as_expected(rng: &mut Rng, types: &[Type], len: usize) {
    let (seed, table) = (rng.get_seed(), table(rng, types, len));
    let (schema, batches) = (table.schema(), batches(rng, &table));
    let values = |batch: &Batch| Vec::from_iter((0..batch.len()).map(|row| batch.values(row)));
    let rows: Vec<_> = batches.iter().flat_map(values).collect();
    for text in [OutputFormat::Csv, OutputFormat::Json, OutputFormat::Jsonl] {
        let (ctx, mut out) = (ExecutionContext::new().with_threads(rng.usize(1..4)), Vec::new());
        let count = write(&ctx, text, schema, batches.iter().cloned().map(Ok), &mut out).unwrap();
        let (got, want) = (String::from_utf8(out).unwrap(), expected(text, schema, &rows));
        let differing = got.split('\n').zip(want.split('\n')).find(|(got, want)| got != want);
        assert_eq!((differing, got.len(), count), (None, want.len(), rows.len()), "seed {seed}");
    }
}

#[test]
fn any_table_is_written_as_the_libraries_write_it() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..120 {
        let types = Vec::from_iter((0..rng.usize(1..9)).map(|_| TYPES[rng.usize(..TYPES.len())]));
        let len = rng.usize(..1000) >> rng.u32(..6);
        assert_as_expected(rng, &types, len);
    }
    assert_as_expected(rng, &TYPES.repeat(20), 150);
}

#[test]
fn numbers_and_times_of_every_length_are_spelt_as_the_libraries_spell_them() {
    let types = [Type::Double, Type::Double, Type::Int64, Type::Timestamp].repeat(4);
    assert_as_expected(&mut Rng::with_seed(2), &types, 8000);
}

fn numbers(count: i64) -> DynTable {
    let rows: Vec<_> = (0..count).map(|n| vec![Value::Int64(n)]).collect();
    DynTable::from_rows(Schema::new([Field::nullable("n", Type::Int64)]), &rows).unwrap()
}

/// Takes this many bytes, and then fails.
struct Disk(usize);

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 = self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::StorageFull)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn few_batches_are_taken_ahead_of_the_output() {
    let (table, taken) = (numbers(1000), Cell::new(0));
    let endless = std::iter::repeat(&table.blocks()[0]).inspect(|_| taken.set(taken.get() + 1));
    let (ctx, endless) = (ExecutionContext::new().with_threads(2), endless.cloned().map(Ok));
    let error =
        write(&ctx, OutputFormat::Csv, table.schema(), endless, &mut Disk(10_000)).unwrap_err();
    assert!(matches!(blame(Path::new("out"), error), Error::Io { .. }));
    assert!(taken.get() < 200, "{} batches", taken.get());
}

#[test]
fn an_error_among_the_batches_is_not_blamed_on_the_file() {
    let (ctx, table) = (ExecutionContext::new(), numbers(3));
    for good in [0, 1, 500] {
        let batches = std::iter::repeat_n(table.blocks()[0].clone(), good).map(Ok);
        let (batches, mut out) = (batches.chain([Err(Error::Arithmetic("no".into()))]), Vec::new());
        let error = write(&ctx, OutputFormat::Json, table.schema(), batches, &mut out).unwrap_err();
        assert!(matches!(blame(Path::new("out"), error), Error::Arithmetic(_)));
        assert!(out.is_empty() == (good == 0) && !out.ends_with(b"]\n"));
    }
    let wider = [Ok(table.blocks()[0].clone())];
    let error =
        write(&ctx, OutputFormat::Json, &Schema::new([]), wider, &mut io::sink()).unwrap_err();
    assert!(matches!(blame(Path::new("out"), error), Error::Schema(_)));
}

#[test]
fn a_preview_shows_what_the_whole_table_would() {
    let rng = &mut Rng::with_seed(3);
    for len in 0..300 {
        let table = numbers(len);
        let (schema, batches) = (table.schema(), batches(rng, &table));
        let mut whole = TableBuilder::new(schema, Storage::AsGiven);
        batches.iter().for_each(|batch| whole.append(batch));
        let shown = Screen::default().preview(schema, batches.into_iter().map(Ok)).unwrap();
        assert_eq!(shown, whole.finish(schema.clone()).to_string());
    }
}

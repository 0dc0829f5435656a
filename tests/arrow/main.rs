//! Arrow, and Parquet output, from Rust. Two scripts test them against other libraries:
//! `scripts/check_arrow.py` and `scripts/check_files.py`.

mod batches;
mod files;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use snowq::data::{Batch, Column};
use snowq::exec::{BoxedOperator, Operator};
use snowq::format::arrow::arrow_array::ffi_stream::RecordBatchStreamReader;
use snowq::format::arrow::{self, ffi};
use snowq::plan::{Field, Schema, Type, Value, time};
use snowq::{DynQuery, DynSource, DynTable, Error, ExecutionContext, Result, Scannable};

/// Values that are stored narrow, as decimals and in a dictionary, and the ends of the time ranges.
fn every_type(len: i64) -> DynTable {
    let schema = Schema::new(Type::ALL.map(|ty| Field::nullable(ty.name(), ty)));
    let value = |ty, n: i64| match ty {
        _ if n % 7 == 3 => Value::Null,
        Type::Null => Value::Null,
        Type::Bool => Value::Bool(n % 3 == 0),
        Type::Int64 => Value::Int64(n % 100 - 50),
        Type::Double => Value::Double(n as f64 / 4.0),
        Type::String => Value::String("é\0".repeat(n as usize % 4)),
        Type::Date => Value::Date([*time::DAYS.start(), *time::DAYS.end()][n as usize % 2]),
        Type::Timestamp => {
            Value::Timestamp([*time::MICROS.start(), *time::MICROS.end()][n as usize % 2])
        }
    };
    let rows = Vec::from_iter((0..len).map(|n| Type::ALL.map(|ty| value(ty, n)).to_vec()));
    DynTable::from_rows(schema, &rows).unwrap()
}

fn stream_of(source: DynSource) -> ffi::FFI_ArrowArrayStream {
    let query = DynQuery::parse("t", [("t", source)]).unwrap();
    let batches = query.batches(&ExecutionContext::new().with_batch_size(64)).unwrap();
    ffi::export_stream(batches).unwrap()
}

#[test]
fn every_type_comes_back_from_a_stream() {
    for table in [0, 1, 1000].map(every_type) {
        let copy = ffi::import_stream(stream_of(table.clone().into())).unwrap();
        assert_eq!(copy.schema(), table.schema());
        assert!(copy.rows().eq(table.rows()));
    }
}

#[test]
fn a_record_batch_has_only_the_selected_rows() {
    let table = every_type(20);
    let mut batch = Batch::default();
    batch.lend(&table.as_batch(), 2..12);
    batch.selection_mut().retain(&[0b10_0000_0110], 10);
    let exported = arrow::to_record_batch(table.schema(), &batch).unwrap();
    let copy = arrow::from_record_batch(table.schema(), &exported).unwrap();
    let rows = Vec::from_iter(table.rows());
    let copied = Vec::from_iter((0..copy.len()).map(|row| copy.values(row)));
    assert_eq!(copied, [3, 4, 11].map(|row| rows[row].clone()));
}

#[test]
fn a_batch_must_fit_the_schema() {
    let table = every_type(5);
    let exported = arrow::to_record_batch(table.schema(), &table.as_batch()).unwrap();
    let other = table.schema().pick(&[1]);
    let fault = "7 columns for a schema of 1";
    assert_eq!(arrow::to_record_batch(&other, &table.as_batch()).unwrap_err().to_string(), fault);
    assert_eq!(arrow::from_record_batch(&other, &exported).unwrap_err().to_string(), fault);
}

#[test]
fn a_name_with_a_nul_is_refused() {
    let table = DynTable::new(Schema::new([Field::required("a\0b", Type::Bool)]), []).unwrap();
    let error = ffi::export_table(&table).unwrap_err().to_string();
    assert!(error.starts_with(r#"column "a\0b": "#), "{error}");
}

#[test]
fn a_day_beyond_32_bits_is_refused() {
    let schema = Schema::new([Field::required("d", Type::Date)]);
    let days = Column::from_values(Type::Date, &[Value::Date(1 << 31)]);
    let error = arrow::to_record_batch(&schema, &Batch::new(&schema, vec![days]).unwrap());
    let message = r#"column "d": day 2147483648 is outside the range of a date32"#;
    assert_eq!(error.unwrap_err().to_string(), message);
}

/// Gives one row, then calls `fail`. Closing it is counted, and panics if no row was read.
#[derive(Clone)]
struct Failing {
    schema: Schema,
    fail: fn() -> Error,
    has_given: bool,
    closes: Arc<AtomicUsize>,
}

impl Failing {
    fn stream(fail: fn() -> Error) -> (RecordBatchStreamReader, Arc<AtomicUsize>) {
        let (schema, closes) = (Schema::new([Field::required("n", Type::Int64)]), Arc::default());
        let source = Failing { schema, fail, has_given: false, closes: Arc::clone(&closes) };
        let stream = stream_of(DynSource::Scannable(Arc::new(source)));
        (RecordBatchStreamReader::try_new(stream).unwrap(), closes)
    }
}

impl Scannable for Failing {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn scan(self: Arc<Self>, _: &[usize]) -> Result<BoxedOperator> {
        Ok(Box::new(Arc::unwrap_or_clone(self)))
    }
}

impl Operator for Failing {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn open(&mut self, _: &ExecutionContext) -> Result<()> {
        Ok(())
    }

    fn next(&mut self, _: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        if std::mem::replace(&mut self.has_given, true) {
            return Err((self.fail)());
        }
        batch.start(1, 1)[0] = Column::from_values(Type::Int64, &[Value::Int64(1)]);
        Ok(true)
    }

    fn close(&mut self, _: &ExecutionContext) {
        self.closes.fetch_add(1, Ordering::Relaxed);
        assert!(self.has_given, "closed before the first row");
    }
}

#[test]
fn errors_and_panics_reach_the_consumer_at_every_later_call() {
    let failures: [(fn() -> Error, _); 2] = [
        (|| Error::Execution("no\0more".to_owned()), r"no\0more"),
        (|| panic!("broken"), "the query panicked: broken"),
    ];
    for (fail, message) in failures {
        let (mut stream, closes) = Failing::stream(fail);
        assert_eq!(stream.next().unwrap().unwrap().num_rows(), 1);
        for _ in 0..2 {
            let error = stream.next().unwrap().unwrap_err().to_string();
            assert!(error.ends_with(message), "{error}");
        }
        drop(stream);
        assert_eq!(closes.load(Ordering::Relaxed), 1);
    }
}

#[test]
fn release_closes_the_query_even_if_that_panics() {
    let (stream, closes) = Failing::stream(|| unreachable!());
    assert_eq!(closes.load(Ordering::Relaxed), 0);
    drop(stream);
    assert_eq!(closes.load(Ordering::Relaxed), 1);
}

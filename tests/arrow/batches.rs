//! Record batches to and from typed tables.

use std::sync::Arc;

use snowq::format::arrow::arrow_array::types::{Int8Type, Int32Type};
use snowq::format::arrow::arrow_array::*;
use snowq::{Error, Query, Schema, Source, Table};

#[path = "../../examples/record_batches.rs"]
mod example;

#[derive(Schema, Clone, Debug, PartialEq)]
struct Item {
    name: String,
    price: Option<f64>,
    count: u8,
}

fn batch(name: impl Array + 'static, count: impl Array + 'static) -> RecordBatch {
    let prices = Decimal128Array::from(vec![Some(1999), None]).with_precision_and_scale(9, 2);
    let keyed = DictionaryArray::<Int8Type>::new(vec![1, 0].into(), Arc::new(prices.unwrap()));
    RecordBatch::try_from_iter([
        ("count", Arc::new(count) as ArrayRef),
        ("tags", Arc::new(ListArray::from_iter_primitive::<Int32Type, [_; 0], _>([None, None]))),
        ("Price", Arc::new(keyed)),
        ("name", Arc::new(name)),
    ])
    .unwrap()
}

#[test]
fn the_example_runs() {
    example::main().unwrap();
}

#[test]
fn columns_are_found_by_name_in_each_batch() {
    let first = batch(BinaryArray::from_vec(vec![b"a", b""]), Int32Array::from(vec![0, 255]));
    let second = batch(StringViewArray::from(vec!["a", ""]), UInt64Array::from(vec![0, 255]));
    let table = Table::<Item>::from_record_batches(&[first, second.project(&[3, 2, 0]).unwrap()]);
    let item = |name: &str, price, count| Item { name: name.to_owned(), price, count };
    let pair = [item("a", None, 0), item("", Some(19.99), 255)];
    assert_eq!(table.unwrap().to_vec(), [pair.clone(), pair].concat());
}

#[test]
fn what_does_not_fit_is_refused_with_its_place() {
    let (names, counts) = (|| StringArray::from(vec!["a", "b"]), || Int32Array::from(vec![1, 2]));
    // Together these are a character, but neither is one.
    let halves = BinaryArray::from_vec(vec![b"\xc3", b"\xa9"]);
    for (bad, message) in [
        (batch(names(), Int32Array::from(vec![1, 256])), r#"row 4, column "count": 256 is not"#),
        (batch(halves, counts()), r#"row 3, column "name": the value is not UTF-8"#),
        (batch(StringArray::new_null(2), counts()), r#"row 3, column "name": the value is null"#),
        (batch(names(), names()), r#"column "count": the record batch has String here"#),
        (batch(names(), DurationSecondArray::new_null(2)), r#"column "count": the type Dur"#),
        (batch(names(), counts()).project(&[0, 2]).unwrap(), r#"column "name": the record"#),
    ] {
        let error = Table::<Item>::from_record_batches([batch(names(), counts()), bad]);
        let error = error.unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn a_table_comes_back_from_its_record_batches() {
    for len in [0, 140_000] {
        let item = |n| Item { name: format!("é{n}"), price: Some(n as f64), count: n as u8 };
        let table = Table::from_iter((0..len).map(item));
        let batches = table.to_record_batches().unwrap();
        assert_eq!(batches.len(), 1 + len / 131_072);
        assert_eq!(Table::<Item>::from_record_batches(batches).unwrap().to_vec(), table.to_vec());
    }
}

#[snowq::query]
fn overflowing(items: Source<Item>) -> Query<Overflowing> {
    items.select(n = count * 9_000_000_000_000_000_000)
}

#[test]
fn the_error_of_a_query_comes_through_a_reader() {
    let items = Table::from_iter([Item { name: String::new(), price: None, count: 2 }]);
    let mut reader = overflowing(&items).record_batches().unwrap();
    assert!(matches!(reader.next().unwrap().unwrap_err().into(), Error::Arithmetic(_)));
    assert!(reader.next().is_none());
}

//! Builders change how values are stored, and never the values.

use snowq_core::data::{Cells, Coding, Column, ColumnBuilder, Interner, Storage, Strings};
use snowq_core::exec::ExecutionContext;
use snowq_core::format::csv::CsvFile;
use snowq_plan::{Field, Schema, Type, Value};

fn built(ty: Type, storage: Storage, parts: &[Vec<Value>]) -> Column {
    let mut builder = ColumnBuilder::new(ty, storage, 0);
    parts.iter().for_each(|part| builder.append(&Column::from_values(ty, part), None));
    builder.finish()
}

fn random_value(random: &mut fastrand::Rng, ty: Type, size: u32) -> Value {
    let number = random.i64(..) >> (63 - size);
    match ty {
        _ if random.u8(..8) == 0 => Value::Null,
        Type::Int64 => Value::Int64(number),
        Type::Double if size == 63 => Value::Double(f64::from_bits(number as u64)),
        Type::Double => Value::Double(number as f64 / 10f64.powi(size as i32 % 5)),
        _ => Value::String("é".repeat(number as usize % (size as usize + 1))),
    }
}

#[test]
fn values_survive_every_change_of_form() {
    let mut random = fastrand::Rng::with_seed(3);
    let storages =
        [Storage::AsGiven, Storage::compact(0), Storage::Compact { dictionary_limit: 3 }];
    for round in 0..1800 {
        let (ty, storage) =
            ([Type::Int64, Type::Double, Type::String][round % 3], storages[round / 3 % 3]);
        let (mut builder, mut expected) = (ColumnBuilder::new(ty, storage, 0), Vec::new());
        for _ in 0..random.usize(1..6) {
            let (size, len) =
                (random.choice([1, 7, 8, 14, 20, 29, 31, 63]).unwrap(), random.u32(..9));
            let values: Vec<_> = (0..len).map(|_| random_value(&mut random, ty, size)).collect();
            let from = match random.bool() {
                true => Column::from_values(ty, &values),
                false => built(ty, Storage::compact(0), std::slice::from_ref(&values)),
            };
            let is_all = random.bool();
            let rows: Vec<u32> = (0..len).filter(|_| is_all || random.bool()).collect();
            builder.append(&from, (!is_all).then_some(&rows));
            expected.extend(rows.iter().map(|&row| values[row as usize].clone()));
        }
        let column = builder.finish();
        assert_eq!((0..column.len()).map(|row| column.value(row)).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn small_numbers_are_stored_narrow() {
    let ints = [vec![Value::Int64(1)], vec![Value::Int64(300)]];
    assert!(matches!(built(Type::Int64, Storage::AsGiven, &ints).cells(), Cells::I16([1, 300])));
    let doubles = [vec![Value::Double(2.0)], vec![Value::Double(0.25)]];
    let column = built(Type::Double, Storage::compact(0), &doubles);
    assert!(matches!(
        (column.coding(), column.cells()),
        (Coding::Decimal(_), Cells::I16([200, 25]))
    ));
}

#[test]
fn equal_text_alone_shares_a_code() {
    let (mut from, mut strings) = (Strings::new(), Strings::new());
    let mut codes: Vec<i64> = (0..200).map(|row| from.push(&"\0".repeat(row % 40))).collect();
    let mut interner = Interner::default();
    interner.intern_all(&mut strings, &from, &mut codes);
    for (row, code) in codes.into_iter().enumerate() {
        assert_eq!(code as usize, row % 40);
        assert_eq!(strings.get(code), "\0".repeat(row % 40));
    }
}

#[test]
fn a_load_makes_the_same_dictionaries_on_any_number_of_threads() {
    let cells = |row: usize| [format!("{:0>17}", row * 7 % 1000), format!("{row:0>40}")];
    let rows = (0..80_000).map(|row| cells(row).join(",") + "\n");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "few,many\n".to_owned() + &rows.collect::<String>()).unwrap();
    let schema = Schema::new(["few", "many"].map(|name| Field::required(name, Type::String)));
    let file = CsvFile::open(file.path(), schema).unwrap().with_chunk_size(1 << 16);
    for threads in [1, 2, 7] {
        let table = file.load(&ExecutionContext::new().with_threads(threads)).unwrap();
        assert!(table.rows().eq((0..80_000).map(|row| cells(row).map(Value::String))));
        let dictionary = table.facts(0).dictionary.clone().unwrap();
        assert!(dictionary.count() == 1001 && dictionary.iter().is_sorted());
        assert!(table.facts(1).dictionary.is_none());
    }
}

#[test]
fn text_keeps_its_code_as_the_table_grows_and_widens() {
    let mut random = fastrand::Rng::with_seed(3);
    for longest in [[3, 12, 12], [12, 28, 40], [40, 20, 12]] {
        let (mut interner, mut strings) = (Interner::default(), Strings::new());
        let mut known = std::collections::HashMap::from([(String::new(), 0)]);
        for longest in longest {
            let mut from = Strings::new();
            let mut text = || format!("{:\0>1$}", random.u8(..), random.usize(..=longest));
            let mut codes: Vec<i64> = (0..5000).map(|_| from.push(&text())).chain([0]).collect();
            interner.intern_all(&mut strings, &from, &mut codes);
            for (text, code) in from.iter().skip(1).chain([""]).zip(codes) {
                assert_eq!(strings.get(code), text);
                assert_eq!(*known.entry(text.to_owned()).or_insert(code), code);
            }
        }
    }
}

//! Structs into queries and out of them.

use std::borrow::Cow;

use snowq::{Csv, Query, Schema, Source, Table};

#[derive(Schema, Debug, Clone, PartialEq)]
struct Numbers {
    a: i8,
    b: i16,
    c: Option<i32>,
    d: u8,
    e: u16,
    f: u32,
    g: Option<u64>,
    h: usize,
    x: f32,
    text: String,
}

fn least() -> Numbers {
    let (a, b, c, text) = (i8::MIN, i16::MIN, Some(i32::MIN), "least".to_owned());
    Numbers { a, b, c, d: 0, e: 0, f: 0, g: None, h: 0, x: f32::MIN, text }
}

fn greatest() -> Numbers {
    let (a, b, d, e, f) = (i8::MAX, i16::MAX, u8::MAX, u16::MAX, u32::MAX);
    let (g, text) = (Some(u64::MAX / 2), "greatest".to_owned());
    Numbers { a, b, c: None, d, e, f, g, h: 7, x: 0.1, text }
}

#[snowq::query]
fn widened(rows: Source<Numbers>, from: i8, scale: f32) -> Query<Widened> {
    rows.filter(a >= from && x == scale).select(total = a + b + d + e + f + h, x)
}

#[snowq::query]
fn largest(rows: Source<Numbers>) -> Query<Largest> {
    rows.aggregate(g = max(g))
}

#[test]
fn narrow_numbers_are_widened_from_every_source() {
    let rows = vec![least(), greatest()];
    let table = Table::from(&rows[..]);
    assert_eq!(table.to_vec(), rows);
    let file = tempfile::NamedTempFile::new().unwrap();
    table.write_csv(file.path()).unwrap();
    let csv = Csv::<Numbers>::open(file.path()).unwrap();
    assert_eq!(csv.load().unwrap().to_vec(), rows);

    let expected = [Widened { total: 4_295_065_986, x: 0.1f32.into() }];
    let queries = [
        widened(&table, 0, 0.1),
        widened(&csv, 0, 0.1),
        widened(&rows, 0, 0.1),
        widened(&rows[1..], 0, 0.1),
        widened(&[greatest()], 0, 0.1),
    ];
    drop(rows);
    queries.iter().for_each(|query| assert_eq!(query.to_vec().unwrap(), expected));
    assert_eq!(widened(&[], 0, 0.1).to_vec().unwrap(), []);
}

#[test]
fn a_cell_outside_its_field_is_an_error_with_its_place() {
    #[derive(Schema, Debug)]
    struct Small {
        n: Option<u8>,
        id: u64,
        x: f32,
    }

    let read = |rows: &str| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), format!("n,id,x\n255,1,0.1\n{rows}\n")).unwrap();
        Table::<Small>::read_csv(file.path())
    };
    let (byte, id) =
        ("a whole number from 0 to 255", "a whole number from 0 to 9223372036854775807");
    let cases = [
        ("256,1,1\nx,1,1", "n", byte, "256"),
        ("x,1,1\n256,1,1", "n", byte, "x"),
        ("-1,1,1", "n", byte, "-1"),
        (",-1,1\n256,1,1", "id", id, "-1"),
        (",9223372036854775808,1", "id", id, "9223372036854775808"),
        (",1,1e39", "x", "a number such as -1234.5 that fits in an f32", "1e39"),
    ];
    for (rows, column, expected, cell) in cases {
        let message = read(rows).unwrap_err().to_string();
        let end = format!("line 3, column {column:?}: expected {expected}: `{cell}`");
        assert!(message.ends_with(&end), "{message}");
    }
    let table = read("NA,1,-inf").unwrap();
    assert_eq!(*table.columns().n(), [Some(255), None]);
    assert_eq!(table.as_dyn().rows().next().unwrap()[2], f64::from(0.1f32).into());
}

#[test]
fn an_oversized_u64_is_kept_and_only_a_query_that_reads_it_fails() {
    let rows = [least(), greatest(), Numbers { g: Some(u64::MAX), ..least() }];
    let table = Table::from_iter(rows.clone());
    assert_eq!(table.to_vec(), rows);
    assert_eq!(table.columns().g()[2], Some(u64::MAX));
    assert!(table.to_string().contains("18446744073709551615"));
    for query in [largest(&table), largest(&rows)] {
        assert_eq!(
            query.collect().unwrap_err().to_string(),
            "column \"g\" of the row at index 2 is 18446744073709551615, but a query's integers \
             go no higher than 9223372036854775807"
        );
    }
    assert_eq!(widened(&table, 0, 0.1).collect().unwrap().len(), 1);
    assert_eq!(widened(&rows, 0, 0.1).collect().unwrap().len(), 1);
    assert_eq!(largest(&rows[..2]).to_vec().unwrap(), [Largest { g: Some(i64::MAX) }]);
}

#[test]
fn an_oversized_parameter_is_an_error_by_name() {
    #[snowq::query]
    fn above(rows: Source<Numbers>, floor: Option<u64>, most: usize) -> Query<Above> {
        rows.filter(g > floor).select(text).limit(most)
    }

    #[snowq::query]
    fn counted(rows: Source<Above>) -> Query<Counted> {
        rows.aggregate(n = count())
    }

    let rows = [least(), greatest()];
    assert_eq!(counted(above(&rows, Some(0), 5)).to_vec().unwrap(), [Counted { n: 1 }]);
    let message = counted(above(&rows, Some(u64::MAX), 5)).collect().unwrap_err().to_string();
    assert!(message.starts_with("the parameter `floor` is 18446744073709551615"), "{message}");
}

#[derive(Schema, Clone)]
struct Item {
    id: i64,
    r#type: Option<String>,
    weight: f64,
}

fn items(len: i64) -> Vec<Item> {
    let r#type = |id| (id % 4 != 0).then(|| format!("t{}", id % 3));
    (0..len).map(|id| Item { id, r#type: r#type(id), weight: id as f64 / 3.0 }).collect()
}

#[test]
fn a_slice_gives_each_use_the_fields_that_it_reads() {
    #[snowq::query]
    fn pairs(left: Source<Item>, right: Source<Item>) -> Query<Pairs> {
        let heavy = left.filter(weight >= 1).select(id);
        heavy
            .join(left, using(id))
            .filter(r#type == "t1")
            .cross_join(right.select(one = 1))
            .aggregate(n = count())
    }

    #[snowq::query]
    fn counted(items: Source<Item>) -> Query<Counted> {
        items.aggregate(n = count())
    }

    let items = items(3000);
    assert_eq!(pairs(&items, &items[..2]).to_vec().unwrap(), [Pairs { n: 2 * 749 }]);
    assert_eq!(counted(&items).to_vec().unwrap(), [Counted { n: 3000 }]);
}

#[test]
fn a_column_is_a_slice_of_its_field() {
    // The largest table has several blocks.
    for len in [0, 5, 270_000] {
        let items = items(len);
        let table = Table::from(&items[..]);
        let columns = table.columns();
        assert!(columns.id().iter().eq(items.iter().map(|item| &item.id)));
        assert!(columns.r#type().iter().eq(items.iter().map(|item| &item.r#type)));
        assert!(columns.weight().iter().eq(items.iter().map(|item| &item.weight)));
        assert_eq!(matches!(columns.weight(), Cow::Borrowed(_)), len == 5);
    }
}

#[test]
fn schemas_and_queries_come_from_another_crate() {
    use other_crate::Part as Stocked;

    #[snowq::query]
    fn orders(scarce: Source<other_crate::Scarce>, parts: Source<Stocked>) -> Query<Order> {
        scarce.join(parts, using(name)).select(name, missing, left)
    }

    let parts = [("bolt", 3), ("nut", 50)].map(|(name, left)| Stocked { name: name.into(), left });
    let found = orders(other_crate::scarce(&parts, 10), &parts).to_vec().unwrap();
    assert_eq!(found, [Order { name: "bolt".to_owned(), missing: 7, left: 3 }]);
    assert_eq!(*Table::from_iter(parts).columns().left(), [3, 50]);
}

#[test]
fn a_result_shares_the_columns_that_pass_through_whole() {
    #[snowq::query]
    fn doubled(items: Source<Item>) -> Query<Doubled> {
        items.select(weight, twice = id * 2, r#type, again = weight)
    }

    let items = items(270_000);
    let table = Table::from(&items[..]);
    let result = doubled(&table).collect().unwrap();
    let expected =
        |Item { id, r#type, weight }| Doubled { weight, twice: id * 2, r#type, again: weight };
    assert!(result.rows().eq(items.into_iter().map(expected)));
    let start = |table: &snowq::DynTable, at: usize| {
        table.blocks()[0].columns()[at].values::<f64>().as_ptr()
    };
    assert_eq!(start(result.as_dyn(), 0), start(table.as_dyn(), 2));
}

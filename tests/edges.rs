//! Inputs whose size or storage takes a path that small random tables do not reach.

use snowq::data::{Array, Batch, Column};
use snowq::format::csv::CsvFile;
use snowq::plan::{Field, Schema, Type, Value};
use snowq::{DynQuery, DynSource, DynTable, ExecutionContext};

/// A column's name, and its value in each row.
type Ints<'a> = (&'a str, &'a dyn Fn(i64) -> i64);

fn ints(rows: usize, columns: &[Ints<'_>]) -> DynSource {
    let schema = Schema::new(columns.iter().map(|(name, _)| Field::required(*name, Type::Int64)));
    let column = |(_, value): &Ints<'_>| {
        let mut array = Array::default();
        array.reset(Type::Int64).values.extend_with(rows, |row| value(row as i64));
        Column::from(array)
    };
    let batch = Batch::new(&schema, columns.iter().map(column).collect()).unwrap();
    DynTable::new(schema, [batch]).unwrap().into()
}

/// A table of `id`, which counts the rows, and `name`.
fn names(rows: i64, name: impl Fn(i64) -> String) -> DynSource {
    let schema =
        Schema::new([Field::required("id", Type::Int64), Field::required("name", Type::String)]);
    let rows = Vec::from_iter((0..rows).map(|id| vec![Value::Int64(id), Value::String(name(id))]));
    DynTable::from_rows(schema, &rows).unwrap().into()
}

fn run(text: &str, tables: &[(&str, DynSource)], threads: usize) -> Vec<Vec<Value>> {
    let query = DynQuery::parse(text, tables.iter().cloned()).unwrap();
    query.collect(&ExecutionContext::new().with_threads(threads)).unwrap().rows().collect()
}

/// The nulls of a left join are narrower codes than the names beside them.
#[test]
fn top_k_of_a_dictionary_whose_codes_change_width() {
    let tables = [
        ("t", ints(4000, &[("id", &|row| if row % 4 == 3 { row / 4 } else { -1 })])),
        ("u", names(3000, |id| format!("{:04}", 3000 - id))),
    ];
    let top = run("t.left_join(u, using(id)).sort(name).limit(3).select(id)", &tables, 1);
    assert_eq!(top, [999, 998, 997].map(|id| [Value::Int64(id)]));
}

/// There are enough rows for the partitions to be folded before the input ends.
#[test]
fn groups_that_are_folded_early_keep_one_order() {
    let key = |row: i64| (row % 40_000) << 32;
    let tables = [("t", ints((1 << 21) + 1000, &[("k", &key)]))];
    let [one, three] = [1, 3].map(|threads| run("t.distinct()", &tables, threads));
    assert_eq!(one.len(), 40_000);
    assert!(one == three);
}

/// A file cannot be sampled, so each join multiplies the estimate of its rows by 4,000.
#[test]
fn a_huge_estimate_does_not_size_a_bitmap() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("k\n{}", "1\n".repeat(10_000))).unwrap();
    let schema = Schema::new([Field::required("k", Type::Int64)]);
    let tables = [
        ("t", CsvFile::open(&file, schema).unwrap().into()),
        ("same", ints(4000, &[("k", &|_| 0)])),
        ("far", ints(2, &[("k", &|row| row << 46)])),
    ];
    let text = "let a = same; let b = same;
        t.join(same, using(k)).join(a, using(k)).join(b, using(k)).join(far, using(k))";
    assert!(run(text, &tables, 1).is_empty());
}

/// The cut-off keeps every row of the second input out, or not, as the threads happen to run.
#[test]
fn top_k_text_is_a_dictionary_only_if_its_input_is() {
    let tables = [
        ("t", names(2000, |id| format!("{:04}", 2000 - id))),
        ("u", names(10, |id| id.to_string())),
    ];
    let text = "t.concat(u.derive(id = id + 5000)).sort(id).limit(3)";
    let top = DynQuery::parse(text, tables).unwrap().collect(&ExecutionContext::new()).unwrap();
    assert!(top.facts(1).dictionary.is_none());
}

/// Whether a block without nulls has null bytes depends on which worker wrote it.
#[test]
fn null_bytes_without_nulls_do_not_move_the_ranges_of_a_sort() {
    let tables = [("t", ints(70_000, &[("n", &|row| row * 7919 % 70_001 * 1000)]))];
    let sums = ["None", "-1"].map(|dropped| {
        let text = format!(
            "t.derive(k = if n == 0 {{ {dropped} }} else {{ n }}).filter(k > 0).sort(k)
                .group_by(g = k % 7).aggregate(s = sum(1.0 / k))"
        );
        run(&text, &tables, 1)
    });
    assert_eq!(sums[0], sums[1]);
}

#[test]
fn an_earlier_term_guards_a_join_key_that_can_fail() {
    let schema =
        snowq::plan::Schema::new([snowq::plan::Field::required("n", snowq::plan::Type::Int64)]);
    let rows = [0, 1, 3].map(|n| vec![Value::Int64(n)]);
    let table = DynTable::from_rows(schema, &rows).unwrap();
    let text = "t.join(u, t.n != 0 && 7 % t.n == u.n).select(a = t.n, b = u.n).sort(a)";
    let query = DynQuery::parse(text, [("t", table.clone().into()), ("u", table.into())]).unwrap();
    let rows = Vec::from_iter(query.collect(&ExecutionContext::new()).unwrap().rows());
    assert_eq!(rows, [[1, 0], [3, 1]].map(|row| row.map(Value::Int64)));
}

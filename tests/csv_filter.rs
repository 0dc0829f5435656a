//! A filter over a CSV file, whose other columns count only in the rows that pass.

use snowq::{Csv, ExecutionContext, Query, Schema, Source, Table};
use tempfile::NamedTempFile;

#[derive(Schema)]
struct Row {
    key: i64,
    tag: Option<String>,
    n: Option<i64>,
    note: Option<String>,
}

#[snowq::query]
fn below(t: Source<Row>, limit: i64) -> Query<Below> {
    t.filter(key < limit && tag != "no")
}

#[snowq::query]
fn dividing(t: Source<Row>) -> Query<Dividing> {
    t.filter(10 % key == 0)
}

fn saved(rows: impl AsRef<str>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(file.path(), format!("key,tag,n,note\n{}", rows.as_ref())).unwrap();
    file
}

/// The rows or the error of a query on `file`, which must not depend on batches or threads.
fn outcome<R: Schema>(file: &NamedTempFile, query: impl Fn(Csv<Row>) -> Query<R>) -> String {
    let outcomes = [(1, 1024), (2, 300), (3, 7), (1, 1)].map(|(threads, batch)| {
        let ctx = ExecutionContext::new().with_threads(threads).with_batch_size(batch);
        let table = query(Csv::open(file.path()).unwrap()).into_dyn().collect(&ctx);
        table.map_or_else(|error| error.to_string(), |table| format!("{table:#}"))
    });
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{outcomes:?}");
    outcomes[0].clone()
}

#[test]
fn the_rows_are_those_of_the_loaded_table() {
    let mut random = fastrand::Rng::with_seed(1);
    let row = |at| {
        let tag = ["no", "", "\"a,b\""].get(random.usize(..40)).unwrap_or(&"yes");
        let n = ["", " 5", "NA"].get(random.usize(..9)).map_or(format!("{at}"), |&n| n.into());
        let note = random.choice(["", "é", "\"\"", "\"x\n\"\"y\""]).unwrap();
        format!("{},{tag},{n},{note}\n", random.u8(..100))
    };
    let file = saved((0..3000).map(row).collect::<String>());
    let table = Table::<Row>::read_csv(file.path()).unwrap();
    for limit in [0, 1, 50, 81, 100] {
        let expected = below(&table, limit).collect().unwrap().into_dyn();
        assert_eq!(outcome(&file, |file| below(file, limit)), format!("{expected:#}"));
    }
}

#[test]
fn a_bad_cell_counts_only_if_the_filter_reads_it_or_its_row_passes() {
    for others in ["1,a,1,x\n", "9,a,1,x\n"].map(|row| row.repeat(20)) {
        let with = |row| saved(format!("{others}{row}\n{others}"));
        let run = |row| outcome(&with(row), |file| below(file, 5));
        assert_eq!(run("9,a,bad,x"), run("9,a,1,x"));
        assert!(Table::<Row>::read_csv(with("9,a,bad,x").path()).is_err());
        for (row, fault) in [
            ("1,a,bad,x\nbad,a,1,x", "line 22, column \"n\""),
            ("9,a,bad,x\nbad,a,1,x", "line 23, column \"key\""),
            ("9,a,1", "line 22, column \"note\": the row has 3 fields"),
            ("9,a,1,\"x", "line 22, column \"note\": the quote is never closed"),
        ] {
            assert!(run(row).contains(fault), "{}", run(row));
        }
    }
}

#[test]
fn the_earlier_of_a_bad_cell_and_a_failing_filter_is_reported() {
    assert!(outcome(&saved("1,a,bad,x\n0,a,1,x\n"), dividing).contains("line 2"));
    assert!(outcome(&saved("0,a,1,x\n1,a,bad,x\n"), dividing).contains("zero"));
}

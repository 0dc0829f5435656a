use snowq::format::csv::{CsvFile, CsvOptions, RawCsv};
use snowq::plan::{Type, Value};
use snowq::{Error, ExecutionContext, Result, Scannable};

fn infer(text: &str, options: CsvOptions) -> Result<CsvFile> {
    let ctx = ExecutionContext::new().with_threads(3);
    RawCsv::spool("t.csv", text.as_bytes(), options)?.infer(&ctx, |_| None)
}

#[test]
fn a_type_loses_nothing_of_any_cell() {
    use Type::{Bool, Date, Double, Int64, Null, String, Timestamp};
    for (cells, expected) in [
        (r#"|NA|n/a|Null|\N|"""#, Null),
        ("true|FALSE|NA", Bool),
        ("true|1", String),
        (r#"0|-7| 12 |"3"|+4|-9223372036854775808|NA"#, Int64),
        ("1|007", String),
        ("1.5|-00.5", String),
        ("1|+441632960000", String),
        ("1|9223372036854775808", String),
        ("1|2.5|.5|1e300|NaN|-inf|9007199254740992", Double),
        ("2.5|9007199254740993", String),
        ("2.5|9007199254740993.0", String),
        ("2.5|1e999", String),
        ("2.5|1e-999", String),
        ("2024-02-29|9999-12-31", Date),
        ("2023-02-29", String),
        ("2024-01-31|20240131", String),
        ("2024-01-31|2024-01-31 10:00|2024-01-31T10:00:00.5+02:00", Timestamp),
        ("2024-01-31T10:00:00|9999-12-31", String),
        ("2024-01-31T10:00:00.0000001", String),
        ("2016-12-31T23:59:60", String),
    ] {
        let file =
            infer(&format!("a\n{}\n", cells.replace('|', "\n")), CsvOptions::default()).unwrap();
        assert_eq!(file.schema()[0].ty, expected, "{cells}");
        assert_eq!(file.load(&ExecutionContext::new()).unwrap().len(), cells.split('|').count());
    }
}

#[test]
fn the_last_row_counts_as_much_as_the_first() {
    let text = format!("a,b,c,d\n{}2.5,x,1,7\n", "1000000,1000000,,1000000\n".repeat(100_000));
    let file = infer(&text, CsvOptions::default()).unwrap();
    let types = Vec::from_iter(file.schema().iter().map(|field| field.ty));
    assert_eq!(types, [Type::Double, Type::String, Type::Int64, Type::Int64]);
    let ragged = infer(&(text + "1,2\n"), CsvOptions::default());
    assert!(matches!(ragged, Err(Error::Csv { line: 100_003, .. })));
}

#[test]
fn a_marker_is_not_a_value() {
    let options = CsvOptions { nulls: vec!["-999".into(), "?".into()], ..CsvOptions::default() };
    let file = infer("a\ntrue\n-999\n?\n", options).unwrap();
    assert_eq!(file.schema()[0].ty, Type::Bool);
}

#[test]
fn every_column_has_a_name_of_its_own() {
    let file = infer(",a,a,a_2, ,a,column_1\n1,2,3,4,5,6,7\n", CsvOptions::default()).unwrap();
    let names = Vec::from_iter(file.schema().iter().map(|field| field.name.as_str()));
    assert_eq!(names, ["column_1_2", "a", "a_3", "a_2", "column_5", "a_4", "column_1"]);
    let table = file.load(&ExecutionContext::new()).unwrap();
    assert_eq!(table.rows().next().unwrap(), Vec::from_iter((1..=7).map(Value::Int64)));
}

#[test]
fn lines_are_skipped_whatever_ends_them() {
    for end in ["\n", "\r\n", "\r"] {
        let options = CsvOptions { skip_rows: Some(2), no_header: true, ..CsvOptions::default() };
        let text = "\"Title, unclosed\n\n1;2\n3;4\n".replace('\n', end);
        let table = infer(&text, options.clone()).unwrap().load(&ExecutionContext::new()).unwrap();
        assert_eq!(table.schema()[1].name, "column_2");
        assert_eq!(Vec::from_iter(table.rows()), [[1, 2], [3, 4]].map(|row| row.map(Value::Int64)));
        assert!(matches!(infer(&(text + "5"), options), Err(Error::Csv { line: 5, .. })));
    }
}

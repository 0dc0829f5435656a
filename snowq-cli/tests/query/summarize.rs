//! `snowq summarize`.

use super::Folder;

/// The summary of a column with these cells, after its name.
fn summary(cells: &str) -> String {
    let rows = String::from_iter(cells.split_terminator(' ').map(|cell| format!("{cell},0\n")));
    let answer = Folder::new().answer(&["summarize", "-"], &format!("v,other\n{rows}"));
    answer.lines().nth(1).unwrap().strip_prefix("v,").unwrap().to_owned()
}

#[test]
fn each_kind_of_column_is_summarized() {
    let widest = "Int64,0,2,-9223372036854775808,9223372036854775807,-0.5,█          █,";
    for (cells, expected) in [
        ("", "Null,0,0,,,,,"),
        ("NA NA", "Null,2,0,,,,,"),
        ("7", "Int64,0,1,7,7,7.0,█,"),
        ("1 1 NA 2 4", "Int64,1,3,1,4,2.0,█▄ ▄,"),
        ("-9223372036854775808 9223372036854775807", widest),
        ("0.0 -0.0 6.0 12.0", "Double,0,3,0.0,12.0,4.5,█     ▄    ▄,"),
        ("-1e308 1e308", "Double,0,2,-1e308,1e308,0.0,█          █,"),
        ("NaN -inf 1.5 1.5", "Double,0,3,-inf,NaN,NaN,█,"),
        ("inf NaN", "Double,0,2,inf,NaN,NaN,,"),
        ("2024-01-31 2024-02-02", "Date,0,2,2024-01-31,2024-02-02,,█ █,"),
        ("true false true NA", "Bool,1,2,false,true,,,\"true 50%, false 25%\""),
        ("b a b c", "String,0,3,a,c,,,b 50%"),
    ] {
        assert_eq!(summary(cells), expected, "{cells}");
    }
}

#[test]
fn a_late_cell_counts_for_the_type() {
    let cells = "1 ".repeat(100_000) + "2.5";
    assert!(summary(&cells).starts_with("Double,0,2,1.0,2.5,"));
}

#[test]
fn a_wide_file_has_a_row_for_each_column() {
    let line = |cell: fn(usize) -> String| Vec::from_iter((0..300).map(cell)).join(",") + "\n";
    let file = line(|at| format!("c\u{1b}{at}")) + &line(|at| at.to_string());
    let shown = Folder::new().answer(&["summarize", "-", "--format", "table"], &file);
    assert!(shown.starts_with("stdin: 1 row, 300 columns\n") && !shown.contains('\u{1b}'));
    assert_eq!(shown.lines().filter(|line| line.contains("Int64")).count(), 300);
}

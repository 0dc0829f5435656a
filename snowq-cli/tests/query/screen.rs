//! Tables that are fitted to a terminal.

use snowq::DynTable;
use snowq::format::Screen;
use snowq::plan::{Field, Schema, Value};

fn shown(screen: Screen, names: &[&str], rows: &[Vec<Value>]) -> String {
    let fields = names.iter().zip(&rows[0]).map(|(&name, value)| Field::nullable(name, value.ty()));
    let table = DynTable::from_rows(Schema::new(fields), rows).unwrap();
    screen.preview(table.schema(), table.blocks().iter().cloned().map(Ok)).unwrap()
}

fn at_width(width: usize) -> String {
    let rows = [
        vec![1.into(), "日本語のとても長い名前です".into(), true.into(), (1.0 / 3.0).into()],
        vec![20.into(), "null".into(), Value::Null, (-1234.5).into()],
        vec![Value::Null, Value::Null, false.into(), 1.23456789e-30.into()],
    ];
    shown(Screen { width: Some(width), has_colour: false }, &["id", "name", "ok", "share"], &rows)
}

#[test]
fn text_and_fractions_are_shortened_first() {
    let expected = r#"
   id  name               ok                share
Int64  String             Bool             Double
-----  -----------------  -----  ----------------
    1  日本語のとても長…  true       0.333333333…
   20  "null"             null   -1234.5
 null  null               false      1.23456…e-30
(3 rows)"#;
    assert_eq!(at_width(49), expected[1..]);
}

#[test]
fn columns_that_do_not_fit_are_named() {
    let shown = at_width(36);
    assert!(shown.starts_with("   id  …  ok  "), "{shown}");
    assert!(shown.ends_with("\n1 of 4 columns not shown: name"), "{shown}");
}

#[test]
fn no_line_is_wider_than_the_terminal() {
    let width_of = |line: &str| line.chars().map(|c| 1 + usize::from(c >= '\u{3000}')).sum();
    (0..8).for_each(|width| assert!(at_width(width).contains("20")));
    for width in 8..80 {
        assert!(at_width(width).lines().map(width_of).all(|used: usize| used <= width), "{width}");
    }
}

#[test]
fn colour_marks_only_what_is_not_data() {
    let screen = Screen { width: None, has_colour: true };
    let shown = shown(screen, &["a"], &[vec!["\u{202e}x".into()], vec![Value::Null]]);
    assert!(shown.contains("\n\\u{202e}x\n\x1b[2mnull\x1b[0m\n"), "{shown:?}");
}

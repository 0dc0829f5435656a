//! Summaries as a table for programs, and as text for people.

use snowq::format::Screen;
use snowq::plan::{Field, Schema, Type, Value, time};
use snowq::{DynTable, Result};

use super::column::Summary;

const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// The significant digits of a mean that people are shown.
const MEAN_DIGITS: usize = 5;
/// The most characters of a text that people are shown.
const SHOWN_CHARS: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reader {
    /// Gets exact values.
    Program,
    /// Gets the start of a long text, and a rounded mean as text.
    Person,
}

/// One row for each column.
pub fn table(rows: i64, summaries: &[Summary]) -> Result<DynTable> {
    build(rows, summaries.iter(), Reader::Program)
}

/// A table for numbers, one for times and one for the rest, since each needs room for other things.
pub fn text(screen: Screen, title: &str, rows: i64, summaries: &[Summary]) -> Result<String> {
    let [rows_word, columns_word] = [(rows, "row"), (summaries.len() as i64, "column")]
        .map(|(count, noun)| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }));
    let mut text = format!("{title}: {rows_word}, {columns_word}\n");
    let groups: [&[Type]; 3] = [
        &[Type::Int64, Type::Double],
        &[Type::Date, Type::Timestamp],
        &[Type::String, Type::Bool, Type::Null],
    ];
    for types in groups {
        let members = summaries.iter().filter(|summary| types.contains(&summary.field.ty));
        let table = build(rows, members, Reader::Person)?;
        let has_values = |&at: &usize| table.rows().any(|row| row[at] != Value::Null);
        let filled = Vec::from_iter((0..table.schema().len()).filter(has_values));
        let numbers: &[&str] = if types[0].is_number() { &["min", "max", "mean"] } else { &[] };
        if !table.is_empty() {
            text.extend([
                "\n",
                &screen.report(&table.pick(&filled), numbers, &["type", "mean", "histogram"]),
            ]);
        }
    }
    Ok(text)
}

fn build<'a>(
    rows: i64,
    summaries: impl Iterator<Item = &'a Summary>,
    reader: Reader,
) -> Result<DynTable> {
    let fields = [
        Field::required("column", Type::String),
        Field::required("type", Type::String),
        Field::required("nulls", Type::Int64),
        Field::required("distinct", Type::Int64),
        Field::nullable("min", Type::String),
        Field::nullable("max", Type::String),
        Field::nullable("mean", if reader == Reader::Person { Type::String } else { Type::Double }),
        Field::nullable("histogram", Type::String),
        Field::nullable("commonest", Type::String),
    ];
    DynTable::from_rows(
        Schema::new(fields),
        &Vec::from_iter(summaries.map(|summary| cells(summary, rows, reader))),
    )
}

/// The row for a column of `rows`.
fn cells(summary: &Summary, rows: i64, reader: Reader) -> Vec<Value> {
    let Summary { field, nulls, distinct, min, max, mean, bins, commonest } = summary;
    let chars = if reader == Reader::Person { SHOWN_CHARS } else { usize::MAX };
    let spelt = |value: &Value| Some(shortened(spell(value)?, chars));
    let mean = match mean {
        Value::Double(mean) if reader == Reader::Person => rounded(*mean).into(),
        mean => mean.clone(),
    };
    // Where every value is different, none is common.
    let common = commonest.iter().filter(|(_, count)| *count > 1 || *distinct <= 2);
    let shares = common.filter_map(|(value, count)| {
        let value = spelt(value)?;
        let value = if value.is_empty() { "\"\"" } else { &value };
        Some(format!("{value} {}", percent(*count, rows)))
    });
    let unless_empty = |text: String| (!text.is_empty()).then_some(text);
    let or_null = |text: Option<String>| text.map_or(Value::Null, Value::String);
    vec![
        field.name.as_str().into(),
        field.ty.to_string().into(),
        (*nulls).into(),
        (*distinct).into(),
        or_null(spelt(min)),
        or_null(spelt(max)),
        mean,
        or_null(unless_empty(histogram(bins))),
        or_null(unless_empty(Vec::from_iter(shares).join(", "))),
    ]
}

fn spell(value: &Value) -> Option<String> {
    Some(match value {
        Value::Null => return None,
        Value::String(text) => text.clone(),
        Value::Date(days) => time::date(*days).to_string(),
        Value::Timestamp(micros) => time::datetime(*micros).to_string(),
        plain => plain.to_string(),
    })
}

fn shortened(text: String, chars: usize) -> String {
    text.char_indices()
        .nth(chars)
        .map_or_else(|| text.clone(), |(end, _)| text[..end].to_owned() + "…")
}

/// `mean` to a few digits, or to a whole number if that is more and is not long.
fn rounded(mean: f64) -> String {
    let short = format!("{mean:.*e}", MEAN_DIGITS - 1).parse().unwrap_or(mean);
    match mean.abs() {
        0.0 | 1e-4..1e4 => short.to_string(),
        1e4..1e9 => mean.round().to_string(),
        _ => format!("{short:e}"),
    }
}

/// A share that is rounded neither to none nor to all.
fn percent(count: i64, rows: i64) -> String {
    match (100.0 * count as f64 / rows as f64).round() {
        0.0 => "<1%".to_owned(),
        100.0 if count < rows => ">99%".to_owned(),
        share => format!("{share}%"),
    }
}

/// A bar for each bin. Only an empty bin is blank.
fn histogram(bins: &[i64]) -> String {
    let tallest = bins.iter().copied().max().unwrap_or(0).max(1) as u64;
    let eighths = |&rows: &i64| (rows as u64 * 8).div_ceil(tallest) as usize;
    bins.iter().map(|rows| BARS[eighths(rows)]).collect()
}

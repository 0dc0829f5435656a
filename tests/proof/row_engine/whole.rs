//! The steps that work on a table as a whole: `sort`, `limit`, `offset`, `distinct` and `concat`.

use std::cmp::Ordering;
use std::collections::HashSet;

use snowq::plan::Value;

use super::expr::Typed;
use super::function::wider;
use super::step::{Outputs, select};
use super::value::Key;
use super::{Failure, Relation, Row, order};

/// The columns that are not hidden.
fn visible(input: &Relation) -> Outputs {
    let shown = input.columns.iter().zip(&input.labels).filter(|(_, label)| !label.is_hidden);
    shown.map(|((key, ty), _)| (key.clone(), Typed::column(key.clone(), *ty))).collect()
}

fn whole_row(columns: &Outputs, row: &Row) -> Key {
    Key(columns.iter().map(|(key, _)| row[key].clone()).collect())
}

/// The order of two rows, given their values of `keys`.
pub fn compare(a: &[Value], b: &[Value], keys: &[(Typed, bool)]) -> Ordering {
    let each = a.iter().zip(b).zip(keys).map(|((a, b), (_, descends))| {
        let has_null = *a == Value::Null || *b == Value::Null;
        if *descends && !has_null { order(b, a) } else { order(a, b) }
    });
    each.fold(Ordering::Equal, Ordering::then)
}

/// Each key comes with whether it descends. The result has an order if the input has one, or if
/// only equal rows tie.
pub fn sort<'a>(input: Relation<'a>, keys: &[(Typed, bool)]) -> Relation<'a> {
    let shown = visible(&input);
    let keyed = input.rows.map(|row| {
        let row = row.map_err(|failure| failure.fault)?;
        Ok((keys.iter().map(|(key, _)| key.value(&row)).collect::<Result<_, _>>()?, row))
    });
    let compare = |a: &Vec<Value>, b: &Vec<Value>| compare(a, b, keys);
    let (is_ordered, rows) = match keyed.collect::<Result<Vec<(Vec<Value>, Row)>, _>>() {
        Ok(mut all) => {
            all.sort_by(|a, b| compare(&a.0, &b.0));
            let is_ordered = input.is_ordered
                || all.array_windows().all(|[a, b]| {
                    compare(&a.0, &b.0).is_ne()
                        || whole_row(&shown, &a.1) == whole_row(&shown, &b.1)
                });
            (is_ordered, all.into_iter().map(|(_, row)| Ok(row)).collect())
        }
        Err(fault) => (true, vec![Err(Failure { fault, is_first: false })]),
    };
    Relation { is_ordered, rows: Box::new(rows.into_iter()), ..input }
}

/// Skips `offset` rows, and pulls no more than `count` after them.
pub fn slice(input: Relation<'_>, offset: usize, count: usize) -> Relation<'_> {
    assert!(input.is_ordered, "the language does not say which of these rows come first");
    let kept = input.rows.enumerate().filter(move |(at, row)| *at >= offset || row.is_err());
    Relation { rows: Box::new(kept.map(|(_, row)| row).take(count)), ..input }
}

pub fn distinct(input: Relation<'_>) -> Relation<'_> {
    let (shown, mut seen) = (visible(&input), HashSet::new());
    let labels = input.labels.iter().filter(|label| !label.is_hidden).cloned().collect();
    let input = select(input, shown.clone());
    let rows = input.rows.filter(move |row| match row {
        Ok(row) => seen.insert(whole_row(&shown, row)),
        Err(_) => true,
    });
    Relation { labels, ..Relation::new(input.columns, false, rows) }
}

pub fn concat<'a>(first: Relation<'a>, second: Relation<'a>) -> Relation<'a> {
    let [first, second] = [first, second].map(Relation::settled);
    let ty = |side: &Relation, name: &str| {
        side.columns.iter().find(|(own, _)| **own == *name).expect("a column of both").1
    };
    let [ours, theirs] = [&first, &second].map(|side| {
        let widened = first.columns.iter().map(|(name, own)| {
            let column = Typed::column(name.clone(), ty(side, name));
            (name.clone(), column.widened(wider(*own, ty(&second, name))))
        });
        widened.collect()
    });
    let (first, second) = (select(first, ours), select(second, theirs));
    let is_ordered = first.is_ordered && second.is_ordered;
    Relation::new(first.columns, is_ordered, first.rows.chain(second.rows))
}

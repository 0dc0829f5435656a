//! Window functions: each becomes a column before its step, worked out frame by frame.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use snowq::plan::definition::{Expr, Name, Output, Reference, StepKind};
use snowq::plan::{Location, Type, Value};

use super::expr::{Constants, Scope, Typed};
use super::names::Label;
use super::value::Key;
use super::whole::compare;
use super::{Failure, Relation, Row, aggregate, step};

const WINDOWS: [&str; 9] =
    ["over", "order_by", "rows", "row_number", "rank", "dense_rank", "lag", "lead", "cum_sum"];

/// Gives `input` a column for each window in `step`, and makes the step read those. Says which.
pub fn lift<'a>(
    step: &mut StepKind,
    input: &mut Relation<'a>,
    constants: Constants,
) -> Vec<Reference> {
    let mut added = Vec::new();
    let mut lift = |expr: &mut Expr| replace(expr, input, constants, &mut added);
    match step {
        StepKind::Filter(predicate) => lift(predicate),
        StepKind::Select(all) | StepKind::Derive(all) => {
            all.iter_mut().for_each(|o| lift(&mut o.value))
        }
        StepKind::Sort(keys) => keys.iter_mut().for_each(|key| lift(&mut key.value)),
        _ => {}
    }
    added
}

fn replace(
    expr: &mut Expr,
    input: &mut Relation,
    constants: Constants,
    added: &mut Vec<Reference>,
) {
    let Expr::Call(name, arguments) = expr else { return };
    if !WINDOWS.contains(&name.text.as_str()) {
        return arguments.iter_mut().for_each(|part| replace(part, input, constants, added));
    }
    let (mut inner, mut clauses) = (expr.clone(), HashMap::new());
    while let Expr::Call(name, arguments) = &mut inner {
        let is_clause = WINDOWS[..3].contains(&name.text.as_str());
        let own = &mut arguments[usize::from(is_clause)..];
        own.iter_mut().for_each(|part| replace(part, input, constants, added));
        if !is_clause {
            break;
        }
        clauses.insert(name.text.clone(), own.to_vec());
        inner = arguments.remove(0);
    }
    let scope = Scope { columns: &input.columns, labels: &input.labels, constants };
    let key: Arc<str> = format!("\0window{}", added.len()).into();
    let rows = input.rows.by_ref().collect::<Result<Vec<_>, _>>();
    let (ty, function) = function(&inner, clauses.get("rows"), scope);
    let rows = rows.and_then(|rows| extended(rows, &key, &clauses, &function, scope));
    input.rows = match rows {
        Ok(rows) => Box::new(rows.into_iter().map(Ok)),
        Err(failure) => Box::new([Err(Failure { is_first: false, ..failure })].into_iter()),
    };
    drop(function);
    input.columns.push((key.clone(), ty));
    input.labels.push(Label::new(key.clone()));
    let name = Name { text: key.to_string(), location: Location::default() };
    added.push(Reference { table: None, name: name.clone() });
    *expr = Expr::Reference(Reference { table: None, name });
}

/// The values for one partition, given its rows in order with their order keys.
type Function<'f> = Box<dyn Fn(&[(Vec<Value>, &Row)]) -> Result<Vec<Value>, Failure> + 'f>;

fn value(typed: &Typed, row: &Row) -> Result<Value, Failure> {
    typed.value(row).map_err(|fault| Failure { fault, is_first: false })
}

fn extended(
    mut rows: Vec<Row>,
    column: &Arc<str>,
    clauses: &HashMap<String, Vec<Expr>>,
    function: &Function,
    scope: Scope,
) -> Result<Vec<Row>, Failure> {
    let keys = |clause: &str| -> Vec<(Typed, bool)> {
        let key = |key: &Expr| match key.call_of("desc") {
            Some([key]) => (scope.resolve(key), true),
            _ => (scope.resolve(key), false),
        };
        clauses.get(clause).into_iter().flatten().map(key).collect()
    };
    let values = |keys: &[(Typed, bool)], row| -> Result<Vec<Value>, Failure> {
        keys.iter().map(|(key, _)| value(key, row)).collect()
    };
    let (over, order) = (keys("over"), keys("order_by"));
    let mut partitions = HashMap::<Key, Vec<_>>::new();
    for (at, row) in rows.iter().enumerate() {
        partitions
            .entry(Key(values(&over, row)?))
            .or_default()
            .push((at, (values(&order, row)?, row)));
    }
    let mut results = Vec::new();
    for mut partition in partitions.into_values() {
        partition.sort_by(|(_, a), (_, b)| compare(&a.0, &b.0, &order));
        let (numbers, partition): (Vec<_>, Vec<_>) = partition.into_iter().unzip();
        results.extend(numbers.into_iter().zip(function(&partition)?));
    }
    results.into_iter().for_each(|(at, value)| _ = rows[at].insert(column.clone(), value));
    Ok(rows)
}

fn function<'f>(call: &Expr, frame: Option<&Vec<Expr>>, scope: Scope<'f>) -> (Type, Function<'f>) {
    let Expr::Call(name, arguments) = call else { panic!("{call:?} is no function") };
    let number = |expr: &Expr| match scope.resolve(expr).value(&Row::new()) {
        Ok(Value::Int64(number)) => Some(i128::from(number)),
        _ => None,
    };
    let (call, [first, last]) = match name.text.as_str() {
        kind @ ("row_number" | "rank" | "dense_rank") => {
            return (Type::Int64, ranks(kind.to_owned()));
        }
        kind @ ("lag" | "lead") => {
            let rows = arguments.get(1).and_then(number).unwrap_or(1);
            let typed = scope.resolve(&arguments[0]);
            return (typed.ty, shift(typed, if kind == "lag" { -rows } else { rows }));
        }
        "cum_sum" => {
            let sum = Name { text: "sum".to_owned(), ..*name };
            (Expr::Call(sum, arguments.clone()), [None, Some(0)])
        }
        _ => (call.clone(), [0, 1].map(|end| number(&frame?[end]))),
    };
    let output = [Output { name: name.clone(), value: call }];
    let ty = aggregate::split(&[], &output, scope).1[0].1.ty;
    let of_rows = move |rows: &[(Vec<Value>, &Row)]| {
        let (grouping, outputs) = aggregate::split(&[], &output, scope);
        let rows = Relation::new(scope.columns.clone(), true, rows.iter().map(|r| Ok(r.1.clone())));
        let row = step::select(grouping.apply(rows), outputs).rows.next().expect("one row")?;
        Ok(row.into_values().next().expect("one column"))
    };
    let function = move |rows: &[(Vec<Value>, &Row)]| {
        let (len, mut results) = (rows.len() as i128, Vec::<(Range<usize>, Value)>::new());
        for at in 0..len {
            let start = first.map_or(0, |first| at + first).clamp(0, len);
            let end = last.map_or(len, |last| at + last + 1).clamp(start, len);
            let frame = start as usize..end as usize;
            let known =
                results.last().filter(|known| known.0 == frame).map(|known| known.1.clone());
            results.push((frame.clone(), known.map_or_else(|| of_rows(&rows[frame]), Ok)?));
        }
        Ok(results.into_iter().map(|result| result.1).collect())
    };
    (ty, Box::new(function))
}

fn ranks<'f>(kind: String) -> Function<'f> {
    Box::new(move |rows| {
        let mut ranks = Vec::new();
        for (tied, dense) in rows.chunk_by(|a, b| Key(a.0.clone()) == Key(b.0.clone())).zip(1..) {
            let before = ranks.len() as i64;
            ranks.extend((1..=tied.len() as i64).map(|among| match kind.as_str() {
                "row_number" => Value::Int64(before + among),
                "rank" => Value::Int64(before + 1),
                _ => Value::Int64(dense),
            }));
        }
        Ok(ranks)
    })
}

fn shift<'f>(typed: Typed, by: i128) -> Function<'f> {
    Box::new(move |rows| {
        let all = rows.iter().map(|row| value(&typed, row.1)).collect::<Result<Vec<_>, _>>()?;
        let other = |at: usize| all.get(usize::try_from(at as i128 + by).ok()?).cloned();
        Ok((0..all.len()).map(|at| other(at).unwrap_or(Value::Null)).collect())
    })
}

//! What can be known about dates and timestamps before a query runs.

use super::Result;
use crate::calendar::{self, Period};
use crate::definition::{self, Name};
use crate::diagnostic::{quoted, suggest};
use crate::{Diagnostic, Expr, ExprKind, Location, Type, Value, time};

/// The value of `date("..")` or `timestamp("..")`.
pub fn literal(name: &Name, written: &[definition::Expr], arguments: &[Expr]) -> Result<Expr> {
    let is_date = name.text == "date";
    let example = if is_date { "2024-01-31" } else { "2024-01-31T10:00:00" };
    let hint = format!("write `{}(\"{example}\")`", name.text);
    let [Expr { kind: ExprKind::Literal(Value::String(text)), .. }] = arguments else {
        let message = format!("`{}` takes text in quotes", name.text);
        let is_text = matches!(arguments, [text] if text.ty == Type::String);
        let other =
            if is_text { "`x.parse_date(\"%Y-%m-%d\")`" } else { "`date(year, month, day)`" };
        let hint = if is_date { format!("{hint} or {other}") } else { hint };
        return Err(Diagnostic::new(name.location, message).hint(hint));
    };
    let value = if is_date {
        time::parse_date(text.as_bytes()).map(Value::Date)
    } else {
        time::parse_timestamp(text.as_bytes()).map(Value::Timestamp)
    };
    value.map(Expr::literal).ok_or_else(|| {
        Diagnostic::new(written[0].location(), format!("{text:?} is not a {}", name.text))
            .hint(hint)
    })
}

/// The unit that `argument` names.
pub fn unit(argument: &Expr, location: Location) -> Result<&'static str> {
    let units = Period::ALL.map(|(unit, _)| unit);
    let ExprKind::Literal(Value::String(text)) = &argument.kind else {
        return Err(Diagnostic::new(location, "`trunc` takes a unit in quotes")
            .hint("write `x.trunc(\"month\")`"));
    };
    units.into_iter().find(|unit| unit == text).ok_or_else(|| {
        Diagnostic::new(location, format!("there is no unit named {}", quoted(text)))
            .hint(suggest(text, "units", units))
    })
}

/// Refuses a format in quotes that no date can be read by.
pub fn format(argument: &Expr, location: Location) -> Result<()> {
    super::text::within_limit(argument, location)?;
    match &argument.kind {
        ExprKind::Literal(Value::String(text)) if !time::is_date_format(text) => {
            Err(Diagnostic::new(location, format!("{text:?} is not a format for dates"))
                .hint("give at least a year, as in \"%d/%m/%Y\""))
        }
        _ => Ok(()),
    }
}

/// `call` as a literal, if it makes or moves a date from literals alone. Rewrites can then see that
/// it does not fail.
pub fn fold(call: Expr, location: Location) -> Result<Expr> {
    let ExprKind::Call(function, arguments) = &call.kind else { return Ok(call) };
    let stored = |argument: &Expr| match argument.kind {
        ExprKind::Literal(Value::Int64(n) | Value::Date(n) | Value::Timestamp(n)) => Some(n),
        _ => None,
    };
    let values: Option<Vec<_>> = arguments.iter().map(stored).collect();
    let result = match (function.scalar, values.as_deref(), &function.constants[..]) {
        ("shift", Some(&[value, count]), &[per_day, days, months]) => {
            calendar::shift(value, count, [per_day, days, months])
        }
        ("advance", Some(&[value, count]), &[micros]) => calendar::advance(value, count, micros),
        ("make_date", Some(&[year, month, day]), _) => {
            let mistake = || {
                let message = format!("no date has year {year}, month {month} and day {day}");
                Diagnostic::new(location, message).hint("write `date(2024, 1, 31)`")
            };
            Some(calendar::join(year, month, day).ok_or_else(mistake)?)
        }
        _ => None,
    };
    let value = if call.ty == Type::Date { Value::Date } else { Value::Timestamp };
    Ok(result.map_or(call, |stored| Expr::literal(value(stored))))
}

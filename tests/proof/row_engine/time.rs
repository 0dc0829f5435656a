//! The functions of dates and timestamps, by way of `jiff`.

use jiff::civil::{Date, DateTime, date};
use jiff::tz::Offset;
use jiff::{SignedDuration, Span};
use snowq::plan::Type;
use snowq::plan::Value::{self, Int64};

use super::Fault;
use super::function::{Outcome, Strict};

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

/// The type and the meaning of `name` for arguments of these types, if it is one of these.
pub fn function(name: &str, types: &[Type]) -> Option<(Type, Strict)> {
    Some(match (name, types) {
        ("date" | "timestamp", [Type::String]) => return None,
        ("date", [_]) => (Type::Date, |a| store(civil(&a[0]), Type::Date)),
        ("date", _) => (Type::Date, from_parts),
        ("timestamp", _) => (Type::Timestamp, |a| store(civil(&a[0]), Type::Timestamp)),
        ("parse_date", _) => (Type::Date, parse_date),
        ("try_parse_date", _) => (Type::Date, |a| parse_date(a).or(Ok(Value::Null))),
        ("sub", [Type::Date, _]) => {
            (Type::Int64, |a| Ok(Int64(civil(&a[0]).duration_since(civil(&a[1])).as_hours() / 24)))
        }
        ("year", _) => (Type::Int64, |a| Ok(Int64(civil(&a[0]).year().into()))),
        ("month", _) => (Type::Int64, |a| Ok(Int64(civil(&a[0]).month().into()))),
        ("day", _) => (Type::Int64, |a| Ok(Int64(civil(&a[0]).day().into()))),
        ("hour", _) => (Type::Int64, |a| Ok(Int64(civil(&a[0]).hour().into()))),
        ("minute", _) => (Type::Int64, |a| Ok(Int64(civil(&a[0]).minute().into()))),
        ("second", _) => (Type::Int64, |a| Ok(Int64(civil(&a[0]).second().into()))),
        ("as_second", _) => {
            (Type::Int64, |a| Ok(Int64(civil(&a[0]).duration_since(EPOCH).as_secs())))
        }
        ("weekday", _) => {
            (Type::Int64, |a| Ok(Int64(civil(&a[0]).weekday().to_monday_one_offset().into())))
        }
        ("trunc", _) => (types[0], trunc),
        ("add_days", _) => (types[0], |a| shift(a, Span::try_days, 1)),
        ("sub_days", _) => (types[0], |a| shift(a, Span::try_days, -1)),
        ("add_months", _) => (types[0], |a| shift(a, Span::try_months, 1)),
        ("sub_months", _) => (types[0], |a| shift(a, Span::try_months, -1)),
        ("add_years", _) => (types[0], |a| shift(a, Span::try_years, 1)),
        ("sub_years", _) => (types[0], |a| shift(a, Span::try_years, -1)),
        ("add_hours", _) => (Type::Timestamp, |a| advance(a, 3600)),
        ("sub_hours", _) => (Type::Timestamp, |a| advance(a, -3600)),
        ("add_minutes", _) => (Type::Timestamp, |a| advance(a, 60)),
        ("sub_minutes", _) => (Type::Timestamp, |a| advance(a, -60)),
        ("add_seconds", _) => (Type::Timestamp, |a| advance(a, 1)),
        ("sub_seconds", _) => (Type::Timestamp, |a| advance(a, -1)),
        _ => return None,
    })
}

/// A Timestamp, or a Date as its midnight.
pub fn civil(value: &Value) -> DateTime {
    match *value {
        Value::Date(days) => EPOCH + SignedDuration::from_hours(days * 24),
        Value::Timestamp(micros) => EPOCH + SignedDuration::from_micros(micros),
        _ => panic!("{value:?} is not a time"),
    }
}

fn parse_date(arguments: &[Value]) -> Outcome {
    let [Value::String(text), Value::String(format)] = arguments else { panic!("{arguments:?}") };
    store(Date::strptime(format, text).or(Err(Fault::NotInFormat))?.into(), Type::Date)
}

pub fn store(time: DateTime, ty: Type) -> Outcome {
    if ty == Type::Date {
        return Ok(Value::Date(time.date().duration_since(EPOCH.date()).as_hours() / 24));
    }
    let instant = Offset::UTC.to_timestamp(time).or(Err(Fault::TimeOutOfRange))?;
    Ok(Value::Timestamp(instant.as_microsecond()))
}

fn from_parts(parts: &[Value]) -> Outcome {
    let &[Int64(year), Int64(month), Int64(day)] = parts else { panic!("{parts:?}") };
    let made =
        || Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok();
    store(made().ok_or(Fault::NoSuchDate)?.into(), Type::Date)
}

fn shift(
    arguments: &[Value],
    span: fn(Span, i64) -> Result<Span, jiff::Error>,
    sign: i64,
) -> Outcome {
    let [value, Int64(count)] = arguments else { panic!("{arguments:?}") };
    let moved = span(Span::new(), *count).and_then(|span| civil(value).checked_add(span * sign));
    store(moved.or(Err(Fault::TimeOutOfRange))?, value.ty())
}

fn advance(arguments: &[Value], seconds: i64) -> Outcome {
    let [value, Int64(count)] = arguments else { panic!("{arguments:?}") };
    // A Date becomes a Timestamp first, which the last day cannot.
    store(civil(value), Type::Timestamp)?;
    let length = SignedDuration::from_secs(count.saturating_mul(seconds));
    store(civil(value).checked_add(length).or(Err(Fault::TimeOutOfRange))?, Type::Timestamp)
}

fn trunc(arguments: &[Value]) -> Outcome {
    let [value, Value::String(unit)] = arguments else { panic!("{arguments:?}") };
    let time = civil(value);
    let day = time.date();
    let start = match unit.as_str() {
        "year" => day.first_of_year().into(),
        "quarter" => date(day.year(), day.month() - (day.month() - 1) % 3, 1).into(),
        "month" => day.first_of_month().into(),
        "week" => (day - Span::new().days(day.weekday().to_monday_zero_offset())).into(),
        "day" => day.into(),
        "hour" => day.at(time.hour(), 0, 0, 0),
        "minute" => day.at(time.hour(), time.minute(), 0, 0),
        _ => day.at(time.hour(), time.minute(), time.second(), 0),
    };
    store(start, value.ty())
}

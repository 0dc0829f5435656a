//! Conversions between stored dates and timestamps, which are integers, and `jiff`'s types.

use std::ops::RangeInclusive;

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

/// Microseconds in a day.
pub const DAY: i64 = 86_400_000_000;

/// The days that a Date can hold: the years -9999 to 9999.
pub const DAYS: RangeInclusive<i64> = -4_371_587..=2_932_896;

/// The microseconds that a Timestamp can hold, which are those of [`jiff::Timestamp`].
pub const MICROS: RangeInclusive<i64> = -377_705_023_201_000_000..=253_402_207_200_000_000;

const EPOCH: Date = Date::constant(1970, 1, 1);

/// The stored form of a date.
#[inline]
pub fn days(date: Date) -> i64 {
    date.duration_since(EPOCH).as_hours() / 24
}

/// The date of a stored value. One outside [`DAYS`] gives the nearest date.
#[inline]
pub fn date(days: i64) -> Date {
    EPOCH.saturating_add(SignedDuration::from_hours(days.clamp(*DAYS.start(), *DAYS.end()) * 24))
}

/// The instant of a stored timestamp. One outside [`MICROS`] gives the nearest instant.
#[inline]
pub fn timestamp(micros: i64) -> Timestamp {
    let nearest = if micros < 0 { Timestamp::MIN } else { Timestamp::MAX };
    Timestamp::from_microsecond(micros).unwrap_or(nearest)
}

/// The UTC date and time of a stored timestamp. Its `Display` is how SnowQ writes timestamps.
#[inline]
pub fn datetime(micros: i64) -> DateTime {
    Offset::UTC.to_datetime(timestamp(micros))
}

/// Reads an ISO 8601 date with no time of day.
pub fn parse_date(text: &[u8]) -> Option<i64> {
    let pieces = Pieces::parse(text).ok()?;
    pieces.time().is_none().then(|| days(pieces.date()))
}

/// Reads a date in a `strptime` format. A year alone, or a year and a month, is its first day.
pub fn parse_date_as(text: &str, format: &str) -> Option<i64> {
    let parts = BrokenDownTime::parse(format, text).ok()?;
    let week = parts.iso_week().or(parts.monday_based_week()).or(parts.sunday_based_week());
    let is_finer = parts.day().or(week).is_some() || parts.day_of_year().is_some();
    let date = match parts.year() {
        Some(year) if !is_finer => Date::new(year, parts.month().unwrap_or(1), 1),
        _ => parts.to_date(),
    };
    date.ok().map(days)
}

/// Whether [`parse_date_as`] can read what `format` writes.
pub fn is_date_format(format: &str) -> bool {
    let sample = BrokenDownTime::from(Timestamp::UNIX_EPOCH);
    sample.to_string(format).is_ok_and(|text| parse_date_as(&text, format).is_some())
}

/// Reads an ISO 8601 date and time, in UTC unless it has an offset. A date alone is its midnight.
///
/// Digits finer than a microsecond, and a zone name with no offset, are refused.
pub fn parse_timestamp(text: &[u8]) -> Option<i64> {
    let pieces = Pieces::parse(text).ok()?;
    let time = pieces.time().unwrap_or_default();
    let offset = match pieces.to_numeric_offset() {
        None if pieces.time_zone_annotation().is_some() => return None,
        offset => offset.unwrap_or(Offset::UTC),
    };
    let micros = offset.to_timestamp(pieces.date().to_datetime(time)).ok()?.as_microsecond();
    (time.nanosecond() == 0 && MICROS.contains(&micros)).then_some(micros)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_those_of_jiff() {
        assert_eq!(days(Date::MIN)..=days(Date::MAX), DAYS);
        assert_eq!(timestamp(*MICROS.start()).as_microsecond(), *MICROS.start());
        assert_eq!(timestamp(*MICROS.end()).as_microsecond(), *MICROS.end());
    }

    #[test]
    fn parsing_loses_nothing() {
        assert_eq!(parse_date(b"1970-01-31"), Some(30));
        assert_eq!(parse_date(b"1970-01-31T10:00"), None);
        assert_eq!(parse_timestamp(b"1970-01-01 01:00:00.5+01:00"), Some(500_000));
        assert_eq!(parse_timestamp(b"1970-01-01T00:00:00.0000001"), None);
    }
}

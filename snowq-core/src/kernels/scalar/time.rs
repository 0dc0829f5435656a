//! Dates and timestamps. `PER_DAY` tells them apart: it is what a day adds to the stored value.

use snowq_plan::calendar::{self, HOUR, MINUTE, Period, SECOND};
use snowq_plan::time::{DAY, MICROS};

use crate::kernels::{Fault, Lane};

#[inline(always)]
pub fn make_date(year: i64, month: i64, day: i64) -> Lane<i64> {
    Lane::or_fault(calendar::join(year, month, day), Fault::NoSuchDate)
}

#[inline(always)]
pub fn date_of(timestamp: i64) -> i64 {
    timestamp.div_euclid(DAY)
}

#[inline(always)]
pub fn midnight(date: i64) -> i64 {
    date.wrapping_mul(DAY)
}

#[inline(always)]
pub fn timestamp_of(date: i64) -> Lane<i64> {
    in_range(midnight(date))
}

#[inline(always)]
pub(crate) fn in_range(timestamp: i64) -> Lane<i64> {
    Lane::checked((timestamp, !MICROS.contains(&timestamp)), Fault::TimeOutOfRange)
}

#[inline(always)]
pub fn shift<const PER_DAY: i64, const DAYS: i64, const MONTHS: i64>(
    value: i64,
    count: i64,
) -> Lane<i64> {
    Lane::or_fault(calendar::shift(value, count, [PER_DAY, DAYS, MONTHS]), Fault::TimeOutOfRange)
}

#[inline(always)]
pub fn advance<const STEP: i64>(timestamp: i64, count: i64) -> Lane<i64> {
    Lane::or_fault(calendar::advance(timestamp, count, STEP), Fault::TimeOutOfRange)
}

#[inline(always)]
pub fn days_between(later: i64, earlier: i64) -> i64 {
    later.wrapping_sub(earlier)
}

#[inline(always)]
pub fn year<const PER_DAY: i64>(value: i64) -> i64 {
    calendar::split(value.div_euclid(PER_DAY)).0
}

#[inline(always)]
pub fn month<const PER_DAY: i64>(value: i64) -> i64 {
    calendar::split(value.div_euclid(PER_DAY)).1
}

#[inline(always)]
pub fn day<const PER_DAY: i64>(value: i64) -> i64 {
    calendar::split(value.div_euclid(PER_DAY)).2
}

#[inline(always)]
pub fn weekday<const PER_DAY: i64>(value: i64) -> i64 {
    calendar::weekday(value.div_euclid(PER_DAY))
}

#[inline(always)]
pub fn hour(timestamp: i64) -> i64 {
    timestamp.rem_euclid(DAY) / HOUR
}

#[inline(always)]
pub fn minute(timestamp: i64) -> i64 {
    timestamp.rem_euclid(HOUR) / MINUTE
}

#[inline(always)]
pub fn second(timestamp: i64) -> i64 {
    timestamp.rem_euclid(MINUTE) / SECOND
}

/// Rounds towards 1970, as `jiff` does.
#[inline(always)]
pub fn as_second(timestamp: i64) -> i64 {
    timestamp / SECOND
}

#[inline(always)]
pub fn trunc_date<const PERIOD: usize>(date: i64) -> i64 {
    const { Period::ALL[PERIOD].1 }.first_day(date)
}

#[inline(always)]
pub fn trunc_timestamp<const PERIOD: usize>(timestamp: i64) -> Lane<i64> {
    in_range(const { Period::ALL[PERIOD].1 }.start(timestamp))
}

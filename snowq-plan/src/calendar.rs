//! Arithmetic on stored dates and timestamps, in the proleptic Gregorian calendar.
//!
//! Kernels inline these functions and call them for null rows too. So they accept any value without
//! panicking, have no branches, and divide in 32 bits, which vectorises.

use crate::time::{DAY, DAYS, MICROS};

/// The year in whose March the count of days starts. It begins a cycle and precedes every Date, and
/// years that start in March have their leap day last.
const FIRST_YEAR: i64 = -10_000;
/// The days from then to 1970-01-01.
const EPOCH: u32 = 4_371_893;
const DAYS_IN_400_YEARS: u32 = 146_097;
const DAYS_IN_4_YEARS: u32 = 1_461;

/// The year, month and day of a Date.
#[inline(always)]
pub fn split(date: i64) -> (i64, i64, i64) {
    // Counted in quarters of a day, centuries and then years have equal lengths.
    let quarters = (date as u32).wrapping_add(EPOCH) << 2 | 3;
    let (century, quarters) = (quarters / DAYS_IN_400_YEARS, (quarters % DAYS_IN_400_YEARS) | 3);
    let (year, day) = (quarters / DAYS_IN_4_YEARS, quarters % DAYS_IN_4_YEARS / 4);
    let from_march = (5 * day + 2) / 153;
    let is_next_year = u32::from(from_march >= 10);
    (
        FIRST_YEAR + i64::from(100 * century + year + is_next_year),
        (from_march + 3 - 12 * is_next_year).into(),
        (day - days_before(from_march) + 1).into(),
    )
}

/// The days in the first `months` from March. Every five of them have 153.
#[inline(always)]
fn days_before(months: u32) -> u32 {
    (153 * months + 2) / 5
}

/// The months from January of [`FIRST_YEAR`].
#[inline(always)]
fn month_number(year: i64, month: i64) -> i64 {
    year.wrapping_sub(FIRST_YEAR).wrapping_mul(12).wrapping_add(month).wrapping_sub(1)
}

/// The first day of the month with this number. For one that has no Date, it is outside [`DAYS`].
#[inline(always)]
fn month_start(number: i64) -> i64 {
    let from_march = number.clamp(2, 1 << 20) as u32 - 2;
    let years = from_march / 12;
    let leap_days = years / 4 - years / 100 + years / 400;
    i64::from(365 * years + leap_days + days_before(from_march % 12)) - i64::from(EPOCH)
}

/// The Date with this year, month and day, if there is one.
#[inline(always)]
pub fn join(year: i64, month: i64, day: i64) -> Option<i64> {
    let number = month_number(year, month);
    let date = (month_start(number) - 1).wrapping_add(day);
    let is_month = (-9999..=9999).contains(&year) & (1..=12).contains(&month);
    let is_day = (1..=31).contains(&day) & (date < month_start(number.wrapping_add(1)));
    (is_month & is_day).then_some(date)
}

/// From 1 for a Monday to 7 for a Sunday.
#[inline(always)]
pub fn weekday(date: i64) -> i64 {
    // The count starts on a Wednesday.
    ((date as u32).wrapping_add(EPOCH + 2) % 7 + 1).into()
}

/// Moves `value` by `count` steps, each of some `days` or else of some `months`, unless that leaves
/// its type's range. `per_day` is 1 for a Date and [`DAY`] for a Timestamp.
///
/// A day that the new month lacks becomes that month's last.
#[inline(always)]
pub fn shift(value: i64, count: i64, [per_day, days, months]: [i64; 3]) -> Option<i64> {
    // More steps than this leave the range anyway, and might overflow.
    let count = count.clamp(-(1 << 23), 1 << 23);
    let moved = if months == 0 {
        count * days
    } else {
        let date = value.div_euclid(per_day);
        let (year, month, day) = split(date);
        let number = month_number(year, month) + count * months;
        let target = (month_start(number) + day).min(month_start(number + 1)) - 1;
        target.wrapping_sub(date)
    };
    let result = value.wrapping_add(moved.wrapping_mul(per_day));
    if per_day == 1 { DAYS } else { MICROS }.contains(&result).then_some(result)
}

/// Moves `timestamp` by `count` steps, each of some `micros`, unless that leaves its type's range.
#[inline(always)]
pub fn advance(timestamp: i64, count: i64, micros: i64) -> Option<i64> {
    // More steps than this leave the range anyway, and might overflow.
    let most = (1 << 60) / micros.abs();
    Some(timestamp.wrapping_add(count.clamp(-most, most) * micros)).filter(|at| MICROS.contains(at))
}

/// A length of time that `trunc` rounds down to.
#[derive(Clone, Copy, Debug)]
pub enum Period {
    /// This many months, counted from January.
    Months(u32),
    /// Monday to Sunday.
    Week,
    /// This many microseconds, which divide a day.
    Micros(i64),
}

/// Microseconds in a second.
pub const SECOND: i64 = 1_000_000;
/// Microseconds in a minute.
pub const MINUTE: i64 = 60 * SECOND;
/// Microseconds in an hour.
pub const HOUR: i64 = 60 * MINUTE;

impl Period {
    /// Every period, with its name in a query.
    pub const ALL: [(&str, Period); 8] = [
        ("year", Period::Months(12)),
        ("quarter", Period::Months(3)),
        ("month", Period::Months(1)),
        ("week", Period::Week),
        ("day", Period::Micros(DAY)),
        ("hour", Period::Micros(HOUR)),
        ("minute", Period::Micros(MINUTE)),
        ("second", Period::Micros(SECOND)),
    ];

    /// The first day of the period that `date` is in. The first Date starts every period.
    #[inline(always)]
    pub fn first_day(self, date: i64) -> i64 {
        match self {
            Period::Months(length) => {
                let (year, month, _) = split(date);
                month_start((month_number(year, month) as u32 / length * length).into())
            }
            Period::Week => date.wrapping_sub(weekday(date) - 1),
            Period::Micros(_) => date,
        }
    }

    /// The start of the period that `timestamp` is in, which may be before the first Timestamp.
    #[inline(always)]
    pub fn start(self, timestamp: i64) -> i64 {
        match self {
            Period::Micros(length) => timestamp.wrapping_sub(timestamp.rem_euclid(length)),
            _ => self.first_day(timestamp.div_euclid(DAY)).wrapping_mul(DAY),
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Span;
    use jiff::civil::Date;

    use super::*;
    use crate::time;

    #[test]
    fn every_date_has_the_parts_that_jiff_gives() {
        let dates = std::iter::successors(Some(Date::MIN), |date| date.tomorrow().ok());
        for (stored, date) in DAYS.zip(dates) {
            let (year, month, day) = (date.year().into(), date.month().into(), date.day().into());
            assert_eq!(split(stored), (year, month, day));
            assert_eq!(weekday(stored), i64::from(date.weekday().to_monday_one_offset()));
            if day == 1 {
                let length = i64::from(date.days_in_month());
                let joined = [0, 1, length, length + 1].map(|day| join(year, month, day));
                assert_eq!(joined, [None, Some(stored), Some(stored + length - 1), None]);
            }
        }
    }

    #[test]
    fn months_are_added_as_jiff_adds_them() {
        let ends = DAYS.take(70).chain(DAYS.rev().take(70));
        for date in DAYS.step_by(1009).chain(ends) {
            for count in [-239_976, -1200, -13, -1, 0, 1, 2, 12, 48, 239_976] {
                let expected = time::date(date).checked_add(Span::new().months(count));
                assert_eq!(shift(date, count, [1, 0, 1]), expected.ok().map(time::days));
            }
        }
    }

    #[test]
    fn extreme_values_do_not_panic_and_extreme_counts_have_no_result() {
        let extremes = [i64::MIN, i32::MIN.into(), i32::MAX.into(), 1 << 32, i64::MAX];
        for a in extremes {
            _ = Period::ALL.map(|(_, period)| (period.first_day(a), period.start(a)));
            assert_eq!([join(a, 1, 1), join(1, a, 1), join(1, 1, a), join(a, a, a)], [None; 4]);
            for step in [[1, -1, 0], [DAY, 1, 0], [1, 0, 12], [DAY, 0, -12]] {
                _ = extremes.map(|value| shift(value, a, step));
                assert_eq!(shift(0, a, step), None);
            }
        }
    }
}

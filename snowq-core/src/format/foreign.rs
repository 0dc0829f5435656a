//! The numbers of Parquet and Arrow, as SnowQ's: other units of time, and decimals.

use std::ops::RangeInclusive;

use snowq_plan::{Type, time};

use super::data_file::Misfit;
use crate::data::{Bounds, IntCell};

/// What some integers count. `per` of them make `times` of the unit of `ty`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Unit {
    pub ty: Type,
    times: i64,
    per: i64,
    name: &'static str,
}

impl Unit {
    pub const DAYS: Unit = Unit { ty: Type::Date, times: 1, per: 1, name: "days" };
    pub const DAYS_IN_MILLIS: Unit = Unit { per: time::DAY / 1000, name: "ms", ..Unit::DAYS };
    pub const MICROS: Unit = Unit { ty: Type::Timestamp, times: 1, per: 1, name: "µs" };
    pub const SECONDS: Unit = Unit { times: 1_000_000, name: "s", ..Unit::MICROS };
    pub const MILLIS: Unit = Unit { times: 1000, name: "ms", ..Unit::MICROS };
    pub const NANOS: Unit = Unit { per: 1000, name: "ns", ..Unit::MICROS };

    fn range(self) -> RangeInclusive<i64> {
        if self.ty == Type::Date { time::DAYS } else { time::MICROS }
    }

    /// `count` of this unit in SnowQ's, or why it has no equal there.
    pub fn convert(self, count: i128) -> Result<i64, String> {
        let (per, Unit { ty, name, .. }) = (i128::from(self.per), self);
        let converted = (count / per).checked_mul(self.times.into()).map(i64::try_from);
        match converted {
            Some(Ok(value)) if self.range().contains(&value) && count % per == 0 => Ok(value),
            Some(Ok(value)) if self.range().contains(&value) => {
                let whole = if ty == Type::Date { "day" } else { "microsecond" };
                Err(format!("{count} {name} after 1970 is not a whole {whole}, as a {ty} is"))
            }
            _ => Err(format!("{count} {name} after 1970 is outside the range of a {ty}")),
        }
    }

    /// Converts `values` in place. After a misfit, the rows before it are converted.
    pub fn convert_all<T: IntCell>(
        self,
        values: &mut [T],
        nulls: Option<&[u8]>,
    ) -> Result<(), Misfit> {
        let (Bounds { min, max }, Unit { times, per, .. }) = (Bounds::of(values, nulls), self);
        let is_inside = |count: i64| self.range().contains(&(count / per).saturating_mul(times));
        let is_null = |row: usize| nulls.is_some_and(|nulls| nulls[row] != 0);
        let is_whole = |(row, count): (usize, &T)| count.wide() % per == 0 || is_null(row);
        let fit = is_inside(min) && is_inside(max);
        if fit && per == 1 {
            if times != 1 {
                values.iter_mut().for_each(|v| *v = T::wrap(v.wide().wrapping_mul(times)));
            }
        } else if fit && values.iter().enumerate().all(is_whole) {
            values.iter_mut().for_each(|count| *count = T::wrap(count.wide() / per));
        } else {
            for (row, count) in values.iter_mut().enumerate().filter(|(row, _)| !is_null(*row)) {
                let value = self.convert(count.wide().into());
                *count = T::wrap(value.map_err(|reason| Misfit { row, reason })?);
            }
        }
        Ok(())
    }
}

/// Finds the first of some `u64`s, cast to `i64`, that the cast has changed.
pub(super) fn check_unsigned(values: &[i64], nulls: Option<&[u8]>) -> Result<(), Misfit> {
    let is_changed = |&row: &usize| values[row] < 0 && nulls.is_none_or(|nulls| nulls[row] == 0);
    match (Bounds::of(values, nulls).min < 0).then(|| (0..values.len()).find(is_changed)) {
        Some(Some(row)) => {
            let reason = format!("{} is outside the range of an Int64", values[row] as u64);
            Err(Misfit { row, reason })
        }
        _ => Ok(()),
    }
}

/// Makes decimals with some number of digits after the point into the nearest Doubles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Decimal {
    pub scale: i32,
    /// Ten to the scale, if a Double holds that exactly.
    power: Option<f64>,
}

impl Decimal {
    pub fn new(scale: i32) -> Self {
        let power = (0..=22).contains(&scale).then(|| 10i128.pow(scale as u32) as f64);
        Decimal { scale, power }
    }

    #[inline(always)]
    pub fn nearest(self, unscaled: i128) -> f64 {
        match self.power {
            // Both are exact, so the division is the only rounding.
            Some(power) if unscaled.unsigned_abs() <= 1 << 53 => unscaled as i64 as f64 / power,
            _ => self.nearest_to_digits(&unscaled),
        }
    }

    /// As [`nearest`](Self::nearest), for an integer of any width that prints as its digits.
    #[cold]
    pub fn nearest_to_digits(self, unscaled: &dyn std::fmt::Display) -> f64 {
        format!("{unscaled}e{}", -i64::from(self.scale)).parse().unwrap_or(f64::NAN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_is_rounded_once() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..5000 {
            let (unscaled, scale) = (random.i128(..) >> random.u32(..128), random.i32(-3..40));
            let expected: f64 = format!("{unscaled}e{}", -scale).parse().unwrap();
            assert_eq!(Decimal::new(scale).nearest(unscaled), expected);
        }
    }

    #[test]
    fn times_convert_up_to_the_first_misfit() {
        let mut nanos = [-3000, 7, 5000, 1, 2000];
        let misfit =
            Unit::NANOS.convert_all::<i64>(&mut nanos, Some(&[0, 1, 0, 0, 0])).unwrap_err();
        assert_eq!((misfit.row, nanos[0], nanos[2]), (3, -3, 5));
        assert!(misfit.reason.contains("not a whole microsecond"));
        let misfit = Unit::MILLIS.convert_all(&mut [1, i64::MAX], None).unwrap_err();
        assert!(misfit.row == 1 && misfit.reason.contains("outside the range"));
    }
}

//! Tests a column against an interval without decoding it.

use snowq_plan::{Type, Value};

use crate::data::decimal::Scale;
use crate::data::{Bounds, Coding, Column, IntCell, each_int};
use crate::kernels::scalar::{self, NAN_KEY};
use crate::kernels::{from_order_key, order_key};
use crate::simd::{self, Ranged};

/// The order keys of those values of `ty` that lie below, at or above `constant`, as `passes` asks.
///
/// The ends are found by bisection with the scalar comparisons, which alone say what those mean.
pub fn passing(ty: Type, constant: &Value, passes: [bool; 3]) -> Bounds {
    let keys = match ty {
        Type::Double => Bounds { min: order_key(f64::NEG_INFINITY), max: NAN_KEY },
        _ => Bounds::ALL,
    };
    fn side<A: scalar::Compare<B>, B: Copy>(value: A, constant: B) -> usize {
        usize::from(scalar::ge(value, constant)) + usize::from(!scalar::le(value, constant))
    }
    let side_of = |key: i64| match (ty, constant) {
        (Type::Double, Value::Double(constant)) => side(from_order_key(key), *constant),
        (Type::Double, Value::Int64(constant)) => side(from_order_key(key), *constant),
        (_, Value::Double(constant)) => side(key, *constant),
        (_, Value::Int64(n) | Value::Date(n) | Value::Timestamp(n)) => side(key, *n),
        (_, constant) => side(key, i64::from(*constant == Value::Bool(true))),
    };
    match (passes.iter().position(|&pass| pass), passes.iter().rposition(|&pass| pass)) {
        (Some(first), Some(last)) if *constant != Value::Null => {
            bisect(keys, |key| side_of(key) < first, |key| side_of(key) <= last)
        }
        _ => Bounds::EMPTY,
    }
}

/// The part of `within` that is past `is_before` but still `is_within`. Each holds for a prefix.
fn bisect(
    within: Bounds,
    is_before: impl Fn(i64) -> bool,
    is_within: impl Fn(i64) -> bool,
) -> Bounds {
    let first_without = |holds: &dyn Fn(i64) -> bool| {
        let (mut low, mut high) = (i128::from(within.min), i128::from(within.max) + 1);
        while low < high {
            let middle = (low + high) >> 1;
            if holds(middle as i64) { low = middle + 1 } else { high = middle }
        }
        low
    };
    let (start, end) = (first_without(&is_before), first_without(&is_within));
    if start < end { Bounds { min: start as i64, max: (end - 1) as i64 } } else { Bounds::EMPTY }
}

/// Whether each row's value is inside some bounds. A null is not.
#[derive(Clone, Debug)]
pub struct IntervalTest {
    /// The column's position.
    pub column: usize,
    /// The order keys that pass.
    pub keys: Bounds,
    /// The codes that pass at the scale that was last met.
    decimal: Option<(Scale, Bounds)>,
}

impl IntervalTest {
    pub fn new(column: usize, keys: Bounds) -> Self {
        IntervalTest { column, keys, decimal: None }
    }

    /// Clears the bit in `mask` of each row of `column` that does not pass.
    pub fn apply(&mut self, column: &Column, mask: &mut [u64]) {
        let bounds = match column.coding() {
            Coding::Decimal(scale) => self.codes(*scale),
            _ => self.keys,
        };
        if self.keys != Bounds::ALL {
            each_int!(column.cells(), v => keep_ints(v, bounds, mask), v => keep_doubles(v, bounds, mask));
        }
        if let Some(nulls) = column.nulls() {
            simd::keep_zeros(nulls, mask);
        }
    }

    fn codes(&mut self, scale: Scale) -> Bounds {
        if let Some((_, codes)) = self.decimal.filter(|(known, _)| *known == scale) {
            return codes;
        }
        let key = |code: i64| order_key(scale.decode(code as i32));
        let all = Bounds { min: i32::MIN.into(), max: i32::MAX.into() };
        let codes =
            bisect(all, |code| key(code) < self.keys.min, |code| key(code) <= self.keys.max);
        self.decimal.insert((scale, codes)).1
    }
}

fn keep_ints<T: IntCell>(values: &[T], bounds: Bounds, mask: &mut [u64]) {
    let bounds = bounds.intersection(Bounds { min: T::MIN.wide(), max: T::MAX.wide() });
    if bounds.is_empty() {
        return mask.fill(0);
    }
    T::keep_between(values, T::wrap(bounds.min), T::wrap(bounds.max), false, mask);
}

fn keep_doubles(values: &[f64], keys: Bounds, mask: &mut [u64]) {
    let numbers = Bounds { min: order_key(f64::NEG_INFINITY), max: order_key(f64::INFINITY) };
    // A hardware comparison refuses NaN. When it should pass, the numbers that fail are tested for.
    let nan_passes = (keys.min..=keys.max).contains(&NAN_KEY);
    let failing = Bounds { min: i64::MIN, max: keys.min.saturating_sub(1) };
    match numbers.intersection(if nan_passes { failing } else { keys }) {
        Bounds::EMPTY if nan_passes => {}
        Bounds::EMPTY => mask.fill(0),
        Bounds { min, max } => {
            f64::keep_between(values, from_order_key(min), from_order_key(max), nan_passes, mask)
        }
    }
}

//! The meaning of a quantile. It is no fold: whoever holds a group's values looks two of them up.

use snowq_plan::{Expr, Value};

use super::canonical;
use crate::eval::Binder;
use crate::{Error, Result};

/// The value of the second argument of `quantile`, which is a constant.
pub(crate) fn fraction(expr: &Expr) -> Result<f64> {
    match Binder::constant(expr)? {
        Value::Double(q) if (0.0..=1.0).contains(&q) => Ok(q),
        value => Err(Error::Arithmetic(format!(
            "a quantile is a number from 0 to 1, so it cannot be {value}"
        ))),
    }
}

/// Where a quantile lies among sorted values, which are counted from 0.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ranks {
    /// The value at or below it.
    pub lower: usize,
    /// The value at or above it: the same one, or the next.
    pub upper: usize,
    /// How far it is from the one to the other.
    pub weight: f64,
}

impl Ranks {
    /// The ranks of the quantile `q` of `count` values, which are at least one.
    #[inline]
    pub fn new(count: usize, q: f64) -> Ranks {
        let position = q * (count - 1) as f64;
        let lower = position as usize;
        let weight = position - lower as f64;
        Ranks { lower, upper: lower + usize::from(weight > 0.0), weight }
    }

    /// The quantile, given the values at the two ranks.
    #[inline]
    pub fn interpolate(self, lower: f64, upper: f64) -> f64 {
        let value = match upper - lower {
            _ if lower == upper => lower,
            gap if gap.is_finite() => lower + gap * self.weight,
            _ => lower * (1.0 - self.weight) + upper * self.weight,
        };
        // Which of two equal zeros has the rank must not show.
        canonical(value + 0.0)
    }
}

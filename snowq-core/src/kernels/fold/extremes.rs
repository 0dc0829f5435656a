//! The least and the greatest number or Bool.

use std::marker::PhantomData;

use super::{Fold, Word};
use crate::data::Bounds;
use crate::kernels::{Lane, Operands, from_order_key, order_key, scalar};

/// The least value.
pub type Min<T> = Extreme<T, false>;
/// The greatest value.
pub type Max<T> = Extreme<T, true>;

/// The least or the greatest value.
pub struct Extreme<T, const GREATEST: bool>(PhantomData<T>);

/// A value that is kept as an integer.
pub trait Whole: Word + Into<i64> {}
impl Whole for i64 {}
impl Whole for bool {}

impl<T: Whole, const GREATEST: bool> Fold for Extreme<T, GREATEST> {
    type Input = T;
    type Result = T;
    const INITIAL: &'static [u64] = &[if GREATEST { i64::MIN } else { i64::MAX } as u64];

    #[inline(always)]
    fn update(state: &mut [u64], lane: Lane<T>) {
        Self::merge(state, &[lane.map(T::into).or(Self::INITIAL[0] as i64) as u64]);
    }

    #[inline(always)]
    fn merge(state: &mut [u64], later: &[u64]) {
        let (a, b) = (state[0] as i64, later[0] as i64);
        state[0] = if GREATEST { a.max(b) } else { a.min(b) } as u64;
    }

    #[inline(always)]
    fn result(state: &[u64]) -> T {
        T::from_word(state[0])
    }

    fn reduce(state: &mut [u64], operands: &Operands<'_>, operand: Option<usize>) {
        Self::merge(state, &[extreme_key::<GREATEST>(operands, operand) as u64]);
    }
}

impl<const GREATEST: bool> Fold for Extreme<f64, GREATEST> {
    type Input = f64;
    type Result = f64;
    const INITIAL: &'static [u64] =
        &[if GREATEST { f64::NEG_INFINITY } else { f64::NAN }.to_bits()];

    /// One hardware comparison dismisses most values. Only the rest need the order that has NaN in it.
    #[inline(always)]
    fn update(state: &mut [u64], lane: Lane<f64>) {
        let (best, value) = (f64::from_bits(state[0]), lane.value);
        let is_no_better = if GREATEST { value <= best } else { value >= best };
        if !is_no_better & lane.is_value() {
            std::hint::cold_path();
            if if GREATEST { scalar::gt(value, best) } else { scalar::lt(value, best) } {
                state[0] = value.to_bits();
            }
        }
    }

    #[inline(always)]
    fn merge(state: &mut [u64], later: &[u64]) {
        Self::update(state, Lane::of(f64::from_bits(later[0])));
    }

    /// Which of two equal values came first must not show.
    #[inline(always)]
    fn result(state: &[u64]) -> f64 {
        from_order_key(order_key(f64::from_bits(state[0])))
    }

    fn reduce(state: &mut [u64], operands: &Operands<'_>, operand: Option<usize>) {
        let key = extreme_key::<GREATEST>(operands, operand);
        if key != i64::MIN && key != i64::MAX {
            Self::update(state, Lane::of(from_order_key(key)));
        }
    }
}

/// The least or greatest order key of an operand. If it has no values, the opposite end of `i64`.
fn extreme_key<const GREATEST: bool>(operands: &Operands<'_>, operand: Option<usize>) -> i64 {
    let bounds = Bounds::of_first(operands.stored(operand.unwrap_or(0)).0, operands.rows);
    if GREATEST { bounds.max } else { bounds.min }
}

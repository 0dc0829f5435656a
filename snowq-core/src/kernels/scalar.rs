//! The meaning of each scalar function. `snowq_plan::signature` lists their types.
//!
//! Each is called for every row, null ones too, so none may panic on any value.

#![expect(
    missing_docs,
    reason = "each function is documented by its line in the language reference"
)]

use super::{Fault, Lane};

#[inline(always)]
pub fn add(a: f64, b: f64) -> f64 {
    a + b
}

#[inline(always)]
pub fn sub(a: f64, b: f64) -> f64 {
    a - b
}

#[inline(always)]
pub fn mul(a: f64, b: f64) -> f64 {
    a * b
}

#[inline(always)]
pub fn div(a: f64, b: f64) -> f64 {
    a / b
}

#[inline(always)]
pub fn rem(a: f64, b: f64) -> f64 {
    a % b
}

#[inline(always)]
pub fn neg(a: f64) -> f64 {
    -a
}

// Overflow is found from the signs, since `overflowing_add` does not vectorise.
#[inline(always)]
pub fn add_int(a: i64, b: i64) -> Lane<i64> {
    let sum = a.wrapping_add(b);
    Lane::checked((sum, (a ^ sum) & (b ^ sum) < 0), Fault::Overflow)
}

#[inline(always)]
pub fn sub_int(a: i64, b: i64) -> Lane<i64> {
    let difference = a.wrapping_sub(b);
    Lane::checked((difference, (a ^ b) & (a ^ difference) < 0), Fault::Overflow)
}

#[inline(always)]
pub fn mul_int(a: i64, b: i64) -> Lane<i64> {
    Lane::checked(a.overflowing_mul(b), Fault::Overflow)
}

#[inline(always)]
pub fn rem_int(a: i64, b: i64) -> Lane<i64> {
    Lane::checked((a.checked_rem(b).unwrap_or(0), b == 0), Fault::DivisionByZero)
}

#[inline(always)]
pub fn neg_int(a: i64) -> Lane<i64> {
    sub_int(0, a)
}

/// Converts the two halves exactly and rounds once, which vectorises where `as` needs AVX-512.
#[inline(always)]
pub fn int_to_double(a: i64) -> f64 {
    const LOW: u64 = 0x4330_0000_0000_0000; // 2^52
    const HIGH: u64 = 0x4530_0000_8000_0000; // 2^84 + 2^63
    let low = f64::from_bits(LOW | (a as u64 & 0xffff_ffff));
    let high = f64::from_bits(HIGH ^ (a as u64 >> 32));
    (high - (f64::from_bits(HIGH) + f64::from_bits(LOW))) + low
}

const TWO_TO_63: f64 = (1u64 << 63) as f64;

#[inline(always)]
pub fn double_to_int(a: f64) -> Lane<i64> {
    Lane::checked((a as i64, !(-TWO_TO_63..TWO_TO_63).contains(&a)), Fault::Overflow)
}

#[inline(always)]
pub fn bool_to_int(a: bool) -> i64 {
    a.into()
}

#[inline(always)]
pub fn and(a: Lane<bool>, b: Lane<bool>) -> Lane<bool> {
    let mark = a.faults() | if a.is_true() { b.faults() } else { 0 };
    Lane { value: a.is_true() & b.is_true(), mark }
}

#[inline(always)]
pub fn or(a: Lane<bool>, b: Lane<bool>) -> Lane<bool> {
    let mark = a.faults() | if a.is_true() { 0 } else { b.faults() };
    Lane { value: a.is_true() | b.is_true(), mark }
}

#[inline(always)]
pub fn not(a: Lane<bool>) -> Lane<bool> {
    Lane { value: !a.is_true(), mark: a.faults() }
}

#[inline(always)]
pub fn if_else<T: Copy>(test: Lane<bool>, then: Lane<T>, otherwise: Lane<T>) -> Lane<T> {
    let value = std::hint::select_unpredictable(test.is_true(), then.value, otherwise.value);
    let mark = std::hint::select_unpredictable(test.is_true(), then.mark, otherwise.mark);
    Lane { value, mark: mark | test.faults() }
}

#[inline(always)]
pub fn is_none<T: Copy>(a: Lane<T>) -> Lane<bool> {
    not(is_some(a))
}

#[inline(always)]
pub fn is_some<T: Copy>(a: Lane<T>) -> Lane<bool> {
    a.test(|_| true)
}

#[inline(always)]
pub fn unwrap_or<T: Copy>(a: Lane<T>, otherwise: Lane<T>) -> Lane<T> {
    if_else(is_some(a), a, otherwise)
}

/// The total order of values: NaN is above every number and equals itself, and the zeros are equal.
pub trait Compare<B>: Copy {
    fn is_below(self, other: B) -> bool;
    fn equals(self, other: B) -> bool;
}

macro_rules! compare_natively {
    ($($ty:ty),*) => {$(
        impl Compare<$ty> for $ty {
            #[inline(always)]
            fn is_below(self, other: $ty) -> bool {
                PartialOrd::lt(&self, &other)
            }

            #[inline(always)]
            fn equals(self, other: $ty) -> bool {
                self == other
            }
        }
    )*};
}
compare_natively!(i64, bool, &str);

impl Compare<f64> for f64 {
    #[inline(always)]
    fn is_below(self, other: f64) -> bool {
        (self < other) | (other.is_nan() & !self.is_nan())
    }

    #[inline(always)]
    fn equals(self, other: f64) -> bool {
        (self == other) | (self.is_nan() & other.is_nan())
    }
}

// Rounding the integer keeps the order unless it makes a tie. Then the Double is a whole number,
// and the two are compared as integers; 2^63 alone is not one.
impl Compare<f64> for i64 {
    #[inline(always)]
    fn is_below(self, other: f64) -> bool {
        let rounded = self as f64;
        if rounded == other {
            other == TWO_TO_63 || self < other as i64
        } else {
            rounded.is_below(other)
        }
    }

    #[inline(always)]
    fn equals(self, other: f64) -> bool {
        self as f64 == other && other != TWO_TO_63 && self == other as i64
    }
}

impl Compare<i64> for f64 {
    #[inline(always)]
    fn is_below(self, other: i64) -> bool {
        !le(other, self)
    }

    #[inline(always)]
    fn equals(self, other: i64) -> bool {
        other.equals(self)
    }
}

#[inline(always)]
pub fn eq<A: Compare<B>, B>(a: A, b: B) -> bool {
    a.equals(b)
}

#[inline(always)]
pub fn ne<A: Compare<B>, B>(a: A, b: B) -> bool {
    !a.equals(b)
}

#[inline(always)]
pub fn lt<A: Compare<B>, B>(a: A, b: B) -> bool {
    a.is_below(b)
}

#[inline(always)]
pub fn le<A: Compare<B>, B: Copy>(a: A, b: B) -> bool {
    a.is_below(b) | a.equals(b)
}

#[inline(always)]
pub fn gt<A, B: Compare<A>>(a: A, b: B) -> bool {
    b.is_below(a)
}

#[inline(always)]
pub fn ge<A: Compare<B>, B>(a: A, b: B) -> bool {
    !a.is_below(b)
}

/// An integer that is ordered as [`Compare`] orders the Double.
#[inline(always)]
pub fn order_key(value: f64) -> i64 {
    // Sign and magnitude become two's complement, which also joins the zeros.
    let bits = value.to_bits() as i64;
    let key = if bits < 0 { i64::MIN.wrapping_sub(bits) } else { bits };
    std::hint::select_unpredictable(value.is_nan(), NAN_KEY, key)
}

/// The order key of NaN, which is the greatest.
pub const NAN_KEY: i64 = f64::NAN.to_bits() as i64;

/// The Double whose [`order_key`] this is.
#[inline(always)]
pub fn from_order_key(key: i64) -> f64 {
    f64::from_bits(if key < 0 { i64::MIN.wrapping_sub(key) } else { key } as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversion_rounds_as_the_cast_does() {
        let near = |power: u32| (-3..=3).map(move |step| (1i64 << power).wrapping_add(step));
        for value in (0..64).flat_map(near).flat_map(|value| [value, value.wrapping_neg()]) {
            assert_eq!(int_to_double(value).to_bits(), (value as f64).to_bits(), "{value}");
        }
    }

    #[test]
    fn order_keys_agree_with_comparisons() {
        let values = [
            f64::NEG_INFINITY,
            -1.5,
            -5e-324,
            -0.0,
            0.0,
            5e-324,
            2.0,
            f64::INFINITY,
            f64::NAN,
            -f64::NAN,
        ];
        for a in values {
            assert!(eq(from_order_key(order_key(a)), a));
            for b in values {
                assert_eq!(
                    (lt(a, b), eq(a, b)),
                    (order_key(a) < order_key(b), order_key(a) == order_key(b))
                );
            }
        }
    }

    #[test]
    fn integers_and_doubles_compare_by_exact_value() {
        let big = 1i64 << 53;
        assert!(gt(big + 1, big as f64) && lt(big as f64, big + 1) && ne(big + 1, big as f64));
        assert!(lt(i64::MAX, TWO_TO_63) && eq(i64::MIN, -TWO_TO_63) && lt(i64::MAX, f64::NAN));
    }
}

//! Arithmetic and casts.

use crate::kernels::{Fault, Lane};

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

pub(super) const TWO_TO_63: f64 = (1u64 << 63) as f64;

#[inline(always)]
pub fn double_to_int(a: f64) -> Lane<i64> {
    Lane::checked((a as i64, !(-TWO_TO_63..TWO_TO_63).contains(&a)), Fault::Overflow)
}

#[inline(always)]
pub fn bool_to_int(a: bool) -> i64 {
    a.into()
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
}

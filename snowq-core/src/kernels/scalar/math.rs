//! The methods of numbers.

use std::hint::select_unpredictable;

use super::Compare;
use crate::kernels::{Fault, Lane};

#[inline(always)]
pub fn abs(a: f64) -> f64 {
    a.abs()
}

#[inline(always)]
pub fn abs_int(a: i64) -> Lane<i64> {
    Lane::checked((a.wrapping_abs(), a == i64::MIN), Fault::Overflow)
}

#[inline(always)]
pub fn round(a: f64) -> f64 {
    a.round()
}

/// Each power of ten that a Double holds exactly.
const TENS: [f64; 23] = {
    let (mut tens, mut at) = ([1.0; 23], 1);
    while at < tens.len() {
        tens[at] = tens[at - 1] * 10.0;
        at += 1;
    }
    tens
};

#[inline(always)]
pub fn round_to(a: f64, digits: i64) -> f64 {
    /// From here on every Double is whole.
    const WHOLE: f64 = (1u64 << 52) as f64;
    let places = digits.unsigned_abs().min(400) as usize;
    let scale = if places < TENS.len() { TENS[places] } else { powf(10.0, places as f64) };
    let scaled = if digits < 0 { a / scale } else { a * scale };
    let whole = scaled.round();
    let rounded = if digits < 0 { whole * scale } else { whole / scale };
    // A scale may be infinite, and zero times that is NaN.
    let rounded = select_unpredictable(whole == 0.0, whole, rounded);
    select_unpredictable(scaled.abs() < WHOLE, rounded, a)
}

#[inline(always)]
pub fn round_int_to(a: i64, digits: i64) -> Lane<i64> {
    let places = digits.clamp(-20, 0).unsigned_abs() as u32;
    let Some(unit) = 10u64.checked_pow(places) else { return Lane::of(0) };
    let size = (a.unsigned_abs() + unit / 2) / unit * unit;
    let rounded = if a < 0 { 0i64.checked_sub_unsigned(size) } else { size.try_into().ok() };
    Lane::or_fault(rounded, Fault::Overflow)
}

#[inline(always)]
pub fn floor(a: f64) -> f64 {
    a.floor()
}

#[inline(always)]
pub fn ceil(a: f64) -> f64 {
    a.ceil()
}

#[inline(always)]
pub fn sqrt(a: f64) -> f64 {
    a.sqrt()
}

#[inline(always)]
pub fn ln(a: f64) -> f64 {
    a.ln()
}

#[inline(always)]
pub fn exp(a: f64) -> f64 {
    a.exp()
}

/// Squares and multiplies in a fixed order. That of `f64::powi` changes with what is inlined.
#[inline(always)]
pub fn powi(mut base: f64, exponent: i64) -> f64 {
    let (mut power, bits) = (1.0, exponent.unsigned_abs());
    for bit in 0..u64::BITS - bits.leading_zeros() {
        power *= if bits >> bit & 1 == 1 { base } else { 1.0 };
        base *= base;
    }
    if exponent < 0 { 1.0 / power } else { power }
}

/// Not inlined, since the compiler turns some constant arguments into other functions, whose last
/// bit differs.
#[inline(never)]
pub fn powf(base: f64, exponent: f64) -> f64 {
    base.powf(exponent)
}

#[inline(always)]
pub fn div_euclid(a: f64, b: f64) -> f64 {
    a.div_euclid(b)
}

#[inline(always)]
pub fn div_euclid_int(a: i64, b: i64) -> Lane<i64> {
    let fault = if b == 0 { Fault::DivisionByZero } else { Fault::Overflow };
    Lane::or_fault(a.checked_div_euclid(b), fault)
}

#[inline(always)]
pub fn min<T: Compare<T>>(a: T, b: T) -> T {
    select_unpredictable(b.is_below(a), b, a)
}

#[inline(always)]
pub fn max<T: Compare<T>>(a: T, b: T) -> T {
    select_unpredictable(a.is_below(b), b, a)
}

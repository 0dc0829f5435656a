//! Doubles with few decimal digits, stored as small integers.
//!
//! Prices and measurements take 1 to 4 bytes this way instead of 8. A column is stored so only if
//! [`Scale::decode`] gives back the very bits of every value.

use super::Buffer;
use crate::simd::vectorize;

/// The most digits after the point that are tried.
pub const MAX_DIGITS: u8 = 8;

/// A power of ten, with its reciprocal split in two so that decoding needs no division.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    digits: u8,
    power: f64,
    /// The leading 21 bits of `1 / power`, whose product with an `i32` is exact.
    high: f64,
    low: f64,
}

impl Scale {
    /// The scale for this many digits after the point.
    pub fn new(digits: u8) -> Self {
        let power = 10u64.pow(digits.into()) as f64;
        let high = f64::from_bits((1.0 / power).to_bits() & (u64::MAX << 32));
        Scale { digits, power, high, low: (1.0 - high * power) / power }
    }

    /// The number of digits after the point.
    pub fn digits(self) -> u8 {
        self.digits
    }

    /// The Double that `code` stands for. It rises with the code.
    #[inline(always)]
    pub fn decode(self, code: i32) -> f64 {
        let code = f64::from(code);
        code * self.high + code * self.low
    }

    /// Sets `codes` to those of `values`, and says whether each decodes to its value.
    pub fn encode(self, values: &[f64], codes: &mut Buffer<i64>) -> bool {
        /// Adding this leaves a number's nearest integer in the low bits.
        const ROUNDER: f64 = (3u64 << 51) as f64;
        codes.resize(values.len(), 0);
        let codes = &mut codes[..];
        vectorize(
            #[inline(always)]
            move || {
                let mut differing = 0;
                for (slot, &value) in codes.iter_mut().zip(values) {
                    let code = (value * self.power + ROUNDER).to_bits() as i32;
                    differing |= self.decode(code).to_bits() ^ value.to_bits();
                    *slot = code.into();
                }
                differing == 0
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_encode_and_other_doubles_do_not() {
        let mut codes = Buffer::new();
        for digits in 0..=MAX_DIGITS {
            let expected: Vec<i64> = (-5000..5000).map(|step| step * 429_491).collect();
            let parse = |code| format!("{code}e-{digits}").parse::<f64>().unwrap();
            let values: Vec<f64> = expected.iter().map(parse).collect();
            assert!(Scale::new(digits).encode(&values, &mut codes));
            assert_eq!(*codes, expected);
        }
        for value in [-0.0, f64::NAN, f64::INFINITY, 0.125, 0.1 + 0.2, 1e300, 3e7] {
            assert!(!Scale::new(2).encode(&[value], &mut codes), "{value}");
        }
    }
}

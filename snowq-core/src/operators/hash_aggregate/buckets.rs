//! Cuts the range of a list's values into buckets of equal width, by a sample of them.
//!
//! A value's bucket never falls as the value rises. The first and the last bucket also take whatever
//! lies beyond them.

use crate::data::{Cells, IntCell, each_int};
use crate::kernels::{from_order_key, vectorize};

#[derive(Clone, Copy)]
enum Cut {
    None,
    /// For integers, whose buckets are `2^shift` wide.
    Whole {
        least: i64,
        greatest: i64,
        shift: u32,
    },
    Real {
        least: f64,
        per_unit: f64,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Buckets {
    pub count: usize,
    cut: Cut,
}

impl Buckets {
    pub const ONE: Buckets = Buckets { count: 1, cut: Cut::None };

    /// About `wanted` buckets for a `sample` of integers, or of the order keys of Doubles.
    pub fn fit(mut sample: Vec<i64>, are_doubles: bool, wanted: usize) -> Buckets {
        sample.retain(|&key| !are_doubles || from_order_key(key).is_finite());
        sample.sort_unstable();
        let outliers = sample.len() / 64;
        let [least, .., greatest] = sample[outliers..sample.len() - outliers] else {
            return Buckets::ONE;
        };
        if !are_doubles {
            let span = greatest.abs_diff(least);
            let shift = u64::BITS - (span / (wanted + wanted / 2) as u64).leading_zeros();
            let count = (span >> shift) as usize + 1;
            return Buckets { count, cut: Cut::Whole { least, greatest, shift } };
        }
        let (least, greatest) = (from_order_key(least), from_order_key(greatest));
        match wanted as f64 / (greatest - least) {
            per_unit if per_unit.is_normal() => {
                Buckets { count: wanted, cut: Cut::Real { least, per_unit } }
            }
            _ => Buckets::ONE,
        }
    }

    /// Sets `out` to the bucket of each of `values`, which are of the sample's kind.
    pub fn locate(self, values: Cells<'_>, out: &mut [u32]) {
        match (self.cut, values) {
            (Cut::Real { least, per_unit }, Cells::F64(values)) => {
                /// Adding this leaves a number's nearest integer in the low bits.
                const ROUNDER: f64 = (1u64 << 52) as f64;
                let last = (self.count - 1) as f64;
                fill(out, values, move |value| {
                    // NaN fails the first test, and so is in the last bucket.
                    let place = (value - least) * per_unit;
                    let place = if place < last { place } else { last };
                    (if place > 0.0 { place } else { 0.0 } + ROUNDER).to_bits() as u32
                });
            }
            (Cut::Whole { least, greatest, shift }, values) => each_int!(values, values => {
                locate_whole(out, values, least, greatest, shift);
            }),
            _ => out.fill(0),
        }
    }
}

/// Works in 32 bits where it can, since a vector holds twice as many of those.
fn locate_whole<T: IntCell>(out: &mut [u32], values: &[T], least: i64, greatest: i64, shift: u32) {
    match (i32::try_from(least), i32::try_from(greatest)) {
        (Ok(least), Ok(greatest)) if size_of::<T>() <= 4 => fill(out, values, move |value| {
            (value.wide() as i32).max(least).min(greatest).wrapping_sub(least) as u32 >> shift
        }),
        _ => fill(out, values, move |value| {
            (value.wide().max(least).min(greatest).wrapping_sub(least) as u64 >> shift) as u32
        }),
    }
}

fn fill<T: Copy>(out: &mut [u32], values: &[T], bucket: impl Fn(T) -> u32) {
    vectorize(
        #[inline(always)]
        move || {
            for (out, &value) in out.iter_mut().zip(values) {
                *out = bucket(value);
            }
        },
    );
}

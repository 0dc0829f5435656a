//! Tests a column against a set of integers, such as the keys of a join's build side.

use std::sync::Arc;

use crate::Result;
use crate::data::{Bounds, Buffer, Column, IntCell, each_int};
use crate::simd::{self, vectorize};
use crate::stop::Stop;

/// Rows outside this are of no use to the operator that reads them.
#[derive(Clone, Debug)]
pub struct Restriction {
    /// The position of the column that is tested. A null never passes.
    pub(crate) column: usize,
    pub(crate) bounds: Bounds,
    /// The values inside the bounds that are of use, and the share of rows expected to have one.
    pub(crate) members: Option<(Arc<Members>, f32)>,
}

/// A set of integers, or a superset: a bit for each value of a small range, else a Bloom filter.
#[derive(Debug)]
pub(crate) struct Members {
    /// The last word is zero.
    words: Buffer<u64>,
    /// The value of bit 0, if the set is exact.
    base: Option<i64>,
}

impl Members {
    /// The values of `column`, which lie in `bounds`. `budget` is the words that are worth clearing.
    pub fn of(column: &Column, bounds: Bounds, budget: usize, stop: &Stop) -> Result<Members> {
        let is_exact = bounds.span() / 64 < budget as u64;
        let words = if is_exact {
            bounds.span() as usize / 64 + 1
        } else {
            (column.len() / 4).next_power_of_two().max(512)
        };
        let mut members =
            Members { words: stop.filled(words + 1, 0)?, base: is_exact.then_some(bounds.min) };
        for rows in stop.steps(0..column.len()) {
            each_int!(column.cells(), values => for row in rows? {
                let (word, bits) = match members.base {
                    Some(base) => exact(values[row].wide(), base, words),
                    None => hashed(values[row].wide(), words),
                };
                members.words[word] |= if column.is_null(row) || word == words { 0 } else { bits };
            });
        }
        Ok(members)
    }

    /// Whether it holds nothing but the values that it was made of.
    pub fn is_exact(&self) -> bool {
        self.base.is_some()
    }

    /// Clears the bit in `mask` of each row of `column` that is not a member.
    pub fn apply(&self, column: &Column, mask: &mut [u64]) {
        let (words, count) = (&self.words[..], self.words.len() - 1);
        let has = move |(word, bits): (usize, u64)| words[word.min(count)] & bits == bits;
        each_int!(column.cells(), values => match self.base {
            Some(base) => {
                let done = keep_narrow(values, base, words, mask);
                keep(&values[64 * done..], &mut mask[done..], #[inline(always)] move |value| has(exact(value, base, count)));
            }
            None => keep(values, mask, #[inline(always)] move |value| has(hashed(value, count))),
        });
        if let Some(nulls) = column.nulls() {
            simd::keep_zeros(nulls, mask);
        }
    }
}

#[inline(always)]
fn exact(value: i64, base: i64, words: usize) -> (usize, u64) {
    let offset = value.wrapping_sub(base) as u64;
    ((offset / 64).min(words as u64) as usize, 1 << (offset % 64))
}

/// Two bits in one word. The hash is fixed, so that the same rows pass in every run.
#[inline(always)]
fn hashed(value: i64, words: usize) -> (usize, u64) {
    let hash =
        crate::hash::finish(((value ^ value >> 32) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    ((hash >> 26) as usize & (words - 1), 1 << (hash >> 58) | 1 << ((hash >> 52) % 64))
}

/// Tests whole words of a full mask with vector code, if the numbers fit 32 bits, and counts them.
fn keep_narrow<T: IntCell>(values: &[T], base: i64, words: &[u64], mask: &mut [u64]) -> usize {
    let is_dense = 3 * simd::count_ones(mask) >= values.len();
    let ends = i32::try_from(base)
        .ok()
        .zip(i32::try_from(base.saturating_add(64 * words.len() as i64)).ok());
    match ends.filter(|_| is_dense && size_of::<T>() <= 4 && cfg!(target_endian = "little")) {
        Some((base, _)) => simd::keep_members(
            values,
            |value| (value.wide() as i32).wrapping_sub(base) as u32,
            bytemuck::cast_slice(words),
            mask,
        ),
        None => 0,
    }
}

#[inline(always)]
fn keep<T: IntCell>(values: &[T], mask: &mut [u64], has: impl Fn(i64) -> bool) {
    vectorize(
        #[inline(always)]
        move || {
            for (word, values) in mask.iter_mut().zip(values.chunks(64)) {
                let mut kept = 0;
                if let (40.., Ok(values)) = (word.count_ones(), <&[T; 64]>::try_from(values)) {
                    for value in values.iter().rev() {
                        kept = 2 * kept + u64::from(has(value.wide()));
                    }
                } else {
                    simd::each_one(
                        &[*word],
                        #[inline(always)]
                        |at| kept |= u64::from(has(values[at].wide())) << at,
                    );
                }
                *word &= kept;
            }
        },
    );
}

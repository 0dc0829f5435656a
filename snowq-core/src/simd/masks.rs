//! Masks, in which row `r` is bit `r % 64` of word `r / 64`.

use fearless_simd::{
    Simd, SimdBase, SimdMask, dispatch, f64x8, i8x64, i16x32, i32x16, i64x8, u8x16, u32x8,
};

use super::{level, vectorize};
use crate::data::Buffer;

/// Sets `mask` to one for each of `len` rows.
pub fn fill(mask: &mut Buffer<u64>, len: usize) {
    mask.clear();
    mask.resize(len / 64, u64::MAX);
    if !len.is_multiple_of(64) {
        mask.push((1 << (len % 64)) - 1);
    }
}

/// Flips the bit of each of `len` rows.
pub fn invert(mask: &mut [u64], len: usize) {
    for (at, word) in mask.iter_mut().enumerate() {
        *word ^= !u64::MAX.unbounded_shl((len - at * 64).min(64) as u32);
    }
}

/// The number of set bits.
pub fn count_ones(mask: &[u64]) -> usize {
    vectorize(
        #[inline(always)]
        move || mask.iter().map(|word| word.count_ones() as usize).sum(),
    )
}

/// How many words from the start have at most `limit` set bits together.
pub fn words_within(mask: &[u64], limit: usize) -> usize {
    vectorize(
        #[inline(always)]
        move || {
            let (mut words, mut ones) = (0, 0);
            for word in mask {
                ones += word.count_ones() as usize;
                if ones > limit {
                    break;
                }
                words += 1;
            }
            words
        },
    )
}

/// Calls `visit` with the position of each set bit, in rising order.
#[inline(always)]
pub fn each_one(mask: &[u64], mut visit: impl FnMut(usize)) {
    for (at, &(mut word)) in mask.iter().enumerate() {
        while word != 0 {
            visit(at * 64 + word.trailing_zeros() as usize);
            word &= word - 1;
        }
    }
}

/// A number that can be tested against a range, many at a time.
pub trait Ranged: Copy + PartialOrd {
    /// Clears the bit of each value that is not from `min` to `max`. With `invert`, of each that is.
    fn keep_between(values: &[Self], min: Self, max: Self, invert: bool, mask: &mut [u64]);
}

macro_rules! ranged {
    ($($ty:ty: $vector:ident),*) => {$(
        impl Ranged for $ty {
            fn keep_between(values: &[$ty], min: $ty, max: $ty, invert: bool, mask: &mut [u64]) {
                const LANES: usize = 64 / size_of::<$ty>();
                let ((blocks, tail), flip) = (values.as_chunks::<64>(), if invert { u64::MAX } else { 0 });
                dispatch!(level(), simd => for (word, block) in mask.iter_mut().zip(blocks) {
                    if *word == 0 {
                        continue;
                    }
                    let mut inside = 0;
                    for (at, values) in block.as_chunks::<LANES>().0.iter().enumerate() {
                        let values = $vector::from_slice(simd, values);
                        inside |= (values.simd_ge(min) & values.simd_le(max)).to_bitmask() << (at * LANES);
                    }
                    *word &= inside ^ flip;
                });
                if let Some(word) = mask.get_mut(blocks.len()) {
                    let bit = |value| u64::from((min..=max).contains(value));
                    *word &= tail.iter().rfold(0, |inside, value| inside << 1 | bit(value)) ^ flip;
                }
            }
        }
    )*};
}
ranged!(i8: i8x64, i16: i16x32, i32: i32x16, i64: i64x8, f64: f64x8);

/// Clears the bit of each row whose byte is not zero.
pub fn keep_zeros(bytes: &[u8], mask: &mut [u64]) {
    i8::keep_between(bytemuck::cast_slice(bytes), 0, 0, false, mask);
}

/// Clears the bit of each value whose `offset` is not a set bit of `bitmap`, the last word of which
/// is zero. It counts the words of `mask` that it has done, which leaves out a partial one.
#[inline]
pub fn keep_members<T: Copy>(
    values: &[T],
    offset: impl Fn(T) -> u32,
    bitmap: &[u32],
    mask: &mut [u64],
) -> usize {
    let blocks = values.as_chunks::<64>().0;
    dispatch!(level(), simd => keep_members_with(simd, blocks, &offset, bitmap, mask));
    blocks.len()
}

/// Only the fetch is scalar, in a loop of its own.
#[inline(always)]
#[allow(unsafe_code)]
fn keep_members_with<S: Simd, T: Copy>(
    simd: S,
    blocks: &[[T; 64]],
    offset: impl Fn(T) -> u32,
    bitmap: &[u32],
    mask: &mut [u64],
) {
    let Some(last) = bitmap.len().checked_sub(1).and_then(|last| u32::try_from(last).ok()) else {
        return;
    };
    let (mut places, mut words) = ([0u32; 64], [0u32; 64]);
    for (word, block) in mask.iter_mut().zip(blocks) {
        for at in 0..64 {
            places[at] = last.min(offset(block[at]) / 32);
        }
        // This keeps the compiler from taking the vector apart lane by lane, which is slower.
        std::hint::black_box(&places);
        for at in 0..64 {
            // SAFETY: no place is above `last`.
            words[at] = unsafe { *bitmap.get_unchecked(places[at] as usize) };
        }
        std::hint::black_box(&words);
        for at in 0..64 {
            words[at] <<= !offset(block[at]) % 32;
        }
        let mut members = 0;
        for (at, words) in words.as_chunks::<16>().0.iter().enumerate() {
            members |=
                i32x16::from_slice(simd, bytemuck::cast_slice(words)).simd_lt(0).to_bitmask()
                    << (16 * at);
        }
        *word &= members;
    }
}

/// For each byte, the positions of its set bits.
static SET_BITS: [[u32; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut bits, mut count) = (byte, 0);
        while bits != 0 {
            table[byte][count] = usize::trailing_zeros(bits);
            bits &= bits - 1;
            count += 1;
        }
        byte += 1;
    }
    table
};

/// Writes the position of each set bit to the front of `out`, which has 64 slots to spare.
pub fn positions(mask: &[u64], out: &mut [u32]) {
    dispatch!(level(), simd => positions_with(simd, mask, out));
}

#[inline(always)]
fn positions_with<S: Simd>(simd: S, mask: &[u64], out: &mut [u32]) {
    let mut count = 0;
    for (at, &(mut bits)) in mask.iter().enumerate() {
        let (first, out, found) = (at as u32 * 64, &mut out[count..count + 64], bits.count_ones());
        count += found as usize;
        // Fixed amounts of work, so that the only branch is on the density.
        if found <= 4 {
            for slot in &mut out[..4] {
                *slot = first + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
            }
            continue;
        }
        let (mut to, mut first) = (0, u32x8::splat(simd, first));
        for byte in bits.to_le_bytes() {
            (u32x8::from_slice(simd, &SET_BITS[usize::from(byte)]) + first)
                .store_slice(&mut out[to..to + 8]);
            to += byte.count_ones() as usize;
            first += 8;
        }
    }
}

/// For each byte of a mask, the shuffle that moves its values of `size` bytes to the front.
const fn shuffles(size: usize) -> [[u8; 16]; 256] {
    let mut table = [[0; 16]; 256];
    let mut at = 0;
    while at < 256 * 16 {
        let (byte, to) = (at / 16, at % 16);
        table[byte][to] = ((SET_BITS[byte][to / size % 8] as usize * size + to % size) % 16) as u8;
        at += 1;
    }
    table
}

static SHUFFLES: [[[u8; 16]; 256]; 3] = [shuffles(1), shuffles(2), shuffles(4)];

/// Moves the values whose bits are set to the front of `out`, which has 128 slots to spare, and
/// counts them. Values have at most 4 bytes. Those after the last whole word are left to the caller.
pub fn compress<T: bytemuck::Pod>(values: &[T], mask: &[u64], out: &mut [T]) -> usize {
    let (values, out) = (bytemuck::cast_slice(values), bytemuck::cast_slice_mut(out));
    match size_of::<T>() {
        1 => dispatch!(level(), simd => compress_with::<_, 1, 8>(simd, values, mask, out)),
        2 => dispatch!(level(), simd => compress_with::<_, 2, 8>(simd, values, mask, out)),
        4 => dispatch!(level(), simd => compress_with::<_, 4, 4>(simd, values, mask, out)),
        _ => 0,
    }
}

/// Shuffles `STEP` values of `SIZE` bytes at a time.
#[inline(always)]
fn compress_with<S: Simd, const SIZE: usize, const STEP: usize>(
    simd: S,
    values: &[u8],
    mask: &[u64],
    out: &mut [u8],
) -> usize {
    let (table, mut count) = (&SHUFFLES[SIZE / 2], 0);
    for (block, &word) in values.chunks_exact(64 * SIZE).zip(mask) {
        let (out, mut to) = (&mut out[count * SIZE..][..64 * SIZE + 16], 0);
        for step in 0..64 / STEP {
            let bits = (word >> (step * STEP)) as usize & ((1 << STEP) - 1);
            let mut bytes = [0; 16];
            bytes[..STEP * SIZE].copy_from_slice(&block[step * STEP * SIZE..][..STEP * SIZE]);
            let shuffle = u8x16::from_slice(simd, &table[bits]);
            let packed = u8x16::from_slice(simd, &bytes).swizzle_dyn_within_blocks(shuffle);
            packed.store_slice(&mut out[to * SIZE..][..16]);
            to += bits.count_ones() as usize;
        }
        count += to;
    }
    count
}

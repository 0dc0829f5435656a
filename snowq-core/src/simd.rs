//! Vector code, chosen at run time.

use fearless_simd::{Level, Simd, SimdBase, SimdMask, dispatch, u8x64};

/// Runs `body` compiled for the widest vectors that this CPU has.
///
/// Only what is inlined into `body` is compiled that way, so the closure and the functions in its
/// loops must be `#[inline(always)]`. SSE4.2 is left out: it would add a third to the build time
/// for CPUs from before 2013.
#[inline(always)]
pub fn vectorize<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    match Level::new() {
        Level::Avx512(simd) => return simd.vectorize(body),
        Level::Avx2(simd) => return simd.vectorize(body),
        _ => {}
    }
    body()
}

/// Asks the CPU to start loading `values[index]`. An index out of range is harmless.
#[inline(always)]
#[allow(unsafe_code)]
pub fn prefetch<T>(values: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that reads nothing, so any address is allowed.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(values.as_ptr().wrapping_add(index).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (values, index);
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

/// Writes the positions of the non-zero bytes of `mask` to the front of `out`, and counts them.
///
/// `out` must be at least as long as `mask`.
pub fn positions(mask: &[u8], out: &mut [u32]) -> usize {
    dispatch!(Level::new(), simd => positions_with(simd, mask, out))
}

#[inline(always)]
fn positions_with<S: Simd>(simd: S, mask: &[u8], out: &mut [u32]) -> usize {
    let (blocks, tail) = mask.as_chunks::<64>();
    let mut count = 0;
    for (block, first) in blocks.iter().zip((0u32..).step_by(64)) {
        let mut bits = !u8x64::from_slice(simd, block).simd_eq(0).to_bitmask();
        let out = &mut out[count..count + 64];
        let found = bits.count_ones() as usize;
        count += found;
        // Fixed amounts of work, so that the only branch is on the density.
        if found <= 4 {
            for slot in &mut out[..4] {
                *slot = first + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
            }
            continue;
        }
        let mut at = 0;
        for (byte, first) in bits.to_le_bytes().into_iter().zip((first..).step_by(8)) {
            out[at..at + 8].copy_from_slice(&SET_BITS[usize::from(byte)].map(|bit| first + bit));
            at += byte.count_ones() as usize;
        }
    }
    for (&byte, position) in tail.iter().zip((mask.len() - tail.len()) as u32..) {
        out[count] = position;
        count += usize::from(byte != 0);
    }
    count
}

#[cfg(test)]
mod tests {
    #[test]
    fn positions_are_those_of_a_plain_loop() {
        for (len, every) in [(0, 1), (63, 2), (64, 1), (200, 3), (1000, 17), (1024, 500)] {
            let mask: Vec<u8> = (0..len).map(|row| u8::from(row % every == 0)).collect();
            let mut out = vec![0; mask.len()];
            let count = super::positions(&mask, &mut out);
            assert!(out[..count].iter().copied().eq((0..len).step_by(every as usize)));
        }
    }
}

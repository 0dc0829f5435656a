//! Vector code, chosen at run time.

mod masks;
#[cfg(test)]
mod tests;

pub use masks::{
    Ranged, compress, count_ones, each_one, fill, invert, keep_members, keep_zeros, positions,
    words_within,
};

use fearless_simd::{Level, Simd};

/// The widest vectors that this CPU has.
#[inline(always)]
pub(crate) fn level() -> Level {
    #[cfg(test)]
    if let Some(level) = tests::LEVEL.get() {
        return level;
    }
    Level::new()
}

/// Runs `body` compiled for the widest vectors that this CPU has.
///
/// Only what is inlined into `body` is compiled that way, so the closure and the functions in its
/// loops must be `#[inline(always)]`. SSE4.2 is left out: it would add a third to the build time
/// for CPUs from before 2013.
#[inline(always)]
pub fn vectorize<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    match level() {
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

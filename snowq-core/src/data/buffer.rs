//! A vector of plain values whose large allocations sit on huge pages.
//!
//! Touching fresh memory in 4 KiB pages costs more than most loops that fill it. `Vec` cannot be
//! aligned to a huge page, which is the one reason that this type exists.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::fmt;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use crate::simd::{prefetch, vectorize};

const HUGE_PAGE: usize = 2 << 20;
const CACHE_LINE: usize = 64;

/// A growable run of `Copy` values, aligned to a cache line or, when large, to a huge page.
pub struct Buffer<T: Copy> {
    // Invariant: unless `capacity` is zero, `start` is from `allocate(Self::layout(capacity))`. The
    // first `len` values are initialised.
    start: NonNull<T>,
    len: usize,
    capacity: usize,
    /// The first this many are initialised too, even past `len`.
    written: usize,
}

// SAFETY: a buffer owns its values, as a `Vec` does.
unsafe impl<T: Copy + Send> Send for Buffer<T> {}
// SAFETY: as above.
unsafe impl<T: Copy + Sync> Sync for Buffer<T> {}

impl<T: Copy> Buffer<T> {
    /// An empty buffer, which allocates nothing.
    pub const fn new() -> Self {
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= CACHE_LINE) };
        Buffer { start: NonNull::dangling(), len: 0, capacity: 0, written: 0 }
    }

    /// A buffer of `len` copies of `value`.
    pub fn filled(len: usize, value: T) -> Self {
        let mut buffer = Self::new();
        buffer.resize(len, value);
        buffer
    }

    fn layout(capacity: usize) -> Layout {
        let bytes = capacity.saturating_mul(size_of::<T>());
        let align = if bytes >= HUGE_PAGE { HUGE_PAGE } else { CACHE_LINE };
        // The last huge page is taken whole only if the values fill half of it.
        let whole = (bytes.saturating_add(align / 2) / align * align).max(bytes);
        Layout::from_size_align(whole, align).expect("capacity overflow")
    }

    /// How many values fit without another allocation.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Makes room for `more` values.
    #[inline]
    pub fn reserve(&mut self, more: usize) {
        if more > self.capacity - self.len {
            self.grow(more);
        }
    }

    #[cold]
    fn grow(&mut self, more: usize) {
        let least = CACHE_LINE.div_ceil(size_of::<T>());
        let capacity = self.len.saturating_add(more).max(self.capacity * 2).max(least);
        let layout = Self::layout(capacity);
        // SAFETY: a cache line is a whole number of words.
        let start = unsafe { allocate(layout) };
        let mut grown = Buffer { start: start.cast(), len: 0, capacity, written: 0 };
        grown.extend_from_slice(self);
        *self = grown;
    }

    /// The next `count` slots past the end, which the caller fills before it adds to `len`.
    #[inline(always)]
    fn spare(&mut self, count: usize) -> &mut [MaybeUninit<T>] {
        self.reserve(count);
        // SAFETY: `reserve` has put these slots inside the allocation, and nothing else borrows it.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr().add(self.len).cast(), count) }
    }

    /// Appends `value(0)` to `value(count - 1)`, in a loop that the compiler can vectorise.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "a counted loop lets bounds checks be removed")]
    pub fn extend_with(&mut self, count: usize, mut value: impl FnMut(usize) -> T) {
        let spare = self.spare(count);
        for index in 0..count {
            spare[index].write(value(index));
        }
        self.len += count;
    }

    /// Appends `map` of each value of `from`, or of those at `rows`.
    #[inline]
    pub fn extend_mapped<A: Copy>(
        &mut self,
        from: &[A],
        rows: Option<&[u32]>,
        map: impl Fn(A) -> T,
    ) {
        let count = rows.map_or(from.len(), <[u32]>::len);
        let spare = self.spare(count);
        match rows {
            None => vectorize(
                #[inline(always)]
                move || {
                    for (slot, &value) in spare.iter_mut().zip(from) {
                        slot.write(map(value));
                    }
                },
            ),
            Some(rows) => gather(spare, from, rows, map),
        }
        self.len += count;
    }

    /// Appends a copy of `values`.
    #[inline]
    pub fn extend_from_slice(&mut self, values: &[T]) {
        let spare = self.spare(values.len());
        // SAFETY: both runs have `values.len()` slots, and `spare` is borrowed exclusively.
        unsafe { values.as_ptr().copy_to_nonoverlapping(spare.as_mut_ptr().cast(), values.len()) };
        self.len += values.len();
    }

    /// Appends one value.
    #[inline(always)]
    pub fn push(&mut self, value: T) {
        self.spare(1)[0].write(value);
        self.len += 1;
    }

    /// Cuts the buffer to `len`, or pads it with `value`.
    #[inline]
    pub fn resize(&mut self, len: usize, value: T) {
        self.truncate(len);
        self.extend_with(len - self.len, |_| value);
    }

    /// Keeps at most the first `len` values.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Empties the buffer and keeps its memory.
    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
    }
}

impl<T: bytemuck::Pod> Buffer<T> {
    /// Sets the length, for the caller to overwrite. New values are zero, or left from earlier use.
    #[inline]
    pub fn resize_for_overwrite(&mut self, len: usize) {
        // Only memory that has never been written has to be cleared.
        self.len = self.len.max(self.written);
        self.resize(len.max(self.len), T::zeroed());
        (self.written, self.len) = (self.len, len);
    }
}

/// The addresses of some huge pages that a [`Buffer`] is about to fill.
#[allow(dead_code, reason = "other systems take no advice")]
pub(super) struct Pages(std::ops::Range<usize>);

impl<T: Copy> Buffer<T> {
    /// The huge page after the one in use, unless it has been `given`, which is kept between calls.
    pub(super) fn next_pages(&self, given: &mut usize) -> Pages {
        let (start, used) = (self.start.addr().get(), size_of_val(&**self));
        let room = self.capacity * size_of::<T>() / HUGE_PAGE * HUGE_PAGE;
        let next = used.next_multiple_of(HUGE_PAGE);
        let end = if used < HUGE_PAGE { 0 } else { room.min(next + HUGE_PAGE) };
        Pages(start + next.max(std::mem::replace(given, end))..start + end)
    }
}

impl Pages {
    /// Asks the system to provide the pages now. It needs no borrow of their buffer.
    pub fn populate(self) {
        #[cfg(all(target_os = "linux", not(miri)))]
        if !self.0.is_empty() {
            let start = std::ptr::without_provenance_mut(self.0.start);
            // SAFETY: this advice changes no contents, and merely fails where nothing is mapped. So
            // it is harmless even if the buffer has moved since.
            unsafe { libc::madvise(start, self.0.len(), libc::MADV_POPULATE_WRITE) };
        }
    }
}

macro_rules! atomic {
    ($($word:ty: $atomic:ident),*) => {$(
        impl Buffer<$word> {
            /// The words, for several threads to change at once.
            pub fn as_atomic(&mut self) -> &[std::sync::atomic::$atomic] {
                if self.is_empty() {
                    return &[];
                }
                // SAFETY: an atomic is its integer aligned to its size, which each of these is, and
                // the exclusive borrow keeps every other access away for as long as the slice lives.
                unsafe { std::slice::from_raw_parts(self.start.as_ptr().cast(), self.len) }
            }
        }
    )*};
}
atomic!(u32: AtomicU32, u64: AtomicU64);

/// The layout with room to align `layout` by hand. An allocator's own aligned path passes by its
/// caches: a small query pays a tenth of its time for that, and a large one gets fresh pages each time.
fn padded(layout: Layout) -> Layout {
    let size = layout.size().saturating_add(layout.align());
    Layout::from_size_align(size, align_of::<usize>()).expect("capacity overflow")
}

/// Memory that fits `layout`. The word before it says how many bytes of padding come first.
///
/// # Safety
/// `layout` is aligned to at least a word.
unsafe fn allocate(layout: Layout) -> NonNull<u8> {
    // SAFETY: a padded layout is not empty.
    let Some(base) = NonNull::new(unsafe { alloc::alloc(padded(layout)) }) else {
        alloc::handle_alloc_error(layout)
    };
    let skipped = layout.align() - base.addr().get() % layout.align();
    // SAFETY: whole words are skipped, at least one and at most the padding.
    let start = unsafe {
        base.add(skipped).cast::<usize>().sub(1).write(skipped);
        base.add(skipped)
    };
    advise(start, layout, true);
    start
}

/// Gives memory back.
///
/// # Safety
/// `start` is from [`allocate`] with the same `layout`, and is not used again.
unsafe fn free(start: NonNull<u8>, layout: Layout) {
    // Otherwise the next small allocation here would bring in a whole huge page.
    advise(start, layout, false);
    // SAFETY: these are the address and the layout that `allocate` had from the allocator.
    unsafe {
        alloc::dealloc(start.sub(start.cast::<usize>().sub(1).read()).as_ptr(), padded(layout))
    };
}

/// Asks the system to put a large allocation on huge pages, or to stop.
#[inline]
#[allow(unused_variables, reason = "other systems take no advice")]
fn advise(start: NonNull<u8>, layout: Layout, is_huge: bool) {
    #[cfg(all(target_os = "linux", not(miri)))]
    if layout.align() == HUGE_PAGE {
        let advice = if is_huge { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
        // SAFETY: this advice changes no contents. It may be ignored.
        unsafe { libc::madvise(start.as_ptr().cast(), layout.size() & !(HUGE_PAGE - 1), advice) };
    }
}

/// Fills all of `out`, which is as long as `rows`. Four rows a turn keep the loop's own cost small.
#[inline]
fn gather<A: Copy, T>(out: &mut [MaybeUninit<T>], from: &[A], rows: &[u32], map: impl Fn(A) -> T) {
    let ((quads, tail), (out_quads, out_tail)) = (rows.as_chunks::<4>(), out.as_chunks_mut::<4>());
    // Far from the cache, more misses overlap if they are asked for than the CPU would find itself.
    let ahead = if size_of_val(from) > 1 << 20 { quads.get(8..).unwrap_or_default() } else { &[] };
    for (at, (slots, rows)) in out_quads.iter_mut().zip(quads).enumerate() {
        ahead.get(at).into_iter().flatten().for_each(|&row| prefetch(from, row as usize));
        for (slot, &row) in slots.iter_mut().zip(rows) {
            slot.write(map(from[row as usize]));
        }
    }
    for (slot, &row) in out_tail.iter_mut().zip(tail) {
        slot.write(map(from[row as usize]));
    }
}

impl<T: Copy> Drop for Buffer<T> {
    fn drop(&mut self) {
        if self.capacity > 0 {
            // SAFETY: by the invariant, this is the allocation's own layout.
            unsafe { free(self.start.cast(), Self::layout(self.capacity)) };
        }
    }
}

impl<T: Copy> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: by the invariant, the first `len` values are initialised.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl<T: Copy> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl<T: Copy> Default for Buffer<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Copy> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::new();
        copy.extend_from_slice(self);
        copy
    }
}

impl<T: Copy + fmt::Debug> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growing_keeps_the_values_and_reaches_a_huge_page() {
        let mut buffer = Buffer::new();
        buffer.push(7u64);
        buffer.extend_mapped(&[1u8, 2, 3], Some(&[2, 0, 0, 1, 2]), u64::from);
        buffer.extend_mapped(&[4u8, 5], None, u64::from);
        assert_eq!(buffer.as_ptr().addr() % CACHE_LINE, 0);
        buffer.reserve(HUGE_PAGE);
        assert_eq!(*buffer, [7, 3, 1, 1, 2, 3, 4, 5]);
        assert_eq!(buffer.as_ptr().addr() % HUGE_PAGE, 0);
    }

    #[test]
    fn any_changes_agree_with_a_vector() {
        let (rng, mut buffer, mut model) =
            (&mut fastrand::Rng::with_seed(1), Buffer::new(), Vec::<u32>::new());
        for _ in 0..2000 {
            let (len, value) = (rng.usize(..200), rng.u32(..));
            match rng.u8(..6) {
                0 => _ = (buffer.push(value), model.push(value)),
                1 => _ = (buffer.resize(len, value), model.resize(len, value)),
                2 => {
                    _ = (
                        buffer.extend_from_slice(&vec![value; len]),
                        model.extend(vec![value; len]),
                    )
                }
                3 => buffer = buffer.clone(),
                4 => {
                    buffer.resize_for_overwrite(len);
                    model = buffer.to_vec();
                }
                _ => {
                    let order = std::sync::atomic::Ordering::Relaxed;
                    buffer.as_atomic().iter().for_each(|word| word.store(value, order));
                    model.fill(value);
                }
            }
            assert_eq!(*buffer, model);
        }
    }

    #[test]
    fn pages_may_be_populated_after_their_buffer_is_gone() {
        let mut buffer = Buffer::new();
        buffer.reserve(3 * HUGE_PAGE);
        buffer.extend_from_slice(&vec![1u8; HUGE_PAGE + 1]);
        let [early, late] = [0, 0].map(|mut given| buffer.next_pages(&mut given));
        assert_eq!(late.0.len(), HUGE_PAGE);
        early.populate();
        assert_eq!(buffer[HUGE_PAGE], 1);
        drop(buffer);
        late.populate();
    }
}

//! The text that the codes of a String column point into.

use std::ops::Range;

use super::Buffer;
use super::buffer::Pages;
use crate::Result;
use crate::stop::Stop;

/// A list of strings, found by code. Code 0 is always the empty string.
#[derive(Clone, Debug)]
pub struct Strings {
    /// Invariant: each range between two neighbouring `ends` was copied from one `&str`.
    bytes: Buffer<u8>,
    ends: Buffer<usize>,
    is_dictionary: bool,
}

impl Strings {
    /// A list that holds only the empty string.
    pub fn new() -> Self {
        Strings { bytes: Buffer::new(), ends: Buffer::filled(2, 0), is_dictionary: false }
    }

    /// A dictionary of `sorted`, which must rise strictly and leave out the empty string.
    pub(crate) fn dictionary<'a>(sorted: impl Iterator<Item = &'a str>) -> Self {
        let mut strings = Strings::new();
        for text in sorted {
            strings.push(text);
        }
        Strings { is_dictionary: true, ..strings }
    }

    /// Whether the strings are distinct and sorted, so that codes compare as their text does.
    pub fn is_dictionary(&self) -> bool {
        self.is_dictionary
    }

    /// How many codes there are, which is at least one.
    #[inline]
    pub fn count(&self) -> usize {
        self.ends.len() - 1
    }

    /// The length of all the strings together.
    pub fn byte_len(&self) -> usize {
        self.bytes.len()
    }

    /// All the strings end to end, in the order of their codes.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Where in [`bytes`](Self::bytes) the string with this code is.
    #[inline(always)]
    pub fn span(&self, code: i64) -> std::ops::Range<usize> {
        self.ends[code as usize]..self.ends[code as usize + 1]
    }

    /// Asks the CPU for the [`span`](Self::span) of a code that will be wanted soon.
    #[inline(always)]
    pub(crate) fn prefetch_span(&self, code: i64) {
        crate::simd::prefetch(&self.ends, code as usize);
    }

    /// The [`span`](Self::span) of any code, for a loop over codes.
    #[inline(always)]
    pub(super) fn span_by_code(&self) -> impl Fn(i64) -> Range<usize> + Copy {
        let (starts, ends) = (&self.ends[..self.count()], &self.ends[1..]);
        move |code| starts[code as usize]..ends[code as usize]
    }

    /// The string with this code.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn get(&self, code: i64) -> &str {
        let bytes = &self.bytes[self.span(code)];
        // SAFETY: by the invariant on `bytes`, this range is a copy of one `&str`.
        unsafe { std::str::from_utf8_unchecked(bytes) }
    }

    /// The code of `text` in a dictionary.
    pub fn find(&self, text: &str) -> Option<i64> {
        let (mut low, mut high) = (0, self.count() as i64);
        while low + 1 < high {
            let middle = (low + high) / 2;
            (low, high) = if self.get(middle) <= text { (middle, high) } else { (low, middle) };
        }
        (self.get(low) == text).then_some(low)
    }

    /// Every string, in the order of the codes.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.count() as i64).map(|code| self.get(code))
    }

    /// Adds a string, whether or not it is already there, and returns its code.
    #[inline]
    pub fn push(&mut self, text: &str) -> i64 {
        self.is_dictionary = false;
        self.bytes.extend_from_slice(text.as_bytes());
        self.ends.push(self.bytes.len());
        self.count() as i64 - 1
    }

    /// Adds each of these `parts` of `text`, and returns the code of the first. It is quickest for
    /// parts of at most `WINDOW` bytes.
    ///
    /// # Panics
    /// If `text[part]` does.
    #[inline(never)]
    pub(crate) fn push_parts<const WINDOW: usize>(
        &mut self,
        text: &str,
        parts: impl ExactSizeIterator<Item = Range<usize>> + Clone,
    ) -> i64 {
        let (first, start) = (self.count(), self.bytes.len());
        let ends = self.copy_parts::<WINDOW>(text.as_bytes(), parts.clone());
        assert!(self.bytes[start..].is_ascii() || { parts }.all(|part| text.get(part).is_some()));
        self.ends = ends;
        first as i64
    }

    /// As [`push_parts`](Self::push_parts), but it adds only the parts before the first that is not
    /// UTF-8, and counts them.
    pub(crate) fn push_utf8<const WINDOW: usize>(
        &mut self,
        source: &[u8],
        parts: impl ExactSizeIterator<Item = Range<usize>> + Clone,
    ) -> usize {
        let (first, start, count) = (self.count(), self.bytes.len(), parts.len());
        let ends = self.copy_parts::<WINDOW>(source, parts);
        let (copied, mut new) = (&self.bytes[start..], ends[first..].windows(2));
        let are_whole =
            |text: &str| ends[first..].iter().all(|end| text.is_char_boundary(end - start));
        let valid =
            match copied.is_ascii() || simdutf8::basic::from_utf8(copied).is_ok_and(are_whole) {
                true => count,
                false => new
                    .position(|end| str::from_utf8(&self.bytes[end[0]..end[1]]).is_err())
                    .unwrap_or(count),
            };
        self.ends = ends;
        self.truncate(first + valid);
        valid
    }

    /// Appends the bytes of `parts`. It takes `ends` and gives them with the new ones, which do not
    /// count until the parts are known to be whole characters.
    #[inline(always)]
    fn copy_parts<const WINDOW: usize>(
        &mut self,
        source: &[u8],
        parts: impl ExactSizeIterator<Item = Range<usize>> + Clone,
    ) -> Buffer<usize> {
        let (first, start) = (self.count(), self.bytes.len());
        let total: usize = parts.clone().map(|part| part.end - part.start).sum();
        self.is_dictionary = false;
        self.bytes.resize_for_overwrite(start + total + WINDOW);

        let mut ends = std::mem::take(&mut self.ends);
        ends.resize_for_overwrite(first + 1 + parts.len());
        let (bytes, mut end) = (&mut self.bytes[..], start);
        for (slot, part) in ends[first + 1..].iter_mut().zip(parts) {
            let len = part.end.wrapping_sub(part.start);
            // A copy of a fixed size needs no call, and its branch does not follow the length.
            match source.get(part.start..part.start.wrapping_add(WINDOW)) {
                Some(window) if len <= WINDOW => bytes[end..end + WINDOW].copy_from_slice(window),
                _ => bytes[end..end + len].copy_from_slice(&source[part]),
            }
            end += len;
            *slot = end;
        }
        self.bytes.truncate(end);
        ends
    }

    /// Keeps the first `count` strings, of which there is at least one.
    pub(crate) fn truncate(&mut self, count: usize) {
        self.ends.truncate(count + 1);
        self.bytes.truncate(self.ends[count]);
    }

    /// Adds the strings that have these `codes` in `from`, and returns the new code of the first.
    pub(super) fn push_run(&mut self, from: &Strings, codes: Range<usize>) -> i64 {
        let (first, start, old_start) = (self.count(), self.bytes.len(), from.ends[codes.start]);
        self.is_dictionary = false;
        self.bytes.extend_from_slice(&from.bytes[old_start..from.ends[codes.end]]);
        let ends = &from.ends[codes.start + 1..codes.end + 1];
        self.ends.extend_mapped(ends, None, |end| end - old_start + start);
        first as i64
    }

    /// A list that is not moved before its [`size`](Self::size) reaches `size`.
    pub(super) fn with_room(size: usize) -> Self {
        let mut strings = Strings::new();
        strings.bytes.reserve(size);
        strings.ends.reserve(size / size_of::<usize>());
        strings
    }

    /// Makes room for `more` strings like those of `from`. If the list has to move for that, it gets
    /// room for about `count` in all.
    pub(super) fn expect(&mut self, from: &Strings, more: usize, count: usize) {
        /// So much address space is taken on the word of an estimate.
        const TRUSTED: usize = 1 << 30;
        fn make_room<T: Copy>(buffer: &mut Buffer<T>, more: usize, growth: f64) {
            let needed = buffer.len() + more;
            if needed > buffer.capacity() {
                let most = (TRUSTED / size_of::<T>()).max(4 * needed);
                buffer.reserve(
                    ((needed as f64 * growth) as usize).clamp(needed, most) - buffer.len(),
                );
            }
        }
        let growth = 1.25 * count as f64 / (self.count() + more) as f64;
        let bytes = from.byte_len().div_ceil(from.count()).saturating_mul(more);
        make_room(&mut self.bytes, bytes.min(from.byte_len()), growth);
        make_room(&mut self.ends, more, growth);
    }

    /// The [`next_pages`](Buffer::next_pages) of each buffer.
    pub(super) fn next_pages(&self, [bytes, ends]: &mut [usize; 2]) -> [Pages; 2] {
        [self.bytes.next_pages(bytes), self.ends.next_pages(ends)]
    }

    /// The bytes of memory that are in use.
    pub(crate) fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.ends)
    }

    /// Joins lists end to end. The codes of each rise by the [`count`](Self::count)s before it.
    pub(super) fn concat(mut parts: Vec<Strings>, stop: &Stop) -> Result<Strings> {
        if parts.len() <= 1 {
            return Ok(parts.pop().unwrap_or_default());
        }
        let mut all = Strings { ends: Buffer::filled(1, 0), ..Strings::new() };
        all.bytes.reserve(parts.iter().map(Strings::byte_len).sum());
        all.ends.reserve(parts.iter().map(Strings::count).sum());
        for part in parts {
            stop.check()?;
            all.push_run(&part, 0..part.count());
        }
        Ok(all)
    }

    /// Removes every string but the empty one, and keeps the memory.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.truncate(2);
        self.is_dictionary = false;
    }
}

impl Default for Strings {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_characters_are_kept() {
        let (text, mut strings) = ("aé€ and some more", Strings::new());
        strings.push_parts::<8>(text, [0..3, 3..text.len()].into_iter());
        // The last two parts are UTF-8 together, but not apart.
        assert_eq!(strings.push_utf8::<8>(text.as_bytes(), [1..3, 3..4, 4..6].into_iter()), 1);
        let joined = Strings::concat(vec![strings.clone(), strings], &Stop::default()).unwrap();
        assert_eq!(Vec::from_iter(joined.iter()), ["", "aé", &text[3..], "é"].repeat(2));
    }

    #[test]
    #[should_panic = "assertion failed"]
    fn a_part_may_not_split_a_character() {
        Strings::new().push_parts::<8>("é", [0..1, 1..2].into_iter());
    }
}

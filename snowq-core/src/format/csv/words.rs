//! Short cells as whole words, which are parsed without a branch and so several at once.

use std::ops::Range;

use crate::simd::vectorize;

/// The rows that are gathered at a time. Their words stay in the nearest cache.
pub(in crate::format) const STRIP: usize = 256;
/// The most words of a cell.
pub(super) const MAX_WORDS: usize = 4;

/// The cells of one column in some rows, with one array for each part of a [`Words`].
pub(in crate::format) struct Strip {
    /// The number of cells.
    pub rows: usize,
    pub starts: [u32; STRIP],
    pub ends: [u32; STRIP],
    pub words: [[u64; STRIP]; MAX_WORDS],
}

impl Strip {
    pub fn new() -> Self {
        Strip { rows: 0, starts: [0; STRIP], ends: [0; STRIP], words: [[0; STRIP]; MAX_WORDS] }
    }

    /// The length of each cell.
    #[inline(always)]
    pub fn lens(&self) -> impl Iterator<Item = u32> {
        self.starts[..self.rows].iter().zip(&self.ends).map(|(start, end)| end - start)
    }

    /// The bytes of each cell, counted from `offset`.
    #[inline(always)]
    pub fn spans(&self, offset: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
        let cells = self.starts[..self.rows].iter().zip(&self.ends);
        cells.map(move |(&start, &end)| start as usize - offset..end as usize - offset)
    }

    /// Sets the bytes of each cell.
    #[inline(always)]
    pub fn set_spans(&mut self, span: impl Fn(usize) -> Range<usize>) {
        for (at, (start, end)) in
            self.starts[..self.rows].iter_mut().zip(&mut self.ends).enumerate()
        {
            let span = span(at);
            (*start, *end) = (span.start as u32, span.end as u32);
        }
    }

    /// The lengths of the shortest cell and of the longest.
    pub fn extremes(&self) -> (u32, u32) {
        vectorize(
            #[inline(always)]
            || self.lens().fold((u32::MAX, 0), |(min, max), len| (min.min(len), max.max(len))),
        )
    }

    /// Leaves out the quotes around each cell, and says whether there are any. The index has
    /// checked that a cell which opens a quote ends with one.
    #[inline(never)]
    pub fn unquote(&mut self, bytes: &[u8]) -> bool {
        let is_quoted = |start: u32| bytes[start as usize] == b'"';
        let Some(first) = self.starts[..self.rows].iter().position(|&start| is_quoted(start))
        else {
            return false;
        };
        for (start, end) in self.starts[first..self.rows].iter_mut().zip(&mut self.ends[first..]) {
            let quotes = u32::from(is_quoted(*start));
            (*start, *end) = (*start + quotes, *end - quotes);
        }
        true
    }

    /// Loads `N` words for each cell: its last, or those that end `reach` bytes after its start.
    #[inline(never)]
    pub fn load<const N: usize>(&mut self, bytes: &[u8], reach: Option<u32>) {
        let (anchors, reach) = reach.map_or((&self.ends, 0), |reach| (&self.starts, reach));
        let shift = reach.wrapping_sub(8 * N as u32);
        for (row, anchor) in anchors[..self.rows].iter().enumerate() {
            let start = anchor.wrapping_add(shift) as usize;
            let words = bytes[start..start + 8 * N].as_chunks().0;
            for back in 0..N {
                self.words[back][row] = word(&words[N - 1 - back]);
            }
        }
    }

    #[inline(always)]
    pub fn get<const N: usize>(&self, row: usize) -> Words<N> {
        Words {
            words: std::array::from_fn(|back| self.words[back][row]),
            len: (self.ends[row] - self.starts[row]).into(),
        }
    }
}

/// The `8 * N` bytes up to the end of a cell, which may be shorter or longer than that.
#[derive(Clone, Copy)]
pub(in crate::format) struct Words<const N: usize> {
    /// The last eight bytes come first. In a word, the earliest byte is the lowest.
    words: [u64; N],
    pub len: i64,
}

impl<const N: usize> Words<N> {
    /// The word that is `back` words before the last, or zero if there is none.
    #[inline(always)]
    pub fn word(self, back: usize) -> u64 {
        if back < N { self.words[back] } else { 0 }
    }

    /// Whether all of the cell is here, and it is not empty.
    #[inline(always)]
    pub fn is_whole(self) -> bool {
        (self.len > 0) & (self.len <= 8 * N as i64)
    }

    /// The part of a [`word`](Self::word) that is inside the cell, as a mask.
    #[inline(always)]
    pub fn mask(self, back: usize) -> u64 {
        let outside = 64 * (back as i64 + 1) - 8 * self.len;
        let shift = if outside > 0 { outside as u64 } else { 0 };
        if back < N && shift < 64 { u64::MAX << shift } else { 0 }
    }

    /// The byte that is `skipped` bytes into the cell.
    #[inline(always)]
    fn byte(self, skipped: i64) -> u64 {
        let mut found = 0;
        for back in 0..N {
            let shift = (64 * (back as i64 + 1) - 8 * (self.len - skipped)) as u64;
            found |= if shift < 64 { self.words[back] >> shift } else { 0 };
        }
        found & 0xff
    }

    /// Whether a number starts with a zero that neither is all of it nor stands before its point.
    #[inline(always)]
    pub fn has_leading_zero(self) -> bool {
        (self.byte(0) == u64::from(b'0')) & (self.len > 1) & (self.byte(1) != u64::from(b'.'))
    }

    /// The cell without a leading `-`, and whether it has one.
    #[inline(always)]
    pub fn unsigned(self) -> (Self, bool) {
        let is_negative = self.byte(0) == u64::from(b'-');
        (Words { len: self.len - i64::from(is_negative), ..self }, is_negative)
    }

    /// The part of a [`word`](Self::word) that is inside the cell, after zeros.
    #[inline(always)]
    pub fn digits(self, back: usize) -> Digits {
        Digits((self.word(back) ^ repeat(b'0')) & self.mask(back))
    }
}

pub(super) const fn word(bytes: &[u8; 8]) -> u64 {
    u64::from_le_bytes(*bytes)
}

pub(super) const fn repeat(byte: u8) -> u64 {
    word(&[byte; 8])
}

/// Eight characters less `'0'`, the first in the low byte.
#[derive(Clone, Copy)]
pub(in crate::format) struct Digits(pub u64);

impl Digits {
    /// The digits of `text`, and whether it has one for each `0` of `pattern`, anything for each
    /// `?`, and the same elsewhere.
    #[inline(always)]
    pub fn matching(text: u64, pattern: &[u8; 8]) -> (Self, bool) {
        let (mut digits, mut any) = (0, 0);
        for (place, &byte) in pattern.iter().enumerate() {
            digits |= if byte == b'0' { 0xff << (8 * place) } else { 0 };
            any |= if byte == b'?' { 0xff << (8 * place) } else { 0 };
        }
        let found = Digits((text ^ word(pattern)) & !any);
        (found, found.wrong() | found.0 & !digits == 0)
    }

    /// The top bit of each byte that is not a digit, and perhaps of those after one past ASCII.
    #[inline(always)]
    pub fn wrong(self) -> u64 {
        (self.0.wrapping_add(repeat(0x76)) | self.0) & repeat(0x80)
    }

    /// In each byte, the number that it and the next spell.
    #[inline(always)]
    fn pairs(self) -> u64 {
        self.0.wrapping_mul(10).wrapping_add(self.0 >> 8)
    }

    /// The number that the two digits from `place` spell.
    #[inline(always)]
    pub fn pair(self, place: u32) -> u64 {
        self.pairs() >> (8 * place) & 0xff
    }

    /// The number that all eight spell. It is below 2^32 whatever they are.
    #[inline(always)]
    pub fn value(self) -> u64 {
        let pairs = self.pairs() & 0x00ff_00ff_00ff_00ff;
        let fours = pairs.wrapping_mul(100).wrapping_add(pairs >> 16);
        (fours & 0xffff) * 10_000 + (fours >> 32 & 0xffff)
    }
}

//! Short cells as whole words, which are parsed without a branch and so several at once.

use std::ops::Range;

/// The rows that are gathered at a time. Their words stay in the nearest cache.
pub(super) const STRIP: usize = 256;
/// The most words of a cell.
pub(super) const MAX_WORDS: usize = 3;

/// The cells of one column in some rows, with one array for each part of a [`Words`].
pub(super) struct Strip {
    pub ends: [u32; STRIP],
    pub lens: [u32; STRIP],
    pub words: [[u64; STRIP]; MAX_WORDS],
}

impl Strip {
    pub fn new() -> Self {
        Strip { ends: [0; STRIP], lens: [0; STRIP], words: [[0; STRIP]; MAX_WORDS] }
    }

    /// Takes `cell(0)` to `cell(rows - 1)` of `bytes`, each with its last word.
    #[inline(never)]
    pub fn gather(&mut self, bytes: &[u8], rows: usize, cell: impl Fn(usize) -> Range<usize>) {
        for row in 0..rows.min(STRIP) {
            let Range { start, end } = cell(row);
            (self.ends[row], self.lens[row]) = (end as u32, end.wrapping_sub(start) as u32);
            self.words[0][row] = word_at(bytes, (end as u32).wrapping_sub(8));
        }
    }

    /// Whether each of the first `rows` cells is there, and does not end in a quote.
    pub fn is_plain_text(&self, rows: usize) -> bool {
        let cells = self.lens[..rows].iter().zip(&self.words[0]);
        cells.fold(true, |plain, (&len, &last)| plain & (len > 0) & ((last >> 56) as u8 != b'"'))
    }

    /// Adds the words before the last, to make `count` for each of the first `rows` cells.
    pub fn widen(&mut self, bytes: &[u8], rows: usize, count: usize) {
        for (words, back) in self.words[1..count].iter_mut().zip([16, 24]) {
            for (word, end) in words.iter_mut().zip(&self.ends[..rows]) {
                *word = word_at(bytes, end.wrapping_sub(back));
            }
        }
    }

    #[inline(always)]
    pub fn get<const N: usize>(&self, row: usize) -> Words<N> {
        Words {
            words: std::array::from_fn(|back| self.words[back][row]),
            len: self.lens[row].into(),
        }
    }
}

#[inline(always)]
fn word_at(bytes: &[u8], at: u32) -> u64 {
    word(bytes[at as usize..at as usize + 8].try_into().expect("eight bytes"))
}

/// The `8 * N` bytes up to the end of a cell, which may be shorter or longer than that.
#[derive(Clone, Copy)]
pub(super) struct Words<const N: usize> {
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

    /// The cell without a leading `-`, and whether it has one.
    #[inline(always)]
    pub fn unsigned(self) -> (Self, bool) {
        let mut first = 0;
        for back in 0..N {
            let shift = (64 * (back as i64 + 1) - 8 * self.len) as u64;
            first |= if shift < 64 { self.words[back] >> shift } else { 0 };
        }
        let is_negative = first & 0xff == u64::from(b'-');
        (Words { len: self.len - i64::from(is_negative), ..self }, is_negative)
    }

    /// The cell without a last byte that is `byte`.
    #[inline(always)]
    pub fn strip_suffix(self, byte: u8) -> Self {
        let found = self.words[0] >> 56 == u64::from(byte);
        let shifted = |back| self.word(back) << 8 | self.word(back + 1) >> 56;
        let words = std::array::from_fn(|back| if found { shifted(back) } else { self.word(back) });
        Words { words, len: self.len - i64::from(found) }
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
pub(super) struct Digits(pub u64);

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

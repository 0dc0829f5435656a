//! The meaning of 64 bytes at a time, as one bit for each.
//!
//! Once the dialect is known, this alone decides which bytes are inside quotes.

use fearless_simd::{Simd, SimdBase, SimdMask, u8x64};

/// The bytes that a mask covers.
pub(super) const LANES: usize = 64;

/// The bytes that divide a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Dialect {
    pub delimiter: u8,
    /// The byte that lines are counted by: LF, or CR if the header ends in CR alone. Either ends a row.
    pub newline: u8,
    /// Whether each row ends in a delimiter that the header lacks.
    pub has_trailer: bool,
}

#[inline(always)]
pub(super) fn is_break(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// Up to [`LANES`] bytes in vector registers.
#[derive(Clone, Copy)]
pub(super) struct Lanes<S: Simd> {
    bytes: u8x64<S>,
    /// From 1 to [`LANES`]. The lanes after these hold zero, which no dialect gives a meaning.
    len: usize,
}

impl<S: Simd> Lanes<S> {
    /// The start of `text`, which is not empty.
    #[inline(always)]
    pub fn load(simd: S, text: &[u8]) -> Self {
        if let Some(whole) = text.first_chunk::<LANES>() {
            return Lanes { bytes: u8x64::from_slice(simd, whole), len: LANES };
        }
        let mut padded = [0; LANES];
        padded[..text.len()].copy_from_slice(text);
        Lanes { bytes: u8x64::from_slice(simd, &padded), len: text.len() }
    }

    #[inline(always)]
    pub fn find(self, byte: u8) -> u64 {
        self.bytes.simd_eq(byte).to_bitmask()
    }
}

/// What the bytes so far mean for a quote or a line break that comes next. Each field is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct QuoteState {
    inside: u64,
    after_separator: u64,
    after_closing: u64,
    after_break: u64,
}

/// What [`QuoteState::advance`] finds.
pub(super) struct Quoting {
    /// The bytes inside quotes.
    pub inside: u64,
    /// The bytes that follow a closing quote, but neither end the field nor double the quote.
    pub trailing: u64,
}

impl QuoteState {
    pub const ROW_START: Self =
        QuoteState { inside: 0, after_separator: 1, after_closing: 0, after_break: 1 };

    pub fn is_inside(self) -> bool {
        self.inside != 0
    }

    /// Those of the `breaks` in `lanes` that do not follow another.
    #[inline(always)]
    pub fn first_breaks<S: Simd>(&mut self, lanes: Lanes<S>, breaks: u64) -> u64 {
        let before = std::mem::replace(&mut self.after_break, breaks >> (lanes.len - 1) & 1);
        breaks & !(breaks << 1 | before)
    }

    /// Passes over `lanes`, in which `separators` marks every delimiter and line break.
    #[inline(always)]
    pub fn advance<S: Simd>(&mut self, lanes: Lanes<S>, separators: u64) -> Quoting {
        let (mut quotes, last) = (lanes.find(b'"'), lanes.len - 1);
        if quotes | self.inside | self.after_closing == 0 {
            self.after_separator = separators >> last & 1;
            return Quoting { inside: 0, trailing: 0 };
        }
        loop {
            let inside = running_parity(quotes) ^ self.inside.wrapping_neg();
            let closing = quotes & !inside;
            let after_closing = closing << 1 | self.after_closing;
            let may_open = separators << 1 | self.after_separator | after_closing;
            let stray = quotes & inside & !may_open;
            if stray == 0 {
                *self = QuoteState {
                    inside: inside >> last & 1,
                    after_separator: (separators & !inside) >> last & 1,
                    after_closing: closing >> last & 1,
                    ..*self
                };
                let trailing = after_closing & !(separators | quotes) & u64::MAX >> (63 - last);
                return Quoting { inside, trailing };
            }
            // The parity is right up to the first stray quote, which is an ordinary character.
            quotes ^= stray & stray.wrapping_neg();
        }
    }
}

/// For each bit, whether an odd number of those up to and including it are set.
#[inline(always)]
fn running_parity(mut bits: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        bits ^= bits << shift;
    }
    bits
}

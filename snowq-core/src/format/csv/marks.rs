//! Where the separators of some text are, as one bit for each byte.
//!
//! A worker marks its chunk before it knows whether the chunk starts inside quotes. A wrong start
//! seldom matters past the next quote, so the true one is followed only until the two agree.

use fearless_simd::{Simd, dispatch};

use super::masks::{Dialect, LANES, Lanes, QuoteState, is_break};
use crate::simd::level;

/// The bytes between two records of the quote state.
const STRETCH: usize = 64 * LANES;

/// The separators outside quotes among [`LANES`] bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Word {
    /// The delimiters and the row ends.
    pub separators: u64,
    /// The first of each run of line breaks, which passes over CRLF and blank lines.
    pub row_ends: u64,
}

/// What else is known of [`STRETCH`] bytes.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    /// The state after them.
    state: QuoteState,
    newlines: u32,
    /// Not zero if any byte is inside quotes.
    quoted: u64,
    /// The place of the first byte that wrongly follows a closing quote.
    trailing: Option<u32>,
}

/// The marks of one piece of text. Offsets are from its start.
#[derive(Debug)]
pub(super) struct Marks {
    /// The offset of the text in its block.
    pub origin: usize,
    start: QuoteState,
    words: Vec<Word>,
    stretches: Vec<Stretch>,
}

impl Marks {
    pub fn new() -> Self {
        Marks { origin: 0, start: QuoteState::ROW_START, words: Vec::new(), stretches: Vec::new() }
    }

    /// Starts again, as for a text at `origin` that starts a row.
    pub fn reset(&mut self, origin: usize) {
        (self.origin, self.start) = (origin, QuoteState::ROW_START);
        self.stretches.clear();
    }

    /// Marks what is new of `text`, which has only grown since the last call.
    pub fn extend(&mut self, text: &[u8], dialect: Dialect) {
        // The last stretch may have been cut short.
        self.stretches.pop();
        if self.words.len() < text.len().div_ceil(LANES) {
            self.words.resize(text.len().div_ceil(LANES), Word::default());
        }
        let done = self.stretches.len();
        let parts = text.chunks(STRETCH).zip(self.words.chunks_mut(STRETCH / LANES));
        for (text, words) in parts.skip(done) {
            let state = self.stretches.last().map_or(self.start, |last| last.state);
            self.stretches.push(mark(text, dialect, state, words));
        }
    }

    /// Makes the marks of `text` those that follow from `state` at its start.
    pub fn correct(&mut self, text: &[u8], dialect: Dialect, mut state: QuoteState) {
        let mut assumed = std::mem::replace(&mut self.start, state);
        let parts = text.chunks(STRETCH).zip(self.words.chunks_mut(STRETCH / LANES));
        for ((text, words), stretch) in parts.zip(&mut self.stretches) {
            if state == assumed {
                break;
            }
            assumed = std::mem::replace(stretch, mark(text, dialect, state, words)).state;
            state = stretch.state;
        }
    }

    /// The words of the first `len` bytes.
    pub fn words(&self, len: usize) -> &[Word] {
        &self.words[..len.div_ceil(LANES)]
    }

    /// The state after the text.
    pub fn state(&self) -> QuoteState {
        self.stretches.last().map_or(self.start, |last| last.state)
    }

    /// The number of newlines, inside quotes or not.
    pub fn lines(&self) -> u64 {
        self.stretches.iter().map(|stretch| u64::from(stretch.newlines)).sum()
    }

    /// Whether any field has a quote that opens it here.
    pub fn has_quotes(&self) -> bool {
        self.stretches.iter().any(|stretch| stretch.quoted != 0)
    }

    /// The offset of the first byte that wrongly follows a closing quote.
    pub fn trailing(&self) -> Option<usize> {
        let mut stretches = self.stretches.iter().enumerate();
        stretches.find_map(|(at, stretch)| Some(at * STRETCH + stretch.trailing? as usize))
    }

    /// The offset after the last line of `text` that ends outside quotes: in a `newline`, or in
    /// other breaks that no `newline` follows.
    pub fn rows_end(&self, text: &[u8], newline: u8) -> Option<usize> {
        let among_breaks = |first: usize| {
            let breaks = text[first..].iter().take_while(|&&byte| is_break(byte)).count();
            let last = text[first..][..breaks].iter().rposition(|&byte| byte == newline);
            let are_all = breaks > 0 && first + breaks < text.len();
            last.map(|last| first + last + 1).or(are_all.then_some(first + breaks))
        };
        for (at, word) in self.words(text.len()).iter().enumerate().rev() {
            let mut row_ends = word.row_ends;
            while let Some(bit) = row_ends.checked_ilog2() {
                if let Some(end) = among_breaks(at * LANES + bit as usize) {
                    return Some(end);
                }
                row_ends ^= 1 << bit;
            }
        }
        among_breaks(0).filter(|_| !self.start.is_inside())
    }
}

/// Overwrites the front of `words` with the marks of one stretch.
fn mark(text: &[u8], dialect: Dialect, state: QuoteState, words: &mut [Word]) -> Stretch {
    dispatch!(level(), simd => mark_with(simd, text, dialect, state, words))
}

#[inline(always)]
fn mark_with<S: Simd>(
    simd: S,
    text: &[u8],
    dialect: Dialect,
    state: QuoteState,
    words: &mut [Word],
) -> Stretch {
    let mut stretch = Stretch { state, newlines: 0, quoted: 0, trailing: None };
    let (whole, rest) = text.as_chunks::<LANES>();
    for (at, (bytes, word)) in whole.iter().zip(&mut *words).enumerate() {
        *word = stretch.add(at, Lanes::load(simd, bytes), dialect);
    }
    if !rest.is_empty() {
        words[whole.len()] = stretch.add(whole.len(), Lanes::load(simd, rest), dialect);
    }
    stretch
}

impl Stretch {
    /// Passes over the bytes of word number `at`.
    #[inline(always)]
    fn add<S: Simd>(&mut self, at: usize, lanes: Lanes<S>, dialect: Dialect) -> Word {
        let (delimiters, newlines) = (lanes.find(dialect.delimiter), lanes.find(dialect.newline));
        let breaks = newlines | lanes.find(b'\n' ^ b'\r' ^ dialect.newline);
        let row_ends = self.state.first_breaks(lanes, breaks);
        let quoting = self.state.advance(lanes, delimiters | breaks);
        self.newlines += newlines.count_ones();
        self.quoted |= quoting.inside;
        if quoting.trailing != 0 {
            self.trailing.get_or_insert((at * LANES) as u32 + quoting.trailing.trailing_zeros());
        }
        let row_ends = row_ends & !quoting.inside;
        Word { separators: delimiters & !quoting.inside | row_ends, row_ends }
    }
}

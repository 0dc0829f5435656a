//! The running state of each group.

use std::hint::assert_unchecked;
use std::sync::Arc;

use super::Operands;
use crate::Result;
use crate::data::{Buffer, Strings};
use crate::simd::prefetch;
use crate::spill::{Decoder, Encoder};
use crate::stop::Stop;

/// States larger than this do not stay in a core's own cache, so they are fetched ahead.
const CACHED_WORDS: usize = 32 << 10;
const FETCH_AHEAD: usize = 24;

/// One row of 64-bit words for each group, laid out by `snowq_plan::fuse::Folding`.
#[derive(Clone, Debug, Default)]
pub struct States {
    pub(super) words: Buffer<u64>,
    pub(super) stride: usize,
    /// What the words of text folds point to.
    pub(super) texts: Vec<String>,
    /// About the memory that those take.
    pub(super) text_size: usize,
    /// By the word of a text fold, the dictionary whose codes it may hold instead.
    pub(super) dictionaries: Vec<(usize, Arc<Strings>)>,
    /// For each quantile, its value in each group. They are set once the groups have all their rows.
    pub(crate) quantiles: Vec<Buffer<f64>>,
}

impl States {
    /// The number of groups.
    pub fn groups(&self) -> usize {
        self.words.len().checked_div(self.stride).unwrap_or(0)
    }

    /// Adds groups in the `initial` state until there are `groups`.
    pub fn grow(&mut self, groups: usize, initial: &[u64]) {
        self.stride = initial.len();
        let start = self.words.len();
        self.words.resize(groups * self.stride, 0);
        for (word, &value) in initial.iter().enumerate().filter(|(_, value)| **value != 0) {
            self.words[start..].chunks_exact_mut(self.stride).for_each(|state| state[word] = value);
        }
    }

    /// Removes the last group, if there is one.
    pub fn pop(&mut self) {
        self.words.truncate(self.words.len().saturating_sub(self.stride));
    }

    /// Removes every group and keeps the memory.
    pub fn clear(&mut self) {
        self.words.clear();
        self.texts.clear();
        self.text_size = 0;
        self.dictionaries.clear();
        self.quantiles.clear();
    }

    /// About the bytes that are held.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        size_of_val(&*self.words) + self.text_size
    }

    /// Adds a text for a word to point to.
    pub(super) fn push_text(&mut self, text: &str) {
        /// A `String`, and what the allocator adds to its bytes.
        const OVERHEAD: usize = 48;
        self.text_size += OVERHEAD + text.len();
        self.texts.push(text.to_owned());
    }

    /// Writes every state, for [`read`](Self::read).
    pub(crate) fn write(&self, out: &mut Encoder<'_>) {
        let known =
            self.dictionaries.iter().map(|(word, strings)| [*word, out.dictionary(strings)]);
        let dictionaries = Vec::from_iter(known);
        out.list(&dictionaries);
        out.list(&[self.stride]);
        out.list(&self.words);
        out.parts(&Vec::from_iter(self.texts.iter().map(String::as_bytes)));
    }

    /// Becomes the states that were written.
    pub(crate) fn read(&mut self, from: &mut Decoder<'_>) {
        self.clear();
        let dictionaries = from.list::<[usize; 2]>().iter();
        self.dictionaries
            .extend(dictionaries.map(|&[word, number]| (word, from.dictionary(number))));
        self.stride = from.list()[0];
        self.words.extend_from_slice(from.list());
        let (bytes, parts) = from.parts();
        parts.for_each(|part| self.push_text(&String::from_utf8_lossy(&bytes[part])));
    }

    /// As [`Clone::clone_from`], in steps.
    pub(crate) fn copy_from(&mut self, other: &States, stop: &Stop) -> Result<()> {
        self.clear();
        (self.stride, self.text_size) = (other.stride, other.text_size);
        self.dictionaries.clone_from(&other.dictionaries);
        stop.in_steps(other.texts.len(), |step| self.texts.extend_from_slice(&other.texts[step]))?;
        stop.copy(&mut self.words, &other.words)
    }

    /// Makes room for this many more words.
    pub fn reserve(&mut self, words: usize) {
        self.words.reserve(words);
    }

    /// The state of each group.
    pub fn each_mut(&mut self) -> impl Iterator<Item = &mut [u64]> {
        self.words.chunks_exact_mut(self.stride.max(1))
    }

    /// Replaces the words from `word` in each state by the `merge` of those up to it in its block,
    /// or `backwards` of those from it on. They are as many as `initial` has.
    #[inline(always)]
    pub(super) fn scan(
        &mut self,
        word: usize,
        initial: &[u64],
        blocks: &[std::ops::Range<usize>],
        backwards: bool,
        merge: impl Fn(&mut [u64], &[u64]),
    ) {
        let (stride, len, mut room) = (self.stride, initial.len(), [0; 16]);
        let running = &mut room[..len];
        for block in blocks {
            running.copy_from_slice(initial);
            let states =
                self.words[block.start * stride..block.end * stride].chunks_exact_mut(stride);
            let states = states.map(|state| &mut state[word..word + len]);
            if backwards {
                for state in states.rev() {
                    merge(state, running);
                    running.copy_from_slice(state);
                }
            } else {
                for state in states {
                    merge(running, state);
                    state.copy_from_slice(running);
                }
            }
        }
    }

    /// The state of one group.
    pub fn state_mut(&mut self, group: usize) -> &mut [u64] {
        &mut self.words[group * self.stride..][..self.stride]
    }

    /// One word of one group.
    #[inline(always)]
    pub fn word(&self, group: usize, word: usize) -> u64 {
        self.words[group * self.stride + word]
    }
}

/// Calls `update` with the state of each row's group, and the row.
#[inline(always)]
pub fn fold_rows<const WORDS: usize>(
    states: &mut States,
    groups: &[u32],
    operands: &Operands<'_>,
    update: impl Fn(&mut [u64; WORDS], usize),
) {
    let (rows, is_large) = (operands.rows, states.words.len() > CACHED_WORDS);
    let (states, groups) = (states.words.as_chunks_mut::<WORDS>().0, &groups[..rows]);
    let fetching = if is_large { rows.saturating_sub(FETCH_AHEAD) } else { 0 };
    for row in 0..fetching {
        let ahead = groups[row + FETCH_AHEAD] as usize * WORDS;
        prefetch(states.as_flattened(), ahead);
        if !WORDS.is_power_of_two() {
            prefetch(states.as_flattened(), ahead + WORDS - 1);
        }
        update(&mut states[groups[row] as usize], row);
    }
    each_row(
        groups,
        fetching,
        #[inline(always)]
        |row, group| update(&mut states[group], row),
    );
}

/// Calls `visit` with each row from `first` on and its group. Four rows a turn make the loop's own
/// cost small beside a short update.
#[inline(always)]
#[allow(unsafe_code)]
pub(super) fn each_row(groups: &[u32], first: usize, mut visit: impl FnMut(usize, usize)) {
    let mut row = first;
    while row < groups.len().saturating_sub(3) {
        // SAFETY: this is the loop's condition, in the form that removes the rows' bounds checks.
        unsafe {
            assert_unchecked(row < groups.len() && row + 1 < groups.len());
            assert_unchecked(row + 2 < groups.len() && row + 3 < groups.len());
        }
        visit(row, groups[row] as usize);
        visit(row + 1, groups[row + 1] as usize);
        visit(row + 2, groups[row + 2] as usize);
        visit(row + 3, groups[row + 3] as usize);
        row += 4;
    }
    (row..groups.len()).for_each(|row| visit(row, groups[row] as usize));
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_row_is_visited_once_from_any_start() {
        for (len, first) in (0..10).flat_map(|len| (0..=len + 1).map(move |first| (len, first))) {
            let (groups, mut seen) = (Vec::from_iter((0..len as u32).map(|n| 2 * n)), Vec::new());
            super::each_row(&groups, first, |row, group| seen.push((row, group)));
            assert_eq!(seen, Vec::from_iter((first..len).map(|row| (row, 2 * row))));
        }
    }
}

//! The least, greatest, first and last text.

use std::ops::Range;

use std::sync::Arc;

use snowq_plan::{Type, fuse};

use super::ends::end_row;
use super::{Finish, FoldKernel};
use crate::data::{Array, Strings};
use crate::kernels::{Operands, Output, States};

const CODED: u64 = 1 << 63;

/// The least text.
pub type TextMin = TextChoice<true, false>;
/// The greatest text.
pub type TextMax = TextChoice<true, true>;
/// The earliest text.
pub type TextFirst = TextChoice<false, false>;
/// The latest text.
pub type TextLast = TextChoice<false, true>;

/// The text at one end of the order of values, or else of rows.
///
/// Its word is 0 until there is a value, and then one more than the value's place in `texts`, or
/// its code in a dictionary with the top bit set.
pub struct TextChoice<const BY_VALUE: bool, const GREATEST: bool>;

impl<const BY_VALUE: bool, const GREATEST: bool> TextChoice<BY_VALUE, GREATEST> {
    /// The fold's entry in the matrix.
    pub const KERNEL: Self = Self;

    /// Whether a `later` value, or its code in a dictionary, replaces the `best` so far.
    #[inline(always)]
    fn replaces<T: Ord>(later: T, best: T) -> bool {
        match (BY_VALUE, GREATEST) {
            (true, true) => later > best,
            (true, false) => later < best,
            (false, is_last) => is_last,
        }
    }

    /// Offers a code of the fold's own dictionary, which is `strings`.
    #[inline(always)]
    fn offer_code(
        fold: &fuse::Fold,
        states: &mut States,
        group: u32,
        strings: &Strings,
        code: u64,
    ) {
        let word = &mut states.words[group as usize * states.stride + fold.word];
        if (1..CODED).contains(word) {
            Self::offer(fold, states, group, strings.get(code as i64));
        } else if *word == 0 || Self::replaces(CODED + code, *word) {
            *word = CODED + code;
        }
    }

    fn offer(fold: &fuse::Fold, states: &mut States, group: u32, text: &str) {
        if best(fold, states, group).is_some_and(|best| !Self::replaces(text, best)) {
            return;
        }
        let word = &mut states.words[group as usize * states.stride + fold.word];
        if *word == 0 || *word >= CODED {
            *word = states.texts.len() as u64 + 1;
            states.push_text(text);
        } else {
            let own = &mut states.texts[*word as usize - 1];
            states.text_size += text.len().saturating_sub(own.capacity());
            text.clone_into(own);
        }
    }
}

/// The dictionary whose codes the fold holds, which is the first that it met.
fn dictionary<'a>(fold: &fuse::Fold, states: &'a States) -> Option<&'a Arc<Strings>> {
    states.dictionaries.iter().find(|(word, _)| *word == fold.word).map(|(_, strings)| strings)
}

/// Whether the fold can hold codes of `strings`.
fn adopts(fold: &fuse::Fold, states: &mut States, strings: &Arc<Strings>) -> bool {
    if strings.is_dictionary() && dictionary(fold, states).is_none() {
        states.dictionaries.push((fold.word, Arc::clone(strings)));
    }
    dictionary(fold, states).is_some_and(|own| Arc::ptr_eq(own, strings))
}

#[inline]
fn best<'a>(fold: &fuse::Fold, states: &'a States, group: u32) -> Option<&'a str> {
    text_of(states.word(group as usize, fold.word), &states.texts, dictionary(fold, states))
}

#[inline]
fn text_of<'a>(
    word: u64,
    texts: &'a [String],
    strings: Option<&'a Arc<Strings>>,
) -> Option<&'a str> {
    match word {
        0 => None,
        CODED.. => Some(strings?.get((word - CODED) as i64)),
        _ => Some(&texts[word as usize - 1]),
    }
}

impl<const BY_VALUE: bool, const GREATEST: bool> FoldKernel for TextChoice<BY_VALUE, GREATEST> {
    fn initial(&self) -> &'static [u64] {
        &[0]
    }

    fn update(
        &self,
        fold: &fuse::Fold,
        states: &mut States,
        groups: Option<&[u32]>,
        operands: &Operands<'_>,
    ) {
        let operand = fold.operand.unwrap_or(0);
        let reader = operands.marked::<i64>(operand);
        let rows = match groups {
            None if !BY_VALUE => {
                end_row::<GREATEST>(operands, fold.operand).map_or(0..0, |row| row..row + 1)
            }
            _ => 0..operands.rows,
        };
        let strings = operands.stored(operand).0.strings().expect("a String operand");
        let is_coded = adopts(fold, states, strings);
        for row in rows {
            let (code, group) = (reader.at(row), groups.map_or(0, |groups| groups[row]));
            match (code.is_value(), is_coded) {
                (false, _) => {}
                (true, true) => Self::offer_code(fold, states, group, strings, code.value as u64),
                (true, false) => Self::offer(fold, states, group, strings.get(code.value)),
            }
        }
    }

    fn merge(
        &self,
        fold: &fuse::Fold,
        states: &mut States,
        groups: &[u32],
        from: &States,
        from_groups: &[u32],
    ) {
        let shared = dictionary(fold, from).filter(|strings| adopts(fold, states, strings));
        for (&group, &from_group) in groups.iter().zip(from_groups) {
            let code = from.word(from_group as usize, fold.word).checked_sub(CODED);
            if let Some((strings, code)) = shared.zip(code) {
                Self::offer_code(fold, states, group, strings, code);
            } else if let Some(text) = best(fold, from, from_group) {
                Self::offer(fold, states, group, text);
            }
        }
    }

    fn scan(
        &self,
        fold: &fuse::Fold,
        states: &mut States,
        blocks: &[Range<usize>],
        backwards: bool,
    ) {
        let (texts, strings) =
            (std::mem::take(&mut states.texts), dictionary(fold, states).cloned());
        let text = |state: &[u64]| text_of(state[0], &texts, strings.as_ref());
        states.scan(fold.word, self.initial(), blocks, backwards, |state, later| {
            if text(later)
                .is_some_and(|later| text(state).is_none_or(|best| Self::replaces(later, best)))
            {
                state[0] = later[0];
            }
        });
        states.texts = texts;
    }

    fn finish(
        &self,
        fold: &fuse::Fold,
        states: &States,
        groups: &[u32],
        _: Finish,
        out: &mut Array,
    ) -> bool {
        <&str>::write(out, Type::String, groups.len(), |at| {
            best(fold, states, groups[at]).unwrap_or("")
        });
        false
    }
}

//! The least, greatest, first and last text.

use std::ops::Range;

use snowq_plan::{Type, fuse};

use super::ends::end_row;
use super::{Finish, FoldKernel};
use crate::data::Array;
use crate::kernels::{Operands, Output, States};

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
/// Its word is 0 until there is a value, and then one more than the value's place in `texts`.
pub struct TextChoice<const BY_VALUE: bool, const GREATEST: bool>;

impl<const BY_VALUE: bool, const GREATEST: bool> TextChoice<BY_VALUE, GREATEST> {
    /// The fold's entry in the matrix.
    pub const KERNEL: Self = Self;

    fn replaces(later: &str, best: &str) -> bool {
        match (BY_VALUE, GREATEST) {
            (true, true) => later > best,
            (true, false) => later < best,
            (false, is_last) => is_last,
        }
    }

    fn offer(fold: &fuse::Fold, states: &mut States, group: u32, text: &str) {
        let word = &mut states.words[group as usize * states.stride + fold.word];
        if *word == 0 {
            states.texts.push(text.to_owned());
            *word = states.texts.len() as u64;
            return;
        }
        let best = &mut states.texts[*word as usize - 1];
        if Self::replaces(text, best) {
            text.clone_into(best);
        }
    }
}

fn best<'a>(fold: &fuse::Fold, states: &'a States, group: u32) -> Option<&'a str> {
    let place = states.word(group as usize, fold.word).checked_sub(1)?;
    Some(&states.texts[place as usize])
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
        let reader = operands.marked::<&str>(fold.operand.unwrap_or(0));
        let rows = match groups {
            None if !BY_VALUE => {
                end_row::<GREATEST>(operands, fold.operand).map_or(0..0, |row| row..row + 1)
            }
            _ => 0..operands.rows,
        };
        for row in rows {
            let lane = reader.at(row);
            if lane.is_value() {
                Self::offer(fold, states, groups.map_or(0, |groups| groups[row]), lane.value);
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
        for (&group, &from_group) in groups.iter().zip(from_groups) {
            if let Some(text) = best(fold, from, from_group) {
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
        let texts = std::mem::take(&mut states.texts);
        let text = |state: &[u64]| Some(&*texts[state[0].checked_sub(1)? as usize]);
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

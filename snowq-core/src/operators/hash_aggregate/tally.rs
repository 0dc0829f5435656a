//! Keeps all of a group's counts and small integer sums in the bit fields of one word.
//!
//! Updating a state costs about a cycle for each word. Packing the fields is vector work, so a row
//! then pays for one word where it would pay for several. The fields are emptied into their own
//! words before they can overflow.

use snowq_plan::fuse::{Fold, FoldKind, Folding};
use snowq_plan::{Expr, Function, Type};

use super::accumulator::Updater;
use crate::data::{Buffer, Facts};
use crate::exec::Operator;
use crate::kernels::fold::Sum;
use crate::kernels::{FusedKernels, States};
use crate::keys::KeyLayout;

/// Emptying the fields takes a pass over the slots, so it must be rare.
const LEAST_ROWS_PER_SLOT: usize = 32;

/// The layout of the word. Its lowest field counts rows.
pub(super) struct Tally {
    pub layout: KeyLayout,
    pub updater: Updater,
    /// The bits of room above each field's greatest digit.
    headroom: u32,
    /// The fold of each other field, and for a sum that has nulls, the field that counts its values.
    fields: Vec<(Fold, Option<usize>)>,
}

impl Tally {
    /// The tally of `folding` over `slots` groups, if it fits and pays; with the expression of each
    /// field, and the folds that are left.
    pub fn new<'a>(
        folding: &Folding<'a>,
        slots: usize,
        input: &dyn Operator,
        kernels: &FusedKernels,
    ) -> Option<(Tally, Vec<Expr>, Folding<'a>)> {
        let rest = folding.tallied()?;
        let folds: Vec<Fold> =
            folding.folds[1..].iter().copied().filter(Fold::is_additive).collect();
        let (mut digits, mut facts, mut fields) = (Vec::new(), Vec::new(), Vec::new());
        for fold in &folds {
            let operand = folding.operands[fold.operand?];
            if fold.kind == FoldKind::Count {
                digits.push(Expr::call(
                    Function::find("is_some", &[operand.ty])?,
                    vec![operand.clone()],
                ));
                facts.push((Type::Bool, Facts::of_type(Type::Bool, false)));
                fields.push((*fold, None));
            } else {
                let known = input.facts(operand.as_column()?);
                let is_its_count =
                    |other: &Fold| other.kind == FoldKind::Count && other.operand == fold.operand;
                digits.push(operand.clone());
                facts.push((Type::Int64, known));
                fields.push((*fold, folds.iter().position(is_its_count)));
            }
        }
        let layout = KeyLayout::new(facts);
        let headroom = (64u32.checked_sub(layout.bits()? + 1)? / (folds.len() as u32 + 1)).min(30);
        let updater = Updater::new(rest.folds.clone(), folding.words(), kernels);
        let tally = Tally { layout: layout.spread(headroom), updater, headroom, fields };
        (tally.capacity() >= slots * LEAST_ROWS_PER_SLOT).then_some((tally, digits, rest))
    }

    /// The rows that may be added between two calls of [`empty`](Self::empty).
    pub fn capacity(&self) -> usize {
        1 << self.headroom
    }

    /// Moves each field to its fold's words. The row counts are added to `rows`, since their own
    /// word is the tally's.
    pub fn empty(&self, states: &mut States, rows: &mut Buffer<u64>) {
        rows.resize(states.groups(), 0);
        for (state, rows) in states.each_mut().zip(rows.iter_mut()) {
            let word = std::mem::take(&mut state[0]);
            let count = word & ((2 << self.headroom) - 1);
            *rows += count;
            for (at, (fold, counter)) in self.fields.iter().enumerate() {
                let (digits, zero) = self.layout.field(at, word);
                if fold.kind == FoldKind::Count {
                    state[fold.word] += digits;
                    continue;
                }
                let values = counter.map_or(count, |at| self.layout.field(at, word).0);
                let total = i128::from(digits) + i128::from(values) * zero;
                Sum::<i64>::add_total(&mut state[fold.word..], total);
            }
        }
    }

    /// Empties the fields for good, and puts the row counts back.
    pub fn finish(&self, states: &mut States, rows: &mut Buffer<u64>) {
        self.empty(states, rows);
        states.each_mut().zip(rows.iter()).for_each(|(state, &rows)| state[0] = rows);
        rows.clear();
    }
}

//! Keeps the moments of integers with a small known range in the bit fields of two words.
//!
//! The sums are exact, and a row updates a quarter of the memory that the fold's own state takes. A
//! slot's fields are merged into that state when it has seen as many rows as they can hold.

use smallvec::SmallVec;
use snowq_plan::fuse::{Fold, FoldKind, Folding};
use snowq_plan::{Expr, Type};

use super::Input;
use crate::data::{Buffer, Column};
use crate::kernels::States;
use crate::kernels::fold::add_exact_moments;
use crate::keys::{KeyLayout, Keys};

/// A word has three fields this wide. The first holds a count and two sums; the second holds two
/// sums of squares and one of products.
const FIELD: u32 = 21;
/// With a wider range, the fields would be full after a few rows.
const MOST_SPAN: u64 = 255;

/// One `Moments` or `Comoments` fold, and one worker's fields for it.
#[derive(Clone)]
pub(super) struct SmallMoments {
    pub fold: Fold,
    /// The operand that holds each variable.
    operands: Vec<usize>,
    /// Packs each variable's distance from its least value.
    layout: KeyLayout,
    least: Vec<i64>,
    /// The bits of the second variable's distance, which is the lower.
    shift: u32,
    /// The rows that the fields can hold, which is a power of two.
    capacity: u64,
    slots: Buffer<[u64; 2]>,
    digits: Buffer<u32>,
    rows: [Buffer<u64>; 2],
}

impl SmallMoments {
    /// Those of the folds of `folding` that can be kept so. `input` is bound to it.
    pub fn all(folding: &Folding<'_>, input: &Input) -> Vec<SmallMoments> {
        let small = |&fold: &Fold| {
            let facts = Vec::from_iter(fold.operands().map(|operand| input.facts(operand)));
            let span = facts.iter().map(|facts| facts.bounds.span()).max()?;
            if span > MOST_SPAN || facts.iter().any(|f| f.may_be_null || f.bounds.is_empty()) {
                return None;
            }
            Some(SmallMoments {
                fold,
                operands: Vec::new(),
                least: facts.iter().map(|facts| facts.bounds.min).collect(),
                shift: facts.get(1).map_or(0, |y| u64::BITS - y.bounds.span().leading_zeros()),
                layout: KeyLayout::new(facts.into_iter().map(|facts| (Type::Int64, facts))),
                capacity: 1 << (((1 << FIELD) - 1) / (span * span).max(1)).ilog2(),
                slots: Buffer::new(),
                digits: Buffer::new(),
                rows: Default::default(),
            })
        };
        let is_whole = |fold: &&Fold| {
            matches!((fold.kind, fold.ty), (FoldKind::Moments | FoldKind::Comoments, Type::Int64))
        };
        folding.folds.iter().filter(is_whole).filter_map(small).collect()
    }

    /// The expressions that it reads, in any stored form.
    pub fn variables<'a>(&self, folding: &Folding<'a>) -> Vec<&'a Expr> {
        folding.operands[self.fold.operands()].to_vec()
    }

    /// Takes the operand of each of those from the front of `places`.
    pub fn read_from(&mut self, places: &mut impl Iterator<Item = usize>) {
        self.operands = places.take(self.least.len()).collect();
    }

    /// Adds each row of the `operands` to its slot of `groups`.
    pub fn add(&mut self, states: &mut States, groups: &[u32], operands: &[&Column]) {
        let variables =
            &SmallVec::<[_; 2]>::from_iter(self.operands.iter().map(|&at| operands[at]));
        let SmallMoments { fold, least, capacity, digits, rows: [low, high], .. } = self;
        let shift = self.shift;
        digits.clear();
        digits.encode(&self.layout, variables, groups.len());
        let split = move |digit: u32| (digit >> shift, digit & ((1 << shift) - 1));
        let word = |a, b, c| u64::from(a) | u64::from(b) << FIELD | u64::from(c) << (2 * FIELD);
        low.clear();
        low.extend_mapped(digits, None, move |digit| word(1u32, split(digit).0, split(digit).1));
        high.clear();
        high.extend_mapped(digits, None, move |digit| {
            let (x, y) = split(digit);
            word(x * x, y * y, x * y)
        });

        self.slots.resize(states.groups(), [0; 2]);
        let (slots, full) = (&mut self.slots[..], *capacity);
        for ((&group, &low), &high) in groups.iter().zip(low.iter()).zip(high.iter()) {
            let slot = &mut slots[group as usize];
            *slot = [slot[0].wrapping_add(low), slot[1].wrapping_add(high)];
            if slot[0] & full != 0 {
                std::hint::cold_path();
                empty(slot, least, &mut states.state_mut(group as usize)[fold.word..]);
            }
        }
    }

    /// Moves every slot's fields into its state.
    pub fn finish(&mut self, states: &mut States) {
        for (slot, state) in self.slots.iter_mut().zip(states.each_mut()) {
            if slot[0] != 0 {
                empty(slot, &self.least, &mut state[self.fold.word..]);
            }
        }
        self.slots.clear();
    }
}

#[inline(never)]
fn empty(slot: &mut [u64; 2], least: &[i64], state: &mut [u64]) {
    let fields = |word: u64| [0, 1, 2].map(|at| word >> (at * FIELD) & ((1 << FIELD) - 1));
    let [[count, x, y], [xx, yy, xy]] = std::mem::take(slot).map(fields);
    match *least {
        [a, b] => add_exact_moments(state, count, [a, b], [x, y], [xx, yy], xy),
        _ => add_exact_moments(state, count, [least[0]], [x], [xx], 0),
    }
}

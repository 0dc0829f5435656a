//! The meaning of each fold: its start, its update, its merge and its result.

mod ends;
mod extremes;
mod moments;
mod numbers;
pub(crate) mod quantile;
mod text;

pub use ends::{First, Last};
pub use extremes::{Max, Min};
pub(crate) use moments::add_exact_moments;
pub use moments::{Comoments, Moments, Pair};
pub use numbers::{Count, Rows, Sum, Tally};
pub use text::{TextFirst, TextLast, TextMax, TextMin};

use std::marker::PhantomData;
use std::ops::Range;

use snowq_plan::Type;
use snowq_plan::fuse;

use super::states::each_row;
use super::{Lane, Operand, Operands, Output, States};
use crate::data::Array;

/// A running value in a few words. A null leaves it as it is.
pub trait Fold: Sync + 'static {
    /// The values that it takes.
    type Input: for<'a> Operand<'a>;
    /// The value that it gives.
    type Result: Output;
    /// The words of a group with no rows.
    const INITIAL: &'static [u64];

    /// Takes in one row. `state` starts at the fold's first word.
    fn update(state: &mut [u64], lane: Lane<Self::Input>);

    /// Takes in the state of some later rows.
    fn merge(state: &mut [u64], later: &[u64]);

    /// The result, which is arbitrary if there were no values.
    fn result(state: &[u64]) -> Self::Result;

    /// Whether the result does not fit its type.
    fn overflowed(_state: &[u64]) -> bool {
        false
    }

    /// The result of a sum or a variance as a Double, which always fits.
    fn double(_state: &[u64]) -> f64 {
        f64::NAN
    }

    /// Takes in all the rows of an operand for one group. It is stored in any form if
    /// [`fuse::Fold::reduces_stored`] says so.
    fn reduce(state: &mut [u64], operands: &Operands<'_>, operand: Option<usize>);
}

/// A value that is kept in one word.
pub trait Word: for<'a> Operand<'a> + Output + Sync + 'static {
    /// The value that [`word`](Self::word) gave these bits.
    fn from_word(word: u64) -> Self;
    /// The bits of the value.
    fn word(self) -> u64;
}

macro_rules! words {
    ($($ty:ty: $from_word:expr, $word:expr;)*) => {$(
        impl Word for $ty {
            #[inline(always)]
            fn from_word(word: u64) -> $ty {
                $from_word(word)
            }

            #[inline(always)]
            fn word(self) -> u64 {
                $word(self)
            }
        }
    )*};
}
words! {
    i64: u64::cast_signed, i64::cast_unsigned;
    f64: f64::from_bits, f64::to_bits;
    bool: |word| word == 1, u64::from;
}

/// `value`, with one pattern of bits for every NaN. Which NaN an operation gives is up to the
/// compiler's choice of operand order.
#[inline(always)]
fn canonical(value: f64) -> f64 {
    if value.is_nan() { f64::NAN } else { value }
}

/// What an aggregate takes from its fold.
#[derive(Clone, Copy, Debug)]
pub enum Finish {
    /// The fold's result, which has this type.
    Result(Type),
    /// Its total, divided by the count in this word.
    Mean(usize),
    /// The square root of its result.
    Root,
    /// The count in its first word.
    Count,
}

/// A fold over whole batches: one entry of the matrix.
pub trait FoldKernel: Sync {
    /// The words of a group with no rows.
    fn initial(&self) -> &'static [u64];

    /// Folds each row into the state of its group, or with no `groups`, into that of group 0.
    fn update(
        &self,
        fold: &fuse::Fold,
        states: &mut States,
        groups: Option<&[u32]>,
        operands: &Operands<'_>,
    );

    /// Merges the state of each of `from_groups` into that of its partner in `groups`.
    fn merge(
        &self,
        fold: &fuse::Fold,
        states: &mut States,
        groups: &[u32],
        from: &States,
        from_groups: &[u32],
    );

    /// Merges into each state those before it in its block, or `backwards` those after it. The
    /// states can then only be read.
    fn scan(
        &self,
        fold: &fuse::Fold,
        states: &mut States,
        blocks: &[Range<usize>],
        backwards: bool,
    );

    /// Overwrites `out` with the aggregate of each of `groups`, and says whether any overflowed.
    fn finish(
        &self,
        fold: &fuse::Fold,
        states: &States,
        groups: &[u32],
        finish: Finish,
        out: &mut Array,
    ) -> bool;
}

/// The [`FoldKernel`] of a [`Fold`].
pub struct Batched<F>(PhantomData<F>);

impl<F> Batched<F> {
    /// The fold's entry in the matrix.
    pub const KERNEL: Self = Batched(PhantomData);
}

impl<F: Fold> Batched<F> {
    #[inline(always)]
    fn fold(
        states: &mut States,
        word: usize,
        groups: &[u32],
        lane: impl Fn(usize) -> Lane<F::Input>,
    ) {
        let (stride, words) = (states.stride, &mut states.words[word..]);
        each_row(
            groups,
            0,
            #[inline(always)]
            |row, group| {
                F::update(&mut words[group * stride..][..F::INITIAL.len()], lane(row));
            },
        );
    }
}

impl<F: Fold> FoldKernel for Batched<F> {
    fn initial(&self) -> &'static [u64] {
        F::INITIAL
    }

    fn update(
        &self,
        fold: &fuse::Fold,
        states: &mut States,
        groups: Option<&[u32]>,
        operands: &Operands<'_>,
    ) {
        let Some(groups) = groups.map(|groups| &groups[..operands.rows]) else {
            return F::reduce(&mut states.words[fold.word..], operands, fold.operand);
        };
        if let Some(operand) = fold.operand.filter(|&operand| operands.has_marks(operand)) {
            let reader = operands.marked(operand);
            Self::fold(
                states,
                fold.word,
                groups,
                #[inline(always)]
                move |row| reader.at(row),
            );
        } else {
            let reader = operands.plain(fold.operand.unwrap_or(0));
            Self::fold(
                states,
                fold.word,
                groups,
                #[inline(always)]
                move |row| reader.at(row),
            );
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
        let (stride, words, from) = (states.stride, &mut states.words[..], &from.words[..]);
        let span = |group: u32| {
            let start = group as usize * stride + fold.word;
            start..start + F::INITIAL.len()
        };
        for (&group, &from_group) in groups.iter().zip(from_groups) {
            F::merge(&mut words[span(group)], &from[span(from_group)]);
        }
    }

    fn scan(
        &self,
        fold: &fuse::Fold,
        states: &mut States,
        blocks: &[Range<usize>],
        backwards: bool,
    ) {
        states.scan(fold.word, F::INITIAL, blocks, backwards, F::merge);
    }

    fn finish(
        &self,
        fold: &fuse::Fold,
        states: &States,
        groups: &[u32],
        finish: Finish,
        out: &mut Array,
    ) -> bool {
        let (words, stride) = (&states.words[..], states.stride);
        let state =
            |at: usize| &words[groups[at] as usize * stride + fold.word..][..F::INITIAL.len()];
        match finish {
            Finish::Result(ty) => {
                F::Result::write(out, ty, groups.len(), |at| F::result(state(at)));
                F::INITIAL.len() > 1 && (0..groups.len()).any(|at| F::overflowed(state(at)))
            }
            Finish::Mean(count) => {
                let count = |at: usize| states.word(groups[at] as usize, count) as i64 as f64;
                f64::write(out, Type::Double, groups.len(), |at| F::double(state(at)) / count(at));
                false
            }
            Finish::Count => {
                i64::write(out, Type::Int64, groups.len(), |at| Count::result(state(at)));
                false
            }
            Finish::Root => {
                f64::write(out, Type::Double, groups.len(), |at| F::double(state(at)).sqrt());
                false
            }
        }
    }
}

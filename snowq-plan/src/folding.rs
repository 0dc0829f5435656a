//! Lays out the running state of a node's aggregates.

use serde::Serialize;

use crate::fuse::position_or_push;
use crate::{Aggregate, AggregateFunction, Expr, Type};

/// The running values that aggregates are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum FoldKind {
    /// The number of rows.
    Rows,
    /// The number of values that are not null.
    Count,
    /// Their total.
    Sum,
    /// The least of them.
    Min,
    /// The greatest of them.
    Max,
    /// The number of rows, with other counts and sums in its higher bits.
    Tally,
}

impl FoldKind {
    /// Each kind with each type that it applies to; [`Type::Null`] where it reads no values.
    pub fn matrix() -> impl Iterator<Item = (FoldKind, Type)> {
        use {FoldKind::*, Type::*};
        let extremes =
            [Int64, Double, String, Bool].into_iter().flat_map(|ty| [(Min, ty), (Max, ty)]);
        [(Rows, Null), (Count, Null), (Sum, Int64), (Sum, Double), (Tally, Int64)]
            .into_iter()
            .chain(extremes)
    }
}

/// One running value in a group's state, which is a row of 64-bit words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Fold {
    /// What is kept.
    pub kind: FoldKind,
    /// The type of the values, as [`FoldKind::matrix`] has it.
    pub ty: Type,
    /// The operand that is folded. `Rows` has none.
    pub operand: Option<usize>,
    /// Whether the operand may be null.
    pub nullable: bool,
    /// The fold's first word in the state.
    pub word: usize,
}

impl Fold {
    /// One past the fold's last word. An integer sum has a second, which counts its overflows.
    pub fn end(&self) -> usize {
        self.word + 1 + usize::from((self.kind, self.ty) == (FoldKind::Sum, Type::Int64))
    }

    /// Whether it only adds integers, so that a tally can stand in for it.
    pub fn is_additive(&self) -> bool {
        matches!(
            (self.kind, self.ty),
            (FoldKind::Rows | FoldKind::Count, _) | (FoldKind::Sum, Type::Int64)
        )
    }

    /// Whether, when there are no groups, it reads its operand in any stored form.
    pub fn reduces_stored(&self) -> bool {
        self.ty != Type::String
    }

    /// Whether a fused kernel updates it. Text is kept beside the words, by the matrix.
    pub fn is_fusable(&self) -> bool {
        self.ty != Type::String
    }
}

/// A node's aggregates as folds. Those that they have in common are kept once.
#[derive(Debug)]
pub struct Folding<'a> {
    /// The folds in the order of their words. The first is `Rows`.
    pub folds: Vec<Fold>,
    /// The expressions that they read.
    pub operands: Vec<&'a Expr>,
    /// For each aggregate, the fold of its value and the fold that counts its values.
    pub results: Vec<(usize, usize)>,
}

impl<'a> Folding<'a> {
    /// Lays out the state of `aggregates`.
    pub fn new(aggregates: &'a [Aggregate]) -> Self {
        let rows =
            Fold { kind: FoldKind::Rows, ty: Type::Null, operand: None, nullable: false, word: 0 };
        let mut folding = Folding { folds: vec![rows], operands: Vec::new(), results: Vec::new() };
        for aggregate in aggregates {
            let Some(argument) = aggregate.arguments.first() else {
                folding.results.push((0, 0));
                continue;
            };
            // A count of values that cannot be null must still fail where they do.
            let may_fail = aggregate.function == AggregateFunction::Count && argument.is_fallible();
            let count = match argument.nullable || may_fail {
                true => folding.fold(FoldKind::Count, Type::Null, argument),
                false => 0,
            };
            let ty = argument.ty.working();
            let value = match aggregate.function {
                AggregateFunction::Count => count,
                AggregateFunction::Sum | AggregateFunction::Avg => {
                    folding.fold(FoldKind::Sum, ty, argument)
                }
                AggregateFunction::Min => folding.fold(FoldKind::Min, ty, argument),
                AggregateFunction::Max => folding.fold(FoldKind::Max, ty, argument),
            };
            folding.results.push((value, count));
        }
        folding
    }

    /// The words in a group's state. A little padding keeps each state within one cache line.
    pub fn words(&self) -> usize {
        match self.folds.last().map_or(0, Fold::end) {
            words @ (3 | 6 | 7) => words.next_power_of_two(),
            words => words,
        }
    }

    /// The same state with a tally in its first word, in place of all the additive folds, if there
    /// are several. The tally's operand comes after the others.
    pub fn tallied(&self) -> Option<Folding<'a>> {
        let mut rest = Folding { folds: Vec::new(), operands: Vec::new(), results: Vec::new() };
        for fold in self.folds.iter().filter(|fold| !fold.is_additive()) {
            let operand = Some(position_or_push(&mut rest.operands, self.operands[fold.operand?]));
            rest.folds.push(Fold { operand, ..*fold });
        }
        let operand = Some(rest.operands.len());
        rest.folds.push(Fold {
            kind: FoldKind::Tally,
            ty: Type::Int64,
            operand,
            nullable: false,
            word: 0,
        });
        (rest.folds.len() < self.folds.len()).then_some(rest)
    }

    fn fold(&mut self, kind: FoldKind, ty: Type, argument: &'a Expr) -> usize {
        let operand = Some(position_or_push(&mut self.operands, argument));
        let same = self.folds.iter().position(|fold| (fold.kind, fold.operand) == (kind, operand));
        same.unwrap_or_else(|| {
            let word = self.folds.last().map_or(0, Fold::end);
            self.folds.push(Fold { kind, ty, operand, nullable: argument.nullable, word });
            self.folds.len() - 1
        })
    }
}

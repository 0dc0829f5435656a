//! Lays out the running state of a node's aggregates.

use std::ops::Range;

use serde::Serialize;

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
    /// The earliest of them.
    First,
    /// The latest of them.
    Last,
    /// Their number, sum and sum of squares.
    Moments,
    /// The same of two operands, with the sum of their products.
    Comoments,
    /// The number of rows, with other counts and sums in its higher bits.
    Tally,
}

impl FoldKind {
    /// Each kind with each type that it applies to; [`Type::Null`] where it reads no values.
    pub fn matrix() -> impl Iterator<Item = (FoldKind, Type)> {
        use {FoldKind::*, Type::*};
        let choices = [Int64, Double, String, Bool]
            .into_iter()
            .flat_map(|ty| [Min, Max, First, Last].map(|kind| (kind, ty)));
        let sums = [Int64, Double]
            .into_iter()
            .flat_map(|ty| [Sum, Moments, Comoments].map(|kind| (kind, ty)));
        [(Rows, Null), (Count, Null), (Tally, Int64)].into_iter().chain(sums).chain(choices)
    }
}

/// One running value in a group's state, which is a row of 64-bit words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Fold {
    /// What is kept.
    pub kind: FoldKind,
    /// The type of the values, as [`FoldKind::matrix`] has it.
    pub ty: Type,
    /// The operand that is folded. `Rows` has none, and `Comoments` reads the next one too.
    pub operand: Option<usize>,
    /// Whether the operand may be null.
    pub nullable: bool,
    /// The fold's first word in the state.
    pub word: usize,
}

impl Fold {
    /// One past the fold's last word. An integer sum has a second, which counts its overflows.
    pub fn end(&self) -> usize {
        self.word
            + match (self.kind, self.ty) {
                (_, Type::String) => 1,
                (FoldKind::Sum, Type::Int64) | (FoldKind::First | FoldKind::Last, _) => 2,
                (FoldKind::Moments, _) => 4,
                (FoldKind::Comoments, _) => 8,
                _ => 1,
            }
    }

    /// The operands that it reads.
    pub fn operands(&self) -> Range<usize> {
        let count = if self.kind == FoldKind::Comoments { 2 } else { 1 };
        self.operand.map_or(0..0, |first| first..first + count)
    }

    /// Whether the order of rows can change the bits of its result.
    pub fn depends_on_order(&self) -> bool {
        use FoldKind::*;
        matches!(
            (self.kind, self.ty),
            (Sum, Type::Double) | (First | Last | Moments | Comoments, _)
        )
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
        self.ty != Type::String && !matches!(self.kind, FoldKind::Moments | FoldKind::Comoments)
    }

    /// Whether a fused kernel updates it. Text is kept beside the words, by the matrix.
    pub fn is_fusable(&self) -> bool {
        self.ty != Type::String
    }
}

/// A node's aggregates as folds. Those that they have in common are kept once.
#[derive(Debug)]
pub struct Folding<'a> {
    /// The folds in the order of their words. The first word counts the rows: it is a `Rows`, unless
    /// some moments take every row and so have that count already.
    pub folds: Vec<Fold>,
    /// The expressions that they read.
    pub operands: Vec<&'a Expr>,
    /// For each aggregate, the fold of its value and the fold whose first word counts its values,
    /// at least as far as [`AggregateFunction::least_values`]. A quantile has only the count.
    pub results: Vec<(usize, usize)>,
}

impl<'a> Folding<'a> {
    /// Lays out the state of `aggregates`.
    pub fn new(aggregates: &'a [Aggregate]) -> Self {
        let rows =
            Fold { kind: FoldKind::Rows, ty: Type::Null, operand: None, nullable: false, word: 0 };
        let mut folding = Folding { folds: vec![rows], operands: Vec::new(), results: Vec::new() };
        let moments = aggregates.iter().find(|aggregate| {
            use AggregateFunction::{Corr, Stddev, Variance};
            matches!(aggregate.function, Variance | Stddev | Corr)
                && aggregate.values().iter().all(|value| !value.nullable)
        });
        if let Some(moments) = moments {
            folding.folds.clear();
            folding.add(moments);
        }
        for aggregate in aggregates {
            let result = folding.add(aggregate);
            folding.results.push(result);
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
        if self.folds[0].kind != FoldKind::Rows {
            return None;
        }
        let mut rest = self.without(Fold::is_additive);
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

    /// The other folds, in the same words, with only the operands that they read.
    pub fn without(&self, is_dropped: impl Fn(&Fold) -> bool) -> Folding<'a> {
        let mut rest = Folding { folds: Vec::new(), operands: Vec::new(), results: Vec::new() };
        for fold in self.folds.iter().filter(|fold| !is_dropped(fold)) {
            let operand = fold.operand.map(|_| rest.place(&self.operands[fold.operands()]));
            rest.folds.push(Fold { operand, ..*fold });
        }
        rest
    }

    /// The folds of the value and of the count of `aggregate`.
    fn add(&mut self, aggregate: &'a Aggregate) -> (usize, usize) {
        use AggregateFunction::*;
        let values = Vec::from_iter(aggregate.values());
        let Some(first) = values.first() else { return (0, 0) };
        let (kind, counts_itself) = match aggregate.function {
            Count | Quantile => (None, false),
            Sum | Avg => (Some(FoldKind::Sum), false),
            Min => (Some(FoldKind::Min), false),
            Max => (Some(FoldKind::Max), false),
            First => (Some(FoldKind::First), true),
            Last => (Some(FoldKind::Last), true),
            Variance | Stddev => (Some(FoldKind::Moments), true),
            Corr => (Some(FoldKind::Comoments), true),
        };
        // A count of values that cannot be null must still fail where they do.
        let may_fail = aggregate.function == Count && first.is_fallible();
        let count = match !counts_itself && (first.nullable || may_fail) {
            true => self.fold(FoldKind::Count, Type::Null, &values),
            false => 0,
        };
        let value = kind.map_or(count, |kind| self.fold(kind, first.ty.working(), &values));
        (value, if counts_itself { value } else { count })
    }

    /// Where `values` stand side by side among the operands, which they join if they must.
    fn place(&mut self, values: &[&'a Expr]) -> usize {
        self.operands.windows(values.len()).position(|known| known == values).unwrap_or_else(|| {
            self.operands.extend(values);
            self.operands.len() - values.len()
        })
    }

    fn fold(&mut self, kind: FoldKind, ty: Type, values: &[&'a Expr]) -> usize {
        let (operand, nullable) = (Some(self.place(values)), values[0].nullable);
        let same = self.folds.iter().position(|fold| (fold.kind, fold.operand) == (kind, operand));
        same.unwrap_or_else(|| {
            let word = self.folds.last().map_or(0, Fold::end);
            self.folds.push(Fold { kind, ty, operand, nullable, word });
            self.folds.len() - 1
        })
    }
}

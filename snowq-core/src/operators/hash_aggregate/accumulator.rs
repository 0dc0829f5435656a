//! A node's folds, bound to their kernels.

use snowq_plan::fuse::{Fold, Folding, Shape};
use snowq_plan::{Aggregate, AggregateFunction, Schema, Type};

use crate::data::Column;
use crate::kernels::fold::Finish;
use crate::kernels::{
    FoldKernel, FoldsKernel, FusedKernel, FusedKernels, Operands, Output as _, States, matrix,
};
use crate::{Error, Result};

/// Where an aggregate's value comes from.
enum Origin {
    Fold(usize, Finish),
    /// This one of the states' quantiles.
    Quantile(usize),
}

struct Output {
    origin: Origin,
    /// The word that counts the values, if there may be too few.
    count: Option<usize>,
    aggregate: Aggregate,
}

/// Folds rows into states.
pub(crate) struct Updater {
    folds: Vec<(Fold, &'static dyn FoldKernel)>,
    fused: Option<FoldsKernel>,
}

impl Updater {
    /// Binds `folds`, which lie in states of this many `words`.
    pub fn new(folds: Vec<Fold>, words: usize, kernels: &FusedKernels) -> Self {
        Updater {
            folds: folds
                .iter()
                .map(|&fold| (fold, matrix::fold_kernel(fold.kind, fold.ty)))
                .collect(),
            fused: match kernels.find(&Shape::Folds(folds, words)) {
                Some(FusedKernel::Folds(kernel)) => Some(kernel),
                _ => None,
            },
        }
    }

    /// Folds each row into its group, or with no `groups`, into group 0.
    pub fn update(&self, states: &mut States, groups: Option<&[u32]>, operands: &Operands<'_>) {
        // With no rows there may be no groups, and so no words for a fold to start at.
        if groups.is_some_and(<[u32]>::is_empty) {
            return;
        }
        let fused = self.fused.zip(groups).map(|(kernel, groups)| kernel(states, groups, operands));
        for (fold, kernel) in
            self.folds.iter().filter(|(fold, _)| fused.is_none() || !fold.is_fusable())
        {
            kernel.update(fold, states, groups, operands);
        }
    }
}

/// Starts, updates, merges and finishes states.
pub(crate) struct Accumulator {
    pub updater: Updater,
    initial: Vec<u64>,
    outputs: Vec<Output>,
    input: Schema,
}

impl Accumulator {
    pub fn new(
        aggregates: &[Aggregate],
        folding: &Folding<'_>,
        grouped: bool,
        input: &Schema,
        kernels: &FusedKernels,
    ) -> Self {
        let updater = Updater::new(folding.folds.clone(), folding.words(), kernels);
        let mut quantiles = 0;
        let output = |(aggregate, &(fold, count)): (&Aggregate, &(usize, usize))| {
            let count = folding.folds[count].word;
            let origin = match aggregate.function {
                AggregateFunction::Count => Origin::Fold(fold, Finish::Count),
                AggregateFunction::Avg => Origin::Fold(fold, Finish::Mean(count)),
                AggregateFunction::Stddev => Origin::Fold(fold, Finish::Root),
                AggregateFunction::Quantile => {
                    quantiles += 1;
                    Origin::Quantile(quantiles - 1)
                }
                _ => Origin::Fold(fold, Finish::Result(aggregate.ty())),
            };
            let count = aggregate.is_nullable(grouped).then_some(count);
            Output { origin, count, aggregate: aggregate.clone() }
        };
        let initial = updater.folds.iter().flat_map(|(_, kernel)| kernel.initial());
        Accumulator {
            initial: initial.copied().chain(std::iter::repeat(0)).take(folding.words()).collect(),
            outputs: aggregates.iter().zip(&folding.results).map(output).collect(),
            input: input.clone(),
            updater,
        }
    }

    /// The words in one group's state.
    pub fn stride(&self) -> usize {
        self.initial.len()
    }

    /// Whether the order of rows can change a result's bits.
    pub fn depends_on_order(&self) -> bool {
        self.updater.folds.iter().any(|(fold, _)| fold.depends_on_order())
    }

    /// Adds empty groups until there are `groups`.
    pub fn grow(&self, states: &mut States, groups: usize) {
        states.grow(groups, &self.initial);
    }

    /// Merges the states of `from_groups`, which saw later rows, into those of `groups`.
    pub fn merge(&self, states: &mut States, groups: &[u32], from: &States, from_groups: &[u32]) {
        // Short stretches stay in the cache from one fold to the next.
        for (groups, from_groups) in groups.chunks(256).zip(from_groups.chunks(256)) {
            for (fold, kernel) in &self.updater.folds {
                kernel.merge(fold, states, groups, from, from_groups);
            }
        }
    }

    /// See [`FoldKernel::scan`].
    pub fn scan(&self, states: &mut States, blocks: &[std::ops::Range<usize>], backwards: bool) {
        self.updater
            .folds
            .iter()
            .for_each(|(fold, kernel)| kernel.scan(fold, states, blocks, backwards));
    }

    /// Overwrites `out` with each aggregate of `groups`.
    pub fn finish(&self, states: &States, groups: &[u32], out: &mut [Column]) -> Result<()> {
        for (output, out) in self.outputs.iter().zip(out) {
            let out = out.overwrite();
            let overflowed = match output.origin {
                Origin::Fold(fold, finish) => {
                    let (fold, kernel) = &self.updater.folds[fold];
                    kernel.finish(fold, states, groups, finish, out)
                }
                Origin::Quantile(quantile) => {
                    let values = &states.quantiles[quantile];
                    f64::write(out, Type::Double, groups.len(), |at| values[groups[at] as usize]);
                    false
                }
            };
            if overflowed {
                let sum = output.aggregate.show(&self.input);
                return Err(Error::Arithmetic(format!(
                    "integer overflow in `{sum}`: the total does not fit Int64; sum the values `as f64`"
                )));
            }
            if let Some(count) = output.count {
                let least = output.aggregate.function.least_values();
                let is_null = |at: usize| states.word(groups[at] as usize, count) < least;
                if (0..groups.len()).any(is_null) {
                    out.nulls_mut().extend_with(groups.len(), |at| is_null(at).into());
                }
            }
        }
        Ok(())
    }
}

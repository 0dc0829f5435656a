//! Narrows a batch's selection to the rows that pass. It copies no column.

use snowq_plan::{Expr, Node, Plan};

use crate::Result;
use crate::data::{Batch, Facts};
use crate::eval::{Binder, Predicate, Restriction, Sieve};
use crate::exec::{
    BoxedOperator, ExecutionContext, Extent, Operator, RowFilter, StreamOperator, Transform,
};
use crate::kernels::FusedKernels;
use crate::registry::BuildContext;

pub(super) fn create(
    context: &BuildContext<'_>,
    plan: &Plan,
    inputs: Vec<BoxedOperator>,
) -> Result<BoxedOperator> {
    let Node::Filter { predicate } = &plan.node else { return Err(super::misfit(plan)) };
    let [input] = super::exactly(plan, inputs)?;
    let (predicate, kernels) = (predicate.clone(), context.kernels.clone());
    let filter =
        Filter { predicate, kernels, sieve: None, rest: Predicate::default(), is_taken: false };
    Ok(StreamOperator::boxed(input, filter, plan.schema.clone()))
}

#[derive(Clone)]
struct Filter {
    predicate: Expr,
    kernels: FusedKernels,
    /// The first terms, if the input is a table.
    sieve: Option<Sieve>,
    rest: Predicate,
    /// Whether the input applies the whole filter itself.
    is_taken: bool,
}

impl Transform for Filter {
    const NAME: &'static str = "Filter";

    fn bind(&mut self, ctx: &ExecutionContext, input: &mut dyn Operator, extent: Extent) -> Extent {
        self.rest = Predicate::bind(&self.predicate, &Binder::new(input, extent, &self.kernels));
        let mut is_read = vec![false; input.schema().len()];
        self.predicate.each_column(&mut |column| is_read[column] = true);
        let (predicate, definition) = (std::mem::take(&mut self.rest), self.predicate.clone());
        let filter = RowFilter { predicate, definition, is_read };
        self.is_taken = input.take_filter(&filter);
        self.rest = filter.predicate;
        self.sieve = Sieve::new(ctx).filter(|_| !self.is_taken && input.widen());
        if let Some(sieve) = &mut self.sieve {
            sieve.tests = self.rest.take_leading_tests();
            for test in sieve.intervals() {
                input.restrict(
                    ctx,
                    Restriction { column: test.column, bounds: test.keys, members: None },
                );
            }
        }
        extent
    }

    fn passes(&self, column: usize) -> Option<usize> {
        Some(column)
    }

    fn restrict(&mut self, mut restriction: Restriction) -> Option<Restriction> {
        if let Some(sieve) = &mut self.sieve {
            sieve.take_members(&mut restriction);
        }
        Some(restriction)
    }

    fn facts(&self, input: &dyn Operator, column: usize) -> Facts {
        let intervals = self.sieve.iter().flat_map(Sieve::intervals).chain(self.rest.intervals());
        intervals.filter(|test| test.column == column).fold(input.facts(column), |facts, test| {
            Facts { bounds: facts.bounds.intersection(test.keys), may_be_null: false, ..facts }
        })
    }

    fn input_batch(&mut self) -> Option<&mut Batch> {
        self.sieve.as_mut().map(|sieve| &mut sieve.stretch)
    }

    fn is_drained(&self) -> bool {
        self.sieve.as_ref().is_none_or(Sieve::is_drained)
    }

    fn reset(&mut self) {
        self.sieve.iter_mut().for_each(Sieve::reset);
    }

    fn apply(&mut self, batch: &mut Batch) -> Result<()> {
        if let Some(sieve) = &mut self.sieve {
            sieve.next(batch);
        }
        if self.is_taken { Ok(()) } else { self.rest.apply(batch) }
    }
}

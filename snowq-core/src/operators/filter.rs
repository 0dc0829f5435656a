//! Narrows a batch's selection to the rows that pass. It copies no column.

use snowq_plan::{Expr, Node, Plan, fuse};

use crate::Result;
use crate::data::{Batch, Bounds, Buffer, Column, Facts};
use crate::eval::interval::{self, IntervalTest};
use crate::eval::{Binder, Failure, Program, constant_value};
use crate::exec::{BoxedOperator, Extent, Operator, StreamOperator, Transform};
use crate::kernels::FusedKernels;
use crate::registry::BuildContext;
use crate::simd;

/// Once fewer than one row in this many is left, fetching those beats testing them all.
const SPARSE: usize = 128;

/// With one row in this many left, each is a cache miss of its own in the next operator.
const FEW: usize = 32;

pub(super) fn create(
    context: &BuildContext<'_>,
    plan: &Plan,
    inputs: Vec<BoxedOperator>,
) -> Result<BoxedOperator> {
    let Node::Filter { predicate } = &plan.node else { return Err(super::misfit(plan)) };
    let [input] = super::exactly(plan, inputs)?;
    let filter =
        Filter { predicate: predicate.clone(), kernels: context.kernels.clone(), bound: None };
    Ok(StreamOperator::boxed(input, filter, plan.schema.clone()))
}

#[derive(Clone)]
struct Filter {
    predicate: Expr,
    kernels: FusedKernels,
    bound: Option<Predicate>,
}

impl Transform for Filter {
    const NAME: &'static str = "Filter";

    fn bind(&mut self, input: &dyn Operator, extent: Extent) {
        self.bound =
            Some(Predicate::bind(&self.predicate, &Binder::new(input, extent, &self.kernels)));
    }

    fn facts(&self, input: &dyn Operator, column: usize) -> Facts {
        let mut facts = input.facts(column);
        for test in
            self.bound.iter().flat_map(Predicate::intervals).filter(|test| test.column == column)
        {
            facts =
                Facts { bounds: facts.bounds.intersection(test.keys), may_be_null: false, ..facts };
        }
        facts
    }

    fn apply(&mut self, batch: &mut Batch) -> Result<()> {
        self.bound.as_mut().map_or(Ok(()), |predicate| predicate.apply(batch))
    }
}

#[derive(Clone)]
enum Term {
    Interval(IntervalTest),
    General(Program),
}

/// The terms of a predicate, each of which sees only the rows that passed those before it.
#[derive(Clone)]
pub(super) struct Predicate {
    terms: Vec<Term>,
    mask: Buffer<u64>,
    gathered: Column,
}

impl Predicate {
    pub fn bind(predicate: &Expr, binder: &Binder<'_>) -> Predicate {
        let mut terms = Vec::new();
        // Intervals are the cheapest, so they move forward, but never past a term that can fail.
        let (mut first_movable, mut next_interval) = (0, 0);
        for term in predicate.conjuncts() {
            let Some(test) = interval_test(term, binder) else {
                terms.push(Term::General(binder.bind([term])));
                if term.is_fallible() {
                    (first_movable, next_interval) = (terms.len(), terms.len());
                }
                continue;
            };
            let same_column = terms[first_movable..].iter_mut().find_map(|term| match term {
                Term::Interval(other) if other.column == test.column => Some(other),
                _ => None,
            });
            if let Some(other) = same_column {
                other.keys = other.keys.intersection(test.keys);
            } else {
                terms.insert(next_interval, Term::Interval(test));
                next_interval += 1;
            }
        }
        Predicate { terms, mask: Buffer::new(), gathered: Column::default() }
    }

    fn intervals(&self) -> impl Iterator<Item = &IntervalTest> {
        self.terms
            .iter()
            .filter_map(|term| if let Term::Interval(test) = term { Some(test) } else { None })
    }

    /// Narrows the selection of `batch`. After an error, it holds the rows that passed before it.
    pub fn apply(&mut self, batch: &mut Batch) -> Result<()> {
        let Predicate { terms, mask, gathered } = self;
        let mut outcome = Ok(());
        let mut terms = terms.iter_mut().peekable();
        let mut continues = false;
        while let Some(term) = terms.next() {
            let len = batch.len();
            if !continues {
                simd::fill(mask, len);
            }
            match term {
                Term::Interval(test) => {
                    let mut column = &batch.columns()[test.column];
                    if batch.rows().is_some() {
                        batch.selection().pack(column, gathered.overwrite());
                        column = gathered;
                    }
                    test.apply(column, mask);
                    continues = matches!(terms.peek(), Some(Term::Interval(_)))
                        && batch.rows().is_none()
                        && simd::count_ones(mask) * SPARSE > len;
                    if continues {
                        continue;
                    }
                }
                Term::General(program) => {
                    if let Err(Failure { row, error }) = program.run(batch) {
                        simd::fill(mask, row);
                        mask.resize(len.div_ceil(64), 0);
                        outcome = Err(error);
                    }
                    IntervalTest::new(0, Bounds { min: 1, max: 1 })
                        .apply(program.output(0, batch), mask);
                }
            }
            batch.selection_mut().retain(mask, len);
            if batch.is_empty() {
                break;
            }
        }
        if let Some(rows) = batch.rows().filter(|rows| rows.len() * FEW < batch.physical_len()) {
            batch.columns().iter().for_each(|column| column.prefetch_rows(rows));
        }
        outcome
    }
}

/// `term` as a test of one column against an interval of values or of dictionary codes.
fn interval_test(term: &Expr, binder: &Binder<'_>) -> Option<IntervalTest> {
    if let Some(fuse::Comparison { column, constant, passes }) = fuse::comparison(term) {
        let keys = interval::passing(binder.type_of(column), &constant_value(&constant)?, passes);
        return Some(IntervalTest::new(column, keys));
    }
    // A dictionary is sorted, so an equality, a range or a prefix is a run of its codes.
    let (column, table) = binder.dictionary_table(term)?;
    let passes = |code: &usize| table.values::<i8>()[*code] != 0 && !table.is_null(*code);
    let codes: Vec<usize> = (0..table.len()).filter(passes).collect();
    let keys = match codes[..] {
        [] => Bounds::EMPTY,
        [first, ..]
            if codes[codes.len() - 1] == first + codes.len() - 1 && !passes(&(table.len() - 1)) =>
        {
            Bounds { min: first as i64, max: (first + codes.len() - 1) as i64 }
        }
        _ => return None,
    };
    Some(IntervalTest::new(column, keys))
}

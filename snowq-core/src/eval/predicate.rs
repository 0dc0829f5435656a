//! A Bool expression, bound to narrow a batch's selection.

use snowq_plan::{Expr, fuse};

use super::failure::may_fail;
use super::interval::{self, IntervalTest};
use super::{Binder, Failure, Program, constant_value};
use crate::data::{Batch, Bounds, Buffer, Column};
use crate::{Result, simd};

#[derive(Clone)]
enum Term {
    Interval(IntervalTest),
    General(Program),
}

/// The terms of a predicate, each of which sees only the rows that passed those before it.
#[derive(Clone, Default)]
pub(crate) struct Predicate {
    terms: Vec<Term>,
    mask: Buffer<u64>,
    packed: Column,
}

impl Predicate {
    pub fn bind(predicate: &Expr, binder: &Binder<'_>) -> Predicate {
        let mut terms = Vec::new();
        // Intervals are the cheapest, so they move forward, but never past a term that can fail.
        let (mut first_movable, mut next_interval) = (0, 0);
        for term in predicate.conjuncts() {
            let Some(test) = interval_test(term, binder) else {
                terms.push(Term::General(binder.bind([term])));
                if may_fail(term) {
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
        Predicate { terms, ..Predicate::default() }
    }

    /// Every term that is an interval.
    pub fn intervals(&self) -> impl Iterator<Item = &IntervalTest> {
        self.terms.iter().filter_map(Term::interval)
    }

    /// Removes the intervals that come before any other term, for the caller to test.
    pub fn take_leading_intervals(&mut self) -> Vec<IntervalTest> {
        let leading = Vec::from_iter(self.terms.iter().map_while(Term::interval).cloned());
        self.terms.drain(..leading.len());
        leading
    }

    /// Narrows the selection of `batch`. After an error, it holds the rows that passed before it.
    pub fn apply(&mut self, batch: &mut Batch) -> Result<()> {
        let Predicate { terms, mask, packed } = self;
        let mut outcome = Ok(());
        for term in terms {
            let len = batch.len();
            if len == 0 {
                break;
            }
            simd::fill(mask, len);
            match term {
                Term::Interval(test) => test.apply(batch.packed(test.column, packed), mask),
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
        }
        outcome
    }
}

impl Term {
    fn interval(&self) -> Option<&IntervalTest> {
        if let Term::Interval(test) = self { Some(test) } else { None }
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

//! A Bool expression, bound to narrow a batch's selection.

use snowq_plan::Expr;

use super::failure::may_fail;
use super::interval::IntervalTest;
use super::{Binder, Failure, Program, StoredTest};
use crate::data::{Batch, Bounds, Buffer, Column};
use crate::{Result, simd};

#[derive(Clone)]
enum Term {
    Stored(StoredTest),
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
        // Stored tests are the cheapest, so they move forward, but never past a term that can fail.
        let (mut first_movable, mut next_stored) = (0, 0);
        for term in predicate.conjuncts() {
            let Some(test) = StoredTest::bind(term, binder) else {
                terms.push(Term::General(binder.bind([term])));
                if may_fail(term) {
                    (first_movable, next_stored) = (terms.len(), terms.len());
                }
                continue;
            };
            let same_column =
                terms[first_movable..].iter_mut().find_map(|term| match (term, &test) {
                    (Term::Stored(StoredTest::Interval(other)), StoredTest::Interval(test))
                        if other.column == test.column =>
                    {
                        Some((other, test))
                    }
                    _ => None,
                });
            if let Some((other, test)) = same_column {
                other.keys = other.keys.intersection(test.keys);
            } else {
                terms.insert(next_stored, Term::Stored(test));
                next_stored += 1;
            }
        }
        Predicate { terms, ..Predicate::default() }
    }

    /// Every term that is an interval.
    pub fn intervals(&self) -> impl Iterator<Item = &IntervalTest> {
        self.terms.iter().filter_map(|term| term.stored()?.interval())
    }

    /// Removes the stored tests that come before any other term, for the caller to test.
    pub fn take_leading_tests(&mut self) -> Vec<StoredTest> {
        let leading = Vec::from_iter(self.terms.iter().map_while(Term::stored).cloned());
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
                Term::Stored(test) => test.apply(batch, packed, mask),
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
    fn stored(&self) -> Option<&StoredTest> {
        if let Term::Stored(test) = self { Some(test) } else { None }
    }
}

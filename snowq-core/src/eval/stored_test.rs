//! Tests that need no decoding: intervals of columns, joined by `&&`, `||` and `!`.

use std::sync::Arc;

use snowq_plan::{Expr, Type, fuse};

use super::interval::{self, IntervalTest};
use super::{Binder, List, constant_value};
use crate::data::{Batch, Bounds, Buffer, Column};
use crate::simd;

/// With more intervals than this, one pass of a kernel is quicker than a pass for each.
const MOST_INTERVALS: usize = 12;

#[derive(Clone)]
pub(crate) enum StoredTest {
    Interval(IntervalTest),
    /// Passes the rows in which this column of integers has an item of the list.
    Listed(usize, Arc<List>),
    All(Vec<StoredTest>),
    /// Passes the rows that fail, a null's among them. It has memory for a mask.
    Not(Box<StoredTest>, Buffer<u64>),
}

impl StoredTest {
    /// `term` as such a test, if it is one.
    pub fn bind(term: &Expr, binder: &Binder<'_>) -> Option<StoredTest> {
        let mut budget = MOST_INTERVALS;
        Self::bind_within(term, binder, &mut budget)
    }

    fn bind_within(term: &Expr, binder: &Binder<'_>, budget: &mut usize) -> Option<StoredTest> {
        let mut interval = |column, keys| {
            *budget = budget.checked_sub(1)?;
            Some(StoredTest::Interval(IntervalTest::new(column, keys)))
        };
        if let Some(fuse::Comparison { column, constant, passes }) = fuse::comparison(term) {
            let (ty, constant) = (binder.type_of(column), constant_value(&constant)?);
            let mut part = |passes| interval(column, interval::passing(ty, &constant, passes));
            return match passes {
                [true, false, true] => {
                    Some(Self::any(vec![part([true, false, false])?, part([false, false, true])?]))
                }
                passes => part(passes),
            };
        }
        if let Some((column, table)) = binder.dictionary_table(term) {
            // A dictionary is sorted, so an equality, a range or a prefix is one run of its codes.
            let passes = |code: usize| table.values::<i8>()[code] != 0 && !table.is_null(code);
            let null_passes = passes(table.len() - 1);
            let unlike_null = Vec::from_iter(
                (0..table.len() as i64).filter(|&code| passes(code as usize) != null_passes),
            );
            let runs = unlike_null.chunk_by(|a, b| a + 1 == *b);
            let runs =
                runs.map(|run| interval(column, Bounds { min: run[0], max: run[run.len() - 1] }));
            let test = Self::any(runs.collect::<Option<_>>()?);
            return Some(if null_passes { test.not() } else { test });
        }
        if let Some((list, value)) = List::test(term) {
            let column = value.as_column().filter(|_| value.ty.working() == Type::Int64)?;
            return Some(StoredTest::Listed(column, list));
        }
        if let Some([value]) = term.call_of("is_some").or(term.call_of("is_none")) {
            let is_some =
                interval(value.as_column().filter(|_| value.ty != Type::String)?, Bounds::ALL)?;
            return Some(if term.call_of("is_some").is_some() { is_some } else { is_some.not() });
        }
        let name = ["not", "and", "or"].into_iter().find(|name| term.call_of(name).is_some())?;
        let parts = term.arguments().iter().map(|part| Self::bind_within(part, binder, budget));
        let parts: Vec<StoredTest> = parts.collect::<Option<_>>()?;
        Some(match name {
            "or" => Self::any(parts),
            "and" => StoredTest::All(parts),
            _ => StoredTest::All(parts).not(),
        })
    }

    fn not(self) -> StoredTest {
        match self {
            StoredTest::Not(test, _) => *test,
            test => StoredTest::Not(Box::new(test), Buffer::new()),
        }
    }

    fn any(mut tests: Vec<StoredTest>) -> StoredTest {
        match tests.len() {
            1 => tests.remove(0),
            _ => StoredTest::All(tests.into_iter().map(StoredTest::not).collect()).not(),
        }
    }

    /// The interval, if the test is just one.
    pub fn interval(&self) -> Option<&IntervalTest> {
        if let StoredTest::Interval(test) = self { Some(test) } else { None }
    }

    /// Clears the bit in `mask` of each selected row of `batch` that fails. `packed` is memory to reuse.
    pub fn apply(&mut self, batch: &Batch, packed: &mut Column, mask: &mut [u64]) {
        match self {
            StoredTest::Interval(test) => test.apply(batch.packed(test.column, packed), mask),
            StoredTest::Listed(column, list) => list.apply(batch.packed(*column, packed), mask),
            StoredTest::All(tests) => {
                tests.iter_mut().for_each(|test| test.apply(batch, packed, mask))
            }
            StoredTest::Not(test, passing) => {
                passing.clear();
                passing.extend_from_slice(mask);
                test.apply(batch, packed, passing);
                simd::vectorize(
                    #[inline(always)]
                    || {
                        mask.iter_mut()
                            .zip(passing.iter())
                            .for_each(|(word, passing)| *word &= !passing)
                    },
                );
            }
        }
    }
}

//! Tests long stretches of a table, and cuts what passes into full batches.
//!
//! A selective filter over ordinary batches would hand on a few rows at a time, and every later
//! operator would pay its cost for a batch on each handful.

use std::sync::Arc;

use super::interval::IntervalTest;
use super::{Members, Restriction, StoredTest};
use crate::data::{Batch, Buffer, Column};
use crate::exec::ExecutionContext;
use crate::simd;

/// One worker's tests, and its place in the stretch that they were last applied to.
#[derive(Clone, Default)]
pub(crate) struct Sieve {
    pub tests: Vec<StoredTest>,
    /// Each with its column and the share of rows that pass, the lowest share first.
    members: Vec<(usize, Arc<Members>, f32)>,
    /// The stretch, with every row selected. The input fills it.
    pub stretch: Batch,
    mask: Buffer<u64>,
    /// The first word of the mask that has not been handed on.
    next: usize,
    packed: Column,
    batch_size: usize,
}

impl Sieve {
    /// A sieve with no tests yet. Stretches are cut between words of the mask, so a batch must hold one.
    pub fn new(ctx: &ExecutionContext) -> Option<Sieve> {
        let batch_size = ctx.batch_size();
        (batch_size >= 64).then(|| Sieve { batch_size, ..Sieve::default() })
    }

    /// Every test that is one interval.
    pub fn intervals(&self) -> impl Iterator<Item = &IntervalTest> {
        self.tests.iter().filter_map(StoredTest::interval)
    }

    /// Tests for the members of `restriction`, which is left with its bounds.
    pub fn take_members(&mut self, restriction: &mut Restriction) {
        if let Some((members, share)) = restriction.members.take() {
            let place = self.members.partition_point(|other| other.2 <= share);
            self.members.insert(place, (restriction.column, members, share));
        }
    }

    /// Whether every passing row has been handed on.
    pub fn is_drained(&self) -> bool {
        self.next == self.mask.len()
    }

    /// Drops the rest of the stretch.
    pub fn reset(&mut self) {
        self.next = self.mask.len();
    }

    fn test(&mut self) {
        simd::fill(&mut self.mask, self.stretch.physical_len());
        for test in &mut self.tests {
            test.apply(&self.stretch, &mut self.packed, &mut self.mask);
        }
        for (column, members, _) in &self.members {
            members.apply(&self.stretch.columns()[*column], &mut self.mask);
        }
        self.next = 0;
    }

    /// Overwrites `batch` with the next passing rows, of a new stretch if the last is drained.
    pub fn next(&mut self, batch: &mut Batch) {
        if self.is_drained() {
            self.test();
        }
        let rest = &self.mask[self.next..];
        let words = simd::words_within(rest, self.batch_size);
        let rows = self.next * 64..self.stretch.physical_len().min((self.next + words) * 64);
        batch.lend(&self.stretch, rows.clone());
        batch.selection_mut().retain(&rest[..words], rows.len());
        self.next += words;
    }
}

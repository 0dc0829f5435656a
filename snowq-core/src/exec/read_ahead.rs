//! Gives an operator's batches in order to one reader, while every thread works out the next ones.
//!
//! The first morsel is read as it is asked for, so a reader that wants a few rows wakes no thread.
//! Later ones are read in rounds that grow. The batches are the same at any thread count.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::fork_join::StopOnPanic;
use super::{BoxedOperator, ExecutionContext, Extent, Operator};
use crate::data::Batch;
use crate::{Error, Result};

/// A round stops once it holds batches with room for this many rows for each worker.
const HELD_ROWS: usize = 1 << 16;
/// The same in batches, each of which has a cost however small it is.
const MOST_BATCHES: usize = 1024;
/// The most morsels in a round, for each worker.
const MOST_MORSELS: usize = 64;

/// An operator, and what has been read of it but not yet given.
pub(crate) struct ReadAhead {
    root: BoxedOperator,
    /// The operators of the workers after the first.
    forks: Vec<BoxedOperator>,
    /// Known once the root is prepared.
    workers: Option<usize>,
    /// The first morsel of the phase that has not been sought, and the end of those, if known.
    unread: usize,
    end: Option<usize>,
    /// The morsels that have been sought, in order.
    parts: VecDeque<Part>,
}

/// What has been read of one morsel.
struct Part {
    morsel: usize,
    batches: VecDeque<Batch>,
    rest: Rest,
}

/// What follows the batches of a [`Part`].
enum Rest {
    Nothing,
    /// The operator of this worker is still inside the morsel.
    With(usize),
    Failure(Error),
    /// The morsel is past the last of its phase.
    EndOfPhase,
}

impl ReadAhead {
    pub fn new(root: BoxedOperator) -> Self {
        let (forks, parts) = (Vec::new(), VecDeque::new());
        ReadAhead { root, forks, workers: None, unread: 0, end: None, parts }
    }

    pub fn root(&self) -> &dyn Operator {
        &*self.root
    }

    pub fn open(&mut self, ctx: &ExecutionContext) -> Result<()> {
        self.root.open(ctx)
    }

    pub fn prepare(&mut self, ctx: &ExecutionContext) -> Result<Extent> {
        let extent = self.root.prepare(ctx)?;
        if self.workers.is_none() {
            (self.workers, self.end) = (Some(extent.workers(ctx)), extent.morsels);
        }
        Ok(extent)
    }

    pub fn close(&mut self, ctx: &ExecutionContext) {
        (self.forks, self.parts) = Default::default();
        self.root.close(ctx);
    }

    /// As [`Operator::next`], for a reader that will stop after `wanted` more rows. An error is
    /// given only when the reader comes to it.
    pub fn next(
        &mut self,
        ctx: &ExecutionContext,
        batch: &mut Batch,
        wanted: usize,
    ) -> Result<bool> {
        if self.workers.is_none() {
            self.prepare(ctx)?;
        }
        loop {
            let Some(part) = self.parts.front_mut() else {
                self.seek(ctx, wanted)?;
                continue;
            };
            if let Some(held) = part.batches.pop_front() {
                *batch = held;
                return Ok(true);
            }
            match part.rest {
                Rest::With(worker) => {
                    let fork = worker.checked_sub(1).map(|at| &mut self.forks[at]);
                    if fork.unwrap_or(&mut self.root).next(ctx, batch)? {
                        return Ok(true);
                    }
                }
                Rest::EndOfPhase => {
                    self.forks.clear();
                    let Some(extent) = self.root.advance(ctx)? else { return Ok(false) };
                    self.parts.clear();
                    (self.unread, self.end) = (0, extent.morsels);
                }
                Rest::Nothing | Rest::Failure(_) => {}
            }
            if let Some(Part { rest: Rest::Failure(error), .. }) = self.parts.pop_front() {
                return Err(error);
            }
        }
    }

    /// Adds at least one part, while there are none.
    fn seek(&mut self, ctx: &ExecutionContext, wanted: usize) -> Result<()> {
        let (first, end) = (self.unread, self.end.unwrap_or(usize::MAX));
        let workers = if first == 0 { 1 } else { self.workers.unwrap_or(1).min(end - first) };
        self.forks.extend((self.forks.len() + 1..workers).map_while(|_| self.root.fork()));
        let workers = workers.min(self.forks.len() + 1);
        if workers < 2 {
            let is_there = first < end && self.root.seek(ctx, first)?;
            let rest = if is_there { Rest::With(0) } else { Rest::EndOfPhase };
            self.parts.push_back(Part { morsel: first, batches: VecDeque::new(), rest });
            self.unread += 1;
            return Ok(());
        }
        let round = Round {
            ctx,
            next: AtomicUsize::new(first),
            end: end.min(first + workers * first.min(MOST_MORSELS)),
            wanted,
            room: HELD_ROWS.div_ceil(ctx.batch_size()).min(MOST_BATCHES),
            workers,
            rows: AtomicUsize::new(0),
            batches: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
        };
        let operators = std::iter::once(&mut self.root).chain(&mut self.forks).take(workers);
        let found = ctx.map(operators.enumerate().collect(), |(worker, operator)| {
            round.work(worker, &mut **operator)
        });
        self.parts.extend(found.into_iter().flatten());
        self.parts.make_contiguous().sort_unstable_by_key(|part| part.morsel);
        self.unread += self.parts.len();
        Ok(())
    }
}

/// One fork-join, which seeks consecutive morsels until it holds enough.
struct Round<'a> {
    ctx: &'a ExecutionContext,
    next: AtomicUsize,
    end: usize,
    /// The rows that are enough, and the batches that are enough for each of the workers.
    wanted: usize,
    room: usize,
    workers: usize,
    /// What is held.
    rows: AtomicUsize,
    batches: AtomicUsize,
    stopped: AtomicBool,
}

impl Round<'_> {
    fn work(&self, worker: usize, operator: &mut dyn Operator) -> Vec<Part> {
        let (_stop, mut parts) = (StopOnPanic(&self.stopped), Vec::new());
        while !self.stopped.load(Relaxed) {
            let morsel = self.next.fetch_add(1, Relaxed);
            if morsel >= self.end {
                break;
            }
            let mut batches = VecDeque::new();
            let rest =
                self.read(worker, operator, morsel, &mut batches).unwrap_or_else(Rest::Failure);
            if !matches!(rest, Rest::Nothing) {
                self.stopped.store(true, Relaxed);
            }
            parts.push(Part { morsel, batches, rest });
        }
        parts
    }

    fn read(
        &self,
        worker: usize,
        operator: &mut dyn Operator,
        morsel: usize,
        held: &mut VecDeque<Batch>,
    ) -> Result<Rest> {
        if !operator.seek(self.ctx, morsel)? {
            return Ok(Rest::EndOfPhase);
        }
        let mut batch = Batch::default();
        while operator.next(self.ctx, &mut batch)? {
            let rows = self.rows.fetch_add(batch.len(), Relaxed) + batch.len();
            held.push_back(std::mem::take(&mut batch));
            // Past the room, a morsel is finished unless it alone is that large, as a join's can be.
            if rows >= self.wanted || held.len() > self.room {
                return Ok(Rest::With(worker));
            }
            if self.batches.fetch_add(1, Relaxed) + 1 >= self.workers * self.room {
                self.stopped.store(true, Relaxed);
            }
        }
        Ok(Rest::Nothing)
    }
}

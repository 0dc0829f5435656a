//! Runs a chain of operators on every thread, morsel by morsel.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::fork_join::StopOnPanic;
use super::{BoxedOperator, ExecutionContext, Extent, Operator};
use crate::data::Batch;
use crate::{Error, Result};

/// Consecutive morsels that one worker reads in order.
pub struct Task<'a> {
    /// The task's place among all those of the pipeline, counted from 0.
    pub index: usize,
    /// How many more tasks are known to follow it.
    pub later: Option<usize>,
    morsels: Range<usize>,
    ctx: &'a ExecutionContext,
    operator: &'a mut dyn Operator,
    batch: &'a mut Batch,
}

impl Task<'_> {
    /// The next batch that has any rows.
    #[inline]
    pub fn next_batch(&mut self) -> Result<Option<&mut Batch>> {
        while !self.morsels.is_empty() {
            if !self.operator.next(self.ctx, self.batch)? {
                self.morsels.start += 1;
                if !self.morsels.is_empty() && !self.operator.seek(self.ctx, self.morsels.start)? {
                    self.morsels.start = self.morsels.end;
                }
            } else if !self.batch.is_empty() {
                return Ok(Some(self.batch));
            }
        }
        Ok(None)
    }
}

/// How much of the input one call of [`Pipeline::run`] reads, and in what tasks.
#[derive(Clone, Copy, Debug)]
pub enum Share {
    /// All of it, with a task for each morsel.
    Morsels,
    /// Up to this many more morsels, with a task for each.
    Round(usize),
    /// All of it, in about this many tasks. A stream's tasks are always one morsel.
    Tasks(usize),
}

/// An open operator and its forks, one for each worker.
pub struct Pipeline<'a> {
    ctx: &'a ExecutionContext,
    root: &'a mut dyn Operator,
    forks: Vec<BoxedOperator>,
    batches: Vec<Batch>,
    extent: Extent,
    /// The number of morsels in the phase being read, if known, and the first that is unread.
    phase: Option<(Option<usize>, usize)>,
    tasks: usize,
}

impl<'a> Pipeline<'a> {
    /// Prepares `root`, which is open.
    pub fn new(ctx: &'a ExecutionContext, root: &'a mut dyn Operator) -> Result<Self> {
        let extent = root.prepare(ctx)?;
        let batches = vec![Batch::default(); extent.workers(ctx)];
        Ok(Pipeline {
            ctx,
            root,
            forks: Vec::new(),
            batches,
            extent,
            phase: Some((extent.morsels, 0)),
            tasks: 0,
        })
    }

    /// The first worker's operator.
    pub fn root(&self) -> &dyn Operator {
        self.root
    }

    /// How the input divides.
    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// The most workers, and so the most states that [`run`](Self::run) can use.
    pub fn workers(&self) -> usize {
        self.batches.len()
    }

    /// Whether every morsel has been read.
    pub fn is_done(&self) -> bool {
        self.phase.is_none()
    }

    /// Reads a `share` of the input, with one fork-join for each phase.
    ///
    /// Each worker calls `work` with its own state for the tasks that it wins, in rising order.
    /// Of several errors, that of the earliest task is given.
    pub fn run<S: Send>(
        &mut self,
        states: &mut [S],
        share: Share,
        work: impl Fn(&mut S, &mut Task<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        let work = &work;
        let mut jobs = Vec::from_iter(
            states.iter_mut().map(|state| move |task: &mut Task<'_>| work(state, task)),
        );
        while let Some((morsels, first)) = self.phase {
            self.run_round(
                jobs.iter_mut().map(|job| job as Job<'_>).collect(),
                share,
                morsels,
                first,
            )?;
            if let Share::Round(_) = share {
                break;
            }
        }
        Ok(())
    }

    fn run_round(
        &mut self,
        jobs: Vec<Job<'_>>,
        share: Share,
        morsels: Option<usize>,
        first: usize,
    ) -> Result<()> {
        let total = morsels.unwrap_or(usize::MAX);
        let (end, span) = match (share, morsels) {
            (Share::Round(limit), _) => (total.min(first + limit), 1),
            (Share::Tasks(tasks), Some(morsels)) => (total, morsels.div_ceil(tasks).max(1)),
            _ => (total, 1),
        };
        let round = Round {
            ctx: self.ctx,
            morsels: first..end,
            total: morsels,
            span,
            first_task: self.tasks,
            claimed: AtomicUsize::new(0),
            found: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
        };
        let wanted = round.morsels.len().div_ceil(span).min(jobs.len()).min(self.batches.len());
        self.forks.extend((self.forks.len() + 1..wanted).map_while(|_| self.root.fork()));
        let forks = self.forks.iter_mut().map(|fork| &mut **fork as &mut dyn Operator);
        let mut workers: Vec<Worker<'_, '_>> =
            std::iter::once(&mut *self.root as &mut dyn Operator)
                .chain(forks)
                .zip(&mut self.batches)
                .zip(jobs)
                .take(wanted)
                .map(|((operator, batch), job)| Worker { operator, batch, job, failure: None })
                .collect();
        self.ctx.fork_join(&mut workers, &|worker| round.work(worker));

        let failures = workers.into_iter().filter_map(|worker| worker.failure);
        if let Some((_, error)) = failures.min_by_key(|(task, _)| *task) {
            return Err(error);
        }
        self.tasks += round.found.into_inner();
        self.phase = Some((morsels, end));
        if end == total || round.stopped.into_inner() {
            self.forks.clear();
            self.phase = self.root.advance(self.ctx)?.map(|extent| (extent.morsels, 0));
        }
        Ok(())
    }
}

type Job<'a> = &'a mut (dyn FnMut(&mut Task<'_>) -> Result<()> + Send);

struct Worker<'a, 'b> {
    operator: &'a mut dyn Operator,
    batch: &'a mut Batch,
    job: Job<'b>,
    failure: Option<(usize, Error)>,
}

struct Round<'a> {
    ctx: &'a ExecutionContext,
    morsels: Range<usize>,
    total: Option<usize>,
    span: usize,
    first_task: usize,
    /// The tasks handed out, and those of them that were not past the end of a stream.
    claimed: AtomicUsize,
    found: AtomicUsize,
    /// Set by an error, a panic or the end of a stream. Tasks already handed out still run.
    stopped: AtomicBool,
}

impl Round<'_> {
    fn work(&self, worker: &mut Worker<'_, '_>) {
        let _stop = StopOnPanic(&self.stopped);
        while !self.stopped.load(Ordering::Relaxed) {
            let claim = self.claimed.fetch_add(1, Ordering::Relaxed);
            let start = self.morsels.start + claim * self.span;
            if start >= self.morsels.end {
                return;
            }
            let morsels = start..self.morsels.end.min(start + self.span);
            let later = self.total.map(|total| (total - morsels.end).div_ceil(self.span));
            let (ctx, operator, batch) = (self.ctx, &mut *worker.operator, &mut *worker.batch);
            let outcome = operator.seek(ctx, start).and_then(|found| {
                if found {
                    self.found.fetch_add(1, Ordering::Relaxed);
                    let index = self.first_task + claim;
                    (worker.job)(&mut Task { index, later, morsels, ctx, operator, batch })?;
                }
                Ok(found)
            });
            if !matches!(outcome, Ok(true)) {
                self.stopped.store(true, Ordering::Relaxed);
                worker.failure = outcome.err().map(|error| (claim, error));
            }
        }
    }
}

//! Runs a chain of operators on every thread, morsel by morsel.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::{BoxedOperator, ExecutionContext, Extent, Operator};
use crate::data::Batch;
use crate::{Error, Result};

/// Inputs of fewer rows run on the caller's thread: waking another takes longer than they do.
const PARALLEL_ROWS: usize = 20_000;

/// Consecutive morsels that one worker reads in order.
pub struct Task<'a> {
    /// The task's place among the others of its round, counted from 0.
    pub index: usize,
    /// The morsels that are left to read.
    pub morsels: Range<usize>,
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

/// An open operator and its forks, one for each worker.
pub struct Pipeline<'a> {
    ctx: &'a ExecutionContext,
    root: &'a mut dyn Operator,
    forks: Vec<BoxedOperator>,
    batches: Vec<Batch>,
    extent: Extent,
    /// The first morsel that no round has read, unless there is none.
    next: Option<usize>,
}

impl<'a> Pipeline<'a> {
    /// Prepares `root`, which is open, and forks it.
    pub fn new(ctx: &'a ExecutionContext, root: &'a mut dyn Operator) -> Result<Self> {
        let extent = root.prepare(ctx)?;
        let morsels = extent.morsels.unwrap_or(usize::MAX);
        let is_small = morsels < 2 || extent.rows < PARALLEL_ROWS && extent.morsels.is_some();
        let workers = if is_small { 1 } else { ctx.threads().min(morsels) };
        let forks: Vec<_> = (1..workers).map_while(|_| root.fork()).collect();
        let batches = vec![Batch::default(); forks.len() + 1];
        Ok(Pipeline { ctx, root, forks, batches, extent, next: (morsels > 0).then_some(0) })
    }

    /// The first worker's operator.
    pub fn root(&self) -> &dyn Operator {
        self.root
    }

    /// How the input divides.
    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// The number of workers, and so of the states that [`run`](Self::run) needs.
    pub fn workers(&self) -> usize {
        self.batches.len()
    }

    /// Whether every morsel has been read.
    pub fn is_done(&self) -> bool {
        self.next.is_none()
    }

    /// Reads up to `limit` more morsels in one fork-join, as tasks of `span` morsels each.
    ///
    /// Each worker calls `work` with its own state for the tasks that it wins, in rising order.
    /// A stream's tasks are always one morsel. Of several errors, that of the earliest task is given.
    pub fn run<S: Send>(
        &mut self,
        states: &mut [S],
        limit: usize,
        span: usize,
        work: impl Fn(&mut S, &mut Task<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut jobs: Vec<_> = states
            .iter_mut()
            .map(|state| {
                let work = &work;
                move |task: &mut Task<'_>| work(state, task)
            })
            .collect();
        self.run_jobs(jobs.iter_mut().map(|job| job as Job<'_>).collect(), limit, span)
    }

    fn run_jobs(&mut self, jobs: Vec<Job<'_>>, limit: usize, span: usize) -> Result<()> {
        let Some(first) = self.next else { return Ok(()) };
        let total = self.extent.morsels.unwrap_or(usize::MAX);
        let round = Round {
            ctx: self.ctx,
            morsels: first..first.saturating_add(limit).min(total),
            span: if self.extent.morsels.is_some() { span.max(1) } else { 1 },
            next_task: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
        };
        let forks = self.forks.iter_mut().map(|fork| &mut **fork as &mut dyn Operator);
        let mut workers: Vec<Worker<'_, '_>> =
            std::iter::once(&mut *self.root as &mut dyn Operator)
                .chain(forks)
                .zip(&mut self.batches)
                .zip(jobs)
                .take(round.morsels.len().div_ceil(round.span))
                .map(|((operator, batch), job)| Worker { operator, batch, job, failure: None })
                .collect();
        self.ctx.fork_join(&mut workers, &|worker| round.work(worker));

        let end = round.morsels.end;
        self.next = (end < total && !round.stopped.into_inner()).then_some(end);
        let failures = workers.into_iter().filter_map(|worker| worker.failure);
        failures.min_by_key(|(task, _)| *task).map_or(Ok(()), |(_, error)| Err(error))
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
    span: usize,
    next_task: AtomicUsize,
    /// Set by an error or the end of a stream. Tasks already handed out still run.
    stopped: AtomicBool,
}

impl Round<'_> {
    fn work(&self, worker: &mut Worker<'_, '_>) {
        while !self.stopped.load(Ordering::Relaxed) {
            let index = self.next_task.fetch_add(1, Ordering::Relaxed);
            let start = self.morsels.start.saturating_add(index.saturating_mul(self.span));
            if start >= self.morsels.end {
                return;
            }
            let morsels = start..start.saturating_add(self.span).min(self.morsels.end);
            let outcome = worker.operator.seek(self.ctx, start).and_then(|found| {
                if found {
                    let (ctx, operator, batch) =
                        (self.ctx, &mut *worker.operator, &mut *worker.batch);
                    (worker.job)(&mut Task { index, morsels, ctx, operator, batch })?;
                }
                Ok(found)
            });
            if !matches!(outcome, Ok(true)) {
                self.stopped.store(true, Ordering::Relaxed);
                worker.failure = outcome.err().map(|error| (index, error));
            }
        }
    }
}

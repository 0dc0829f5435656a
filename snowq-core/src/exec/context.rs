//! Everything that belongs to one execution.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::memory::Accountant;
use super::profile::Profiler;
use super::trace::Trace;
use super::{Profile, Progress, Reservation, Slot, Timer, fork_join};
use crate::stop::Stop;
use crate::{CancelToken, Result};

/// The threads, memory, deadline and profiler of a query's run. Cheap to clone, and fit for reuse.
#[derive(Clone, Debug)]
pub struct ExecutionContext {
    threads: Option<usize>,
    batch_size: usize,
    /// Started when more threads are asked for than the caller's rayon pool has.
    own_pool: Arc<OnceLock<Option<ThreadPool>>>,
    profiler: Option<Arc<Profiler>>,
    trace: Option<Arc<Trace>>,
    /// While an operator is being sampled, the rows that its source has given.
    sampled: Option<Arc<AtomicUsize>>,
    progress: Option<Arc<dyn Progress>>,
    memory: Arc<Accountant>,
    spill_above: usize,
    temp_dir: Option<Arc<Path>>,
    stop: Stop,
}

impl Default for ExecutionContext {
    fn default() -> Self {
        Self::new()
    }
}

impl ExecutionContext {
    /// The rows in a batch, unless [`with_batch_size`](Self::with_batch_size) says otherwise.
    pub const DEFAULT_BATCH_SIZE: usize = 1024;
    /// The largest batch size.
    pub const MAX_BATCH_SIZE: usize = 1 << 20;
    /// The largest thread count.
    pub const MAX_THREADS: usize = 1024;

    /// A context that uses the caller's rayon pool, which by default has a thread for each core.
    pub fn new() -> Self {
        ExecutionContext {
            threads: None,
            batch_size: Self::DEFAULT_BATCH_SIZE,
            own_pool: Arc::default(),
            profiler: None,
            trace: None,
            sampled: None,
            progress: None,
            memory: Arc::default(),
            spill_above: usize::MAX,
            temp_dir: None,
            stop: Stop::default(),
        }
    }

    /// Runs on this many threads, the caller's among them: from 1 to [`Self::MAX_THREADS`].
    #[must_use]
    pub fn with_threads(self, threads: usize) -> Self {
        let threads = Some(threads.clamp(1, Self::MAX_THREADS));
        ExecutionContext { threads, own_pool: Arc::default(), ..self }
    }

    /// Passes this many rows at a time between operators: from 1 to [`Self::MAX_BATCH_SIZE`].
    #[must_use]
    pub fn with_batch_size(self, rows: usize) -> Self {
        ExecutionContext { batch_size: rows.clamp(1, Self::MAX_BATCH_SIZE), ..self }
    }

    /// Holds the queries that run under this context and its clones to `bytes` together. Groups, sorts
    /// and joins that need more go to temporary files, and anything else is an
    /// [`Error::Memory`](crate::Error::Memory).
    ///
    /// By default it is three quarters of the machine's memory, or of the container's.
    #[must_use]
    pub fn with_memory_limit(self, bytes: usize) -> Self {
        ExecutionContext { memory: Arc::new(Accountant::new(bytes)), ..self }
    }

    /// Makes every operator that can spill do so once it holds more than `bytes`. It is for tests.
    #[doc(hidden)]
    #[must_use]
    pub fn with_spilling_above(self, bytes: usize) -> Self {
        ExecutionContext { spill_above: bytes, ..self }
    }

    /// Spills to this folder, and not to [`std::env::temp_dir`].
    #[must_use]
    pub fn with_temp_dir(self, folder: impl AsRef<Path>) -> Self {
        ExecutionContext { temp_dir: Some(folder.as_ref().into()), ..self }
    }

    /// The most bytes that queries may hold.
    pub fn memory_limit(&self) -> usize {
        self.memory.limit()
    }

    /// The bytes that the running queries hold now.
    pub fn memory_used(&self) -> usize {
        self.memory.used()
    }

    /// Whether a structure of `bytes`, which cannot spill, is a small part of the limit. Unlike what
    /// is free, that does not depend on timing, so it may choose a strategy.
    pub(crate) fn is_modest(&self, bytes: usize) -> bool {
        self.memory.allows(bytes.saturating_mul(4)) && bytes <= self.spill_above
    }

    /// An empty part of the memory, for `operator` to grow as its own structures do.
    pub fn reserve(&self, operator: &'static str) -> Reservation {
        Reservation::new(Arc::clone(&self.memory), operator, self.spill_above)
    }

    pub(crate) fn temp_dir(&self) -> PathBuf {
        self.temp_dir.as_deref().map_or_else(std::env::temp_dir, Path::to_owned)
    }

    /// The context for work that one worker does by itself, inside a step that is timed already.
    pub(crate) fn alone(&self) -> Self {
        ExecutionContext {
            threads: Some(1),
            profiler: None,
            trace: None,
            sampled: None,
            progress: None,
            spill_above: usize::MAX,
            ..self.clone()
        }
    }

    /// Ends queries with [`Error::Cancelled`](crate::Error::Cancelled) once `token` is cancelled.
    /// Any token that the context has already still counts.
    #[must_use]
    pub fn with_cancellation(mut self, token: CancelToken) -> Self {
        self.stop.add_token(token);
        self
    }

    /// Ends queries with [`Error::DeadlineExceeded`](crate::Error::DeadlineExceeded) from `deadline`
    /// on, or from any earlier one that the context has already.
    #[must_use]
    pub fn with_deadline(mut self, deadline: Instant) -> Self {
        self.stop.add_deadline(deadline);
        self
    }

    /// Fails if the query has been cancelled or is past its deadline. An operator that works for long
    /// without asking its input for rows calls this every few milliseconds.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.stop.check()
    }

    pub(crate) fn stop(&self) -> &Stop {
        &self.stop
    }

    /// Times each operator, for [`profile`](Self::profile).
    #[must_use]
    pub fn with_profiling(self) -> Self {
        ExecutionContext { profiler: Some(Arc::default()), ..self }
    }

    /// Tells `progress` how much of each file has been read.
    #[must_use]
    pub fn with_progress(self, progress: Arc<dyn Progress>) -> Self {
        ExecutionContext { progress: Some(progress), ..self }
    }

    /// Where a reader of files reports how far it has come.
    pub fn progress(&self) -> &dyn Progress {
        self.progress.as_deref().unwrap_or(&())
    }

    #[inline]
    pub(super) fn is_traced(&self) -> bool {
        self.trace.is_some()
    }

    pub(super) fn traced(&self, trace: Arc<Trace>) -> Self {
        ExecutionContext { trace: Some(trace), ..self.clone() }
    }

    /// The context in which sources give only the start of each morsel, and count it in `rows`.
    pub(super) fn for_sampling(&self, rows: Arc<AtomicUsize>) -> Self {
        ExecutionContext {
            batch_size: self.batch_size.min(64),
            profiler: None,
            trace: None,
            sampled: Some(rows),
            ..self.clone()
        }
    }

    /// While an operator is being sampled, the rows that its source is to read of each morsel.
    #[inline]
    pub(crate) fn sampled_rows(&self) -> Option<usize> {
        self.sampled.as_ref().map(|_| super::sample::ROWS_PER_MORSEL)
    }

    /// Tells a sample, if one is being taken, of rows that its source has given or dropped.
    #[inline]
    pub(crate) fn count_sampled(&self, rows: usize) {
        self.sampled.as_ref().map(|count| count.fetch_add(rows, Ordering::Relaxed));
    }

    /// The most threads that work at once. A memory limit allows one for each 16 MiB.
    pub fn threads(&self) -> usize {
        /// Each thread has buffers of its own, and needs room to spill in large pieces.
        const MEMORY_PER_THREAD: usize = 16 << 20;
        let most = self.memory.given_limit().map_or(usize::MAX, |limit| limit / MEMORY_PER_THREAD);
        self.threads.unwrap_or_else(rayon::current_num_threads).min(most.max(1))
    }

    /// The most rows in a batch.
    #[inline]
    pub fn batch_size(&self) -> usize {
        self.batch_size
    }

    /// The figures of every operator that has run under this context, if profiling is on.
    pub fn profile(&self) -> Option<Profile> {
        self.profiler.as_deref().map(Profiler::report)
    }

    /// Gives an operator its line in the profile, and its span. It calls this in `open`, after opening
    /// its inputs.
    pub fn register(&self, name: &str) -> Slot {
        Slot {
            line: self.profiler.as_ref().map_or(0, |profiler| profiler.register(name)),
            span: self.trace.as_ref().map_or(0, |trace| trace.register(name)),
        }
    }

    /// Charges the time until the timer is dropped to `slot`. Start it after the input has returned.
    #[inline]
    pub fn timer(&self, slot: Slot) -> Timer<'_> {
        Timer::start(self.profiler.as_deref(), self.trace.as_deref(), slot)
    }

    /// Runs `work` on each of `workers`, at once if threads are free. This one runs any that are left.
    pub(crate) fn fork_join<W: Send>(&self, workers: &mut [W], work: &(dyn Fn(&mut W) + Sync)) {
        if workers.len() < 2 {
            return workers.iter_mut().for_each(work);
        }
        let (helpers, waiting) = (workers.len() - 1, Mutex::new(workers.iter_mut()));
        let claim = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
        self.share_after(helpers, &|| std::iter::from_fn(claim).for_each(work), || ());
    }

    /// Offers `job` to `helpers` other threads. This one runs `first`, and then `job` too.
    pub(crate) fn share_after(
        &self,
        helpers: usize,
        job: &(dyn Fn() + Sync),
        first: impl FnOnce(),
    ) {
        fork_join::share(self.own_pool(), helpers, job, first);
    }

    fn own_pool(&self) -> Option<&ThreadPool> {
        let helpers = self.threads? - 1;
        let is_in_pool = rayon::current_thread_index().is_some();
        // If the system refuses more threads, the caller's pool gives the same results.
        let start = || ThreadPoolBuilder::new().num_threads(helpers).build().ok();
        (helpers + usize::from(is_in_pool) > rayon::current_num_threads())
            .then(|| self.own_pool.get_or_init(start).as_ref())?
    }

    /// As [`map`](Self::map), with a [`check`](Self::check) before each job. It gives the first error.
    pub(crate) fn try_map<J: Send, R: Send>(
        &self,
        jobs: Vec<J>,
        work: impl Fn(J) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.map(jobs, |job| self.check().and_then(|()| work(job))).into_iter().collect()
    }

    /// `work` of each job, in order, worked out on every thread.
    pub fn map<J: Send, R: Send>(&self, jobs: Vec<J>, work: impl Fn(J) -> R + Sync) -> Vec<R> {
        if jobs.len() < 2 {
            return jobs.into_iter().map(work).collect();
        }
        let cells: Vec<_> = jobs.into_iter().map(|job| Mutex::new((Some(job), None))).collect();
        let next = AtomicUsize::new(0);
        self.fork_join(&mut vec![(); self.threads().min(cells.len())], &|()| {
            while let Some(cell) = cells.get(next.fetch_add(1, Ordering::Relaxed)) {
                let mut cell = cell.lock().unwrap_or_else(PoisonError::into_inner);
                cell.1 = cell.0.take().map(&work);
            }
        });
        cells.into_iter().filter_map(|cell| cell.into_inner().ok()?.1).collect()
    }
}

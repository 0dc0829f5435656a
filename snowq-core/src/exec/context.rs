//! Everything that belongs to one execution.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::profile::Profiler;
use super::{Profile, Progress, Slot, Timer, fork_join};

/// The threads, batch size and profiler of a query's run. Cheap to clone, and fit for reuse.
#[derive(Clone, Debug)]
pub struct ExecutionContext {
    threads: Option<usize>,
    batch_size: usize,
    /// Started when more threads are asked for than the caller's rayon pool has.
    own_pool: Arc<OnceLock<Option<ThreadPool>>>,
    profiler: Option<Arc<Profiler>>,
    /// While an operator is being sampled, the rows that its source has given.
    sampled: Option<Arc<AtomicUsize>>,
    progress: Option<Arc<dyn Progress>>,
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
            sampled: None,
            progress: None,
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

    /// The context in which sources give only the start of each morsel, and count it in `rows`.
    pub(super) fn for_sampling(&self, rows: Arc<AtomicUsize>) -> Self {
        ExecutionContext {
            batch_size: self.batch_size.min(64),
            profiler: None,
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

    /// The most threads that work at once.
    pub fn threads(&self) -> usize {
        self.threads.unwrap_or_else(rayon::current_num_threads)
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

    /// Gives an operator its line in the profile. It calls this in `open`, after opening its inputs.
    pub fn register(&self, name: &str) -> Slot {
        self.profiler.as_ref().map_or(Slot::default(), |profiler| profiler.register(name))
    }

    /// Charges the time until the timer is dropped to `slot`. Start it after the input has returned.
    #[inline]
    pub fn timer(&self, slot: Slot) -> Timer<'_> {
        Timer::start(self.profiler.as_deref(), slot)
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

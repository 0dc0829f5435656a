//! Shares work between the calling thread and whichever threads of a pool are free.
//!
//! A rayon scope would not do, for two reasons. It waits for jobs that have not started, so a busy
//! pool holds up a finished query, and a pool that waits for the caller deadlocks. And while it waits
//! on a pool's thread it runs other jobs, which deadlock on any lock that the caller holds.

#![allow(unsafe_code)]

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use rayon::ThreadPool;

type Job<'a> = &'a (dyn Fn() + Sync);

/// Runs `job` on this thread, and on up to `helpers` threads of `pool`, or else of the current pool,
/// that come free before this thread is done. Then it waits for those, and passes on any panic.
///
/// This thread runs `first` before it joins in.
pub(super) fn share(pool: Option<&ThreadPool>, helpers: usize, job: Job<'_>, first: impl FnOnce()) {
    // SAFETY: a helper takes the job only from an open offer, and counts as running until it is done
    // with it. `Closing` takes the job away and waits for that count to be zero before this function
    // returns or unwinds, so no use outlives the borrow.
    let lasting = unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) };
    let state = Mutex::new(State { job: Some(lasting), running: 0, panic: None });
    let offer = Arc::new(Offer { state, idle: Condvar::new() });
    let closing = Closing(&offer);
    for offer in std::iter::repeat_n(Arc::clone(&offer), helpers) {
        match pool {
            Some(pool) => pool.spawn(move || offer.take_up()),
            None => rayon::spawn(move || offer.take_up()),
        }
    }
    first();
    job();
    drop(closing);
    let panic = offer.lock().panic.take();
    if let Some(panic) = panic {
        panic::resume_unwind(panic);
    }
}

struct Offer {
    state: Mutex<State>,
    idle: Condvar,
}

struct State {
    /// Present while the offer is open.
    job: Option<Job<'static>>,
    running: usize,
    /// The first of the helpers' panics.
    panic: Option<Box<dyn Any + Send>>,
}

impl Offer {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_up(&self) {
        let mut state = self.lock();
        let Some(job) = state.job else { return };
        state.running += 1;
        drop(state);
        let outcome = panic::catch_unwind(AssertUnwindSafe(job));
        let mut state = self.lock();
        state.running -= 1;
        self.idle.notify_one();
        state.panic = state.panic.take().or(outcome.err());
    }
}

/// Closes an offer when dropped, and waits for the helpers that took it up.
struct Closing<'a>(&'a Offer);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.job = None;
        drop(self.0.idle.wait_while(state, |state| state.running > 0));
    }
}

/// Sets a flag if it is dropped by a panic, so that the other workers stop early.
pub(super) struct StopOnPanic<'a>(pub &'a AtomicBool);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.store(true, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn a_job_is_not_run_after_its_borrow_ends() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        let (release, busy) = std::sync::mpsc::channel::<()>();
        pool.spawn(move || _ = busy.recv());
        let runs = Box::new(Mutex::new(0));
        share(Some(&pool), 2, &|| *runs.lock().unwrap() += 1, || {});
        drop(release);
        pool.install(|| {});
        assert_eq!(runs.into_inner().unwrap(), 1);
    }

    #[test]
    fn a_panic_on_either_side_waits_for_the_other() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        for helper_panics in [false, true] {
            let (both, ended) = (Box::new(Barrier::new(2)), Box::new(AtomicBool::new(false)));
            let job = || {
                both.wait();
                assert!(pool.current_thread_index().is_some() != helper_panics);
                (0..100).for_each(|_| std::thread::yield_now());
                ended.store(true, Ordering::Relaxed);
            };
            let run = AssertUnwindSafe(|| share(Some(&pool), 1, &job, || {}));
            assert!(panic::catch_unwind(run).is_err() && ended.into_inner());
        }
    }
}

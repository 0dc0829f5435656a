//! Stops a query that has been cancelled or is past its deadline.
//!
//! Every loop that can run long asks a [`Stop`] between steps of about a millisecond, and passes its
//! error up like any other. Once that has failed it always fails, so code that puts an error off, as
//! a sample or a limit does, only leaves it to the next step.

mod ordering;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use crate::data::Buffer;
use crate::{Error, Result};

/// Cancels queries from any thread. Its clones are the same token, which stays cancelled for good.
///
/// Give it to [`ExecutionContext::with_cancellation`](crate::exec::ExecutionContext::with_cancellation).
#[derive(Clone, Debug, Default)]
pub struct CancelToken(Arc<AtomicBool>);

impl CancelToken {
    /// A token that has not been cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes the queries under this token, now and later, end with [`Error::Cancelled`]. It does not
    /// wait for them.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// A token that is cancelled once the flag is set, as a signal handler can do.
impl From<Arc<AtomicBool>> for CancelToken {
    fn from(flag: Arc<AtomicBool>) -> Self {
        CancelToken(flag)
    }
}

/// The reasons for which a query may have to stop. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stop(Option<Arc<Reasons>>);

#[derive(Clone, Debug, Default)]
struct Reasons {
    tokens: Vec<CancelToken>,
    deadline: Option<Instant>,
}

impl Reasons {
    #[inline(never)]
    fn check(&self) -> Result<()> {
        if self.tokens.iter().any(CancelToken::is_cancelled) {
            return Err(Error::Cancelled);
        }
        match self.deadline {
            Some(deadline) if Instant::now() >= deadline => Err(Error::DeadlineExceeded),
            _ => Ok(()),
        }
    }
}

impl Stop {
    /// The rows in a step: a few milliseconds of work, even if each misses the cache.
    pub const STEP: usize = 1 << 16;

    /// The result of `work`, which can fail only by being stopped, when nothing stops it.
    pub fn never<T>(work: impl FnOnce(&Stop) -> Result<T>) -> T {
        work(&Stop::default()).expect("there is no reason to stop")
    }

    pub fn add_token(&mut self, token: CancelToken) {
        Arc::make_mut(self.0.get_or_insert_default()).tokens.push(token);
    }

    pub fn add_deadline(&mut self, deadline: Instant) {
        let own = &mut Arc::make_mut(self.0.get_or_insert_default()).deadline;
        *own = Some(own.map_or(deadline, |own| own.min(deadline)));
    }

    /// Fails if the query is to stop.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.0.as_deref().map_or(Ok(()), Reasons::check)
    }

    /// `all` in runs of one step, with a check before each but the first.
    #[inline]
    pub fn steps(&self, all: Range<usize>) -> impl Iterator<Item = Result<Range<usize>>> {
        all.clone().step_by(Self::STEP).map(move |start| {
            let step = start..all.end.min(start + Self::STEP);
            if start == all.start { Ok(step) } else { self.check().map(|()| step) }
        })
    }

    /// Calls `work` with each of the [`steps`](Self::steps) of `0..len`.
    #[inline]
    pub fn in_steps(&self, len: usize, mut work: impl FnMut(Range<usize>)) -> Result<()> {
        self.steps(0..len).try_for_each(|step| step.map(&mut work))
    }

    /// Whether `holds` for each of the [`steps`](Self::steps) of `0..len`.
    pub fn all(&self, len: usize, mut holds: impl FnMut(Range<usize>) -> bool) -> Result<bool> {
        for step in self.steps(0..len) {
            if !holds(step?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Adds `value(0)` to `value(len - 1)` to `buffer`. Even fresh memory takes long to touch.
    #[inline]
    pub fn extend<T: Copy>(
        &self,
        buffer: &mut Buffer<T>,
        len: usize,
        mut value: impl FnMut(usize) -> T,
    ) -> Result<()> {
        buffer.reserve(len);
        self.in_steps(len, |step| buffer.extend_with(step.len(), |at| value(step.start + at)))
    }

    /// Adds a copy of `values` to `buffer`.
    pub fn copy<T: Copy>(&self, buffer: &mut Buffer<T>, values: &[T]) -> Result<()> {
        buffer.reserve(values.len());
        self.in_steps(values.len(), |step| buffer.extend_from_slice(&values[step]))
    }

    /// As [`Buffer::filled`].
    pub fn filled<T: Copy>(&self, len: usize, value: T) -> Result<Buffer<T>> {
        let mut buffer = Buffer::new();
        self.extend(&mut buffer, len, |_| value).map(|()| buffer)
    }
}

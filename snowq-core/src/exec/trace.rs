//! A `tracing` span for each query, and under it one for each operator.
//!
//! The spans hold kinds of operators, counts and times: nothing of a query's text or its data.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tracing::field::Empty;
use tracing::{Dispatch, Span, debug_span, dispatcher, info_span};

use super::OperatorProfile;
use crate::Error;

/// The spans of one query.
#[derive(Debug)]
pub(super) struct Trace {
    query: Span,
    /// The subscriber of the thread that started the query, which a worker may not have.
    dispatch: Dispatch,
    start: Instant,
    operators: Mutex<Vec<(Span, OperatorProfile)>>,
}

impl Trace {
    /// Starts a query's span under the current one, if a subscriber wants it.
    #[inline]
    pub fn start() -> Option<Arc<Trace>> {
        let query =
            info_span!(target: "snowq", "query", outcome = Empty, rows = Empty, elapsed_us = Empty);
        (!query.is_disabled()).then(|| {
            let dispatch = dispatcher::get_default(Dispatch::clone);
            Arc::new(Trace { query, dispatch, start: Instant::now(), operators: Mutex::default() })
        })
    }

    fn operators(&self) -> MutexGuard<'_, Vec<(Span, OperatorProfile)>> {
        self.operators.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts an operator's span, and gives its number.
    pub fn register(&self, kind: &str) -> usize {
        let span = dispatcher::with_default(&self.dispatch, || {
            debug_span!(
                target: "snowq", parent: &self.query, "operator",
                kind, rows_in = Empty, rows_out = Empty, busy_us = Empty
            )
        });
        let mut operators = self.operators();
        operators.push((span, OperatorProfile::default()));
        operators.len() - 1
    }

    /// The span that an operator works in: the query's, if its own is not wanted.
    fn span(&self, operator: usize) -> Span {
        let own = self.operators().get(operator).map(|(span, _)| span.clone());
        own.filter(|span| !span.is_disabled()).unwrap_or_else(|| self.query.clone())
    }

    /// Notes that this thread starts some of an operator's work.
    pub fn enter(&self, operator: usize) {
        self.span(operator).with_subscriber(|(id, dispatch)| dispatch.enter(id));
    }

    /// Notes that it has ended, and lets `add` count it.
    pub fn exit(&self, operator: usize, add: impl FnOnce(&mut OperatorProfile)) {
        self.span(operator).with_subscriber(|(id, dispatch)| dispatch.exit(id));
        if let Some((_, figures)) = self.operators().get_mut(operator) {
            add(figures);
        }
    }

    /// Records how the query has ended. With no `outcome` it has been dropped.
    pub fn end(&self, rows: usize, outcome: Option<Result<(), &Error>>) {
        let outcome = match outcome {
            None => "dropped",
            Some(Ok(())) => "ok",
            Some(Err(Error::Cancelled)) => "cancelled",
            Some(Err(Error::DeadlineExceeded)) => "deadline",
            Some(Err(Error::Memory { .. })) => "memory",
            Some(Err(_)) => "error",
        };
        for (span, figures) in std::mem::take(&mut *self.operators()) {
            span.record("rows_in", figures.rows_in).record("rows_out", figures.rows_out);
            span.record("busy_us", microseconds(figures.time));
        }
        self.query.record("outcome", outcome).record("rows", rows);
        self.query.record("elapsed_us", microseconds(self.start.elapsed()));
    }
}

fn microseconds(time: Duration) -> u64 {
    time.as_micros().try_into().unwrap_or(u64::MAX)
}

//! The start and the end of one query.

use std::borrow::Cow;
use std::sync::Arc;

use super::ExecutionContext;
use super::trace::Trace;
use crate::data::DynTable;
use crate::{Error, Result};

/// A query that has started. It ends the query's spans, unless it is part of another query.
#[derive(Default)]
pub(crate) struct Run {
    trace: Option<Arc<Trace>>,
    /// The rows of the result so far.
    pub rows: usize,
}

impl Run {
    /// A run under `ctx`, and the context that its operators are to have.
    #[inline]
    pub fn start(ctx: &ExecutionContext) -> (Run, Cow<'_, ExecutionContext>) {
        let trace = if ctx.is_traced() { None } else { Trace::start() };
        let ctx = trace.clone().map_or(Cow::Borrowed(ctx), |trace| Cow::Owned(ctx.traced(trace)));
        (Run { trace, rows: 0 }, ctx)
    }

    #[inline]
    pub fn end(&mut self, outcome: Result<(), &Error>) {
        self.trace.take().inspect(|trace| trace.end(self.rows, Some(outcome)));
    }

    /// The whole run of `work`, which gives a result and the number of its rows.
    pub fn whole<T>(
        ctx: &ExecutionContext,
        work: impl FnOnce(&ExecutionContext) -> Result<(T, usize)>,
    ) -> Result<T> {
        let (mut run, ctx) = Run::start(ctx);
        let outcome = ctx.check().and_then(|()| work(&ctx));
        run.rows = outcome.as_ref().map_or(0, |(_, rows)| *rows);
        run.end(outcome.as_ref().map(drop));
        outcome.map(|(result, _)| result)
    }

    /// As [`whole`](Self::whole), for `work` that gives a table.
    pub fn table(
        ctx: &ExecutionContext,
        work: impl FnOnce(&ExecutionContext) -> Result<DynTable>,
    ) -> Result<DynTable> {
        Run::whole(ctx, |ctx| {
            work(ctx).map(|table| (table.len(), table)).map(|(rows, table)| (table, rows))
        })
    }
}

impl Drop for Run {
    #[inline]
    fn drop(&mut self) {
        self.trace.take().inspect(|trace| trace.end(self.rows, None));
    }
}

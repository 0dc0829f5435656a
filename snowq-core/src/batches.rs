//! Pulls a query's result one batch at a time.

use std::fmt;
use std::iter::FusedIterator;

use snowq_plan::Schema;

use crate::Result;
use crate::data::Batch;
use crate::exec::{BoxedOperator, ExecutionContext, ReadAhead, Run};

/// The batches of a running query, in order. None is empty, and none follows an error.
///
/// Work is done only inside `next`, which may have every thread work out a bounded number of batches
/// ahead. Dropping this closes the query.
pub struct Batches<T = Batch> {
    ctx: ExecutionContext,
    /// `None` once it is closed.
    operator: Option<ReadAhead>,
    has_ended: bool,
    run: Run,
    schema: Schema,
    batch: Batch,
    give: fn(&Schema, &Batch) -> T,
}

impl Batches {
    pub(crate) fn open(
        ctx: &ExecutionContext,
        build: impl FnOnce(&ExecutionContext) -> Result<BoxedOperator>,
    ) -> Result<Self> {
        let (mut run, ctx) = Run::start(ctx);
        let opened = ctx.check().and_then(|()| build(&ctx)).and_then(|mut operator| {
            operator.open(&ctx).inspect_err(|_| operator.close(&ctx)).map(|()| operator)
        });
        let operator = opened.inspect_err(|error| run.end(Err(error)))?;
        Ok(Batches {
            ctx: ctx.into_owned(),
            run,
            schema: operator.schema().clone(),
            operator: Some(ReadAhead::new(operator)),
            batch: Batch::default(),
            has_ended: false,
            give: |_, batch| batch.clone(),
        })
    }

    /// The same batches, each turned into a `T`.
    pub(crate) fn giving<T>(mut self, give: fn(&Schema, &Batch) -> T) -> Batches<T> {
        let (ctx, schema) = (self.ctx.clone(), self.schema.clone());
        Batches {
            ctx,
            operator: self.operator.take(),
            schema,
            batch: Batch::default(),
            has_ended: self.has_ended,
            run: std::mem::take(&mut self.run),
            give,
        }
    }
}

impl<T> Batches<T> {
    /// The columns of each batch.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }
}

impl<T> Iterator for Batches<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        // A panic leaves this set, so a caller that catches one gets no rows from after the gap.
        if std::mem::replace(&mut self.has_ended, true) {
            return None;
        }
        loop {
            let (ctx, operator) = (&self.ctx, self.operator.as_mut()?);
            let found = ctx.check().and_then(|()| operator.next(ctx, &mut self.batch, usize::MAX));
            match ctx.check().and(found) {
                Ok(true) if self.batch.is_empty() => {}
                Ok(true) => {
                    self.has_ended = false;
                    self.run.rows += self.batch.len();
                    return Some(Ok((self.give)(&self.schema, &self.batch)));
                }
                end => {
                    self.operator.take()?.close(&self.ctx);
                    self.run.end(end.as_ref().map(drop));
                    return end.err().map(Err);
                }
            }
        }
    }
}

impl<T> FusedIterator for Batches<T> {}

impl<T> Drop for Batches<T> {
    fn drop(&mut self) {
        if let Some(operator) = &mut self.operator {
            operator.close(&self.ctx);
        }
    }
}

impl<T> fmt::Debug for Batches<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").field("schema", &self.schema).finish_non_exhaustive()
    }
}

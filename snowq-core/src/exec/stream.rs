//! The part that every operator which changes one batch at a time has in common.

use snowq_plan::Schema;

use super::{BoxedOperator, ExecutionContext, Extent, Operator, Slot};
use crate::data::{Batch, DynTable, Facts};
use crate::eval::Restriction;
use crate::{Error, Result};

/// One worker's copy of a step that makes batches of each batch of its input.
pub(crate) trait Transform: Clone + Send + 'static {
    /// The operator's name in a profile.
    const NAME: &'static str;
    /// Whether each row of the input gives exactly one of the output.
    const KEEPS_EVERY_ROW: bool = false;

    /// Binds kernels to `input`, which is prepared and has this extent, and gives the output's.
    fn bind(&mut self, ctx: &ExecutionContext, input: &mut dyn Operator, extent: Extent) -> Extent;

    /// What holds for an output column.
    fn facts(&self, input: &dyn Operator, column: usize) -> Facts;

    /// The input column that an output column is, if rows keep their order too.
    fn passes(&self, _column: usize) -> Option<usize> {
        None
    }

    /// Takes what it can of a restriction on the output, and gives what follows for the input.
    fn restrict(&mut self, restriction: Restriction) -> Option<Restriction>;

    /// The batch that the input should fill, if not the caller's own.
    fn input_batch(&mut self) -> Option<&mut Batch> {
        None
    }

    /// False while there is more to make of the input's last batch.
    fn is_drained(&self) -> bool {
        true
    }

    /// Drops what is left of the input's last batch.
    fn reset(&mut self) {}

    /// Turns the input's batch into the output in `batch`. After an error, `batch` holds the rows
    /// that came before it.
    fn apply(&mut self, batch: &mut Batch) -> Result<()>;
}

/// A [`Transform`] as an operator.
pub(crate) struct StreamOperator<T> {
    input: BoxedOperator,
    transform: T,
    schema: Schema,
    slot: Slot,
    extent: Option<Extent>,
    /// The error that follows the rows last given.
    pending: Option<Error>,
}

impl<T: Transform> StreamOperator<T> {
    pub fn boxed(input: BoxedOperator, transform: T, schema: Schema) -> BoxedOperator {
        Self::opened(input, transform, schema, Slot::default())
    }

    /// The operator over an input that is open, and needs no opening itself.
    pub fn opened(input: BoxedOperator, transform: T, schema: Schema, slot: Slot) -> BoxedOperator {
        Box::new(StreamOperator { input, transform, schema, slot, extent: None, pending: None })
    }
}

impl<T: Transform> Operator for StreamOperator<T> {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn open(&mut self, ctx: &ExecutionContext) -> Result<()> {
        self.input.open(ctx)?;
        self.slot = ctx.register(T::NAME);
        Ok(())
    }

    fn next(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        self.prepare(ctx)?;
        loop {
            if let Some(error) = self.pending.take() {
                return Err(error);
            }
            let mut rows_in = 0;
            if self.transform.is_drained() {
                let input = self.transform.input_batch().unwrap_or(batch);
                if !self.input.next(ctx, input)? {
                    return Ok(false);
                }
                rows_in = input.len();
            } else {
                // A join can make any number of batches of one, or test any number of pairs.
                ctx.check()?;
            }
            let mut timer = ctx.timer(self.slot);
            self.pending = self.transform.apply(batch).err();
            timer.count(rows_in, batch.len());
            if !batch.is_empty() {
                return Ok(true);
            }
        }
    }

    fn close(&mut self, ctx: &ExecutionContext) {
        self.input.close(ctx);
    }

    #[inline]
    fn prepare(&mut self, ctx: &ExecutionContext) -> Result<Extent> {
        if let Some(extent) = self.extent {
            return Ok(extent);
        }
        let extent = self.input.prepare(ctx)?;
        let _timer = ctx.timer(self.slot);
        let extent = self.transform.bind(ctx, &mut *self.input, extent);
        Ok(*self.extent.insert(extent))
    }

    fn facts(&self, column: usize) -> Facts {
        self.transform.facts(&*self.input, column)
    }

    fn is_rising(&self, column: usize) -> bool {
        self.transform.passes(column).is_some_and(|column| self.input.is_rising(column))
    }

    fn stored_column(&self, column: usize) -> Option<DynTable> {
        self.input.stored_column(self.transform.passes(column).filter(|_| T::KEEPS_EVERY_ROW)?)
    }

    fn restrict(&mut self, ctx: &ExecutionContext, restriction: Restriction) {
        if let Some(restriction) = self.transform.restrict(restriction) {
            self.input.restrict(ctx, restriction);
        }
    }

    fn advance(&mut self, ctx: &ExecutionContext) -> Result<Option<Extent>> {
        self.input.advance(ctx)
    }

    fn fork(&self) -> Option<BoxedOperator> {
        let (input, transform, schema) =
            (self.input.fork()?, self.transform.clone(), self.schema.clone());
        Some(Box::new(StreamOperator { input, transform, schema, pending: None, ..*self }))
    }

    fn seek(&mut self, ctx: &ExecutionContext, morsel: usize) -> Result<bool> {
        self.pending = None;
        self.transform.reset();
        self.input.seek(ctx, morsel)
    }
}

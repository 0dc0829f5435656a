//! An operator that cannot know what it is until its inputs have run.

use snowq_plan::Schema;

use super::{BoxedOperator, ExecutionContext, Extent, Operator, Reservation, RowFilter, Slot};
use crate::data::{Batch, DynTable, Facts};
use crate::eval::Restriction;
use crate::{Error, Result};

/// Does an operator's blocking work on its open inputs, and gives the open operator that does the
/// rest. It removes the inputs that it keeps; the others are closed as soon as it returns. What it
/// reserves is held until the operator is closed.
type Start = dyn FnOnce(
        &ExecutionContext,
        Slot,
        &mut Reservation,
        &mut Vec<BoxedOperator>,
    ) -> Result<BoxedOperator>
    + Send;

pub(crate) struct Deferred {
    name: &'static str,
    schema: Schema,
    slot: Slot,
    inputs: Vec<BoxedOperator>,
    start: Option<Box<Start>>,
    started: Option<BoxedOperator>,
    memory: Option<Reservation>,
}

impl Deferred {
    pub fn boxed(
        name: &'static str,
        schema: Schema,
        inputs: Vec<BoxedOperator>,
        start: impl FnOnce(
            &ExecutionContext,
            Slot,
            &mut Reservation,
            &mut Vec<BoxedOperator>,
        ) -> Result<BoxedOperator>
        + Send
        + 'static,
    ) -> BoxedOperator {
        Box::new(Deferred {
            name,
            schema,
            slot: Slot::default(),
            inputs,
            start: Some(Box::new(start)),
            started: None,
            memory: None,
        })
    }

    #[inline]
    fn started(&mut self, ctx: &ExecutionContext) -> Result<&mut BoxedOperator> {
        if let Some(start) = self.start.take() {
            let mut memory = ctx.reserve(self.name);
            self.started = Some(start(ctx, self.slot, &mut memory, &mut self.inputs)?);
            self.memory = Some(memory);
            self.inputs.drain(..).for_each(|mut input| input.close(ctx));
        }
        self.started
            .as_mut()
            .ok_or_else(|| Error::Execution(format!("{} has already failed or closed", self.name)))
    }
}

impl Operator for Deferred {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn open(&mut self, ctx: &ExecutionContext) -> Result<()> {
        self.inputs.iter_mut().try_for_each(|input| input.open(ctx))?;
        self.slot = ctx.register(self.name);
        Ok(())
    }

    fn next(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        self.started(ctx)?.next(ctx, batch)
    }

    fn close(&mut self, ctx: &ExecutionContext) {
        self.start = None;
        self.inputs
            .drain(..)
            .chain(self.started.take())
            .for_each(|mut operator| operator.close(ctx));
        self.memory = None;
    }

    fn prepare(&mut self, ctx: &ExecutionContext) -> Result<Extent> {
        self.started(ctx)?.prepare(ctx)
    }

    fn facts(&self, column: usize) -> Facts {
        let field = &self.schema[column];
        self.started
            .as_ref()
            .map_or_else(|| Facts::of_type(field.ty, field.nullable), |it| it.facts(column))
    }

    fn is_rising(&self, column: usize) -> bool {
        self.started.as_ref().is_some_and(|started| started.is_rising(column))
    }

    fn table(&self) -> Option<DynTable> {
        self.started.as_ref()?.table()
    }

    fn stored_column(&self, column: usize) -> Option<DynTable> {
        self.started.as_ref()?.stored_column(column)
    }

    fn widen(&mut self) -> bool {
        self.started.as_mut().is_some_and(|started| started.widen())
    }

    fn restrict(&mut self, ctx: &ExecutionContext, restriction: Restriction) {
        if let Some(started) = &mut self.started {
            started.restrict(ctx, restriction);
        }
    }

    fn take_filter(&mut self, filter: &RowFilter) -> bool {
        self.started.as_mut().is_some_and(|started| started.take_filter(filter))
    }

    fn fork(&self) -> Option<BoxedOperator> {
        self.started.as_ref()?.fork()
    }

    fn seek(&mut self, ctx: &ExecutionContext, morsel: usize) -> Result<bool> {
        self.started(ctx)?.seek(ctx, morsel)
    }

    fn advance(&mut self, ctx: &ExecutionContext) -> Result<Option<Extent>> {
        self.started(ctx)?.advance(ctx)
    }
}

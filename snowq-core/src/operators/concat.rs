//! Gives the rows of each input in turn, as one phase after another.

use std::sync::Arc;

use snowq_plan::{Plan, Schema};

use crate::data::{Batch, Bounds, Facts};
use crate::eval::Restriction;
use crate::exec::{BoxedOperator, Deferred, ExecutionContext, Extent, Operator, RowFilter};
use crate::registry::BuildContext;
use crate::{Error, Result};

pub(super) fn create(
    _: &BuildContext<'_>,
    plan: &Plan,
    inputs: Vec<BoxedOperator>,
) -> Result<BoxedOperator> {
    Ok(concatenated(plan.schema.clone(), inputs))
}

/// The operator, not yet open, that reads each of `inputs` in turn.
pub(crate) fn concatenated(schema: Schema, mut inputs: Vec<BoxedOperator>) -> BoxedOperator {
    if inputs.len() == 1 {
        return inputs.remove(0);
    }
    Deferred::boxed("Concat", schema.clone(), inputs, |ctx, _, _, inputs| {
        Concat::start(ctx, schema, inputs)
    })
}

pub(super) struct Concat {
    schema: Schema,
    extent: Extent,
    /// A fork has only the input that is being read.
    inputs: Vec<BoxedOperator>,
    current: usize,
    /// Whether `seek` has been called, so that `next` must not move on by itself.
    is_confined: bool,
    /// Why the input after the last of `inputs` cannot start. A limit may end the query before it.
    failure: Option<Error>,
}

impl Concat {
    /// The open operator that reads `inputs`, which are open, and takes them.
    pub fn start(
        ctx: &ExecutionContext,
        schema: Schema,
        inputs: &mut Vec<BoxedOperator>,
    ) -> Result<BoxedOperator> {
        let (mut extents, mut failure) = (vec![inputs[0].prepare(ctx)?], None);
        for input in &mut inputs[1..] {
            match input.prepare(ctx) {
                Ok(extent) => extents.push(extent),
                Err(error) => {
                    failure = Some(error);
                    break;
                }
            }
        }
        let extent = Extent {
            rows: extents.iter().map(|extent| extent.rows).sum(),
            source_rows: extents.iter().map(|extent| extent.source_rows).sum(),
            ..extents[0]
        };
        Ok(Box::new(Concat {
            schema,
            extent,
            inputs: inputs.drain(..extents.len()).collect(),
            current: 0,
            is_confined: false,
            failure,
        }))
    }

    fn move_on(&mut self, ctx: &ExecutionContext) {
        self.inputs[self.current].close(ctx);
        self.current += 1;
    }
}

impl Operator for Concat {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn open(&mut self, _: &ExecutionContext) -> Result<()> {
        Ok(())
    }

    fn next(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        while !self.inputs[self.current].next(ctx, batch)? {
            if self.is_confined {
                return Ok(false);
            }
            if self.current + 1 == self.inputs.len() {
                return self.failure.take().map_or(Ok(false), Err);
            }
            self.move_on(ctx);
        }
        Ok(true)
    }

    fn close(&mut self, ctx: &ExecutionContext) {
        self.inputs.iter_mut().for_each(|input| input.close(ctx));
    }

    fn prepare(&mut self, _: &ExecutionContext) -> Result<Extent> {
        Ok(self.extent)
    }

    fn facts(&self, column: usize) -> Facts {
        let both = |a: Facts, b: Facts| {
            let (bounds, may_be_null) = (a.bounds.union(b.bounds), a.may_be_null || b.may_be_null);
            match (a.dictionary, b.dictionary) {
                (Some(a), Some(b)) if Arc::ptr_eq(&a, &b) => {
                    Facts { bounds, dictionary: Some(a), may_be_null }
                }
                (None, None) => Facts { bounds, dictionary: None, may_be_null },
                _ => Facts { bounds: Bounds::ALL, dictionary: None, may_be_null },
            }
        };
        let first = self.inputs[0].facts(column);
        self.inputs[1..].iter().map(|input| input.facts(column)).fold(first, both)
    }

    fn restrict(&mut self, ctx: &ExecutionContext, restriction: Restriction) {
        self.inputs.iter_mut().for_each(|input| input.restrict(ctx, restriction.clone()));
    }

    fn take_filter(&mut self, filter: &RowFilter) -> bool {
        self.inputs.iter_mut().all(|input| input.take_filter(filter))
    }

    fn fork(&self) -> Option<BoxedOperator> {
        let (schema, inputs) = (self.schema.clone(), vec![self.inputs[self.current].fork()?]);
        Some(Box::new(Concat { schema, inputs, current: 0, failure: None, ..*self }))
    }

    fn seek(&mut self, ctx: &ExecutionContext, morsel: usize) -> Result<bool> {
        self.is_confined = true;
        self.inputs[self.current].seek(ctx, morsel)
    }

    fn advance(&mut self, ctx: &ExecutionContext) -> Result<Option<Extent>> {
        match self.inputs[self.current].advance(ctx)? {
            None if self.current + 1 < self.inputs.len() => {
                self.move_on(ctx);
                self.inputs[self.current].prepare(ctx).map(Some)
            }
            None => self.failure.take().map_or(Ok(None), Err),
            phase => Ok(phase),
        }
    }
}

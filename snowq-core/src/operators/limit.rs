//! Skips some rows and stops after some. It takes its input in order, and little more than it needs.

use snowq_plan::{Expr, Node, Plan, Schema, Value};

use crate::data::{Batch, Facts};
use crate::eval::Binder;
use crate::exec::{BoxedOperator, ExecutionContext, Extent, Operator, ReadAhead, Slot};
use crate::registry::BuildContext;
use crate::{Error, Result};

pub(super) fn create(
    _: &BuildContext<'_>,
    plan: &Plan,
    inputs: Vec<BoxedOperator>,
) -> Result<BoxedOperator> {
    let Node::Limit { offset, count } = &plan.node else { return Err(super::misfit(plan)) };
    let [input] = super::exactly(plan, inputs)?;
    Ok(Box::new(Limit {
        input: ReadAhead::new(input),
        schema: plan.schema.clone(),
        skip: offset.as_ref().map_or(Ok(0), row_count)?,
        left: count.as_ref().map_or(Ok(usize::MAX), row_count)?,
        is_prepared: false,
        slot: Slot::default(),
    }))
}

/// The value of the argument of a `limit` or an `offset`.
pub(super) fn row_count(expr: &Expr) -> Result<usize> {
    match Binder::constant(expr)? {
        Value::Int64(rows @ 0..) => Ok(usize::try_from(rows).unwrap_or(usize::MAX)),
        value => Err(Error::Arithmetic(format!(
            "a limit or an offset is a number of rows, so it cannot be {value}"
        ))),
    }
}

struct Limit {
    input: ReadAhead,
    schema: Schema,
    skip: usize,
    left: usize,
    /// Whether the input is. With a limit of 0 it never runs.
    is_prepared: bool,
    slot: Slot,
}

impl Operator for Limit {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn open(&mut self, ctx: &ExecutionContext) -> Result<()> {
        self.input.open(ctx)?;
        self.slot = ctx.register("Limit");
        Ok(())
    }

    fn next(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        while self.left > 0 && self.input.next(ctx, batch, self.skip.saturating_add(self.left))? {
            let (mut timer, len) = (ctx.timer(self.slot), batch.len());
            let skipped = self.skip.min(len);
            let given = self.left.min(len - skipped);
            (self.skip, self.left) = (self.skip - skipped, self.left - given);
            if given < len {
                batch.selection_mut().keep_range(skipped..skipped + given);
            }
            timer.count(len, given);
            if given > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn close(&mut self, ctx: &ExecutionContext) {
        self.input.close(ctx);
    }

    fn prepare(&mut self, ctx: &ExecutionContext) -> Result<Extent> {
        self.is_prepared |= self.left > 0;
        let rows = if self.is_prepared { self.input.prepare(ctx)?.rows } else { 0 };
        Ok(Extent::new(Some(1), rows.min(self.left)))
    }

    fn facts(&self, column: usize) -> Facts {
        let field = &self.schema[column];
        if self.is_prepared {
            self.input.root().facts(column)
        } else {
            Facts::of_type(field.ty, field.nullable)
        }
    }
}

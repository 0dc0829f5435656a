//! Runs a user's operator, and holds its batches to all that the other operators rely on.

use snowq_plan::{Node, Plan, Schema, Type, time};

use crate::data::{Batch, Cells, Coding, Column, IntCell, each_int};
use crate::exec::{BoxedOperator, ExecutionContext, Operator};
use crate::registry::BuildContext;
use crate::{Error, Result};

pub(super) fn create(
    context: &BuildContext<'_>,
    plan: &Plan,
    inputs: Vec<BoxedOperator>,
) -> Result<BoxedOperator> {
    let Node::Extension { index, name, options } = &plan.node else {
        return Err(super::misfit(plan));
    };
    let extension = context.extensions.get(*index).ok_or_else(|| super::misfit(plan))?;
    let [input] = super::exactly(plan, inputs)?;
    let inner = extension.create(context, options, input)?;
    let (name, schema) = (name.clone(), plan.schema.clone());
    Ok(Box::new(Guard { inner, name, schema, is_done: false, is_closed: false }))
}

/// It asks the operator for no facts and no forks, since it could not check those.
struct Guard {
    inner: BoxedOperator,
    name: String,
    schema: Schema,
    is_done: bool,
    is_closed: bool,
}

impl Operator for Guard {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn open(&mut self, ctx: &ExecutionContext) -> Result<()> {
        self.inner.open(ctx)
    }

    fn next(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        while !self.is_done && self.inner.next(ctx, batch)? {
            ctx.check()?;
            check(batch, &self.schema, ctx.batch_size()).map_err(|fault| {
                Error::Execution(format!("the extension {:?} gave a bad batch: {fault}", self.name))
            })?;
            if let Some(len) = batch.rows().map(<[u32]>::len) {
                // This leaves the selection with only its list of rows, which is what was checked.
                batch.selection_mut().keep_range(0..len);
            }
            if !batch.is_empty() {
                return Ok(true);
            }
        }
        self.is_done = true;
        Ok(false)
    }

    fn close(&mut self, ctx: &ExecutionContext) {
        if !std::mem::replace(&mut self.is_closed, true) {
            self.inner.close(ctx);
        }
    }
}

fn check(batch: &Batch, schema: &Schema, most_rows: usize) -> Result<(), String> {
    let len = batch.len();
    if len > most_rows {
        return Err(format!("it has {len} rows, but the batch size is {most_rows}"));
    }
    if batch
        .rows()
        .and_then(<[u32]>::last)
        .is_some_and(|&last| last as usize >= batch.physical_len())
    {
        return Err("it selects a row past its last".to_owned());
    }
    for (column, field) in batch.columns().iter().zip(schema.iter()) {
        if !is_well_formed(column) {
            return Err(format!("column {:?} is not a valid array of {}", field.name, column.ty()));
        }
    }
    batch.check(schema).map_err(|error| error.to_string())
}

/// Whether each stored number, null or not, stands for a value of the column's type.
fn is_well_formed(column: &Column) -> bool {
    if column.nulls().is_some_and(|n| n.len() != column.len() || n.iter().any(|&byte| byte > 1)) {
        return false;
    }
    let allowed = match (column.ty(), column.coding(), column.cells()) {
        (Type::Double, Coding::Plain, cells) => return matches!(cells, Cells::F64(_)),
        (Type::Double, Coding::Decimal(_), _) => i32::MIN.into()..=i32::MAX.into(),
        (Type::String, Coding::Text(strings), _) => 0..=strings.count() as i64 - 1,
        (Type::Bool, Coding::Plain, Cells::I8(_)) => 0..=1,
        (Type::Int64 | Type::Null, Coding::Plain, _) => i64::MIN..=i64::MAX,
        (Type::Date, Coding::Plain, _) => time::DAYS,
        (Type::Timestamp, Coding::Plain, _) => time::MICROS,
        _ => return false,
    };
    each_int!(column.cells(), all => all.iter().all(|v| allowed.contains(&v.wide())), _all => false)
}

//! Orders rows, stably and with nulls last. It drains its input before it gives a row.
//!
//! [`order`] sorts row numbers. [`ranges`] does that for a whole table on every thread, and
//! [`top_k`] when only the first few rows are read.

mod order;
mod ranges;
mod top_k;

use snowq_plan::{Node, Plan};

pub(super) use self::order::{Order, leading};
pub(super) use self::ranges::row_order;
pub(super) use self::top_k::with_known_dictionary;
use super::{limit, scan};
use crate::Result;
use crate::exec::{self, BoxedOperator, Deferred, SourceOperator};
use crate::registry::BuildContext;

/// Keeping only the best rows pays while they are at most one in this many, or just a few.
const TOP_SHARE: usize = 32;
const FEW_ROWS: usize = 1 << 12;

pub(super) fn create(
    _: &BuildContext<'_>,
    plan: &Plan,
    inputs: Vec<BoxedOperator>,
) -> Result<BoxedOperator> {
    let (Node::Sort { keys, top }, 1) = (&plan.node, inputs.len()) else {
        return Err(super::misfit(plan));
    };
    let counts = top.iter().map(limit::row_count).collect::<Result<Vec<_>>>()?;
    let (keys, top) = (keys.clone(), counts.into_iter().reduce(usize::saturating_add));
    let name = if top.is_some() { "TopK" } else { "Sort" };
    Ok(Deferred::boxed(name, plan.schema.clone(), inputs, move |ctx, slot, inputs| {
        let input = &mut *inputs[0];
        let rows = input.prepare(ctx)?.rows;
        if let Some(top) = top.filter(|&top| top > 0 && top <= FEW_ROWS.max(rows / TOP_SHARE)) {
            let table = top_k::select(ctx, slot, input, &keys, top)?;
            let columns = Vec::from_iter(0..table.schema().len());
            return Ok(scan::of_table(table, &columns, slot));
        }
        let table = exec::drain_whole(ctx, input, slot)?;
        let _timer = ctx.timer(slot);
        Ok(SourceOperator::opened(ranges::Sorted::new(ctx, table, &keys), slot))
    }))
}

//! Orders rows, stably and with nulls last. It drains its input before it gives a row.
//!
//! [`order`] sorts row numbers. [`ranges`] does that for a whole table on every thread, and
//! [`top_k`] when only the first few rows are read. [`runs`] takes over past the memory limit.

mod order;
mod ranges;
mod runs;
mod top_k;

use snowq_plan::{Node, Plan};

pub(super) use self::order::{Order, leading};
pub(super) use self::ranges::row_order;
use self::runs::Runs;
pub(super) use self::top_k::with_known_dictionary;
use super::{limit, scan};
use crate::Result;
use crate::exec::{BoxedOperator, Deferred, Gather, SourceOperator};
use crate::registry::BuildContext;

/// Keeping only the best rows pays while they are at most one in this many, or just a few.
const TOP_SHARE: usize = 32;
const FEW_ROWS: usize = 1 << 12;
/// About what the workers hold together for each cell that is wanted.
const TOP_BYTES: usize = 128;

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
    Ok(Deferred::boxed(name, plan.schema.clone(), inputs, move |ctx, slot, memory, inputs| {
        let input = &mut *inputs[0];
        let (rows, schema) = (input.prepare(ctx)?.rows, input.schema().clone());
        let is_few = |top: usize| {
            top <= FEW_ROWS
                || top <= rows / TOP_SHARE && ctx.is_modest(top * schema.len() * TOP_BYTES)
        };
        if let Some(top) = top.filter(|&top| top > 0 && is_few(top)) {
            let table = top_k::select(ctx, slot, memory, input, &keys, top)?;
            return Ok(scan::of_table(table, &Vec::from_iter(0..schema.len()), slot));
        }
        let (gather, runs) =
            (Gather { ctx, slot, memory, cost: runs::COST }, Runs::new(ctx, input, &keys));
        let table = gather.whole_or_spill(input, Some(&|ctx, piece| runs.add(ctx, piece)))?;
        let _timer = ctx.timer(slot);
        Ok(match table {
            Some(table) => SourceOperator::opened(ranges::Sorted::new(ctx, table, &keys)?, slot),
            None => SourceOperator::opened(runs.finish(ctx, schema, memory)?, slot),
        })
    }))
}

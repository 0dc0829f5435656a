//! Reads a `let` chain that is used more than once. Whichever use is reached first computes it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use snowq_plan::{Expr, Node, Plan, Type};

use super::{project, scan};
use crate::data::DynTable;
use crate::exec::{
    BoxedOperator, Cost, Deferred, ExecutionContext, Gather, Operator, Piece, Reservation,
    SourceOperator,
};
use crate::registry::{BuildContext, Registry};
use crate::spill::{Block, Spool, SpoolReader};
use crate::{Error, Result};

/// The chains of one query, by id.
#[derive(Default)]
pub(crate) struct SharedChains(RefCell<HashMap<usize, Arc<Mutex<Chain>>>>);

enum Chain {
    Waiting(BoxedOperator),
    Computed(DynTable, Reservation),
    /// The rows did not fit in memory.
    Spilled(Arc<Spool>, Arc<[Block]>),
    /// Each use pulls a copy of its own: because that costs less than storing the rows, or because
    /// a row fails, and a limit may stop the use before it.
    Repeated,
}

pub(super) fn create(
    context: &BuildContext<'_>,
    plan: &Plan,
    inputs: Vec<BoxedOperator>,
) -> Result<BoxedOperator> {
    let Node::Shared { id, columns } = &plan.node else { return Err(super::misfit(plan)) };
    let ([input], columns) = (super::exactly(plan, inputs)?, columns.clone());
    let known = context.shared.0.borrow().get(id).cloned();
    let chain = match known {
        Some(chain) => chain,
        None if is_view(context, &plan.inputs[0]) => Arc::new(Mutex::new(Chain::Repeated)),
        None => Arc::new(Mutex::new(Chain::Waiting(
            Registry::standard().build(context, &plan.inputs[0])?,
        ))),
    };
    context.shared.0.borrow_mut().insert(*id, Arc::clone(&chain));
    let picked = columns.iter().map(|&at| Expr::column(at, &plan.inputs[0].schema[at])).collect();
    let picking = Plan { node: Node::Project { columns: picked }, ..plan.clone() };
    let mut own = project::create(context, &picking, vec![input])?;
    Ok(Deferred::boxed("Shared", plan.schema.clone(), Vec::new(), move |ctx, slot, memory, _| {
        let mut chain = chain.lock().unwrap_or_else(PoisonError::into_inner);
        if let Chain::Waiting(input) = &mut *chain {
            let computed = compute(ctx, &mut **input);
            input.close(ctx);
            // The input is spent, so after any error another use starts afresh.
            *chain = Chain::Repeated;
            if !matches!(computed, Err(Error::Arithmetic(_))) {
                *chain = computed?;
            }
        }
        match &*chain {
            Chain::Computed(table, held) => {
                *memory = held.clone();
                Ok(scan::of_table(table.clone(), &columns, slot))
            }
            Chain::Spilled(spool, blocks) => Ok(SourceOperator::opened(
                SpoolReader::new(spool, Arc::clone(blocks), columns),
                slot,
            )),
            _ => own.open(ctx).map(|()| own),
        }
    }))
}

/// Opens `input` and keeps its rows, in order.
fn compute(ctx: &ExecutionContext, input: &mut dyn Operator) -> Result<Chain> {
    const BLOCK_SIZE: usize = 256 << 10;
    input.open(ctx)?;
    let (slot, memory) = (ctx.register("Collect"), ctx.reserve("Shared"));
    input.prepare(ctx)?;
    let (spool, written) = (Spool::of(ctx, input), Mutex::new(Vec::new()));
    let spill = |ctx: &ExecutionContext, Piece { table, tasks }| {
        for (rows, task) in table.blocks().iter().zip(tasks) {
            let blocks =
                spool.write_all(ctx, rows, &Vec::from_iter(0..rows.len() as u32), BLOCK_SIZE)?;
            written.lock().unwrap_or_else(PoisonError::into_inner).push((task, blocks));
        }
        Ok(())
    };
    let gather = Gather { ctx, slot, memory: &memory, cost: Cost::ROWS };
    if let Some(table) = gather.table_or_spill(input, &spill)? {
        return Ok(Chain::Computed(table, memory));
    }
    let mut written = written.into_inner().unwrap_or_else(PoisonError::into_inner);
    written.sort_by_key(|(task, _)| *task);
    Ok(Chain::Spilled(
        Arc::new(spool),
        written.into_iter().flat_map(|(_, blocks)| blocks).collect(),
    ))
}

/// Whether `plan` only chooses columns and rows of a table in memory, by comparing its numbers.
/// Testing those again is quicker than reading a copy, and each use can skip rows of its own.
fn is_view(context: &BuildContext<'_>, plan: &Plan) -> bool {
    let is_plain = |expr: &Expr| expr.as_column().is_some() || expr.is_constant();
    let compares = |term: &Expr| {
        ["eq", "ne", "lt", "le", "gt", "ge"].iter().any(|name| term.call_of(name).is_some())
            && term.arguments().iter().all(|side| side.ty != Type::String && is_plain(side))
    };
    let is_cheap = match &plan.node {
        Node::Scan { source, .. } => return context.sources[*source].is_in_memory(),
        Node::Project { columns } => columns.iter().all(|expr| expr.as_column().is_some()),
        Node::Filter { predicate } => predicate.conjuncts().into_iter().all(compares),
        _ => false,
    };
    is_cheap && is_view(context, &plan.inputs[0])
}

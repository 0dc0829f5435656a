//! Reads a `let` chain that is used more than once. Whichever use is reached first computes it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use snowq_plan::{Expr, Node, Plan};

use super::{project, scan};
use crate::data::DynTable;
use crate::exec::{self, BoxedOperator, Deferred};
use crate::registry::{BuildContext, Registry};
use crate::{Error, Result};

/// The chains of one query, by id.
#[derive(Default)]
pub(crate) struct SharedChains(RefCell<HashMap<usize, Arc<Mutex<Chain>>>>);

enum Chain {
    Waiting(BoxedOperator),
    Computed(DynTable),
    /// A row fails. Each use then pulls a copy of its own, which a limit may stop before that row.
    Failing,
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
        None => Arc::new(Mutex::new(Chain::Waiting(
            Registry::standard().build(context, &plan.inputs[0])?,
        ))),
    };
    context.shared.0.borrow_mut().insert(*id, Arc::clone(&chain));
    let picked = columns.iter().map(|&at| Expr::column(at, &plan.inputs[0].schema[at])).collect();
    let picking = Plan { node: Node::Project { columns: picked }, ..plan.clone() };
    let mut own = project::create(context, &picking, vec![input])?;
    Ok(Deferred::boxed("Shared", plan.schema.clone(), Vec::new(), move |ctx, slot, _| {
        let mut chain = chain.lock().unwrap_or_else(PoisonError::into_inner);
        if let Chain::Waiting(input) = &mut *chain {
            *chain = match exec::collect(ctx, &mut **input, false) {
                Err(Error::Arithmetic(_)) => Chain::Failing,
                table => Chain::Computed(table?),
            };
        }
        match &*chain {
            Chain::Computed(table) => Ok(scan::of_table(table.clone(), &columns, slot)),
            _ => own.open(ctx).map(|()| own),
        }
    }))
}

//! Reads a `let` chain that is used more than once. Whichever use is reached first computes it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use snowq_plan::{Node, Plan};

use super::scan;
use crate::Result;
use crate::data::DynTable;
use crate::exec::{self, BoxedOperator, Deferred};
use crate::registry::BuildContext;

/// The chains of one query, by id.
#[derive(Default)]
pub(crate) struct SharedChains(RefCell<HashMap<usize, Arc<Mutex<Chain>>>>);

enum Chain {
    Waiting(BoxedOperator),
    Computed(DynTable),
}

pub(super) fn create(
    context: &BuildContext<'_>,
    plan: &Plan,
    inputs: Vec<BoxedOperator>,
) -> Result<BoxedOperator> {
    let Node::Shared { id, columns } = &plan.node else { return Err(super::misfit(plan)) };
    let ([input], columns) = (super::exactly(plan, inputs)?, columns.clone());
    let mut chains = context.shared.0.borrow_mut();
    let chain = Arc::clone(
        chains.entry(*id).or_insert_with(|| Arc::new(Mutex::new(Chain::Waiting(input)))),
    );
    Ok(Deferred::boxed("Shared", plan.schema.clone(), Vec::new(), move |ctx, slot, _| {
        let mut chain = chain.lock().unwrap_or_else(PoisonError::into_inner);
        let table = match &mut *chain {
            Chain::Waiting(input) => exec::collect(ctx, &mut **input, false)?,
            Chain::Computed(table) => table.clone(),
        };
        *chain = Chain::Computed(table.clone());
        Ok(scan::of_table(table, &columns, slot))
    }))
}

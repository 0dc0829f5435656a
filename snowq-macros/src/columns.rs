//! Which columns of its sources a query reads.

use std::collections::BTreeSet;

use snowq_plan::{Node, Plan};

/// The columns that `plan` reads of the source at `position`.
pub fn used(plan: &Plan, position: usize) -> BTreeSet<usize> {
    match &plan.node {
        Node::Scan { source, columns, .. } if *source == position => {
            columns.iter().copied().collect()
        }
        _ => plan.inputs.iter().flat_map(|input| used(input, position)).collect(),
    }
}

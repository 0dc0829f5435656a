//! Decides which `let` chains are worth computing once.

use std::collections::HashMap;

use crate::{Node, Plan};

/// Replaces each [`Node::Shared`] with its input, unless that is used twice and is more than a scan.
pub fn inline_single_uses(mut plan: Plan) -> Plan {
    let mut uses = HashMap::new();
    count(&plan, &mut uses);
    plan.edit(&mut |plan| {
        if let Node::Shared { id, columns } = &plan.node
            && columns.len() == plan.inputs[0].schema.len()
            && (uses[id] == 1
                || matches!(plan.inputs[0].node, Node::Scan { .. } | Node::Shared { .. }))
        {
            *plan = plan.inputs.remove(0);
        }
    });
    plan
}

/// What is inside a shared chain is counted once, however often that is used.
fn count(plan: &Plan, uses: &mut HashMap<usize, usize>) {
    if let Node::Shared { id, .. } = plan.node {
        let count = uses.entry(id).or_default();
        *count += 1;
        let is_alias = matches!(plan.inputs[0].node, Node::Shared { .. });
        if *count > 1 && !is_alias {
            return;
        }
    }
    plan.inputs.iter().for_each(|input| count(input, uses));
}

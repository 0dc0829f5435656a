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

/// Takes the inputs from every [`Node::Shared`], so that each chain is rewritten once. They are
/// given by id, each before those that it uses.
pub(super) fn detach(mut plan: Plan) -> (Plan, Vec<(usize, Plan)>) {
    let mut chains: Vec<(usize, Plan)> = Vec::new();
    plan.edit(&mut |plan| {
        if let Node::Shared { id, .. } = plan.node
            && let Some(chain) = plan.inputs.pop()
            && chains.iter().all(|(known, _)| *known != id)
        {
            chains.push((id, chain));
        }
    });
    chains.reverse();
    (plan, chains)
}

/// Undoes [`detach`].
pub(super) fn attach(mut root: Plan, chains: Vec<(usize, Plan)>) -> Plan {
    let mut whole: HashMap<usize, Plan> = HashMap::new();
    let complete = |plan: &mut Plan, whole: &HashMap<usize, Plan>| {
        plan.edit(&mut |plan| {
            if let Node::Shared { id, .. } = &plan.node {
                plan.inputs = vec![whole[id].clone()];
            }
        });
    };
    for (id, mut chain) in chains.into_iter().rev() {
        complete(&mut chain, &whole);
        whole.insert(id, chain);
    }
    complete(&mut root, &whole);
    root
}

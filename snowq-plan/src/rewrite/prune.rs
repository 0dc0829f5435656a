//! Removes the columns that nothing reads.

use crate::{Node, Plan};

pub(super) fn prune(mut plan: Plan) -> Plan {
    let all = vec![true; plan.schema.len()];
    keep(&mut plan, all);
    plan
}

/// Makes `plan` give the `wanted` columns and as few others as it can. Returns which it kept.
fn keep(plan: &mut Plan, mut wanted: Vec<bool>) -> Vec<bool> {
    match &mut plan.node {
        Node::Scan { columns, .. } => retain(columns, &wanted),
        Node::Extension { .. } => {
            wanted.fill(true);
            narrow_input(plan, vec![true; plan.inputs[0].schema.len()]);
        }
        Node::Join { .. }
        | Node::Sort { .. }
        | Node::Limit { .. }
        | Node::Concat
        | Node::Shared { .. }
        | Node::Scalars { .. } => wanted.fill(true),
        Node::Filter { .. } => wanted = narrow_input(plan, wanted),
        Node::Project { columns } => {
            retain(columns, &wanted);
            narrow_input(plan, Vec::new());
        }
        Node::HashAggregate { keys, aggregates } => {
            wanted[..keys.len()].fill(true);
            retain(aggregates, &wanted[keys.len()..]);
            narrow_input(plan, Vec::new());
        }
    }
    plan.schema = plan.schema.pick(&positions(&wanted));
    wanted
}

/// Prunes the one input to what the node reads or must pass on, and returns what the input kept.
fn narrow_input(plan: &mut Plan, mut wanted: Vec<bool>) -> Vec<bool> {
    let mut expressions = plan.node.expressions_mut();
    wanted.resize(plan.inputs[0].schema.len(), false);
    expressions.iter().for_each(|expr| expr.each_column(&mut |column| wanted[column] = true));
    let kept = keep(&mut plan.inputs[0], wanted);
    let old = positions(&kept);
    for expr in &mut expressions {
        expr.renumber(|column| old.partition_point(|&other| other < column));
    }
    kept
}

fn positions(flags: &[bool]) -> Vec<usize> {
    (0..flags.len()).filter(|&at| flags[at]).collect()
}

fn retain<T>(items: &mut Vec<T>, flags: &[bool]) {
    let mut flags = flags.iter();
    items.retain(|_| flags.next() == Some(&true));
}

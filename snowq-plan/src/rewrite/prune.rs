//! Removes the columns that nothing reads.

use std::collections::HashMap;

use super::{choose, take};
use crate::{Node, Plan};

/// Prunes a plan whose shared chains are detached, and then each of those.
#[derive(Default)]
pub(super) struct Pruner {
    /// For each shared chain, the columns that some use of it reads, in rising order.
    shared: HashMap<usize, Vec<usize>>,
}

impl Pruner {
    /// Prunes the root, or the chain with this `id` once all that use it have been pruned.
    pub fn prune(&mut self, plan: &mut Plan, id: Option<usize>) {
        let used = id.map(|id| self.shared.entry(id).or_default());
        let is_wanted = |column| used.as_ref().is_none_or(|used| used.contains(&column));
        let wanted: Vec<bool> = (0..plan.schema.len()).map(is_wanted).collect();
        self.keep_exactly(plan, &wanted);
    }

    /// Points each use of a shared chain at the columns that the chain has kept.
    pub fn renumber_uses(&self, plan: &mut Plan) {
        plan.edit(&mut |plan| {
            if let Node::Shared { id, columns } = &mut plan.node {
                columns.iter_mut().for_each(|column| *column = rank(&self.shared[id], *column));
            }
        });
    }

    /// For the input of an operator that stores whatever it is given.
    fn keep_exactly(&mut self, plan: &mut Plan, wanted: &[bool]) {
        let kept = self.keep(plan, wanted.to_vec());
        if kept != wanted {
            let kept = positions(&kept);
            let columns =
                Vec::from_iter(positions(wanted).into_iter().map(|column| rank(&kept, column)));
            *plan = choose(take(plan), &columns);
        }
    }

    /// Makes `plan` give the `wanted` columns and as few others as it can. Returns which it kept.
    fn keep(&mut self, plan: &mut Plan, mut wanted: Vec<bool>) -> Vec<bool> {
        match &mut plan.node {
            Node::Scan { columns, .. } => retain(columns, &wanted),
            Node::Shared { id, columns } => {
                retain(columns, &wanted);
                let used = self.shared.entry(*id).or_default();
                used.extend(columns.iter());
                used.sort_unstable();
                used.dedup();
            }
            Node::Extension { .. } => {
                wanted.fill(true);
                self.prune(&mut plan.inputs[0], None);
            }
            Node::Scalars { .. } => {
                self.prune(&mut plan.inputs[0], None);
                wanted = self.keep(&mut plan.inputs[1], wanted);
            }
            Node::Filter { .. } | Node::Limit { .. } => wanted = self.narrow_input(plan, wanted),
            Node::Project { columns } => {
                retain(columns, &wanted);
                self.narrow_input(plan, Vec::new());
            }
            Node::HashAggregate { keys, aggregates } => {
                wanted[..keys.len()].fill(true);
                retain(aggregates, &wanted[keys.len()..]);
                self.narrow_input(plan, Vec::new());
            }
            Node::Concat => {
                plan.inputs.iter_mut().for_each(|input| self.keep_exactly(input, &wanted))
            }
            Node::Sort { keys, .. } => {
                keys.iter().for_each(|key| wanted[key.column] = true);
                let kept = positions(&wanted);
                keys.iter_mut().for_each(|key| key.column = rank(&kept, key.column));
                self.keep_exactly(&mut plan.inputs[0], &wanted);
            }
            Node::Window(window) => {
                let width = plan.inputs[0].schema.len();
                retain(&mut window.functions, &wanted[width..]);
                if window.functions.is_empty() && window.top.is_none() {
                    *plan = plan.inputs.remove(0);
                    let mut kept = self.keep(plan, wanted[..width].to_vec());
                    kept.resize(wanted.len(), false);
                    return kept;
                }
                window.keys_mut().for_each(|column| wanted[*column] = true);
                let arguments = window.functions.iter_mut().flat_map(|f| f.arguments_mut());
                let mut arguments = Vec::from_iter(arguments);
                arguments.iter().for_each(|a| a.each_column(&mut |column| wanted[column] = true));
                let kept = positions(&wanted);
                arguments.iter_mut().for_each(|a| a.renumber(|column| rank(&kept, column)));
                window.keys_mut().for_each(|column| *column = rank(&kept, *column));
                self.keep_exactly(&mut plan.inputs[0], &wanted[..width]);
            }
            Node::Join { keys, condition, columns, .. } => {
                retain(columns, &wanted);
                let width = plan.inputs[0].schema.len();
                let mut needed = vec![false; width + plan.inputs[1].schema.len()];
                let read = keys.iter().flat_map(|&(left, right)| [left, width + right]);
                read.chain(columns.iter().copied()).for_each(|column| needed[column] = true);
                condition
                    .iter()
                    .for_each(|expr| expr.each_column(&mut |column| needed[column] = true));
                self.keep_exactly(&mut plan.inputs[0], &needed[..width]);
                self.keep_exactly(&mut plan.inputs[1], &needed[width..]);
                let (kept, new_width) = (positions(&needed), plan.inputs[0].schema.len());
                let new = |column| rank(&kept, column);
                keys.iter_mut().for_each(|key| *key = (new(key.0), new(width + key.1) - new_width));
                columns.iter_mut().for_each(|column| *column = new(*column));
                condition.iter_mut().for_each(|expr| expr.renumber(new));
            }
        }
        plan.schema = plan.schema.pick(&positions(&wanted));
        wanted
    }

    /// Prunes the one input to what the node reads or must pass on, and returns what the input kept.
    fn narrow_input(&mut self, plan: &mut Plan, mut wanted: Vec<bool>) -> Vec<bool> {
        let mut expressions = plan.node.expressions_mut();
        wanted.resize(plan.inputs[0].schema.len(), false);
        expressions.iter().for_each(|expr| expr.each_column(&mut |column| wanted[column] = true));
        let kept = self.keep(&mut plan.inputs[0], wanted);
        let old = positions(&kept);
        expressions.iter_mut().for_each(|expr| expr.renumber(|column| rank(&old, column)));
        kept
    }
}

/// The new position of `column`, which is among those `kept`.
fn rank(kept: &[usize], column: usize) -> usize {
    kept.partition_point(|&other| other < column)
}

fn positions(flags: &[bool]) -> Vec<usize> {
    (0..flags.len()).filter(|&at| flags[at]).collect()
}

fn retain<T>(items: &mut Vec<T>, flags: &[bool]) {
    let mut flags = flags.iter();
    items.retain(|_| flags.next() == Some(&true));
}

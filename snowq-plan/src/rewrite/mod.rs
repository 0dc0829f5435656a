//! Rewrites of checked plans. None changes a result, or makes a query fail that would not as written.

mod prune;
mod pushdown;
mod share;
mod simplify;
mod top_ranks;

pub(crate) use pushdown::joined;
pub use share::inline_single_uses;

use crate::{Expr, Node, Plan};

/// A plan that gives the same rows as `plan` with less work.
pub fn rewrite(plan: Plan) -> Plan {
    let (root, mut chains) = share::detach(plan);
    let mut pruner = prune::Pruner::default();
    let mut improve = |plan: Plan, id: Option<usize>| {
        let mut plan = pushdown::push_down(plan);
        pruner.prune(&mut plan, id);
        plan.edit(&mut simplify::simplify);
        plan
    };
    let mut root = improve(root, None);
    chains = chains.into_iter().map(|(id, chain)| (id, improve(chain, Some(id)))).collect();
    for plan in chains.iter_mut().map(|(_, chain)| chain).chain([&mut root]) {
        pruner.renumber_uses(plan);
    }
    share::attach(root, chains)
}

/// `input` with only these of its columns.
fn choose(input: Plan, columns: &[usize]) -> Plan {
    let schema = input.schema.pick(columns);
    let columns = columns.iter().map(|&at| Expr::column(at, &input.schema[at])).collect();
    Plan { node: Node::Project { columns }, inputs: vec![input], schema }
}

/// Takes a plan out of its place, for one to be put back.
fn take(plan: &mut Plan) -> Plan {
    std::mem::replace(
        plan,
        Plan { node: Node::Concat, inputs: Vec::new(), schema: Default::default() },
    )
}

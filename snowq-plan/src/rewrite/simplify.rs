//! Rewrites of one operator and its input.

use super::take;
use crate::{Expr, Node, Plan};

pub(super) fn simplify(plan: &mut Plan) {
    match &mut plan.node {
        Node::Project { columns } => {
            // Choosing from a projection's columns is a projection of the same input.
            let chosen: Option<Vec<usize>> = columns.iter().map(Expr::as_column).collect();
            let Some(chosen) = chosen else { return };
            let input = &mut plan.inputs[0];
            let mut uses = vec![0; input.schema.len()];
            chosen.iter().for_each(|&at| uses[at] += 1);
            // No error is lost, and no expression is copied.
            let merges = |(value, uses): (&Expr, usize)| match uses {
                0 => !value.is_fallible(),
                1 => true,
                _ => value.as_column().is_some(),
            };
            if let Node::Project { columns: computed } = &input.node
                && computed.iter().zip(uses).all(merges)
            {
                *columns = chosen.iter().map(|&at| computed[at].clone()).collect();
                plan.inputs = take(input).inputs;
            } else if input.schema == plan.schema && chosen.into_iter().eq(0..plan.schema.len()) {
                *plan = take(input);
            }
        }
        Node::Limit { offset, count: Some(count) } => {
            bound_sort(&mut plan.inputs[0], offset.iter().chain([&*count]).cloned().collect());
        }
        _ => {}
    }
}

/// Tells the sort that orders `plan`, if there is one, that only its first `rows` are read.
fn bound_sort(plan: &mut Plan, mut rows: Vec<Expr>) {
    match &mut plan.node {
        Node::Sort { top, .. } if top.is_empty() => *top = rows,
        Node::Project { .. } => bound_sort(&mut plan.inputs[0], rows),
        Node::Limit { offset, count: None } => {
            rows.extend(offset.clone());
            bound_sort(&mut plan.inputs[0], rows);
        }
        _ => {}
    }
}

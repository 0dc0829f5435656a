//! The operators.

mod concat;
mod extension;
mod filter;
pub(crate) mod hash_aggregate;
mod join;
mod limit;
mod project;
mod scan;
mod shared;
mod sort;
mod window;

pub(crate) use concat::concatenated;
pub(crate) use shared::SharedChains;

use crate::exec::BoxedOperator;
use crate::registry::Creator;
use crate::{Error, Result};

/// The creator of each kind of `snowq_plan::Node`.
pub(crate) const CREATORS: &[(&str, Creator)] = &[
    ("scan", scan::create),
    ("filter", filter::create),
    ("project", project::create),
    ("join", join::create),
    ("sort", sort::create),
    ("window", window::create),
    ("limit", limit::create),
    ("concat", concat::create),
    ("shared", shared::create),
    ("hash_aggregate", hash_aggregate::create),
    ("extension", extension::create),
];

/// The error of a creator that is given another kind's definition, or the wrong number of inputs.
fn misfit(plan: &snowq_plan::Plan) -> Error {
    Error::Execution(format!("the creator of {:?} does not fit its definition", plan.node.kind()))
}

/// The inputs of an operator that takes `N`.
fn exactly<const N: usize>(
    plan: &snowq_plan::Plan,
    inputs: Vec<BoxedOperator>,
) -> Result<[BoxedOperator; N]> {
    inputs.try_into().map_err(|_| misfit(plan))
}

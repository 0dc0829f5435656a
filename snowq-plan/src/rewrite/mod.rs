//! Rewrites of checked plans. None changes a result, or makes a query fail that would not as written.

mod prune;
mod share;

pub use share::inline_single_uses;

use crate::Plan;

/// A plan that gives the same rows as `plan` with less work.
pub fn rewrite(plan: Plan) -> Plan {
    prune::prune(plan)
}

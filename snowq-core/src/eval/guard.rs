//! Keeps a user's function from the rows that take another branch.
//!
//! Everything else is computed for every row, and a fault is dropped with its branch. A panic
//! cannot be dropped, so such a call is told which rows reach it.

use snowq_plan::signature::Reach;
use snowq_plan::{Expr, ExprKind, Function, Type};

use super::binder::{Steps, push};
use super::program::Step;

/// The register that is true for the rows that reach an expression, unless all do.
pub(super) type Guard = Option<usize>;

/// The guard of the argument at `position` of `call`, whose own guard is `outer`. `earlier` are the
/// registers of the arguments before it.
pub(super) fn of_argument(
    call: &Expr,
    position: usize,
    earlier: &[usize],
    outer: Guard,
    steps: &mut Steps<'_>,
) -> Guard {
    let ExprKind::Call(function, arguments) = &call.kind else { return outer };
    let own = match function.reach(position) {
        Reach::Always => return outer,
        _ if !arguments[position].calls_user() => return None,
        Reach::IfTrue => earlier[0],
        Reach::If(test) => push(steps, Step::of(test, vec![earlier[0]])),
    };
    let and = Function::find("and", &[Type::Bool; 2]).expect("in the table");
    Some(outer.map_or(own, |outer| push(steps, Step::of(and, vec![outer, own]))))
}

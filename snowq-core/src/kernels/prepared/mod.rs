//! Kernels that keep something from one batch to the next, such as a compiled pattern.

mod format;
pub(crate) mod growth;
mod regex;
mod replace;

use snowq_plan::{Expr, Function, Value};

use super::Operands;
use crate::data::Array;

/// A [`Kernel`](super::Kernel) with a state, of which each worker has a copy.
pub(crate) trait Prepared: Send + Sync {
    fn run(&mut self, operands: &Operands<'_>, out: &mut Array) -> bool;

    fn fork(&self) -> Box<dyn Prepared>;
}

/// The kernel of a function whose form is `Prepared`. `constant` gives the value of an argument
/// that is the same for every row.
pub(crate) fn prepare(
    function: Function,
    arguments: &[Expr],
    constant: impl Fn(&Expr) -> Option<Value>,
) -> Box<dyn Prepared> {
    let text = |at: usize| match constant(&arguments[at]) {
        Some(Value::String(text)) => Some(text),
        _ => None,
    };
    match function.scalar {
        "format" => Box::new(format::Format::new(&text(0).unwrap_or_default())),
        "replace" => Box::new(replace::Replace),
        "regex" | "checked_regex" => Box::new(regex::Matcher::new(text(1).as_deref())),
        other => unreachable!("the table of signatures has no prepared `{other}`"),
    }
}

//! Says why a row has no result. Kernels only mark it, so this runs it again, part by part.

use snowq_plan::definition::MAX_PATTERN;
use snowq_plan::{Expr, ExprKind, Schema, Value};

use super::binder::{constant_value, evaluate};
use crate::Error;
use crate::format::excerpt;
use crate::kernels::Fault;
use crate::kernels::prepared::growth::GROWTH_PER_ROW;

/// Whether some row could be an error, now that the constants in `expr` have their values.
pub(super) fn may_fail(expr: &Expr) -> bool {
    let ExprKind::Call(function, arguments) = &expr.kind else { return false };
    if expr.is_constant() {
        return constant_value(expr).is_none();
    }
    function.fallible || arguments.iter().any(may_fail)
}

/// The error of `expr`, which has this `fault` for `row`.
pub(super) fn error(fault: Option<Fault>, expr: &Expr, schema: &Schema, row: &[Value]) -> Error {
    if fault != Some(Fault::TooLong) {
        return explain(expr, schema, row);
    }
    // The row need not fail alone, and its values are too long to show.
    Error::Arithmetic(format!(
        "text is too long in `{}`; a pattern may have {} KiB, and `replace` or `format!` may add \
         {} KiB to each row",
        excerpt(expr.show(schema).to_string().as_bytes()),
        MAX_PATTERN >> 10,
        GROWTH_PER_ROW >> 10,
    ))
}

fn explain(expr: &Expr, schema: &Schema, row: &[Value]) -> Error {
    let evaluate = |expr| evaluate(expr, schema, row);
    let reached = match expr.call_of("if") {
        Some([test, then, otherwise]) => {
            vec![test, if evaluate(test) == Ok(Value::Bool(true)) { then } else { otherwise }]
        }
        _ => expr.arguments().iter().collect(),
    };
    let mut values = Vec::new();
    for argument in reached {
        if argument.as_host().is_some() {
            values.push(argument.clone());
            continue;
        }
        match evaluate(argument) {
            Ok(value) => values.push(Expr::literal(value)),
            Err(_) => return explain(argument, schema, row),
        }
    }
    let cause = evaluate(expr).map_or_else(Fault::describe, |_| "no result");
    let mut message = format!("{cause} in `{}`", expr.show(schema));
    if let (ExprKind::Call(function, _), false) = (&expr.kind, expr.is_constant()) {
        message +=
            &format!(", for a row where that is `{}`", Expr::call(*function, values).show(schema));
    }
    Error::Arithmetic(message)
}

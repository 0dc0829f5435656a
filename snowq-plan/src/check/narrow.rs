//! Finds the `if`s that cannot give null although a branch can, such as the one that
//! `match x { Some(v) => v * 2, None => 0 }` becomes.

use super::call::builtin;
use crate::signature::Nulls;
use crate::{Expr, ExprKind, Type, Value};

/// `branch`, typed as never null if its own tests prove that.
pub fn narrow(branch: Expr) -> Expr {
    if !branch.nullable || can_be_null(&branch, &mut Vec::new()) {
        return branch;
    }
    never_null(branch)
}

/// `value`, which is known to hold no null, typed so.
pub fn never_null(value: Expr) -> Expr {
    // The default is never taken. With it, nullability still follows from the signatures alone.
    let default = match value.ty {
        _ if !value.nullable => return value,
        Type::Null => return value,
        Type::Bool => Value::Bool(false),
        Type::Int64 => Value::Int64(0),
        Type::Double => Value::Double(0.0),
        Type::String => Value::String(String::new()),
        Type::Date => Value::Date(0),
        Type::Timestamp => Value::Timestamp(0),
    };
    builtin("unwrap_or", vec![value, Expr::literal(default)])
}

/// Whether `expr` can be null for a row in which nothing in `present` is.
fn can_be_null<'a>(expr: &'a Expr, present: &mut Vec<&'a Expr>) -> bool {
    if !expr.nullable || present.contains(&expr) {
        return false;
    }
    let ExprKind::Call(function, arguments) = &expr.kind else { return true };
    if let Some([test, then, otherwise]) = expr.call_of("if") {
        let outer = present.len();
        present
            .extend(test.conjuncts().iter().filter_map(|term| term.call_of("is_some")).flatten());
        let then = can_be_null(then, present);
        present.truncate(outer);
        present.extend(test.call_of("is_none").unwrap_or_default());
        let either = then || can_be_null(otherwise, present);
        present.truncate(outer);
        return either;
    }
    match function.nulls {
        Nulls::Handled(positions) => {
            positions.iter().any(|&at| can_be_null(&arguments[at], present))
        }
        Nulls::Arise => true,
        _ => arguments.iter().any(|argument| can_be_null(argument, present)),
    }
}

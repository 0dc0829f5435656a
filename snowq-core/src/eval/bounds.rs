//! The range of a computed integer, which lets it be packed into a small key.

use snowq_plan::{Expr, ExprKind, Type, Value, time};

use super::constant_value;
use crate::data::{Bounds, Facts};
use crate::kernels::scalar::as_second;

/// A range that holds every value of `expr`, given the `facts` of each column.
pub(super) fn of(expr: &Expr, facts: &dyn Fn(usize) -> Facts) -> Bounds {
    let widest = Facts::of_type(expr.ty, true).bounds;
    let (name, arguments) = match &expr.kind {
        _ if expr.ty.working() != Type::Int64 => return widest,
        ExprKind::Column(column) => return facts(*column).bounds,
        ExprKind::Call(function, arguments) => (function.name, arguments),
        _ => {
            return match constant_value(expr) {
                Some(Value::Int64(n) | Value::Date(n) | Value::Timestamp(n)) => {
                    Bounds { min: n, max: n }
                }
                _ => Bounds::EMPTY,
            };
        }
    };
    let argument = |at: usize| of(&arguments[at], facts);
    let between = |min, max| Bounds { min, max };
    // Each of these is at its extremes when its arguments are at theirs.
    let corners = |apply: fn(i64, i64) -> i64| {
        let (a, b) = (argument(0), argument(1));
        let corners = [a.min, a.max].into_iter().flat_map(|a| [apply(a, b.min), apply(a, b.max)]);
        corners.map(|value| between(value, value)).fold(Bounds::EMPTY, Bounds::union)
    };
    match (name, arguments[0].ty) {
        ("add", Type::Int64) if expr.ty == Type::Int64 => corners(i64::saturating_add),
        ("sub", Type::Int64 | Type::Date) if expr.ty == Type::Int64 => corners(i64::saturating_sub),
        ("mul", _) => corners(i64::saturating_mul),
        ("rem", _) => {
            let (dividend, divisor) = (argument(0), argument(1));
            let most = divisor.max.max(divisor.min.saturating_neg()).max(1);
            let most = if divisor.min == i64::MIN { i64::MAX } else { most - 1 };
            between(dividend.min.clamp(-most, 0), dividend.max.clamp(0, most))
        }
        ("min", _) => corners(i64::min),
        ("max", _) => corners(i64::max),
        ("abs", _) => {
            let known = argument(0);
            between(0, known.min.saturating_abs().max(known.max.saturating_abs()))
        }
        ("div_euclid", _) if argument(1).min > 0 => corners(|a, b| a.div_euclid(b.max(1))),
        ("if", _) => argument(1).union(argument(2)),
        ("unwrap_or", _) => argument(0).union(argument(1)),
        ("as_i64", Type::Bool) => between(0, 1),
        ("year", ty) => {
            let (known, unit) = (argument(0), if ty == Type::Date { 1 } else { time::DAY });
            let year = |value: i64| time::date(value.div_euclid(unit)).year().into();
            between(year(known.min), year(known.max))
        }
        ("month" | "day" | "weekday", _) => between(1, 31),
        ("hour" | "minute" | "second", _) => between(0, 59),
        ("as_second", _) => {
            let known = argument(0);
            between(as_second(known.min), as_second(known.max))
        }
        _ => widest,
    }
}

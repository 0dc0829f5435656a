//! The scalar functions that need the value of every argument.

use std::cmp::Ordering;

use snowq::plan::Type;
use snowq::plan::Value::{self, Bool, Double, Int64, Null};

use super::table::parse;
use super::{Fault, order};

pub type Outcome = Result<Value, Fault>;

/// What a function of one argument means.
pub type Unary = fn(Value) -> Outcome;
/// What a function of two arguments means.
pub type Binary = fn(Value, Value) -> Outcome;
/// What a function that gives null for any null means for values.
pub type Strict = fn(&[Value]) -> Outcome;

/// The type and the meaning of `name` for an argument of type `ty`.
pub fn unary(name: &str, ty: Type) -> (Type, Unary) {
    match name {
        "not" => (Type::Bool, |a| Ok(Bool(a != Bool(true)))),
        "is_none" => (Type::Bool, |a| Ok(Bool(a == Null))),
        "is_some" => (Type::Bool, |a| Ok(Bool(a != Null))),
        "neg" => (ty, negate),
        "as_f64" => (Type::Double, |a| Ok(double(&a).map_or(Null, Double))),
        "as_i64" => (Type::Int64, truncate),
        "date" => (Type::Date, |a| Ok(parse(text(&a), Type::Date))),
        "timestamp" => (Type::Timestamp, |a| Ok(parse(text(&a), Type::Timestamp))),
        _ => panic!("the row engine has no `{name}` of one argument"),
    }
}

/// The type and the meaning of `name` for arguments of types `a` and `b`.
pub fn binary(name: &str, a: Type, b: Type) -> (Type, Binary) {
    match name {
        "add" => (wider(a, b), |a, b| arithmetic(a, b, |a, b| Some(a + b), |a, b| a + b)),
        "sub" => (wider(a, b), |a, b| arithmetic(a, b, |a, b| Some(a - b), |a, b| a - b)),
        "mul" => (wider(a, b), |a, b| arithmetic(a, b, |a, b| Some(a * b), |a, b| a * b)),
        "rem" => (wider(a, b), |a, b| arithmetic(a, b, i128::checked_rem, |a, b| a % b)),
        "div" => (Type::Double, |a, b| Ok(in_doubles(&a, &b, |a, b| a / b))),
        "eq" => (Type::Bool, |a, b| compare(a, b, Ordering::is_eq)),
        "ne" => (Type::Bool, |a, b| compare(a, b, Ordering::is_ne)),
        "lt" => (Type::Bool, |a, b| compare(a, b, Ordering::is_lt)),
        "le" => (Type::Bool, |a, b| compare(a, b, Ordering::is_le)),
        "gt" => (Type::Bool, |a, b| compare(a, b, Ordering::is_gt)),
        "ge" => (Type::Bool, |a, b| compare(a, b, Ordering::is_ge)),
        _ => panic!("the row engine has no `{name}` of two arguments"),
    }
}

/// The type that holds the values of both.
pub fn wider(a: Type, b: Type) -> Type {
    if a == Type::Null || matches!(b, Type::Double | Type::Timestamp) { b } else { a }
}

/// An exact result as an Int64.
pub fn narrow(exact: i128) -> Outcome {
    exact.try_into().map(Int64).map_err(|_| Fault::Overflow)
}

fn text(value: &Value) -> &str {
    let Value::String(text) = value else { panic!("{value:?} is not text") };
    text
}

fn double(value: &Value) -> Option<f64> {
    match *value {
        Null => None,
        Int64(n) => Some(n as f64),
        Double(x) => Some(x),
        _ => panic!("{value:?} is not a number"),
    }
}

fn in_doubles(a: &Value, b: &Value, operation: fn(f64, f64) -> f64) -> Value {
    double(a).zip(double(b)).map_or(Null, |(a, b)| Double(operation(a, b)))
}

/// `exact` gives `None` for a division by zero.
fn arithmetic(
    a: Value,
    b: Value,
    exact: fn(i128, i128) -> Option<i128>,
    rounded: fn(f64, f64) -> f64,
) -> Outcome {
    match (&a, &b) {
        (&Int64(a), &Int64(b)) => narrow(exact(a.into(), b.into()).ok_or(Fault::DivisionByZero)?),
        _ => Ok(in_doubles(&a, &b, rounded)),
    }
}

fn negate(value: Value) -> Outcome {
    match value {
        Int64(n) => narrow(-i128::from(n)),
        _ => Ok(double(&value).map_or(Null, |x| Double(-x))),
    }
}

fn truncate(value: Value) -> Outcome {
    match value {
        Bool(flag) => Ok(Int64(flag.into())),
        Double(x) if x.is_nan() => Err(Fault::Overflow),
        Double(x) => narrow(x as i128),
        other => Ok(other),
    }
}

fn compare(a: Value, b: Value, holds: fn(Ordering) -> bool) -> Outcome {
    Ok(Bool(a != Null && b != Null && holds(order(&a, &b))))
}

//! The methods of numbers, with integers worked out in 128 bits.

use snowq::plan::Type;
use snowq::plan::Value::{self, Double, Int64};

use super::function::{Outcome, Strict, narrow, wider};
use super::{Fault, order};

/// The type and the meaning of `name` for arguments of these types, if it is one of these. The
/// arguments of `min` and `max` have one type.
pub fn function(name: &str, types: &[Type]) -> Option<(Type, Strict)> {
    Some(match (name, types) {
        ("abs", [Type::Int64]) => (Type::Int64, |a| narrow(whole(&a[0]).abs())),
        ("abs", _) => (Type::Double, |a| Ok(Double(real(&a[0]).copysign(1.0)))),
        ("round" | "floor" | "ceil", [Type::Int64]) => (Type::Int64, |a| Ok(a[0].clone())),
        ("round", [_]) => (Type::Double, |a| Ok(Double(real(&a[0]).round()))),
        ("round", [Type::Int64, _]) => (Type::Int64, |a| round_whole(whole(&a[0]), whole(&a[1]))),
        ("round", _) => (Type::Double, |a| Ok(Double(round_real(real(&a[0]), whole(&a[1]))))),
        ("floor", _) => (Type::Double, |a| Ok(Double(real(&a[0]).floor()))),
        ("ceil", _) => (Type::Double, |a| Ok(Double(real(&a[0]).ceil()))),
        ("sqrt", _) => (Type::Double, |a| Ok(Double(real(&a[0]).sqrt()))),
        ("ln", _) => (Type::Double, |a| Ok(Double(real(&a[0]).ln()))),
        ("exp", _) => (Type::Double, |a| Ok(Double(real(&a[0]).exp()))),
        ("powi", _) => (Type::Double, |a| {
            Ok(Double(real(&a[0]).powi(whole(&a[1]).try_into().expect("a small exponent"))))
        }),
        ("powf", _) => (Type::Double, |a| Ok(Double(real(&a[0]).powf(real(&a[1]))))),
        ("div_euclid", &[a, b]) => (wider(a, b), quotient),
        ("min", &[ty, _]) => (ty, |a| Ok(a[usize::from(order(&a[0], &a[1]).is_gt())].clone())),
        ("max", &[ty, _]) => (ty, |a| Ok(a[usize::from(order(&a[0], &a[1]).is_lt())].clone())),
        _ => return None,
    })
}

fn whole(value: &Value) -> i128 {
    let Int64(n) = *value else { panic!("{value:?} is not an Int64") };
    n.into()
}

fn real(value: &Value) -> f64 {
    if let Double(x) = *value { x } else { whole(value) as f64 }
}

fn round_whole(n: i128, digits: i128) -> Outcome {
    let unit = 10i128.pow((-digits).clamp(0, 30) as u32);
    let rest = n % unit;
    narrow(n - rest + if 2 * rest.abs() >= unit { unit * n.signum() } else { 0 })
}

fn round_real(x: f64, digits: i128) -> f64 {
    let unit: f64 = format!("1e{}", digits.abs()).parse().unwrap();
    match if digits < 0 { x / unit } else { x * unit } {
        units if !units.is_finite() || units.abs() >= 2f64.powi(52) => x,
        units if units.round() == 0.0 => units.round(),
        units if digits < 0 => units.round() * unit,
        units => units.round() / unit,
    }
}

fn quotient(arguments: &[Value]) -> Outcome {
    match arguments {
        [Int64(_), Int64(0)] => Err(Fault::DivisionByZero),
        [a @ Int64(_), b @ Int64(_)] => {
            let (a, b) = (whole(a), whole(b));
            narrow((a - (a % b + b.abs()) % b.abs()) / b)
        }
        _ => Ok(Double(real(&arguments[0]).div_euclid(real(&arguments[1])))),
    }
}

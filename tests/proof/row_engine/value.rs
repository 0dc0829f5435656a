//! How values compare.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use snowq::plan::Value;

use super::time::civil;

/// The order of two values of one type, or of two numbers. Nulls are equal, and last.
pub fn order(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::Null, _) | (_, Value::Null) => (*a == Value::Null).cmp(&(*b == Value::Null)),
        (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
        (Value::String(a), Value::String(b)) => a.as_bytes().cmp(b.as_bytes()),
        (Value::Int64(a), Value::Int64(b))
        | (Value::Date(a), Value::Date(b))
        | (Value::Timestamp(a), Value::Timestamp(b)) => a.cmp(b),
        (Value::Date(_) | Value::Timestamp(_), _) => civil(a).cmp(&civil(b)),
        (Value::Double(a), Value::Double(b)) => doubles(*a, *b),
        // Where rounding makes the two equal, the double is a whole number that fits 128 bits.
        (Value::Int64(a), Value::Double(b)) => {
            doubles(*a as f64, *b).then_with(|| i128::from(*a).cmp(&(*b as i128)))
        }
        (Value::Double(_), Value::Int64(_)) => order(b, a).reverse(),
        _ => panic!("{a:?} and {b:?} have no order"),
    }
}

fn doubles(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

/// The values that name a group.
pub struct Key(pub Vec<Value>);

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(a, b)| order(a, b).is_eq())
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for value in &self.0 {
            match value {
                Value::Null => {}
                Value::Bool(value) => value.hash(state),
                Value::String(text) => text.hash(state),
                Value::Int64(n) | Value::Date(n) | Value::Timestamp(n) => n.hash(state),
                // Each of these is one value with several bit patterns.
                Value::Double(x) if x.is_nan() || *x == 0.0 => {}
                Value::Double(x) => x.to_bits().hash(state),
            }
        }
    }
}

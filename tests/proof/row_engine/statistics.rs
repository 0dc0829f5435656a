//! The aggregates that are worked out from a list of all their values.

use snowq::plan::Value;

use super::order;

fn number(value: &Value) -> f64 {
    match *value {
        Value::Int64(n) => n as f64,
        Value::Double(x) => x,
        _ => panic!("{value:?} is not a number"),
    }
}

/// How far each value is from their mean. Starting from one of them keeps the low digits.
fn deviations(values: &[Value]) -> Vec<f64> {
    let offsets = Vec::from_iter(values.iter().map(|value| match (value, &values[0]) {
        (Value::Int64(a), Value::Int64(b)) => (i128::from(*a) - i128::from(*b)) as f64,
        (a, b) => number(a) - number(b),
    }));
    let mean = offsets.iter().sum::<f64>() / offsets.len() as f64;
    offsets.iter().map(|offset| offset - mean).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn variance(values: &[Value]) -> f64 {
    let deviations = deviations(values);
    dot(&deviations, &deviations) / (values.len() - 1) as f64
}

pub fn correlation(x: &[Value], y: &[Value]) -> f64 {
    // An Int64 beside a Double widens.
    let is_mixed = x[0].ty() != y[0].ty();
    let widened =
        |value: &Value| if is_mixed { Value::Double(number(value)) } else { value.clone() };
    let [x, y] = [x, y].map(|values| deviations(&Vec::from_iter(values.iter().map(widened))));
    let spreads = [dot(&x, &x), dot(&y, &y)];
    if spreads.iter().any(|spread| *spread == 0.0 || spread.is_infinite()) {
        return f64::NAN;
    }
    dot(&x, &y) / spreads[0].sqrt() / spreads[1].sqrt()
}

pub fn quantile(mut values: Vec<Value>, q: &Value) -> f64 {
    values.sort_by(order);
    let place = number(q) * (values.len() - 1) as f64;
    let [low, high] = [place.floor(), place.ceil()].map(|at| number(&values[at as usize]));
    if low == high {
        low
    } else if (high - low).is_finite() {
        low + place.fract() * (high - low)
    } else {
        (1.0 - place.fract()) * low + place.fract() * high
    }
}

//! The text of an expression, with what is known of its values.

use snowq::plan::{Type, Value};

#[derive(Clone)]
pub struct Term {
    /// Can stand as an operand or a receiver with no more brackets.
    pub text: String,
    pub ty: Type,
    pub width: Width,
    /// Values that it takes, so that a comparison can hit one.
    pub samples: Vec<Value>,
    /// The most rows that have any one value, if that is known.
    pub repeats: Option<usize>,
}

impl Term {
    pub fn new(text: String, ty: Type, width: Width) -> Self {
        Term { text, ty, width, samples: Vec::new(), repeats: None }
    }

    pub fn literal(value: &Value) -> Self {
        Term::new(format!("({})", spell(value)), value.ty(), Width::of(value))
    }
}

/// `value` as a pattern or a literal.
pub fn spell(value: &Value) -> String {
    match *value {
        Value::Double(x) if x.is_nan() => "f64::NAN".to_owned(),
        Value::Double(f64::INFINITY) => "f64::INFINITY".to_owned(),
        Value::Double(f64::NEG_INFINITY) => "f64::NEG_INFINITY".to_owned(),
        _ => value.to_string(),
    }
}

/// The binary digits that finite values may need before and after the point. It tells whether a
/// sum is exact in any order and, if not, how far the order can move it.
#[derive(Clone, Copy, Default)]
pub struct Width {
    pub whole: u32,
    pub fraction: u32,
}

impl Width {
    pub const ANY: Width = Width { whole: 1024, fraction: 1074 };

    pub fn of(value: &Value) -> Self {
        let x = match *value {
            Value::Int64(n) => n as f64,
            Value::Double(x) if x.is_finite() => x,
            _ => 0.0,
        };
        let fraction = (0..4).find(|&bits| (x * f64::from(1 << bits)).fract() == 0.0);
        Width {
            whole: x.abs().log2() as u32 + 1,
            fraction: fraction.unwrap_or(Width::ANY.fraction),
        }
    }

    pub fn max(self, other: Width) -> Self {
        Width { whole: self.whole.max(other.whole), fraction: self.fraction.max(other.fraction) }
    }

    pub fn times(self, other: Width) -> Self {
        Width { whole: self.whole + other.whole, fraction: self.fraction + other.fraction }
    }

    /// The width of a sum of up to `count` values.
    pub fn sum(self, count: usize) -> Self {
        Width { whole: self.whole + count.next_power_of_two().ilog2(), ..self }
    }

    pub fn fits_a_double(self) -> bool {
        self.whole + self.fraction <= f64::MANTISSA_DIGITS
    }
}

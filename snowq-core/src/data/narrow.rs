//! Rust number types that hold only some of a column's values.

use super::{Array, Cell};

/// What a field allows of an Int64 or a Double column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Narrow {
    /// The integers from `min` to `max`.
    Int {
        /// The least.
        min: i64,
        /// The greatest.
        max: i64,
    },
    /// The Doubles that are an `f32`.
    F32,
}

impl Narrow {
    /// Rounds `array`, which is in working form, to this type, or gives the first row that is out
    /// of its range. A null row must hold zero.
    pub(crate) fn apply(self, array: &mut Array) -> Result<(), usize> {
        let misfit = match self {
            Narrow::Int { min, max } => i64::stored(&mut array.stored)
                .and_then(|ints| ints.values.iter().position(|n| !(min..=max).contains(n))),
            Narrow::F32 => f64::stored(&mut array.stored).and_then(|doubles| {
                doubles.values.iter_mut().position(|value| {
                    let wide = std::mem::replace(value, f64::from(*value as f32));
                    value.is_infinite() && wide.is_finite()
                })
            }),
        };
        misfit.map_or(Ok(()), Err)
    }

    /// What a value must be, for an error.
    pub(crate) fn expected(self) -> String {
        match self {
            Narrow::Int { min, max } => format!("a whole number from {min} to {max}"),
            Narrow::F32 => "a number such as -1234.5 that fits in an f32".to_owned(),
        }
    }
}

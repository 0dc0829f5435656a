//! Random tables, whose columns take each form that the engine stores or groups differently.

use fastrand::Rng;
use snowq::plan::{Field, Schema, Type, Value};

use super::term::{Term, Width};
use crate::row_engine::order;

pub const TYPES: [Type; 6] =
    [Type::Int64, Type::Double, Type::String, Type::Bool, Type::Date, Type::Timestamp];

/// The ends of each width that an integer can be stored in, and of the range that Doubles hold.
const EDGE_BITS: [u32; 9] = [0, 7, 8, 15, 16, 31, 32, 53, 63];

const ODD_DOUBLES: [f64; 5] = [f64::NAN, -f64::NAN, -0.0, f64::INFINITY, f64::NEG_INFINITY];

const EDGE_DOUBLES: [f64; 8] = [f64::MAX, f64::MIN, f64::MIN_POSITIVE, 5e-324, 0.0, 0.1, 0.5, -1.5];

const WORDS: [&str; 14] =
    ["", "a", "A", "ab", "a\0", "b", " ", "NA", "é", "日本語", "🦀", "a,b", "\"", "two\nlines"];

/// How the values of a column are spread.
#[derive(Clone, Copy)]
pub enum Spread {
    /// `count` values from `first`, `step` apart.
    Integers {
        first: i64,
        step: i64,
        count: i64,
    },
    /// The row's number, so that each block has bounds of its own.
    Ascending,
    EdgeIntegers,
    /// Whole numbers of either sign below `2^bits`, divided by `scale`, among `odd` ones or not.
    Fractions {
        bits: u32,
        scale: u32,
        odd: bool,
    },
    EdgeDoubles,
    Words,
    /// `count` strings, which differ only after `padding` bytes.
    Labels {
        count: usize,
        padding: usize,
    },
    Flags,
    Dates {
        days: i64,
    },
    Timestamps {
        step: i64,
    },
}

pub fn pick<T: Clone>(rng: &mut Rng, all: &[T]) -> T {
    all[rng.usize(..all.len())].clone()
}

fn edge_integer(rng: &mut Rng) -> i64 {
    let near = (1i128 << pick(rng, &EDGE_BITS)) * pick(rng, &[1, -1]) + rng.i128(-1..=1);
    near.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

impl Spread {
    fn new(rng: &mut Rng, ty: Type, rows: usize) -> Self {
        let count = pick(rng, &[1, 3, 10, 200, 3000, rows + 1]);
        match (ty, rng.u8(..6)) {
            (Type::Int64, 0) => Spread::EdgeIntegers,
            (Type::Int64, 1) => Spread::Ascending,
            (Type::Int64, _) => Spread::Integers {
                first: pick(rng, &[0, 0, 1, -2, -130, 1 << 31, i64::MIN]),
                step: pick(rng, &[1, 1, 1, 1, 7, 1_000_000_007]),
                count: count as i64,
            },
            (Type::Double, 0) => Spread::EdgeDoubles,
            (Type::Double, _) => Spread::Fractions {
                bits: pick(rng, &[2, 7, 15, 20, 33]),
                scale: pick(rng, &[1, 4, 8, 10, 100, 100, 10_000, 3]),
                odd: rng.u8(..4) == 0,
            },
            (Type::String, 0 | 1) => Spread::Words,
            (Type::String, _) => Spread::Labels { count, padding: pick(rng, &[0, 0, 6, 14, 300]) },
            (Type::Date, _) => Spread::Dates { days: pick(rng, &[2, 400, 700_000]) },
            (Type::Timestamp, _) => Spread::Timestamps { step: pick(rng, &[1, 1_000_000_000_000]) },
            _ => Spread::Flags,
        }
    }

    fn value(self, rng: &mut Rng, row: usize) -> Value {
        match self {
            Spread::Integers { first, step, count } => {
                Value::Int64(first + step * rng.i64(0..count))
            }
            Spread::Ascending => Value::Int64(row as i64),
            Spread::EdgeIntegers => Value::Int64(edge_integer(rng)),
            Spread::Fractions { odd: true, .. } | Spread::EdgeDoubles if rng.u8(..5) == 0 => {
                Value::Double(pick(rng, &ODD_DOUBLES))
            }
            Spread::Fractions { bits, scale, .. } => {
                Value::Double(rng.i64(1 - (1 << bits)..1 << bits) as f64 / f64::from(scale))
            }
            Spread::EdgeDoubles if rng.bool() => Value::Double(edge_integer(rng) as f64),
            Spread::EdgeDoubles => Value::Double(pick(rng, &EDGE_DOUBLES)),
            Spread::Words => Value::String(pick(rng, &WORDS).to_owned()),
            Spread::Labels { count, padding } => {
                Value::String(format!("{}{}", "x".repeat(padding), rng.usize(..count)))
            }
            Spread::Flags => Value::Bool(rng.bool()),
            Spread::Dates { days } => Value::Date(rng.i64(-days..days)),
            Spread::Timestamps { step } => Value::Timestamp(step * rng.i64(-50..50)),
        }
    }
}

/// A value of type `ty` that is not null, and is likely to be short.
pub fn any_value(rng: &mut Rng, ty: Type) -> Value {
    Spread::new(rng, ty, 5).value(rng, 2)
}

/// The columns that the tables of a seed have in common, so that their keys can match. The last
/// has about as many values as the largest table has `rows`.
pub fn shape(rng: &mut Rng, rows: usize) -> Vec<(Type, Spread)> {
    let mut types = vec![Type::Int64, Type::Double, Type::String, Type::Bool];
    types.extend((0..rng.usize(1..4)).map(|_| pick(rng, &[&TYPES[..2], &TYPES].concat())));
    let mut shape = Vec::from_iter(types.into_iter().map(|ty| (ty, Spread::new(rng, ty, rows))));
    let count = rows / pick(rng, &[1, 1, 4]) + 1;
    let (first, step) = (pick(rng, &[0, -9, 1 << 40]), pick(rng, &[1, 1, 30, 1_000_000_007]));
    shape.push(match rng.u8(..4) {
        0 => (Type::String, Spread::Labels { count, padding: pick(rng, &[0, 14]) }),
        1 => (Type::Int64, Spread::Ascending),
        _ => (Type::Int64, Spread::Integers { first, step, count: count as i64 }),
    });
    shape
}

/// A table of `rows` rows, with a term for each column.
pub fn table(
    rng: &mut Rng,
    shape: &[(Type, Spread)],
    rows: usize,
) -> (Schema, Vec<Vec<Value>>, Vec<Term>) {
    let (mut fields, mut all, mut terms) = (Vec::new(), vec![Vec::new(); rows], Vec::new());
    for (at, &(ty, common)) in shape.iter().enumerate() {
        let name = format!("{}{at}", ty.to_string().to_lowercase());
        let spread = if rng.u8(..6) == 0 { Spread::new(rng, ty, rows) } else { common };
        let nulls = pick(rng, &[0, 0, 0, 0, 0, 0, 1, 1, 20, 20, 60, 100]);
        // A column whose last rows are of another kind makes a builder change its storage.
        let (late, change) = (Spread::new(rng, ty, rows), rng.usize(..=rows * 6));
        let mut values = Vec::from_iter((0..rows).map(|number| {
            let spread = if number < change { spread } else { late };
            if rng.u8(..100) < nulls { Value::Null } else { spread.value(rng, number) }
        }));
        let mut sorted = values.clone();
        sorted.sort_by(order);
        let known = &sorted[..sorted.partition_point(|value| *value != Value::Null)];
        let repeats = known.chunk_by(|a, b| order(a, b).is_eq()).map(<[_]>::len).max().or(Some(0));
        let samples = known.iter().step_by(rows / 8 + 1).chain(known.last()).cloned().collect();
        let width = known.iter().map(Width::of).fold(Width::default(), Width::max);
        if rng.u8(..4) == 0 {
            values = sorted;
        }
        all.iter_mut().zip(values).for_each(|(row, value)| row.push(value));
        fields.push(Field { name: name.clone(), ty, nullable: nulls > 0 || rng.u8(..4) == 0 });
        terms.push(Term { text: name, ty, width, samples, repeats });
    }
    (Schema::new(fields), all, terms)
}

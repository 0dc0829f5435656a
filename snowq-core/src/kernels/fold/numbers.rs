//! Counts and sums.

use std::marker::PhantomData;

use super::{Fold, canonical};
use crate::data::{Coding, IntCell, each_int};
use crate::kernels::{Lane, Operands, vectorize};

/// The number of values.
pub struct Count;

/// The number of rows, which is the count of an operand that is never null.
pub type Rows = Count;

impl Fold for Count {
    type Input = ();
    type Result = i64;
    const INITIAL: &'static [u64] = &[0];

    #[inline(always)]
    fn update(state: &mut [u64], lane: Lane<()>) {
        state[0] += u64::from(lane.is_value());
    }

    #[inline(always)]
    fn merge(state: &mut [u64], later: &[u64]) {
        state[0] += later[0];
    }

    #[inline(always)]
    fn result(state: &[u64]) -> i64 {
        state[0] as i64
    }

    fn reduce(state: &mut [u64], operands: &Operands<'_>, operand: Option<usize>) {
        let nulls = operand.and_then(|operand| operands.stored(operand).1).unwrap_or_default();
        // Short stretches are counted in bytes, of which a vector holds the most.
        let count =
            |nulls: &[u8]| usize::from(nulls.iter().fold(0u8, |sum, &null| sum.wrapping_add(null)));
        let (stretches, rest) = nulls.as_chunks::<128>();
        let nulls = stretches.iter().map(|nulls| count(nulls)).sum::<usize>() + count(rest);
        state[0] += (operands.rows - nulls) as u64;
    }
}

/// Bit fields that are added all at once. The lowest counts rows.
pub struct Tally;

impl Fold for Tally {
    type Input = i64;
    type Result = i64;
    const INITIAL: &'static [u64] = &[0];

    #[inline(always)]
    fn update(state: &mut [u64], lane: Lane<i64>) {
        state[0] = state[0].wrapping_add(lane.value as u64).wrapping_add(1);
    }

    #[inline(always)]
    fn merge(state: &mut [u64], later: &[u64]) {
        Count::merge(state, later);
    }

    #[inline(always)]
    fn result(state: &[u64]) -> i64 {
        Count::result(state)
    }

    fn reduce(_: &mut [u64], _: &Operands<'_>, _: Option<usize>) {
        unreachable!("only groups are tallied")
    }
}

/// The total.
pub struct Sum<T>(PhantomData<T>);

/// The exact total is the first word, plus 2^64 times the second, both signed.
impl Fold for Sum<i64> {
    type Input = i64;
    type Result = i64;
    const INITIAL: &'static [u64] = &[0, 0];

    #[inline(always)]
    fn update(state: &mut [u64], lane: Lane<i64>) {
        let (sum, wrapped) = (state[0] as i64).overflowing_add(lane.or(0));
        state[0] = sum as u64;
        if wrapped {
            std::hint::cold_path();
            state[1] = state[1].wrapping_add_signed(if sum < 0 { 1 } else { -1 });
        }
    }

    #[inline(always)]
    fn merge(state: &mut [u64], later: &[u64]) {
        Self::update(state, Lane::of(later[0] as i64));
        state[1] = state[1].wrapping_add(later[1]);
    }

    #[inline(always)]
    fn result(state: &[u64]) -> i64 {
        state[0] as i64
    }

    #[inline(always)]
    fn overflowed(state: &[u64]) -> bool {
        state[1] != 0
    }

    #[inline(always)]
    fn double(state: &[u64]) -> f64 {
        match (state[0] as i64, state[1] as i64) {
            (low, 0) => low as f64,
            (low, wraps) => ((i128::from(wraps) << 64) + i128::from(low)) as f64,
        }
    }

    fn reduce(state: &mut [u64], operands: &Operands<'_>, operand: Option<usize>) {
        let (column, nulls) = operands.stored(operand.unwrap_or(0));
        let total = each_int!(column.cells(), values => sum_ints(&values[..operands.rows], nulls));
        Self::add_total(state, total);
    }
}

impl Sum<i64> {
    /// Takes in the total of some rows.
    #[inline]
    pub fn add_total(state: &mut [u64], total: i128) {
        let wraps = (total - i128::from(total as i64)) >> 64;
        Self::merge(state, &[total as u64, wraps as u64]);
    }
}

#[inline(always)]
fn or_zero<T: Default>(value: T, null: u8) -> T {
    std::hint::select_unpredictable(null == 0, value, T::default())
}

/// Adds in the narrowest lanes that cannot overflow, with no checks.
fn sum_ints<T: IntCell>(values: &[T], nulls: Option<&[u8]>) -> i128 {
    const STRETCH: usize = 1 << 15;
    #[inline(always)]
    fn stretch<T: IntCell>(values: impl Iterator<Item = T>) -> i128 {
        match size_of::<T>() {
            ..=2 => values.map(|value| value.wide() as i32).sum::<i32>().into(),
            4 => values.map(T::wide).sum::<i64>().into(),
            _ => {
                let add = |(high, low), value: T| {
                    (high + (value.wide() >> 32), low + (value.wide() & 0xffff_ffff))
                };
                let (high, low): (i64, i64) = values.fold((0, 0), add);
                (i128::from(high) << 32) + i128::from(low)
            }
        }
    }
    vectorize(
        #[inline(always)]
        || {
            let mut total = 0;
            for (at, values) in values.chunks(STRETCH).enumerate() {
                total += match nulls {
                    None => stretch(values.iter().copied()),
                    Some(nulls) => {
                        let rows = values.iter().zip(&nulls[at * STRETCH..]);
                        stretch(rows.map(|(&value, &null)| or_zero(value, null)))
                    }
                };
            }
            total
        },
    )
}

impl Fold for Sum<f64> {
    type Input = f64;
    type Result = f64;
    const INITIAL: &'static [u64] = &[0];

    #[inline(always)]
    fn update(state: &mut [u64], lane: Lane<f64>) {
        let value = f64::from_bits(lane.map(f64::to_bits).or(0));
        state[0] = (f64::from_bits(state[0]) + value).to_bits();
    }

    #[inline(always)]
    fn merge(state: &mut [u64], later: &[u64]) {
        Self::update(state, Lane::of(Self::result(later)));
    }

    #[inline(always)]
    fn result(state: &[u64]) -> f64 {
        canonical(f64::from_bits(state[0]))
    }

    #[inline(always)]
    fn double(state: &[u64]) -> f64 {
        Self::result(state)
    }

    fn reduce(state: &mut [u64], operands: &Operands<'_>, operand: Option<usize>) {
        let ((column, nulls), range) = (operands.stored(operand.unwrap_or(0)), ..operands.rows);
        let total = match *column.coding() {
            Coding::Decimal(scale) => each_int!(column.cells(), codes => {
                sum_doubles(&codes[range], nulls, move |code| scale.decode(code.wide() as i32))
            }),
            _ => sum_doubles(&column.values::<f64>()[range], nulls, |value| value),
        };
        Self::update(state, Lane::of(total));
    }
}

/// The compiler may not reorder float additions, so the lanes are spelt out. They are the same on
/// every CPU and for every way of storing the values.
fn sum_doubles<T: Copy + Default>(
    values: &[T],
    nulls: Option<&[u8]>,
    decode: impl Fn(T) -> f64,
) -> f64 {
    const LANES: usize = 16;
    let (blocks, tail) = values.as_chunks::<LANES>();
    let sums = vectorize(
        #[inline(always)]
        || {
            let mut sums = [0.0; LANES];
            if let Some(nulls) = nulls {
                for (values, nulls) in blocks.iter().zip(nulls.as_chunks::<LANES>().0) {
                    for at in 0..LANES {
                        sums[at] += decode(or_zero(values[at], nulls[at]));
                    }
                }
            } else {
                for values in blocks {
                    for at in 0..LANES {
                        sums[at] += decode(values[at]);
                    }
                }
            }
            sums
        },
    );
    let rest = (values.len() - tail.len()..values.len())
        .map(|row| decode(or_zero(values[row], nulls.map_or(0, |nulls| nulls[row]))));
    sums.into_iter().chain(rest).sum()
}

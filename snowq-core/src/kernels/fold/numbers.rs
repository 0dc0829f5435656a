//! Folds whose state is numbers.

use std::marker::PhantomData;

use super::{Batched, Fold};
use crate::kernels::{Lane, Operand, Output, from_order_key, order_key};

macro_rules! kernel {
    ($(<$($parameter:ident)?> $fold:ty),*) => {$(
        impl<$($parameter)?> $fold where Self: Fold {
            /// The fold's entry in the matrix.
            pub const KERNEL: Batched<Self> = Batched(PhantomData);
        }
    )*};
}
kernel!(<> Count, <> Tally, <T> Sum<T>, <T> Min<T>, <T> Max<T>);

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

    /// A batch's count fits 32 bits, of which a vector holds twice as many.
    #[inline(always)]
    fn reduce(state: &mut [u64], rows: usize, lane: impl Fn(usize) -> Lane<()>) {
        state[0] += u64::from((0..rows).map(|row| u32::from(lane(row).is_value())).sum::<u32>());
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
        state[0] += lane.value as u64 + 1;
    }

    #[inline(always)]
    fn merge(state: &mut [u64], later: &[u64]) {
        Count::merge(state, later);
    }

    #[inline(always)]
    fn result(state: &[u64]) -> i64 {
        Count::result(state)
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
        #[cold]
        fn rarely() {}

        let (sum, wrapped) = (state[0] as i64).overflowing_add(lane.or(0));
        state[0] = sum as u64;
        if wrapped {
            rarely();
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
    fn total(state: &[u64]) -> f64 {
        match (state[0] as i64, state[1] as i64) {
            (low, 0) => low as f64,
            (low, wraps) => ((i128::from(wraps) << 64) + i128::from(low)) as f64,
        }
    }

    /// Adds without checks, which vectorises, and notes how large the values are. Only if they
    /// could have overflowed does it start again, row by row.
    #[inline(always)]
    fn reduce(state: &mut [u64], rows: usize, lane: impl Fn(usize) -> Lane<i64>) {
        const SMALL: i64 = 1 << 40;
        let (mut sum, mut bits) = (0i64, 0i64);
        for row in 0..rows {
            let value = lane(row).or(0);
            sum = sum.wrapping_add(value);
            bits |= value.wrapping_add(SMALL);
        }
        if (0..2 * SMALL).contains(&bits) && rows < 1 << 22 {
            Self::update(state, Lane::of(sum));
        } else {
            (0..rows).for_each(|row| Self::update(state, lane(row)));
        }
    }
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
        // Which NaN an addition gives is up to the compiler's choice of operand order.
        Some(f64::from_bits(state[0])).filter(|sum| !sum.is_nan()).unwrap_or(f64::NAN)
    }

    #[inline(always)]
    fn total(state: &[u64]) -> f64 {
        Self::result(state)
    }

    /// The compiler may not reorder float additions, so the vector's lanes are spelt out.
    #[inline(always)]
    fn reduce(state: &mut [u64], rows: usize, lane: impl Fn(usize) -> Lane<f64>) {
        const LANES: usize = 16;
        let mut sums = [0.0; LANES];
        let mut block = [0.0; 16 * LANES];
        for start in (0..rows).step_by(block.len()) {
            let len = block.len().min(rows - start);
            for (slot, row) in block.iter_mut().zip(start..start + len) {
                *slot = lane(row).or(0.0);
            }
            let padded = len.next_multiple_of(LANES);
            block[len..padded].fill(0.0);
            for values in block[..padded].as_chunks::<LANES>().0 {
                sums = std::array::from_fn(|at| sums[at] + values[at]);
            }
        }
        Self::update(state, Lane::of(sums.iter().sum()));
    }
}

/// A value that an integer can stand for in comparisons.
pub trait Ordered: for<'a> Operand<'a> + Output + Sync + 'static {
    fn key(self) -> i64;
    fn from_key(key: i64) -> Self;
}

macro_rules! ordered {
    ($($ty:ty: $key:expr, $from_key:expr;)*) => {$(
        impl Ordered for $ty {
            #[inline(always)]
            fn key(self) -> i64 {
                $key(self)
            }

            #[inline(always)]
            fn from_key(key: i64) -> Self {
                $from_key(key)
            }
        }
    )*};
}
ordered! {
    i64: i64::from, i64::from;
    f64: order_key, from_order_key;
    bool: i64::from, i64::is_positive;
}

/// The least value.
pub type Min<T> = Extreme<T, false>;
/// The greatest value.
pub type Max<T> = Extreme<T, true>;

/// The least or the greatest value, kept as its order key.
pub struct Extreme<T, const GREATEST: bool>(PhantomData<T>);

impl<T: Ordered, const GREATEST: bool> Fold for Extreme<T, GREATEST> {
    type Input = T;
    type Result = T;
    const INITIAL: &'static [u64] = &[if GREATEST { i64::MIN } else { i64::MAX } as u64];

    #[inline(always)]
    fn update(state: &mut [u64], lane: Lane<T>) {
        Self::merge(state, &[lane.map(T::key).or(Self::INITIAL[0] as i64) as u64]);
    }

    #[inline(always)]
    fn merge(state: &mut [u64], later: &[u64]) {
        let (a, b) = (state[0] as i64, later[0] as i64);
        state[0] = if GREATEST { a.max(b) } else { a.min(b) } as u64;
    }

    #[inline(always)]
    fn result(state: &[u64]) -> T {
        T::from_key(state[0] as i64)
    }
}

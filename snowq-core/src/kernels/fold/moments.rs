//! Variance and correlation.
//!
//! Sums of squares lose their digits when the mean is far from zero. So a state measures values
//! from an *origin* of its own, which starts as its first value and now and then moves to the mean.
//! Unlike a running mean, that needs no division for a row, and small whole distances stay exact.

use std::array::from_fn;
use std::hint::cold_path;
use std::marker::PhantomData;

use super::{Fold, Word, canonical};
use crate::kernels::operands::Marked;
use crate::kernels::{Lane, Operand, Operands, vectorize};

/// The origin moves to the mean after this many values, so an outlier that comes first costs at
/// most this factor in precision.
const PERIOD: u64 = 256;

/// A number that can be an origin.
pub trait Number: Word {
    /// How far the number is above `origin`.
    fn above(self, origin: Self) -> f64;
    /// A number about `distance` above this one.
    fn plus(self, distance: f64) -> Self;
}

impl Number for f64 {
    #[inline(always)]
    fn above(self, origin: f64) -> f64 {
        self - origin
    }

    #[inline(always)]
    fn plus(self, distance: f64) -> f64 {
        self + distance
    }
}

/// Subtracting first keeps the low digits of integers that no Double holds.
impl Number for i64 {
    #[inline(always)]
    fn above(self, origin: i64) -> f64 {
        self.checked_sub(origin).map_or_else(
            #[inline(always)]
            || {
                cold_path();
                self as f64 - origin as f64
            },
            |distance| distance as f64,
        )
    }

    #[inline(always)]
    fn plus(self, distance: f64) -> i64 {
        self.saturating_add(distance as i64)
    }
}

/// The sums of one variable or of two, as distances from their origins. Its words are its fields.
#[derive(Clone, Copy)]
struct Sums<T, const N: usize> {
    count: u64,
    origins: [T; N],
    sums: [f64; N],
    squares: [f64; N],
    /// Of the two distances of each row. One variable has no word for it.
    products: f64,
}

impl<T: Number, const N: usize> Sums<T, N> {
    const WORDS: usize = 4 * N;

    #[inline(always)]
    fn empty(origins: [T; N]) -> Self {
        Sums { count: 0, origins, sums: [0.0; N], squares: [0.0; N], products: 0.0 }
    }

    #[inline(always)]
    fn load(state: &[u64]) -> Self {
        let state = &state[..Self::WORDS];
        Sums {
            count: state[0],
            origins: from_fn(|at| T::from_word(state[1 + at])),
            sums: from_fn(|at| f64::from_bits(state[1 + N + at])),
            squares: from_fn(|at| f64::from_bits(state[1 + 2 * N + at])),
            products: state.get(1 + 3 * N).map_or(0.0, |&word| f64::from_bits(word)),
        }
    }

    #[inline(always)]
    fn store(self, state: &mut [u64]) {
        (0..N).for_each(|at| state[1 + at] = self.origins[at].word());
        self.store_sums(state);
    }

    #[inline(always)]
    fn store_sums(self, state: &mut [u64]) {
        let state = &mut state[..Self::WORDS];
        state[0] = self.count;
        (0..N).for_each(|at| state[1 + N + at] = self.sums[at].to_bits());
        (0..N).for_each(|at| state[1 + 2 * N + at] = self.squares[at].to_bits());
        if let Some(word) = state.get_mut(1 + 3 * N) {
            *word = self.products.to_bits();
        }
    }

    /// The sums of one row alone, from these `origins`.
    #[inline(always)]
    fn of_row(origins: [T; N], lane: Lane<[T; N]>) -> Self {
        // A mask has no branch, where a choice between Doubles may.
        let mask = u64::from(lane.is_value()).wrapping_neg();
        let distance = |at: usize| lane.value[at].above(origins[at]).to_bits() & mask;
        let sums: [f64; N] = from_fn(|at| f64::from_bits(distance(at)));
        let (squares, products) = (from_fn(|at| sums[at] * sums[at]), sums[0] * sums[N - 1]);
        Sums { count: lane.is_value().into(), origins, sums, squares, products }
    }

    /// These sums and `other`, which has the same origins.
    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Sums {
            count: self.count + other.count,
            origins: self.origins,
            sums: from_fn(|at| self.sums[at] + other.sums[at]),
            squares: from_fn(|at| self.squares[at] + other.squares[at]),
            products: self.products + other.products,
        }
    }

    /// The sums of the same values from other `origins`.
    #[inline]
    fn moved(self, origins: [T; N]) -> Self {
        let steps: [f64; N] = from_fn(|at| self.origins[at].above(origins[at]));
        let sums: [f64; N] = from_fn(|at| self.sums[at] + self.count as f64 * steps[at]);
        let product = |old: f64, a: usize, b: usize| match old.is_infinite() {
            true => old,
            false => old + (steps[a] * self.sums[b] + steps[b] * sums[a]),
        };
        let squares = from_fn(|at| product(self.squares[at], at, at));
        Sums { origins, sums, squares, products: product(self.products, 0, N - 1), ..self }
    }

    fn centred(self) -> Self {
        self.moved(from_fn(|at| self.origins[at].plus(self.sums[at] / self.count as f64)))
    }

    /// The count times the sum of the products of two variables' distances from their means, given
    /// that of their distances from the origins.
    #[inline(always)]
    fn spread(self, products: f64, a: usize, b: usize) -> f64 {
        match self.count as f64 * products {
            _ if !(self.sums[a].is_finite() && self.sums[b].is_finite()) => f64::NAN,
            scaled if scaled.is_infinite() => scaled,
            scaled => scaled - self.sums[a] * self.sums[b],
        }
    }

    #[inline(always)]
    fn own_spread(self, at: usize) -> f64 {
        self.spread(self.squares[at], at, at).clamp(0.0, f64::INFINITY)
    }

    #[inline(always)]
    fn update(state: &mut [u64], lane: Lane<[T; N]>) {
        if state[0].is_multiple_of(PERIOD) & lane.is_value() {
            cold_path();
            Self::choose_origins(state, lane.value);
        }
        let sums = Self::load(state);
        sums.and(Self::of_row(sums.origins, lane)).store_sums(state);
    }

    #[inline(never)]
    fn choose_origins(state: &mut [u64], next: [T; N]) {
        let sums = Self::load(state);
        if sums.count == 0 { Self::empty(next) } else { sums.centred() }.store(state);
    }

    /// The origins of the side with more values are the nearer to the mean of both.
    #[inline]
    fn merge(state: &mut [u64], later: Self) {
        let earlier = Self::load(state);
        let (most, rest) =
            if earlier.count >= later.count { (earlier, later) } else { (later, earlier) };
        if rest.count == 0 {
            return most.store(state);
        }
        let all = most.and(rest.moved(most.origins));
        if all.count >= PERIOD { all.centred() } else { all }.store(state);
    }

    /// Takes in every row of an operand for one group, a stretch at a time. The compiler may not
    /// reorder float additions, so the lanes are spelt out, and are the same on every CPU.
    fn reduce<I: for<'a> Operand<'a>>(
        state: &mut [u64],
        operands: &Operands<'_>,
        operand: Option<usize>,
        variables: impl Fn(Lane<I>) -> Lane<[T; N]>,
    ) {
        const LANES: usize = 16;
        const STRETCH: usize = 512;
        let mut distances = [[0.0; STRETCH]; N];
        for start in (0..operands.rows).step_by(STRETCH) {
            let all = vectorize(
                #[inline(always)]
                || {
                    let (reader, end) = (operands.marked::<I>(operand.unwrap_or(0)), operands.rows);
                    let (lane, len) = (|row| variables(reader.at(row)), STRETCH.min(end - start));
                    let origins = (start..start + len).map(&lane).find(|l| l.is_value())?.value;
                    let mut count = 0;
                    #[expect(clippy::needless_range_loop, reason = "it indexes the inner arrays")]
                    for at in 0..len {
                        let row = Self::of_row(origins, lane(start + at));
                        (0..N).for_each(|variable| distances[variable][at] = row.sums[variable]);
                        count += row.count;
                    }
                    let padded = len.next_multiple_of(LANES);
                    distances.iter_mut().for_each(|distances| distances[len..padded].fill(0.0));
                    let blocks = |at: usize| distances[at][..padded].as_chunks::<LANES>().0;
                    let mut all = Sums { count, ..Self::empty(origins) };
                    for at in 0..N {
                        all.sums[at] = total(blocks(at), blocks(at), |a, _| a);
                        all.squares[at] = total(blocks(at), blocks(at), |a, _| a * a);
                    }
                    if N > 1 {
                        all.products = total(blocks(0), blocks(N - 1), |a, b| a * b);
                    }
                    Some(all)
                },
            );
            all.into_iter().for_each(|all| Self::merge(state, all));
        }
    }
}

/// Takes some later rows into the state of the moments of `N` integers, given their sums as
/// distances from `origins`.
#[inline]
pub(crate) fn add_exact_moments<const N: usize>(
    state: &mut [u64],
    count: u64,
    origins: [i64; N],
    sums: [u64; N],
    squares: [u64; N],
    products: u64,
) {
    let [sums, squares] = [sums, squares].map(|totals| totals.map(|total| total as f64));
    Sums::merge(state, Sums { count, origins, sums, squares, products: products as f64 });
}

#[inline(always)]
fn total<const LANES: usize>(
    a: &[[f64; LANES]],
    b: &[[f64; LANES]],
    term: impl Fn(f64, f64) -> f64,
) -> f64 {
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for at in 0..LANES {
            sums[at] += term(a[at], b[at]);
        }
    }
    let mut width = LANES / 2;
    while width > 0 {
        (0..width).for_each(|at| sums[at] += sums[at + width]);
        width /= 2;
    }
    sums[0]
}

/// The sample variance.
pub struct Moments<T>(PhantomData<T>);

impl<T: Number> Fold for Moments<T> {
    type Input = T;
    type Result = f64;
    const INITIAL: &'static [u64] = &[0; 4];

    #[inline(always)]
    fn update(state: &mut [u64], lane: Lane<T>) {
        Sums::update(state, lane.map(|value| [value]));
    }

    #[inline(always)]
    fn merge(state: &mut [u64], later: &[u64]) {
        Sums::<T, 1>::merge(state, Sums::load(later));
    }

    #[inline(always)]
    fn result(state: &[u64]) -> f64 {
        let sums = Sums::<T, 1>::load(state);
        let count = sums.count as f64;
        canonical(sums.own_spread(0) / (count * (count - 1.0)))
    }

    #[inline(always)]
    fn double(state: &[u64]) -> f64 {
        Self::result(state)
    }

    fn reduce(state: &mut [u64], operands: &Operands<'_>, operand: Option<usize>) {
        Sums::reduce(state, operands, operand, |lane: Lane<T>| lane.map(|value| [value]));
    }
}

/// The value of one operand, with the lane of the next.
#[derive(Clone, Copy)]
pub struct Pair<T>(T, Lane<T>);

impl<'a, T: Operand<'a>> Operand<'a> for Pair<T> {
    type Values = (T::Values, Marked<'a, T>);

    #[inline(always)]
    fn values(operands: &Operands<'a>, operand: usize) -> Self::Values {
        (T::values(operands, operand), operands.marked(operand + 1))
    }

    #[inline(always)]
    fn get((first, second): Self::Values, row: usize) -> Self {
        Pair(T::get(first, row), second.at(row))
    }
}

#[inline(always)]
fn both<T: Copy>(Lane { value: Pair(first, second), mark }: Lane<Pair<T>>) -> Lane<[T; 2]> {
    Lane { value: [first, second.value], mark: mark | second.mark }
}

/// Pearson's correlation, which is NaN if either variable never changes.
pub struct Comoments<T>(PhantomData<T>);

impl<T: Number> Fold for Comoments<T> {
    type Input = Pair<T>;
    type Result = f64;
    const INITIAL: &'static [u64] = &[0; 8];

    #[inline(always)]
    fn update(state: &mut [u64], lane: Lane<Pair<T>>) {
        Sums::update(state, both(lane));
    }

    #[inline(always)]
    fn merge(state: &mut [u64], later: &[u64]) {
        Sums::<T, 2>::merge(state, Sums::load(later));
    }

    #[inline(always)]
    fn result(state: &[u64]) -> f64 {
        let sums = Sums::<T, 2>::load(state);
        let (x, y) = (sums.own_spread(0), sums.own_spread(1));
        // One root gives exactly 1 for a straight line, but its product may be out of range.
        let scale = if (x * y).is_normal() { (x * y).sqrt() } else { x.sqrt() * y.sqrt() };
        let scale = if scale > 0.0 && scale.is_finite() { scale } else { f64::NAN };
        canonical((sums.spread(sums.products, 0, 1) / scale).clamp(-1.0, 1.0))
    }

    fn reduce(state: &mut [u64], operands: &Operands<'_>, operand: Option<usize>) {
        Sums::reduce(state, operands, operand, both::<T>);
    }
}

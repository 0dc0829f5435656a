//! Quantiles and distinct counts of frames, which no merge of small states can give.
//!
//! The values that a task reads are sorted once. Its frames are then sets of places in that order,
//! which each row enters once and leaves once.

use std::ops::Range;

use snowq_plan::{Aggregate, AggregateFunction, Expr, SortKey, Type};

use super::frame::Frame;
use super::partitions::changes;
use crate::Result;
use crate::data::{Array, Batch, Buffer, Column, IntCell, each_int};
use crate::stop::Stop;

use crate::kernels::fold::quantile;
use crate::operators::sort::Order;

pub(super) struct Measure<'a> {
    value: &'a Expr,
    /// Without one, the values are counted.
    quantile: Option<f64>,
}

impl<'a> Measure<'a> {
    /// The measure of `aggregate`, unless that is made of folds.
    pub fn of(aggregate: &'a Aggregate, is_distinct: bool) -> Result<Option<Self>> {
        Ok(match (aggregate.function, &aggregate.arguments[..]) {
            (AggregateFunction::Quantile, [value, share]) => {
                Some(Measure { value, quantile: Some(quantile::fraction(share)?) })
            }
            (_, [value]) if is_distinct => Some(Measure { value, quantile: None }),
            _ => None,
        })
    }

    /// The measure of each frame of `task`.
    pub fn slide(
        &self,
        batch: &Batch,
        frame: &Frame<'_>,
        task: Range<usize>,
        stop: &Stop,
    ) -> Result<Column> {
        let span = frame.span(task.clone());
        let (len, column) = (span.len(), super::read(batch, self.value));
        let values = &frame.partitions.fetched(column, span, stop)?;
        let batch = Batch::unchecked(len, vec![values.clone()]);
        let key = SortKey { column: 0, descending: false };
        let sorted = Order::new(&batch, &[key], stop)?.first_rows(len, len)?;
        let mut places = stop.filled(len, 0)?;
        let mut result = Array::default();
        let Some(share) = self.quantile else {
            // Equal values share a place.
            let mut place = 0;
            stop.in_steps(len, |step| {
                for (&row, &change) in
                    sorted[step.clone()].iter().zip(&*changes(&[values], &sorted, step))
                {
                    place += u32::from(change);
                    places[row as usize] = place;
                }
            })?;
            let counts = &mut result.reset::<i64>(Type::Int64).values;
            counts.reserve(task.len());
            let set = Counts { of_place: stop.filled(len, 0)?, distinct: 0 };
            sweep(frame, task, values, &places, set, stop, |set| counts.push(set.distinct))?;
            return Ok(result.into());
        };
        let mut numbers = Buffer::<f64>::new();
        numbers.reserve(len);
        let mut part = Column::default();
        stop.in_steps(len, |step| {
            step.clone().for_each(|place| places[sorted[place] as usize] = place as u32);
            part.overwrite().decode(values, Some(&sorted[step]));
            each_int!(
                part.cells(),
                values => numbers.extend_mapped(values, None, |value| value.wide() as f64),
                values => numbers.extend_from_slice(values)
            );
        })?;
        let number = |at: usize| numbers[at];
        let quantiles = result.reset::<f64>(Type::Double);
        quantiles.values.reserve(task.len());
        sweep(frame, task, values, &places, Tree::new(len), stop, |set| {
            quantiles.push((set.len > 0).then(|| {
                let ranks = quantile::Ranks::new(set.len, share);
                let lower = number(set.nth(ranks.lower));
                let is_between = ranks.upper > ranks.lower;
                ranks.interpolate(
                    lower,
                    if is_between { number(set.nth(ranks.upper)) } else { lower },
                )
            }));
        })?;
        Ok(result.into())
    }
}

/// Some places, each of which may be there several times.
trait Set {
    /// Adds `place` once if `change` is 1, and takes it away once if that is -1.
    fn change(&mut self, place: usize, change: i32);
}

/// Calls `visit` for each frame of `task`, with the `places` of its values in `set`.
fn sweep<S: Set>(
    frame: &Frame<'_>,
    task: Range<usize>,
    values: &Column,
    places: &[u32],
    mut set: S,
    stop: &Stop,
    mut visit: impl FnMut(&S),
) -> Result<()> {
    let (first, nulls, mut held) = (frame.span(task.clone()).start, values.nulls(), 0..0);
    let mut outcome = Ok(());
    for positions in stop.steps(task) {
        frame.each(positions?, |_, rows| {
            let rows = rows.start - first..rows.end - first;
            for (moved, change) in [(held.end..rows.end, 1), (held.start..rows.start, -1)] {
                let mut apply = |moved: Range<usize>| {
                    for at in moved.filter(|&at| nulls.is_none_or(|nulls| nulls[at] == 0)) {
                        set.change(places[at] as usize, change);
                    }
                };
                match moved.len() {
                    _ if outcome.is_err() => return,
                    ..Stop::STEP => apply(moved),
                    // The first frame of a partition can hold all of it.
                    _ => outcome = stop.steps(moved).try_for_each(|step| step.map(&mut apply)),
                }
            }
            held = rows;
            if outcome.is_ok() {
                visit(&set);
            }
        });
    }
    outcome
}

struct Counts {
    of_place: Buffer<u32>,
    distinct: i64,
}

impl Set for Counts {
    #[inline]
    fn change(&mut self, place: usize, change: i32) {
        let before = self.of_place[place];
        self.of_place[place] = before.wrapping_add_signed(change);
        self.distinct += i64::from(before == 0) - i64::from(self.of_place[place] == 0);
    }
}

/// A bit for each place, under a Fenwick tree that counts the bits of each word.
struct Tree {
    words: Vec<u64>,
    /// Its length is a power of two.
    counts: Vec<u32>,
    len: usize,
}

impl Tree {
    fn new(places: usize) -> Tree {
        let words = places.div_ceil(64).next_power_of_two();
        Tree { words: vec![0; words], counts: vec![0; words], len: 0 }
    }

    /// The place that has `rank` others before it.
    fn nth(&self, rank: usize) -> usize {
        let (mut word, mut rank, mut step) = (0, rank as u32, self.counts.len() / 2);
        while step > 0 {
            let count = self.counts[word + step];
            (word, rank) = std::hint::select_unpredictable(
                count <= rank,
                (word + step, rank.wrapping_sub(count)),
                (word, rank),
            );
            step /= 2;
        }
        let bits = (0..rank).fold(self.words[word], |bits, _| bits & (bits - 1));
        word * 64 + bits.trailing_zeros() as usize
    }
}

impl Set for Tree {
    #[inline]
    fn change(&mut self, place: usize, change: i32) {
        self.words[place / 64] ^= 1 << (place % 64);
        self.len = self.len.wrapping_add_signed(change as isize);
        let mut node = place / 64 + 1;
        while let Some(count) = self.counts.get_mut(node) {
            *count = count.wrapping_add_signed(change);
            node += node & node.wrapping_neg();
        }
    }
}

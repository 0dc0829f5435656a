//! Quantiles and distinct counts of frames, which no merge of small states can give.
//!
//! The values that a task reads are sorted once. Its frames are then sets of places in that order,
//! which each row enters once and leaves once.

use std::ops::Range;

use snowq_plan::{Aggregate, AggregateFunction, Expr, SortKey, Type};

use super::frame::Frame;
use super::partitions::changes;
use crate::Result;
use crate::data::{Array, Batch, Column, IntCell, each_int};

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
    pub fn slide(&self, batch: &Batch, frame: &Frame<'_>, task: Range<usize>) -> Column {
        let span = frame.span(task.clone());
        let values = &mut Column::default();
        frame.partitions.fetch(super::read(batch, self.value), span.clone(), values);
        let batch = Batch::unchecked(span.len(), vec![values.clone()]);
        let key = SortKey { column: 0, descending: false };
        let sorted = Order::new(&batch, &[key]).first_rows(span.len(), span.len());
        let mut places = vec![0; span.len()];
        let mut result = Array::default();
        let Some(share) = self.quantile else {
            // Equal values share a place.
            let (changes, mut place) = (changes(&[values], &sorted, 0..span.len()), 0);
            for (&row, &change) in sorted.iter().zip(changes.iter()) {
                place += u32::from(change);
                places[row as usize] = place;
            }
            let counts = &mut result.reset::<i64>(Type::Int64).values;
            let set = Counts { of_place: vec![0; span.len()], distinct: 0 };
            sweep(frame, task, values, &places, set, |set| counts.push(set.distinct));
            return result.into();
        };
        (0..).zip(&sorted).for_each(|(place, &row)| places[row as usize] = place);
        let mut numbers = Column::default();
        numbers.overwrite().decode(values, Some(&sorted));
        let number = |at: usize| each_int!(numbers.cells(), v => v[at].wide() as f64, v => v[at]);
        let quantiles = result.reset::<f64>(Type::Double);
        sweep(frame, task, values, &places, Tree::new(span.len()), |set| {
            quantiles.push((set.len > 0).then(|| {
                let ranks = quantile::Ranks::new(set.len, share);
                let lower = number(set.nth(ranks.lower));
                let is_between = ranks.upper > ranks.lower;
                ranks.interpolate(
                    lower,
                    if is_between { number(set.nth(ranks.upper)) } else { lower },
                )
            }));
        });
        result.into()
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
    mut visit: impl FnMut(&S),
) {
    let (first, nulls, mut held) = (frame.span(task.clone()).start, values.nulls(), 0..0);
    frame.each(task, |_, rows| {
        let rows = rows.start - first..rows.end - first;
        for (moved, change) in [(held.end..rows.end, 1), (held.start..rows.start, -1)] {
            for at in moved.filter(|&at| nulls.is_none_or(|nulls| nulls[at] == 0)) {
                set.change(places[at] as usize, change);
            }
        }
        held = rows;
        visit(&set);
    });
}

struct Counts {
    of_place: Vec<u32>,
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

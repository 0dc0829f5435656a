//! Sorts and selections that can be stopped.
//!
//! The standard library's cannot, so a long slice is first split around pivots, in steps, into parts
//! that are short enough to hand to them.

use std::cmp::Ordering;
use std::hash::BuildHasher;
use std::ops::Range;

use super::Stop;
use crate::Result;

/// A pivot is the median of this many values.
const SAMPLE: usize = 31;

impl Stop {
    fn is_worth_splitting(&self, len: usize) -> bool {
        len > Stop::STEP / 2 && self.0.is_some()
    }

    /// As [`slice::sort_unstable`].
    #[inline]
    pub fn sort<T: Copy + Ord>(&self, values: &mut [T]) -> Result<()> {
        if self.is_worth_splitting(values.len()) {
            return self.sort_by(values, &T::cmp);
        }
        values.sort_unstable();
        Ok(())
    }

    /// As [`slice::sort_unstable_by`].
    pub fn sort_by<T: Copy>(
        &self,
        values: &mut [T],
        compare: &impl Fn(&T, &T) -> Ordering,
    ) -> Result<()> {
        if !self.is_worth_splitting(values.len()) {
            values.sort_unstable_by(compare);
            return Ok(());
        }
        let is_sorted = |step: Range<usize>| {
            values[step.start..=step.end].is_sorted_by(|a, b| compare(a, b).is_le())
        };
        if self.all(values.len() - 1, is_sorted)? {
            return self.check();
        }
        let settled = self.split(values, compare)?;
        self.sort_by(&mut values[..settled.start], compare)?;
        self.sort_by(&mut values[settled.end..], compare)
    }

    /// As [`slice::select_nth_unstable`].
    pub fn select<T: Copy + Ord>(&self, mut values: &mut [T], mut nth: usize) -> Result<()> {
        while self.is_worth_splitting(values.len()) {
            let settled = self.split(values, &T::cmp)?;
            (values, nth) = match nth.checked_sub(settled.end) {
                Some(later) => (&mut values[settled.end..], later),
                None if nth < settled.start => (&mut values[..settled.start], nth),
                None => return Ok(()),
            };
        }
        values.select_nth_unstable(nth);
        Ok(())
    }

    /// Moves the values below a pivot before it. Gives the places after those that need no more work.
    fn split<T: Copy>(
        &self,
        values: &mut [T],
        compare: &impl Fn(&T, &T) -> Ordering,
    ) -> Result<Range<usize>> {
        self.check()?;
        // No input can be made to defeat a sample that is drawn at random.
        let (random, len) = (foldhash::quality::RandomState::default(), values.len());
        let mut sample: [T; SAMPLE] =
            std::array::from_fn(|at| values[random.hash_one(at) as usize % len]);
        let pivot = *sample.select_nth_unstable_by(SAMPLE / 2, compare).1;
        let below = self.move_to_front(values, |value| compare(value, &pivot).is_lt())?;
        // So few are below a median only if many equal it.
        let rest = if below < len / 8 { &mut values[below..] } else { &mut [] };
        Ok(below..below + self.move_to_front(rest, |value| compare(value, &pivot).is_eq())?)
    }

    /// Moves the values that are `wanted` before the others, with no branch, and counts them.
    fn move_to_front<T>(&self, values: &mut [T], wanted: impl Fn(&T) -> bool) -> Result<usize> {
        let mut count = 0;
        for step in self.steps(0..values.len()) {
            for at in step? {
                let is_wanted = wanted(&values[at]);
                values.swap(count, at);
                count += usize::from(is_wanted);
            }
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CancelToken, Error};

    #[test]
    fn long_slices_are_ordered_as_the_library_would_until_a_cancel() {
        let (mut stop, token) = (Stop::default(), CancelToken::new());
        stop.add_token(token.clone());
        let mut random = fastrand::Rng::with_seed(1);
        for distinct in [1, 2, 50, u32::MAX] {
            let values = Vec::from_iter((0..100_000).map(|_| random.u32(..distinct)));
            let (mut ours, mut theirs) = (values.clone(), values.clone());
            stop.sort(&mut ours).unwrap();
            theirs.sort_unstable();
            assert!(ours == theirs);
            for nth in [0, 50_000, 99_999] {
                ours.clone_from(&values);
                stop.select(&mut ours, nth).unwrap();
                assert_eq!(ours[..=nth].iter().max(), Some(&theirs[nth]));
                assert_eq!((ours[nth], ours[nth..].iter().min()), (theirs[nth], Some(&ours[nth])));
            }
        }
        token.cancel();
        let mut falling = Vec::from_iter((0..100_000).rev());
        assert!(matches!(stop.sort(&mut falling), Err(Error::Cancelled)));
        assert!(matches!(stop.select(&mut falling, 7), Err(Error::Cancelled)));
    }
}

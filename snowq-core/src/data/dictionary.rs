//! Gives a loaded String column one list of strings, shared by all of its blocks.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::pool::Pool;
use super::{Buffer, Coding, Column, ColumnBuilder, Interner, Strings};
use crate::Result;
use crate::stop::Stop;

/// The room in a large part of [`OwnText`]. Allocators give back a block of this size when it is
/// freed, so joining the parts takes little more memory than they hold.
const PART_ROOM: usize = 32 << 20;
/// The size at which text stops growing by doubling, and is given room at once.
const FIRST_PART_SIZE: usize = 2 << 20;

/// Text that a builder has copied.
pub(super) enum OwnText {
    /// Equal strings have one code, until there are too many and they move to the pool.
    Distinct(Strings, Box<Interner>, Arc<Pool>),
    /// With the bytes that this builder has put there.
    Pooled(Arc<Pool>, usize),
    /// A result's text, of unknown size. Its codes are those of the parts end to end.
    Parts {
        full: Vec<Strings>,
        /// The number of codes in `full`.
        first_code: i64,
        open: Strings,
    },
}

impl Default for OwnText {
    fn default() -> Self {
        OwnText::Parts { full: Vec::new(), first_code: 0, open: Strings::new() }
    }
}

impl OwnText {
    /// Text in which equal strings get one code.
    pub fn interning(pool: Arc<Pool>) -> Self {
        OwnText::Distinct(Strings::new(), Box::default(), pool)
    }

    pub fn pool(&self) -> Option<&Arc<Pool>> {
        match self {
            OwnText::Distinct(.., pool) | OwnText::Pooled(pool, _) => Some(pool),
            OwnText::Parts { .. } => None,
        }
    }

    /// About the bytes that are held.
    pub fn size(&self) -> usize {
        /// The interner's slots for one string.
        const INDEX: usize = 64;
        match self {
            OwnText::Distinct(strings, ..) => strings.size() + INDEX * strings.count(),
            OwnText::Pooled(_, size) => *size,
            OwnText::Parts { full, open, .. } => full.iter().chain([open]).map(Strings::size).sum(),
        }
    }

    /// The strings, if they are distinct.
    pub fn distinct(&self) -> Option<&Strings> {
        if let OwnText::Distinct(strings, ..) = self { Some(strings) } else { None }
    }

    /// See [`Interner::expect`].
    pub fn expect(&mut self, more: usize, stop: &Stop) -> Result<()> {
        let OwnText::Distinct(strings, interner, _) = self else { return Ok(()) };
        interner.expect(strings, more, stop)
    }

    /// Copies the text of a String column in working form, and sets `codes` to its rows' new codes.
    pub fn add(&mut self, from: &Column, codes: &mut Buffer<i64>) {
        let (given, source) = (from.values::<i64>(), &**from.strings().expect("a String column"));
        codes.clear();
        match from.nulls() {
            None => codes.extend_from_slice(given),
            Some(nulls) => {
                codes.extend_with(given.len(), |row| given[row] * i64::from(nulls[row] == 0))
            }
        }
        match self {
            OwnText::Distinct(strings, interner, pool) => {
                if strings.size() >= FIRST_PART_SIZE {
                    strings.expect(source, codes.len(), pool.storage.dictionary_limit());
                }
                interner.intern_all(strings, source, codes);
            }
            OwnText::Pooled(pool, size) => pool.add(source, codes.len(), |strings| {
                let before = strings.size();
                copy_runs(codes, |run| strings.push_run(source, run));
                *size += strings.size() - before;
            }),
            OwnText::Parts { full, first_code, open } => {
                copy_runs(codes, |run| *first_code + open.push_run(source, run));
                if open.size() >= if full.is_empty() { FIRST_PART_SIZE } else { PART_ROOM / 4 * 3 }
                {
                    *first_code += open.count() as i64;
                    full.push(mem::replace(open, Strings::with_room(PART_ROOM)));
                }
            }
        }
    }

    /// Moves distinct strings to the pool, and gives their codes there.
    pub fn stop_interning(&mut self) -> Option<Range<i64>> {
        let OwnText::Distinct(own, _, pool) = self else { return None };
        let codes = pool.adopt(own);
        *self = OwnText::Pooled(pool.clone(), own.size());
        Some(codes)
    }

    /// What the codes point into. A pool is left empty.
    pub fn into_strings(self, stop: &Stop) -> Result<Strings> {
        match self {
            OwnText::Distinct(strings, ..) => Ok(strings),
            OwnText::Pooled(pool, _) => Ok(pool.take()),
            OwnText::Parts { mut full, open, .. } => {
                full.push(open);
                Strings::concat(full, stop)
            }
        }
    }
}

/// Replaces each run of consecutive `codes` by those that start at what `copy` gives for it.
fn copy_runs(codes: &mut [i64], mut copy: impl FnMut(Range<usize>) -> i64) {
    // A reader's batch has its strings in the order of its rows, so most runs are long.
    for run in codes.chunk_by_mut(|code, next| code + 1 == *next) {
        let shift = copy(run[0] as usize..run[0] as usize + run.len()) - run[0];
        run.iter_mut().for_each(|code| *code += shift);
    }
}

/// The blocks of each worker's builder for one column, recoded to share their strings.
///
/// They share a dictionary if the column has at most `limit` distinct strings. A worker stops
/// interning only past that number, so the outcome does not depend on how rows were dealt out.
pub(super) fn unify(
    mut builders: Vec<ColumnBuilder>,
    limit: usize,
    stop: &Stop,
) -> Result<Vec<Vec<Column>>> {
    let parts: Option<Vec<&Strings>> =
        builders.iter().map(|builder| builder.text.as_ref()?.distinct()).collect();
    let strings = match parts.map_or(Ok(None), |parts| merge(&parts, limit, stop))? {
        Some((dictionary, recodings)) => {
            for (builder, recoding) in builders.iter_mut().zip(recodings) {
                stop.check()?;
                builder.recode(dictionary.count() as i64, |code| recoding[code as usize].into());
            }
            dictionary
        }
        None => {
            builders.iter_mut().for_each(ColumnBuilder::stop_interning);
            let text = builders.first_mut().and_then(|builder| builder.text.take());
            text.unwrap_or_default().into_strings(stop)?
        }
    };
    let coding = Coding::Text(Arc::new(strings));
    Ok(builders.into_iter().map(|builder| builder.into_blocks_of(Some(&coding))).collect())
}

/// A dictionary, and for each of its sources the new code of each old one.
type Merged = (Strings, Vec<Vec<u32>>);

/// The sorted distinct strings of `parts`, unless there are more than `limit`.
pub(crate) fn merge(parts: &[&Strings], limit: usize, stop: &Stop) -> Result<Option<Merged>> {
    let (mut all, mut interner, mut merged) = (Strings::new(), Interner::default(), Vec::new());
    for part in parts {
        let mut codes = Vec::from_iter(0..part.count() as i64);
        stop.check()?;
        for step in stop.steps(0..codes.len()) {
            let step = step?;
            interner.expect(&all, step.len(), stop)?;
            interner.intern_all(&mut all, part, &mut codes[step]);
        }
        if all.count() > limit {
            return Ok(None);
        }
        merged.push(codes);
    }
    // Most comparisons end at the first bytes, without a look at the strings.
    let entry = |code: i64| {
        let mut front = [0; 16];
        front.iter_mut().zip(all.get(code).bytes()).for_each(|(slot, byte)| *slot = byte);
        (u128::from_be_bytes(front), code)
    };
    let mut sorted = Vec::from_iter((1..all.count() as i64).map(entry));
    stop.sort_by(&mut sorted, &|a, b| a.0.cmp(&b.0).then_with(|| all.get(a.1).cmp(all.get(b.1))))?;
    let mut ranks = vec![0; all.count()];
    sorted.iter().zip(1..).for_each(|(&(_, code), rank)| ranks[code as usize] = rank);
    let recoding = |codes: Vec<i64>| codes.iter().map(|&code| ranks[code as usize]).collect();
    stop.check()?;
    let dictionary = Strings::dictionary(sorted.iter().map(|&(_, code)| all.get(code)));
    stop.check()?;
    Ok(Some((dictionary, merged.into_iter().map(recoding).collect())))
}

//! Finds the distinct values of a column chunk, if they are few enough for a dictionary to pay.
//!
//! Entries are in the order in which they first appear, however the values were stored.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::data::{Buffer, Interner, Strings};
use crate::format::row_groups::Values;

/// The search ends early if nine in ten of this many first values are distinct. Values that are
/// drawn evenly from the most entries that a dictionary may have stay just below that.
const SAMPLE: usize = 1 << 13;
/// Integers that lie this close together are looked up by position.
const DIRECT_SPAN: u64 = 1 << 17;
const UNSEEN: u32 = u32::MAX;

/// The place of each value among the distinct ones.
#[derive(Default)]
pub struct Indexer {
    pub indices: Buffer<u32>,
    direct: Vec<u32>,
    hashed: HashMap<i64, u32, crate::hash::Fast>,
}

/// Whether to give up, having found so many `distinct` values among the first `seen`.
fn is_hopeless(distinct: usize, seen: usize, limit: usize) -> bool {
    distinct > limit || seen == SAMPLE && distinct > SAMPLE / 10 * 9
}

impl Indexer {
    /// The distinct `cells`, which lie from `min` to `max`, if there are at most `limit`.
    pub fn numbers(
        &mut self,
        cells: &[i64],
        (min, max): (i64, i64),
        limit: usize,
    ) -> Option<Values> {
        let Indexer { indices, direct, hashed } = self;
        let mut entries = Buffer::new();
        indices.resize_for_overwrite(cells.len());
        let is_direct = max.abs_diff(min) < DIRECT_SPAN;
        direct.clear();
        direct.resize(if is_direct { max.abs_diff(min) as usize + 1 } else { 0 }, UNSEEN);
        hashed.clear();
        for (at, (cells, indices)) in
            cells.chunks(SAMPLE).zip(indices.chunks_mut(SAMPLE)).enumerate()
        {
            let mut add = |cell| {
                entries.push(cell);
                entries.len() as u32 - 1
            };
            if is_direct {
                look_up(direct, min, cells, indices, add);
            } else {
                for (index, &cell) in indices.iter_mut().zip(cells) {
                    *index = *hashed.entry(cell).or_insert_with(|| add(cell));
                }
            }
            if is_hopeless(entries.len(), at * SAMPLE + cells.len(), limit) {
                return None;
            }
        }
        Some(Values { cells: entries, ..Values::default() })
    }

    /// The distinct strings of `values`, if there are at most `limit`.
    pub fn text(&mut self, values: &Values, limit: usize) -> Option<Values> {
        let Indexer { indices, direct, .. } = self;
        let (mut entries, mut interner, mut codes) =
            (Strings::new(), Interner::default(), Vec::new());
        indices.resize_for_overwrite(values.cells.len());
        for (run, strings) in &values.runs {
            // Where codes repeat, the text of each is looked up once.
            let is_direct = strings.count() <= run.len();
            direct.clear();
            direct.resize(if is_direct { strings.count() } else { 0 }, UNSEEN);
            let mut start = run.start;
            while start < run.end {
                let end = run.end.min((start + 1).next_multiple_of(SAMPLE));
                let (cells, indices) = (&values.cells[start..end], &mut indices[start..end]);
                if is_direct {
                    look_up(direct, 0, cells, indices, |code| {
                        let mut code = [code];
                        interner.intern_all(&mut entries, strings, &mut code);
                        code[0] as u32
                    });
                } else {
                    cells.clone_into(&mut codes);
                    interner.intern_all(&mut entries, strings, &mut codes);
                    indices.iter_mut().zip(&codes).for_each(|(index, &code)| *index = code as u32);
                }
                if is_hopeless(entries.count() - 1, end, limit) {
                    return None;
                }
                start = end;
            }
        }
        // Every list starts with the empty string, which is an entry only if it is used.
        let first = usize::from(!indices.contains(&0));
        indices.iter_mut().for_each(|index| *index -= first as u32);
        let mut cells = Buffer::new();
        cells.extend_with(entries.count() - first, |at| (first + at) as i64);
        Some(Values {
            runs: vec![(0..cells.len(), Arc::new(entries))],
            cells,
            nulls: Buffer::new(),
        })
    }
}

/// Sets `indices` from `table`, which starts at the cell `min`. `add` gives those that it lacks.
#[inline]
fn look_up(
    table: &mut [u32],
    min: i64,
    cells: &[i64],
    indices: &mut [u32],
    mut add: impl FnMut(i64) -> u32,
) {
    for (index, &cell) in indices.iter_mut().zip(cells) {
        let slot = &mut table[(cell - min) as usize];
        if *slot == UNSEEN {
            *slot = add(cell);
        }
        *index = *slot;
    }
}

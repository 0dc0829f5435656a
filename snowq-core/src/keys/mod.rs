//! Turns the key columns of a row into one value that can be hashed, compared or used as an index.
//!
//! Keys whose ranges are known to be small are packed into one integer. Others become bytes.

mod bytes;
mod layout;
mod packed;
mod partition;

mod table;

pub(crate) use bytes::ByteKeys;
pub(crate) use layout::KeyLayout;
pub(crate) use partition::Partitioner;

pub(crate) use table::KeyTable;

use std::hash::Hash;
use std::ops::Range;

use crate::data::Column;
use crate::spill::{Decoder, Encoder};

/// A list of keys in one encoding. Two keys are equal when their rows belong to one group.
pub(crate) trait Keys: Default + Send + Sync + 'static {
    type Key<'a>: Copy + Eq + Hash;

    /// About how many times the memory of a packed key one of these takes.
    const WEIGHT: usize = 1;

    fn count(&self) -> usize;
    fn key(&self, at: usize) -> Self::Key<'_>;
    fn is(&self, at: usize, key: Self::Key<'_>) -> bool;
    fn add(&mut self, key: Self::Key<'_>);
    fn remove_all(&mut self);

    /// The bytes that are held.
    fn size(&self) -> usize;

    /// Writes the keys at `rows`, for [`read`](Self::read).
    fn write(&self, rows: &[u32], out: &mut Encoder<'_>);

    /// Becomes the keys that were written.
    fn read(&mut self, from: &mut Decoder<'_>);

    /// Makes room for this many more keys, of the size of those in `like`.
    fn make_room(&mut self, keys: usize, like: &Self);

    /// Asks the CPU for the key at `place`, which need not exist. A key that is found through an
    /// offset takes two calls, some time apart.
    fn prefetch(&self, place: u32, is_second_call: bool);

    /// Whether `key` is at `place`, or nothing is.
    #[inline(always)]
    fn is_unless_absent(&self, place: u32, key: Self::Key<'_>) -> bool {
        place as usize >= self.count() || self.is(place as usize, key)
    }

    /// Appends the keys of `from` at `rows`.
    fn add_from(&mut self, from: &Self, rows: &[u32]) {
        rows.iter().for_each(|&row| self.add(from.key(row as usize)));
    }

    /// Appends the key of each of the first `len` rows of `columns`, whose Doubles are in working form.
    fn encode(&mut self, layout: &KeyLayout, columns: &[&Column], len: usize);

    /// Offers each key of `from` in `range` as the next of this list, and keeps it if `decide` says
    /// that it is new. `decide` is given the key's word of `words` and a test of whether a place
    /// holds that key, which may be asked of place 0 at any time; it gives the word's new value too.
    fn offer(
        &mut self,
        from: &Self,
        range: Range<usize>,
        words: &mut [u32],
        mut decide: impl FnMut(u32, &dyn Fn(u32) -> bool) -> (u32, bool),
    ) {
        for (word, key) in words.iter_mut().zip(range.map(|at| from.key(at))) {
            let is_new;
            (*word, is_new) = decide(*word, &|id| self.count() > 0 && self.is(id as usize, key));
            if is_new {
                self.add(key);
            }
        }
    }

    /// Overwrites `out` with the columns of the keys in `range`.
    fn decode(&self, layout: &KeyLayout, range: Range<usize>, out: &mut [Column]);
}

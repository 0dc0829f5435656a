//! Turns the key columns of a row into one value that can be hashed, compared or used as an index.
//!
//! Keys whose ranges are known to be small are packed into one integer. Others become bytes.

mod bytes;
mod layout;
mod packed;
mod partition;
mod reader;
mod table;

pub(crate) use bytes::ByteKeys;
pub(crate) use layout::{KeyColumn, KeyLayout};
pub(crate) use partition::Partitioner;
pub(crate) use reader::KeyReader;
pub(crate) use table::KeyTable;

use std::hash::Hash;
use std::ops::Range;

use crate::data::Column;

/// A list of keys in one encoding. Two keys are equal when their rows belong to one group.
pub(crate) trait Keys: Default + Send + Sync + 'static {
    type Key<'a>: Copy + Eq + Hash;

    fn count(&self) -> usize;
    fn key(&self, at: usize) -> Self::Key<'_>;
    fn is(&self, at: usize, key: Self::Key<'_>) -> bool;
    fn add(&mut self, key: Self::Key<'_>);
    fn remove_all(&mut self);
    fn make_room(&mut self, keys: usize);

    /// Appends the keys of `from` at `rows`.
    fn add_from(&mut self, from: &Self, rows: &[u32]) {
        rows.iter().for_each(|&row| self.add(from.key(row as usize)));
    }

    /// Appends the key of each of the `len` rows of `columns`. `scratch` is memory to reuse.
    fn encode(
        &mut self,
        layout: &KeyLayout,
        columns: &[KeyColumn<'_>],
        len: usize,
        scratch: &mut Vec<Column>,
    );

    /// Overwrites `out` with the columns of the keys in `range`.
    fn decode(&self, layout: &KeyLayout, range: Range<usize>, out: &mut [Column]);
}

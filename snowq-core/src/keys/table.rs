//! Numbers distinct keys in the order in which they first appear.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;

use super::Keys;
use crate::data::Buffer;

/// The distinct keys so far. The index is seeded at random, which their order does not show.
#[derive(Default)]
pub(crate) struct KeyTable<K> {
    pub keys: K,
    index: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

impl<K: Keys> KeyTable<K> {
    /// Sets `ids` to the number of each key of `from` in `range`, adding those that are new.
    pub fn number(&mut self, from: &K, range: Range<usize>, ids: &mut Buffer<u32>) {
        let KeyTable { keys, index, hasher } = self;
        ids.clear();
        ids.extend_with(range.len(), |at| {
            let key = from.key(range.start + at);
            let hash = hasher.hash_one(key);
            if let Some(&id) = index.find(hash, |&id| keys.is(id as usize, key)) {
                return id;
            }
            let id = keys.count() as u32;
            keys.add(key);
            index.insert_unique(hash, id, |&id| hasher.hash_one(keys.key(id as usize)));
            id
        });
    }

    /// Forgets every key and keeps the memory.
    pub fn clear(&mut self) {
        self.keys.remove_all();
        self.index.clear();
    }
}

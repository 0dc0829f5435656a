//! Numbers distinct keys in the order in which they first appear.
//!
//! The index is open addressing at a low load, so that nearly every key is settled by its first
//! slot, with no branch on whether it is new. On partitions of 8,000 sparse keys that takes about a
//! third of the time of a SwissTable, whose branches mispredict.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;
use std::ops::Range;

use super::Keys;
use crate::Result;
use crate::data::Buffer;
use crate::stop::Stop;

/// The index has at least this many slots for each key.
const SLOTS_PER_KEY: usize = 4;
const EMPTY: u32 = u32::MAX;

/// The distinct keys so far. The index is seeded at random, which their order does not show.
#[derive(Default)]
pub(crate) struct KeyTable<K> {
    pub keys: K,
    /// The number of a key, or `EMPTY`. There are a power of two, and a spare one at the end.
    slots: Buffer<u32>,
    hasher: crate::hash::Fast,
}

impl<K: Keys> KeyTable<K> {
    /// Sets `ids` to the number of each key of `from` in `range`, adding those that are new.
    pub fn number(&mut self, from: &K, range: Range<usize>, ids: &mut Buffer<u32>) {
        Stop::never(|stop| self.make_room(range.len(), stop));
        let (slots, hasher) = (&mut self.slots[..], &self.hasher);
        let last = slots.len().wrapping_sub(2);
        ids.clear();
        ids.extend_with(range.len(), |at| {
            (spread(hasher, from.key(range.start + at)) & last) as u32
        });
        if slots.len() > 1 << 15 {
            ids.iter().for_each(|&slot| crate::simd::prefetch(slots, slot as usize));
        }
        let mut next = self.keys.count() as u32;
        self.keys.offer(
            from,
            range,
            ids,
            #[inline(always)]
            |slot, is_same| {
                let mut slot = slot as usize;
                loop {
                    let is_new = slots[slot] == EMPTY;
                    if is_new | is_same(select_unpredictable(is_new, 0, slots[slot])) {
                        let id = select_unpredictable(is_new, next, slots[slot]);
                        // Storing to a slot that the next rows load would stall them.
                        slots[select_unpredictable(is_new, slot, last + 1)] = id;
                        next += u32::from(is_new);
                        return (id, is_new);
                    }
                    slot = (slot + 1) & last;
                }
            },
        );
    }

    /// Makes the index ready for `more` keys. After an error the table is of no use.
    #[inline]
    pub fn make_room(&mut self, more: usize, stop: &Stop) -> Result<()> {
        let needed = (self.keys.count() + more) * SLOTS_PER_KEY;
        if needed >= self.slots.len() {
            self.grow(needed.next_power_of_two(), stop)
        } else {
            Ok(())
        }
    }

    fn grow(&mut self, slots: usize, stop: &Stop) -> Result<()> {
        self.slots.clear();
        stop.extend(&mut self.slots, slots + 1, |_| EMPTY)?;
        for ids in stop.steps(0..self.keys.count()) {
            for id in ids? {
                let mut slot = spread(&self.hasher, self.keys.key(id)) % slots;
                while self.slots[slot] != EMPTY {
                    slot = (slot + 1) % slots;
                }
                self.slots[slot] = id as u32;
            }
        }
        Ok(())
    }

    /// The bytes that are held.
    pub fn size(&self) -> usize {
        self.keys.size() + size_of_val(&*self.slots)
    }

    /// Forgets every key and keeps the memory.
    pub fn clear(&mut self) {
        self.keys.remove_all();
        self.slots.fill(EMPTY);
    }
}

/// A hash whose low bits are fit for linear probing, even if the keys are a plain sequence.
#[inline(always)]
pub(crate) fn spread(hasher: &impl BuildHasher, key: impl std::hash::Hash) -> usize {
    (hasher.hash_one(key).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize
}

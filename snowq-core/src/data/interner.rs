//! Gives equal text the same code.
//!
//! The table is its own because a lookup must be split in steps: a batch's slots are prefetched,
//! then compared without a branch, and only the few strings that are not at home are searched for.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;
use std::ops::Range;

use memchr::memchr_iter;

use super::{Buffer, Strings};
use crate::Result;
use crate::hash;
use crate::simd::prefetch;
use crate::stop::Stop;

/// The strings that are looked up together.
const GROUP: usize = 128;
/// Up to this many slots a table is kept nearly empty, so that few strings are away from home.
const SPARSE_SLOTS: usize = 1 << 16;
/// The part of a slot's last word that belongs to its key. The rest is its code.
const KEY_BITS: u64 = u32::MAX as u64;

/// An index over [`Strings`] that gives equal text the same code.
#[derive(Clone, Debug, Default)]
pub struct Interner {
    narrow: Table<2>,
    /// Takes over when the longest string first needs it, unless it is too long for this as well.
    wide: Option<Table<4>>,
    longest: usize,
}

impl Interner {
    /// Grows a large table ahead of `more` strings, which would otherwise be done in one long step.
    pub(super) fn expect(&mut self, strings: &Strings, more: usize, stop: &Stop) -> Result<()> {
        let count = strings.count() + more;
        match &mut self.wide {
            _ if strings.count() < Stop::STEP => Ok(()),
            Some(wide) => wide.grow(count, stop),
            None => self.narrow.grow(count, stop),
        }
    }

    /// Replaces each of `codes`, which point into `from`, by the code of its text in `strings`,
    /// which gains the text if it is new.
    ///
    /// `strings` must be the same list at each call, with fewer than 2^32 codes.
    pub fn intern_all(&mut self, strings: &mut Strings, from: &Strings, codes: &mut [i64]) {
        for codes in codes.chunks_mut(GROUP) {
            if let Some(wide) = &mut self.wide {
                wide.intern(strings, from, codes);
                continue;
            }
            self.longest = self.longest.max(self.narrow.intern(strings, from, codes));
            if (Table::<2>::ROOM + 1..=Table::<4>::ROOM).contains(&self.longest) {
                (self.narrow, self.wide) = (Table::default(), Some(Table::of(strings)));
            }
        }
    }
}

/// Slots of `N` words, probed in a line.
///
/// A key is the inverted bytes of a string, then zeros. UTF-8 has no 0xff, so that needs no length,
/// and a free slot is the empty string with its code. A longer string's key is a zero byte and then
/// its hash.
#[derive(Clone, Debug)]
struct Table<const N: usize> {
    /// A power of two of them, at least half free.
    slots: Buffer<[u64; N]>,
    hasher: hash::Fast,
    seeds: [u64; N],
}

impl<const N: usize> Default for Table<N> {
    fn default() -> Self {
        let hasher = hash::Fast::default();
        let seeds = std::array::from_fn(|at| hasher.hash_one(at));
        Table { slots: Buffer::filled(16, [0; N]), hasher, seeds }
    }
}

impl<const N: usize> Table<N> {
    /// The longest string that a key holds.
    const ROOM: usize = 8 * N - 4;

    /// The table of `strings`, which are distinct.
    fn of(strings: &Strings) -> Self {
        let mut table = Table::default();
        table.make_room(strings.count());
        for (text, code) in strings.iter().zip(0..).skip(1) {
            let mut slot = table.key(text);
            slot[N - 1] |= code << 32;
            table.place(slot);
        }
        table
    }

    /// The key of the string at `span` of `bytes`, if it is short and not at their very end.
    #[inline(always)]
    fn usual_key(bytes: &[u8], span: Range<usize>) -> Option<[u64; N]> {
        static KEEP: [[u8; 32]; 2] = [[0xff; 32], [0; 32]];
        let len = Some(span.end.wrapping_sub(span.start)).filter(|&len| len <= Self::ROOM)?;
        let start = span.start;
        let words = bytes.get(start..start.wrapping_add(8 * N))?.as_chunks().0;
        let masks = KEEP.as_flattened()[32 - len..].as_chunks().0;
        Some(std::array::from_fn(|at| {
            !u64::from_le_bytes(words[at]) & u64::from_le_bytes(masks[at])
        }))
    }

    /// The key of any string.
    #[inline(never)]
    fn key(&self, text: &str) -> [u64; N] {
        let mut key = [0; N];
        if text.len() > Self::ROOM {
            key[0] = (self.hasher.hash_one(text) | 1) << 8;
            return key;
        }
        for (at, byte) in text.bytes().enumerate() {
            key[at / 8] |= u64::from(!byte) << (at % 8 * 8);
        }
        key
    }

    #[inline(always)]
    fn hash(&self, key: &[u64; N]) -> u64 {
        let mix = |at: usize| {
            let product =
                u128::from(key[at] ^ self.seeds[at]) * u128::from(key[at + 1] ^ self.seeds[at + 1]);
            product as u64 ^ (product >> 64) as u64
        };
        let add = |all: u64, at| (all ^ mix(2 * at)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        hash::finish((0..N / 2).fold(0, add))
    }

    /// Where the search for a key with this hash starts.
    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.slots.len() as u128) >> 64) as usize
    }

    #[inline(always)]
    fn holds(slot: &[u64; N], key: &[u64; N]) -> bool {
        let front = (0..N - 1).fold(0, |differing, at| differing | slot[at] ^ key[at]);
        front | (slot[N - 1] ^ key[N - 1]) & KEY_BITS == 0
    }

    /// Whether a slot or a key that is not free is that of a long string.
    #[inline(always)]
    fn is_hashed(key: &[u64; N]) -> bool {
        key[0] & 0x1ff == 0x100
    }

    /// Interns at most [`GROUP`] strings, and gives the length of the longest that is not at home.
    #[inline(never)]
    fn intern(&mut self, strings: &mut Strings, from: &Strings, codes: &mut [i64]) -> usize {
        self.make_room(strings.count() + codes.len());
        let (mut keys, mut homes, mut is_away) = ([[0; N]; GROUP], [0; GROUP], [0; GROUP]);
        let len = codes.len();
        self.read_keys(from, codes, &mut keys);
        self.find_homes(&keys[..len], &mut homes);
        self.look_at_home(&keys, &homes, codes, &mut is_away);
        let mut longest = 0;
        for at in memchr_iter(1, &is_away[..len]) {
            let text = from.get(codes[at]);
            longest = longest.max(text.len());
            codes[at] = self.search(strings, text, &keys[at], homes[at]);
        }
        longest
    }

    #[inline(never)]
    fn read_keys(&self, from: &Strings, codes: &[i64], keys: &mut [[u64; N]]) {
        let (bytes, span) = (from.bytes(), from.span_by_code());
        for (key, &code) in keys.iter_mut().zip(codes) {
            match Self::usual_key(bytes, span(code)) {
                Some(usual) => *key = usual,
                None => *key = self.key(from.get(code)),
            }
        }
    }

    #[inline(never)]
    fn find_homes(&self, keys: &[[u64; N]], homes: &mut [usize]) {
        for (home, key) in homes.iter_mut().zip(keys) {
            *home = self.home(self.hash(key));
            prefetch(&self.slots, *home);
        }
    }

    /// Replaces the codes of the short strings that are at home, and sets `is_away` for the others.
    #[inline(never)]
    fn look_at_home(
        &self,
        keys: &[[u64; N]],
        homes: &[usize],
        codes: &mut [i64],
        is_away: &mut [u8],
    ) {
        for (((code, is_away), key), &home) in codes.iter_mut().zip(is_away).zip(keys).zip(homes) {
            let slot = &self.slots[home];
            let is_here = Self::holds(slot, key) & !Self::is_hashed(key);
            *code = select_unpredictable(is_here, (slot[N - 1] >> 32) as i64, *code);
            *is_away = u8::from(!is_here);
        }
    }

    /// The code of `text`, which is added if it is new.
    #[inline(always)]
    fn search(&mut self, strings: &mut Strings, text: &str, key: &[u64; N], mut at: usize) -> i64 {
        let last = self.slots.len() - 1;
        loop {
            let slot = &mut self.slots[at];
            let code = (slot[N - 1] >> 32) as i64;
            if Self::holds(slot, key) && (!Self::is_hashed(key) || strings.get(code) == text) {
                return code;
            }
            if code == 0 {
                let code = strings.push(text);
                *slot = *key;
                slot[N - 1] |= (code as u64) << 32;
                return code;
            }
            at = (at + 1) & last;
        }
    }

    /// Adds a slot whose string is not here.
    #[inline(always)]
    fn place(&mut self, slot: [u64; N]) {
        let mut key = slot;
        key[N - 1] &= KEY_BITS;
        let mut at = self.home(self.hash(&key));
        while self.slots[at][0] != 0 {
            at = (at + 1) & (self.slots.len() - 1);
        }
        self.slots[at] = slot;
    }

    fn slots_for(count: usize) -> usize {
        (8 * count).min(SPARSE_SLOTS).max(2 * count)
    }

    #[inline]
    fn make_room(&mut self, count: usize) {
        if self.slots.len() < Self::slots_for(count) {
            Stop::never(|stop| self.grow(count, stop));
        }
    }

    /// After an error the table is of no use.
    fn grow(&mut self, count: usize, stop: &Stop) -> Result<()> {
        let wanted = Self::slots_for(count);
        if self.slots.len() >= wanted {
            return Ok(());
        }
        let old =
            std::mem::replace(&mut self.slots, stop.filled(wanted.next_power_of_two(), [0; N])?);
        stop.in_steps(old.len(), |step| {
            old[step].iter().filter(|slot| slot[0] != 0).for_each(|&slot| self.place(slot))
        })
    }
}

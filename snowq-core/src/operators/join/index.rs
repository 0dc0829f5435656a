//! Gives each distinct key of the build side an id, and finds the id of a probe row's key.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Result;
use crate::data::{Buffer, Column};
use crate::exec::ExecutionContext;
use crate::keys::{ByteKeys, KeyLayout, Keys};
use crate::simd::{self, prefetch, vectorize};
use crate::stop::Stop;

/// The id of a key that the build side does not have.
pub(super) const NONE: u32 = u32::MAX;
/// The keys whose cache misses overlap.
const AHEAD: usize = 16;
/// The slots that are tested together, with no branch. Few searches go past them.
const BUCKET: usize = 4;
/// The rows that one thread inserts at a time.
const JOB_ROWS: usize = 1 << 15;

/// One worker's handle on the index.
pub(super) trait Index: Send + Sync {
    /// Sets `ids` to the id of each of the first `len` rows of `columns`. That of a row that does
    /// not fit the layout is arbitrary.
    fn find(&mut self, layout: &KeyLayout, columns: &[&Column], len: usize, ids: &mut Buffer<u32>);

    fn fork(&self) -> Box<dyn Index>;
}

/// An index, a number above all of its ids, and the id of each build row.
pub(super) struct Indexed(pub Box<dyn Index>, pub usize, pub Buffer<u32>);

/// Indexes those of the `len` rows of `columns` that `valid` has. `budget` is the words of a bitmap
/// that are worth clearing.
pub(super) fn new(
    ctx: &ExecutionContext,
    layout: &KeyLayout,
    columns: &[&Column],
    valid: &[u64],
    len: usize,
    budget: usize,
) -> Result<Indexed> {
    let stop = ctx.stop();
    match (layout.slots(), layout.bits()) {
        (Some(slots), _) if slots / 64 <= budget => {
            Ranked::index(encoded(layout, columns, len, stop)?, valid, slots, stop)
        }
        (_, Some(..=64)) => {
            Hashed::<Buffer<i64>>::index(ctx, encoded(layout, columns, len, stop)?, valid)
        }
        (_, Some(..=128)) => {
            Hashed::<Buffer<u128>>::index(ctx, encoded(layout, columns, len, stop)?, valid)
        }
        _ => Hashed::<ByteKeys>::index(ctx, encoded(layout, columns, len, stop)?, valid),
    }
}

fn encoded<K: Keys>(layout: &KeyLayout, columns: &[&Column], len: usize, stop: &Stop) -> Result<K> {
    let mut first = K::default();
    first.encode(layout, columns, len.min(Stop::STEP));
    if len <= Stop::STEP {
        return Ok(first);
    }
    let mut keys = K::default();
    stop.in_steps(len, |rows| {
        let parts = Vec::from_iter(columns.iter().map(|column| column.slice(rows.clone())));
        keys.make_room(len - rows.start, &first);
        keys.encode(layout, &Vec::from_iter(&parts), rows.len());
    })?;
    Ok(keys)
}

/// For keys in a small range: a bit for each, and a key's id is the number of set bits before it.
#[derive(Clone)]
struct Ranked {
    /// 32 bits, below the number of set bits in earlier words. The last word has none.
    words: Arc<Buffer<u64>>,
}

impl Ranked {
    fn index(mut keys: Buffer<u32>, valid: &[u64], slots: usize, stop: &Stop) -> Result<Indexed> {
        let mut words = stop.filled(slots / 32 + 2, 0u64)?;
        stop.in_steps(keys.len(), |rows| {
            let (valid, keys) = (&valid[rows.start / 64..rows.end.div_ceil(64)], &keys[rows]);
            simd::each_one(valid, |row| words[keys[row] as usize / 32] |= 1 << (keys[row] % 32));
        })?;
        let count = vectorize(
            #[inline(always)]
            || {
                let mut count = 0;
                for word in words.iter_mut() {
                    (*word, count) = (*word | count << 32, count + u64::from(word.count_ones()));
                }
                count
            },
        );
        let index = Ranked { words: Arc::new(words) };
        stop.in_steps(keys.len(), |rows| index.rank(&mut keys[rows]))?;
        clear_invalid(&mut keys, valid);
        Ok(Indexed(Box::new(index), count as usize, keys))
    }

    fn rank(&self, keys: &mut [u32]) {
        let words = &self.words[..];
        let Some(last) = words.len().checked_sub(1) else { return };
        vectorize(
            #[inline(always)]
            move || {
                for key in keys {
                    let word = words[last.min(*key as usize / 32)];
                    let upto = (word as u32) << (31 - *key % 32);
                    let id = ((word >> 32) as u32 + upto.count_ones()).wrapping_sub(1);
                    *key = id | !((upto as i32 >> 31) as u32);
                }
            },
        );
    }
}

impl Index for Ranked {
    fn find(&mut self, layout: &KeyLayout, columns: &[&Column], len: usize, ids: &mut Buffer<u32>) {
        ids.clear();
        ids.encode(layout, columns, len);
        self.rank(ids);
    }

    fn fork(&self) -> Box<dyn Index> {
        Box::new(self.clone())
    }
}

/// Sets the id of each row that `valid` lacks to [`NONE`].
pub(super) fn clear_invalid(ids: &mut [u32], valid: &[u64]) {
    for (ids, &word) in ids.chunks_mut(64).zip(valid).filter(|(_, word)| **word != u64::MAX) {
        for (at, id) in ids.iter_mut().enumerate() {
            *id |= ((word >> at) as u32 & 1).wrapping_sub(1);
        }
    }
}

/// For other keys: open addressing, and a key's id is one of the rows that have it.
struct Hashed<K> {
    table: Arc<Table<K>>,
    probes: K,
}

struct Table<K> {
    keys: K,
    /// 0, or 32 bits of a key's hash above its id. The length is a power of two.
    slots: Buffer<u64>,
    hasher: crate::hash::Mixed,
}

/// The bits of a hash that a slot keeps. The top one is set, so that the slot is not 0.
#[inline(always)]
fn tag(hash: u64) -> u64 {
    hash >> 32 | 1 << 31
}

/// The first slot of the bucket in which the search for a key starts.
#[inline(always)]
fn home(hash: u64, slots: usize) -> usize {
    hash as usize & (slots - 1) & !(BUCKET - 1)
}

/// Calls `visit` with each of the `len` keys from `start`, by its place among them, and its hash.
/// Each one's bucket has been asked of the memory some keys earlier.
#[inline(always)]
fn each_hash<K: Keys, S>(
    (keys, start, len): (&K, usize, usize),
    hasher: &impl BuildHasher,
    slots: &[S],
    mut visit: impl FnMut(usize, u64),
) {
    let mut hashes = [0; AHEAD];
    for at in 0..len + AHEAD {
        if at >= AHEAD {
            visit(at - AHEAD, hashes[at % AHEAD]);
        }
        if at < len {
            hashes[at % AHEAD] = hasher.hash_one(keys.key(start + at));
            prefetch(slots, home(hashes[at % AHEAD], slots.len()));
        }
    }
}

impl<K: Keys> Hashed<K> {
    fn index(ctx: &ExecutionContext, keys: K, valid: &[u64]) -> Result<Indexed> {
        let (len, hasher) = (keys.count(), crate::hash::Mixed::default());
        // A table that fits the cache anyway can afford to be emptier, and so to collide less.
        let mut slots = ctx
            .stop()
            .filled((2 * len).max((8 * len).min(1 << 15)).max(BUCKET).next_power_of_two(), 0u64)?;
        let mut ids = ctx.stop().filled(len, NONE)?;
        let shared = slots.as_atomic();
        ctx.try_map(ids.chunks_mut(JOB_ROWS).enumerate().collect(), |(job, ids)| {
            let start = job * JOB_ROWS;
            each_hash((&keys, start, ids.len()), &hasher, shared, |at, hash| {
                let row = start + at;
                if valid[row / 64] >> (row % 64) & 1 == 1 {
                    ids[at] = insert(shared, &keys, row, hash);
                }
            });
            Ok(())
        })?;
        let table = Arc::new(Table { keys, slots, hasher });
        Ok(Indexed(Box::new(Hashed { table, probes: K::default() }), len, ids))
    }
}

/// The id of the key of `row`, which is `row` itself unless another with that key came first.
#[inline(always)]
fn insert<K: Keys>(slots: &[AtomicU64], keys: &K, row: usize, hash: u64) -> u32 {
    let mut at = home(hash, slots.len());
    loop {
        let slot = &slots[at & (slots.len() - 1)];
        let held = match slot.load(Relaxed) {
            0 => slot.compare_exchange(0, tag(hash) << 32 | row as u64, Relaxed, Relaxed).err(),
            held => Some(held),
        };
        match held {
            None => return row as u32,
            Some(held)
                if held >> 32 == tag(hash) && keys.is(held as u32 as usize, keys.key(row)) =>
            {
                return held as u32;
            }
            Some(_) => at = at.wrapping_add(1),
        }
    }
}

impl<K: Keys> Table<K> {
    /// An id whose slot has the tag of `hash`, if there is one. It is nearly always the key's own.
    #[inline(always)]
    fn guess(&self, hash: u64) -> u32 {
        let mut at = home(hash, self.slots.len());
        loop {
            let bucket = &self.slots[at..at + BUCKET];
            let choose =
                |id, &held: &u64| select_unpredictable(held >> 32 == tag(hash), held as u32, id);
            let id = bucket.iter().fold(NONE, choose);
            if (id != NONE) | (bucket[BUCKET - 1] == 0) {
                return id;
            }
            at = (at + BUCKET) & (self.slots.len() - 1);
        }
    }

    #[cold]
    fn search(&self, key: K::Key<'_>) -> u32 {
        let home = home(self.hasher.hash_one(key), self.slots.len());
        let held =
            self.slots[home..].iter().chain(&self.slots[..home]).take_while(|&&held| held != 0);
        held.map(|&held| held as u32).find(|&id| self.keys.is(id as usize, key)).unwrap_or(NONE)
    }
}

impl<K: Keys> Index for Hashed<K> {
    fn find(&mut self, layout: &KeyLayout, columns: &[&Column], len: usize, ids: &mut Buffer<u32>) {
        let (table, probes) = (&*self.table, &mut self.probes);
        probes.remove_all();
        probes.encode(layout, columns, len);
        ids.resize(len, NONE);
        let (ids, probes) = (&mut ids[..], &*probes);
        each_hash(
            (probes, 0, len),
            &table.hasher,
            &table.slots,
            #[inline(always)]
            |at, hash| {
                ids[at] = table.guess(hash);
                table.keys.prefetch(ids[at], false);
            },
        );
        for at in 0..len {
            if let Some(&later) = ids.get(at + AHEAD) {
                table.keys.prefetch(later, true);
            }
            if !table.keys.is_unless_absent(ids[at], probes.key(at)) {
                ids[at] = table.search(probes.key(at));
            }
        }
    }

    fn fork(&self) -> Box<dyn Index> {
        Box::new(Hashed { table: Arc::clone(&self.table), probes: K::default() })
    }
}

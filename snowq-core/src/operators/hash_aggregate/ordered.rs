//! Aggregation by one key that never falls, so that each group is a run of rows. Nothing is hashed.
//!
//! Each morsel lists its own groups. Only a group that spans two morsels is merged.

use std::ops::Range;
use std::sync::Arc;

use super::{Accumulator, Grouping, Groups, Input};
use crate::Result;
use crate::data::{Batch, Buffer, Column};
use crate::exec::{ExecutionContext, Extent, Pipeline, Share, Slot};
use crate::kernels::{Operands, States};
use crate::keys::Keys;

/// The groups of one worker's morsels, end to end.
#[derive(Default)]
struct Store {
    keys: Buffer<i64>,
    states: States,
}

/// The groups of one morsel.
struct Piece {
    morsel: usize,
    store: usize,
    groups: Range<usize>,
}

struct Worker {
    input: Input,
    store: Store,
    pieces: Vec<Piece>,
    keys: Buffer<i64>,
    ids: Buffer<u32>,
    zeros: Buffer<u8>,
    /// The bytes that have been reserved for this worker.
    counted: usize,
}

impl Worker {
    /// Adds a batch to the morsel whose groups start at `first`.
    fn add(&mut self, grouping: &Grouping, batch: &Batch, first: usize) -> Result<()> {
        let Worker { input, store, keys, ids, zeros, .. } = self;
        keys.clear();
        let columns = input.read(batch, &grouping.layout, keys)?;
        let mut count = store.keys.len();
        let mut previous = store.keys[first..].last().copied().unwrap_or(!keys[0]);
        store.keys.extend_from_slice(keys);
        let (distinct, keys) = (&mut store.keys[..], &keys[..]);
        ids.clear();
        ids.extend_with(keys.len(), |row| {
            count += usize::from(keys[row] != previous);
            (previous, distinct[count - 1]) = (keys[row], keys[row]);
            (count - 1) as u32
        });
        store.keys.truncate(count);
        grouping.accumulator.grow(&mut store.states, count);
        grouping.accumulator.updater.update(
            &mut store.states,
            Some(ids),
            &Operands::new(&columns, ids.len(), zeros),
        );
        Ok(())
    }
}

/// Whether the groups would be a small part of the memory limit, however many the key allows.
pub(super) fn is_modest(ctx: &ExecutionContext, grouping: &Grouping, extent: Extent) -> bool {
    let groups = grouping.layout.slots().map_or(extent.rows, |slots| slots.min(extent.rows));
    ctx.is_modest(groups.saturating_mul((1 + grouping.accumulator.stride()) * size_of::<u64>()))
}

pub(super) fn drain(
    ctx: &ExecutionContext,
    slot: Slot,
    pipeline: &mut Pipeline<'_>,
    input: &Input,
    grouping: &Arc<Grouping>,
) -> Result<Box<dyn Groups>> {
    // Room that is never touched costs nothing, and growing would copy. But the system refuses one
    // allocation that is larger than its memory.
    let room = pipeline.extent().rows.min((1 << 26) / grouping.accumulator.stride());
    let new_worker = |at| {
        let (mut store, pieces, keys, ids, zeros): (Store, _, _, _, _) = Default::default();
        store.keys.reserve(room);
        store.states.reserve(room * grouping.accumulator.stride());
        (at, Worker { input: input.clone(), store, pieces, keys, ids, zeros, counted: 0 })
    };
    let mut workers = Vec::from_iter((0..pipeline.workers()).map(new_worker));
    pipeline.run(&mut workers, Share::Morsels, |(at, worker), task| {
        let first = worker.store.keys.len();
        while let Some(batch) = task.next_batch()? {
            let mut timer = ctx.timer(slot);
            worker.add(grouping, batch, first)?;
            grouping
                .memory
                .update(&mut worker.counted, worker.store.keys.size() + worker.store.states.size());
            grouping.memory.check()?;
            timer.count(batch.len(), 0);
        }
        worker.pieces.push(Piece {
            morsel: task.index,
            store: *at,
            groups: first..worker.store.keys.len(),
        });
        Ok(())
    })?;

    let _timer = ctx.timer(slot);
    let mut pieces =
        Vec::from_iter(workers.iter_mut().flat_map(|(_, worker)| worker.pieces.drain(..)));
    let mut stores = Vec::from_iter(workers.into_iter().map(|(_, worker)| worker.store));
    pieces.sort_unstable_by_key(|piece| piece.morsel);
    let pieces = stitch(&grouping.accumulator, &mut stores, pieces);
    let rows = pieces.iter().map(|piece| piece.groups.len()).sum();
    let shared = Arc::new(Shared { grouping: Arc::clone(grouping), stores, pieces, rows });
    Ok(Box::new(OrderedGroups { shared, store: 0, unread: 0..0, places: Buffer::new() }))
}

/// Merges each piece's first group into the last before it if they have one key, and drops the
/// pieces that are empty.
fn stitch(accumulator: &Accumulator, stores: &mut [Store], pieces: Vec<Piece>) -> Vec<Piece> {
    let (mut stitched, mut moved) = (Vec::<Piece>::new(), States::default());
    for mut piece in pieces.into_iter().filter(|piece| !piece.groups.is_empty()) {
        let first = piece.groups.start;
        if let Some(Piece { store, groups, .. }) = stitched.last()
            && stores[*store].keys[groups.end - 1] == stores[piece.store].keys[first]
        {
            moved.clear();
            accumulator.grow(&mut moved, 1);
            accumulator.merge(&mut moved, &[0], &stores[piece.store].states, &[first as u32]);
            accumulator.merge(&mut stores[*store].states, &[groups.end as u32 - 1], &moved, &[0]);
            piece.groups.start += 1;
        }
        stitched.extend(Some(piece).filter(|piece| !piece.groups.is_empty()));
    }
    stitched
}

struct Shared {
    grouping: Arc<Grouping>,
    stores: Vec<Store>,
    pieces: Vec<Piece>,
    rows: usize,
}

#[derive(Clone)]
struct OrderedGroups {
    shared: Arc<Shared>,
    store: usize,
    unread: Range<usize>,
    places: Buffer<u32>,
}

impl Groups for OrderedGroups {
    fn extent(&self) -> Extent {
        Extent::new(Some(self.shared.pieces.len()), self.shared.rows)
    }

    fn fork(&self) -> Box<dyn Groups> {
        Box::new(self.clone())
    }

    fn seek(&mut self, _: &ExecutionContext, morsel: usize) -> Result<()> {
        let piece = &self.shared.pieces[morsel];
        (self.store, self.unread) = (piece.store, piece.groups.clone());
        Ok(())
    }

    fn read(&mut self, limit: usize, keys: &mut [Column]) -> (&States, &[u32]) {
        let (range, store) = (
            super::take_places(&mut self.unread, limit, &mut self.places),
            &self.shared.stores[self.store],
        );
        store.keys.decode(&self.shared.grouping.layout, range, keys);
        (&store.states, &self.places)
    }
}

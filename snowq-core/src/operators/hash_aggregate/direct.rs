//! Aggregation in which the packed key is the group's place in an array. Nothing is hashed.
//!
//! The input is cut into tasks by its size alone. Each task fills an array of its own, and the
//! arrays merge along a fixed binary tree, so Doubles add up alike whoever ran each task.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::lists::{self, Lists};
use super::{Accumulator, Grouping, Groups, Input, SmallMoments};
use crate::Result;
use crate::data::{Batch, Buffer, Column};
use crate::exec::{ExecutionContext, Extent, Pipeline, Share, Slot};
use crate::kernels::{Operands, States};
use crate::keys::Keys;
use crate::simd;

/// An array of this many slots costs little to clear and merge, however small the input.
const FEW_SLOTS: usize = 1024;
/// An array of this many slots stays in the cache.
pub(super) const CACHED_SLOTS: usize = 1 << 14;
/// Past this many words, missing the cache at every row costs more than partitioning.
const MOST_WORDS: usize = 4 << 20;
/// The same for the slots by which the values of quantiles are sorted.
const MOST_LISTED_SLOTS: usize = 1 << 17;
/// A task has this many rows for each slot if it can, so that clearing and merging cost little.
const ROWS_PER_SLOT: usize = 400;
/// The slots in a morsel of the output.
const MORSEL_SLOTS: usize = 1 << 14;
/// The most that a listed value takes.
const LISTED_BYTES: usize = 12;

/// The length of the array, if this strategy suits.
pub(super) fn slots(ctx: &ExecutionContext, grouping: &Grouping, extent: Extent) -> Option<usize> {
    let most = if grouping.quantiles.lists().is_empty() { usize::MAX } else { MOST_LISTED_SLOTS };
    let slots = grouping.layout.slots().filter(|&slots| slots <= most)?;
    let rows_needed = match extent.morsels {
        None => usize::MAX,
        Some(2..) if grouping.accumulator.depends_on_order() => 8 * slots,
        Some(_) => slots,
    };
    let pays = extent.rows >= rows_needed && slots * grouping.accumulator.stride() <= MOST_WORDS;
    // Arrays wait to be merged, and each value that is listed has its group beside it.
    let arrays = 4 * slots * grouping.accumulator.stride() * size_of::<u64>();
    let lists = extent.rows.saturating_mul(LISTED_BYTES * grouping.quantiles.lists().len());
    let fits = |bytes| grouping.key_facts.is_empty() || ctx.is_modest(bytes);
    (slots <= FEW_SLOTS && (lists == 0 || fits(lists))
        || pays && fits(lists.saturating_add(arrays)))
    .then_some(slots)
}

struct Worker {
    input: Input,
    slots: Buffer<u32>,
    zeros: Buffer<u8>,
    left_out: Buffer<u64>,
    /// The array being filled, or else memory to reuse. While it is filled it has one spare slot,
    /// which takes the few rows of a batch that are not selected.
    states: States,
    /// The rows in the tally, and each slot's count of those that have left it.
    tallied: usize,
    rows: Buffer<u64>,
    small: Vec<SmallMoments>,
    lists: Lists,
    /// The bytes that have been reserved for this worker.
    counted: usize,
}

impl Worker {
    fn add(&mut self, grouping: &Grouping, batch: &mut Batch) -> Result<()> {
        let mut updater =
            grouping.small.as_ref().map_or(&grouping.accumulator.updater, |(_, rest)| rest);
        if let Some(tally) = &grouping.tally {
            self.tallied += batch.len();
            if self.tallied > tally.capacity() {
                self.states.pop();
                tally.empty(&mut self.states, &mut self.rows);
                grouping.accumulator.grow(&mut self.states, self.rows.len() + 1);
                self.tallied = batch.len();
            }
            updater = &tally.updater;
        }
        let (len, spare) = (batch.physical_len(), self.states.groups() as u32 - 1);
        if let Some(mask) =
            batch.selection().nearly_all(len).filter(|_| !grouping.key_facts.is_empty())
        {
            self.left_out.clear();
            self.left_out.extend_from_slice(mask);
            simd::invert(&mut self.left_out, len);
            let Worker { input, slots, zeros, states, left_out, small, lists, .. } = self;
            let add_all = |all: &Batch| {
                slots.clear();
                let columns = input.try_read(all, &grouping.layout, slots)?;
                simd::each_one(left_out, |row| slots[row] = spare);
                updater.update(states, Some(slots), &Operands::new(&columns, len, zeros));
                small.iter_mut().for_each(|small| small.add(states, slots, &columns));
                lists.add(Some(slots), &columns, &grouping.lists, 0..len);
                Some(())
            };
            if batch.unselected(add_all).is_some() {
                return Ok(());
            }
        }
        self.slots.clear();
        let columns = self.input.read(batch, &grouping.layout, &mut self.slots)?;
        let operands = Operands::new(&columns, batch.len(), &mut self.zeros);
        let groups = (!grouping.key_facts.is_empty()).then_some(&self.slots[..]);
        updater.update(&mut self.states, groups, &operands);
        self.small.iter_mut().for_each(|small| small.add(&mut self.states, &self.slots, &columns));
        self.lists.add(groups, &columns, &grouping.lists, 0..batch.len());
        Ok(())
    }

    fn take_states(&mut self, grouping: &Grouping) -> States {
        self.states.pop();
        self.small.iter_mut().for_each(|small| small.finish(&mut self.states));
        if let Some(tally) = &grouping.tally {
            tally.finish(&mut self.states, &mut self.rows);
            self.tallied = 0;
        }
        std::mem::take(&mut self.states)
    }
}

pub(super) fn drain(
    ctx: &ExecutionContext,
    slot: Slot,
    pipeline: &mut Pipeline<'_>,
    input: &Input,
    grouping: &Arc<Grouping>,
) -> Result<Box<dyn Groups>> {
    let Grouping { layout, accumulator, memory, .. } = &**grouping;
    let (slots, extent) = (layout.slots().unwrap_or(1), pipeline.extent());
    let in_order = accumulator.depends_on_order();
    let (share, workers) = if in_order {
        let tasks = (extent.rows / (ROWS_PER_SLOT * slots)).max(4).next_multiple_of(4);
        (Share::Tasks(tasks), pipeline.workers())
    } else {
        // In any order, a worker keeps one array for all its tasks.
        (Share::Morsels, pipeline.workers().min(2.max(extent.rows / slots)))
    };
    let new_worker = |_| Worker {
        input: input.clone(),
        slots: Buffer::new(),
        zeros: Buffer::new(),
        states: States::default(),
        tallied: 0,
        left_out: Buffer::new(),
        rows: Buffer::new(),
        small: grouping.small.as_ref().map_or(Vec::new(), |(small, _)| small.clone()),
        lists: Lists::new(extent.rows, slots + 1),
        counted: 0,
    };
    // Fewer workers give the same result, and each has an array.
    let array = slots * accumulator.stride() * size_of::<u64>();
    let workers = (2..=workers).rfind(|&count| ctx.is_modest(count * array / 2)).unwrap_or(1);
    let mut workers: Vec<Worker> = (0..workers).map(new_worker).collect();
    let tree = MergeTree { accumulator, waiting: Mutex::default() };

    pipeline.run(&mut workers, share, |worker, task| {
        let timer = ctx.timer(slot);
        accumulator.grow(&mut worker.states, slots + 1);
        drop(timer);
        while let Some(batch) = task.next_batch()? {
            let mut timer = ctx.timer(slot);
            worker.add(grouping, batch)?;
            let held = worker.states.size() * (1 + usize::from(in_order)) + worker.lists.size();
            memory.update(&mut worker.counted, held);
            memory.check()?;
            timer.count(batch.len(), 0);
        }
        if in_order {
            let _timer = ctx.timer(slot);
            worker.states = tree.add(task.index, worker.take_states(grouping));
        }
        Ok(())
    })?;

    let _timer = ctx.timer(slot);
    let waiting = tree.waiting.into_inner().unwrap_or_else(PoisonError::into_inner).into_values();
    let mut rest = waiting
        .chain(workers.iter_mut().map(|worker| worker.take_states(grouping)))
        .filter(|s| s.groups() > 0);
    let mut states = rest.next().unwrap_or_default();
    accumulator.grow(&mut states, slots);
    rest.try_for_each(|later| ctx.check().map(|()| merge_all(accumulator, &mut states, &later)))?;
    let lists = Vec::from_iter(workers.into_iter().map(|worker| worker.lists));
    lists.iter().try_for_each(|lists| lists::check_len(lists.len()))?;
    states.quantiles = grouping.quantiles.find(ctx, &lists, slots)?;
    memory.set(states.size());
    let (grouping, states) = (Arc::clone(grouping), Arc::new(states));
    Ok(Box::new(DirectGroups { grouping, states, slots: 0..0, occupied: Buffer::new() }))
}

fn merge_all(accumulator: &Accumulator, states: &mut States, later: &States) {
    let mut groups = Buffer::new();
    for start in (0..later.groups()).step_by(1024) {
        groups.clear();
        groups.extend_with(1024.min(later.groups() - start), |at| (start + at) as u32);
        accumulator.merge(states, &groups, later, &groups);
    }
}

/// Merges each task's array with its sibling's. Whoever finishes second does it, so nobody waits.
struct MergeTree<'a> {
    accumulator: &'a Accumulator,
    /// By the first task that they cover, and how many.
    waiting: Mutex<BTreeMap<(usize, usize), States>>,
}

impl MergeTree<'_> {
    /// Takes a task's array, and gives back an empty one, with memory if any came free.
    fn add(&self, task: usize, mut states: States) -> States {
        let (mut first, mut count, mut spare) = (task, 1, States::default());
        loop {
            let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
            let Some(mut other) = waiting.remove(&(first ^ count, count)) else {
                waiting.insert((first, count), states);
                spare.clear();
                return spare;
            };
            drop(waiting);
            if first & count != 0 {
                std::mem::swap(&mut states, &mut other);
            }
            merge_all(self.accumulator, &mut states, &other);
            (first, count, spare) = (first & !count, 2 * count, other);
        }
    }
}

/// Gives the occupied slots in the order of their keys.
#[derive(Clone)]
struct DirectGroups {
    grouping: Arc<Grouping>,
    states: Arc<States>,
    slots: Range<usize>,
    occupied: Buffer<u32>,
}

impl Groups for DirectGroups {
    fn extent(&self) -> Extent {
        let rows = self.states.groups();
        Extent::new(Some(rows.div_ceil(MORSEL_SLOTS)), rows)
    }

    fn fork(&self) -> Box<dyn Groups> {
        Box::new(self.clone())
    }

    fn seek(&mut self, _: &ExecutionContext, morsel: usize) -> Result<()> {
        self.slots = morsel * MORSEL_SLOTS..self.states.groups().min((morsel + 1) * MORSEL_SLOTS);
        Ok(())
    }

    fn read(&mut self, limit: usize, keys: &mut [Column]) -> (&States, &[u32]) {
        // The first word of a state counts its rows. With no keys, even no rows are a group.
        let is_group = |slot: &usize| self.states.word(*slot, 0) > 0 || keys.is_empty();
        self.occupied.clear();
        self.slots
            .by_ref()
            .filter(is_group)
            .take(limit)
            .for_each(|slot| self.occupied.push(slot as u32));
        self.occupied.decode(&self.grouping.layout, 0..self.occupied.len(), keys);
        (&self.states, &self.occupied)
    }
}

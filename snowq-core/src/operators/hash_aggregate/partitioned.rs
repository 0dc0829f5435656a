//! Aggregation by hashing, one cache-sized partition at a time.
//!
//! Each morsel becomes runs that are sorted by partition: of partial states if its keys repeat, else
//! of its rows as they are. A partition is folded from every run in the order of the input. Once the
//! runs outgrow the groups several times over they are folded into one, so memory follows the number
//! of groups, not of rows. The last fold happens as the output is read. Quantiles need every value,
//! so with those each run is of rows, and none is folded early.
//!
//! At the memory limit a worker writes its runs to a file. From then on nothing is folded early.

use std::ops::Range;
use std::sync::Arc;

use super::lists;
use super::runs::{Folder, GroupTable, Rows, Run, Runs, Store};
use super::spilled::Spilled;
use super::{Grouping, Groups, Input};
use crate::Result;
use crate::data::{Batch, Buffer, Column};
use crate::exec::{ExecutionContext, Extent, Pipeline, Share, Slot};
use crate::kernels::States;
use crate::keys::{Keys, Partitioner};
use crate::spill::SpillFiles;

/// The rows at the start of a morsel that decide whether its keys repeat.
const SAMPLE_ROWS: usize = 1024;
/// The most rows or groups in one run, for each partition.
const PIECE_ROWS: usize = 128;
/// The morsels between two looks at the size of the runs.
const ROUND_MORSELS: usize = 32;
/// Runs are folded when they hold this many rows for each group, and at least the least number.
const ROWS_PER_GROUP: usize = 6;
const LEAST_ROWS_TO_FOLD: usize = 1 << 20;
/// The rows that are folded for one morsel of the output, unless a partition has more.
const OUTPUT_ROWS: usize = 1 << 14;
/// A store numbers its rows in 32 bits.
const MOST_STORED: usize = 1 << 31;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Sampling,
    Folding,
    Staging,
}

impl Mode {
    /// The mode in which a run starts.
    fn first(grouping: &Grouping) -> Mode {
        if grouping.lists.is_empty() { Mode::Sampling } else { Mode::Staging }
    }
}

struct Spilling {
    files: Arc<SpillFiles>,
    workers: usize,
    /// The rows that a new store makes room for.
    capacity: usize,
}

struct Worker<'a, K> {
    grouping: &'a Grouping,
    input: Input,
    mode: Mode,
    staged: Rows<K>,
    groups: GroupTable<K>,
    partitioner: Partitioner,
    store: Store<K>,
    spilled: Vec<Spilled>,
    /// The bytes that have been reserved for the store and the rows on their way there, and for `groups`
    /// as they fold partitions.
    counted: [usize; 2],
}

impl<K: Keys> Worker<'_, K> {
    fn add(&mut self, batch: &Batch, morsel: usize) -> Result<()> {
        let Grouping { layout, accumulator, .. } = self.grouping;
        let columns = self.input.read(batch, layout, &mut self.staged.keys)?;
        if self.mode == Mode::Folding {
            self.groups.add(accumulator, &self.staged.keys, &columns, 0..batch.len());
            self.staged.keys.remove_all();
        } else {
            self.staged.add_operands(&columns, batch.len());
        }
        drop(columns);
        if self.mode == Mode::Sampling && self.staged.keys.count() >= SAMPLE_ROWS {
            self.decide();
        }
        let held = self.staged.keys.count() + self.groups.groups();
        if held >= PIECE_ROWS * self.partitioner.partitions().max(128 / K::WEIGHT) {
            self.write_run(morsel);
        }
        Ok(())
    }

    fn folder<'a>(&'a mut self, ctx: &'a ExecutionContext) -> Folder<'a, K> {
        Folder {
            ctx,
            grouping: self.grouping,
            groups: &mut self.groups,
            counted: &mut self.counted[1],
        }
    }

    /// Reserves what is held, and spills it if there is no room.
    fn count(&mut self, ctx: &ExecutionContext, morsel: usize, spilling: &Spilling) -> Result<()> {
        let (memory, size) =
            (&self.grouping.memory, self.store.size() + self.staged.size() + self.groups.size());
        memory.update(&mut self.counted[0], size);
        if memory.calls_for_spill(size, spilling.workers) || self.store.len() > MOST_STORED {
            self.write_run(morsel);
            self.spill(ctx, spilling)?;
        }
        Ok(())
    }

    fn spill(&mut self, ctx: &ExecutionContext, spilling: &Spilling) -> Result<()> {
        let store = std::mem::replace(
            &mut self.store,
            Store::new(&self.input.operand_types, spilling.capacity),
        );
        if !store.runs.is_empty() {
            self.spilled.push(Spilled::write(
                ctx,
                &spilling.files,
                &self.grouping.accumulator,
                store,
            )?);
        }
        self.groups = GroupTable::default();
        crate::spill::give_back_memory();
        self.counted.iter_mut().for_each(|counted| self.grouping.memory.update(counted, 0));
        Ok(())
    }

    /// Folds the sample. With under 3% of repeats there are over 16,000 keys about, and it is undone.
    fn decide(&mut self) {
        let rows = self.staged.keys.count();
        self.groups.add_rows(&self.grouping.accumulator, &self.staged, 0..rows);
        if self.groups.groups() < rows - rows / 32 {
            self.mode = Mode::Folding;
            self.staged.clear();
        } else {
            self.mode = Mode::Staging;
            self.groups.clear();
        }
    }

    fn write_run(&mut self, morsel: usize) {
        if self.mode == Mode::Sampling {
            self.decide();
        }
        let holds_states = self.mode == Mode::Folding;
        let keys = if holds_states { &self.groups.table.keys } else { &self.staged.keys };
        if keys.count() > 0 {
            let (order, mut starts) = self.partitioner.sort(keys);
            let start = match holds_states {
                true => self.store.add_states(&self.grouping.accumulator, &self.groups, order),
                false => self.store.add_rows(&self.staged, order),
            };
            starts.iter_mut().for_each(|at| *at += start);
            self.store.runs.push(Run { morsel, holds_states, starts });
        }
        self.mode = Mode::first(self.grouping);
        self.staged.clear();
        self.groups.clear();
    }
}

/// Enough partitions that the groups of one fit the cache, and are a small part of the memory limit.
fn partitions(ctx: &ExecutionContext, grouping: &Grouping, extent: Extent) -> usize {
    /// A generous share for each group's key and index, and for the other workers' partitions.
    const GROUP_BYTES: usize = 256;
    let least = if extent.morsels.is_some() { 1 } else { 16 };
    let mut count = (extent.rows >> 15).next_power_of_two().clamp(least, Partitioner::LIMIT);
    let group = GROUP_BYTES + grouping.accumulator.stride() * size_of::<u64>();
    while count < Partitioner::LIMIT && !ctx.is_modest((extent.rows / count).saturating_mul(group))
    {
        count *= 2;
    }
    count
}

pub(super) fn drain<K: Keys>(
    ctx: &ExecutionContext,
    slot: Slot,
    pipeline: &mut Pipeline<'_>,
    input: &Input,
    grouping: &Arc<Grouping>,
) -> Result<Box<dyn Groups>> {
    let (extent, types) = (pipeline.extent(), &input.operand_types);
    let partitions = partitions(ctx, grouping, extent);
    let (files, memory) = (Arc::new(SpillFiles::new(ctx)), &grouping.memory);
    let spilling =
        &Spilling { files, workers: pipeline.workers(), capacity: extent.rows.min(1 << 26) };
    let new_worker = |_| Worker::<K> {
        grouping,
        input: input.clone(),
        mode: Mode::first(grouping),
        staged: Rows::new(types),
        groups: GroupTable::default(),
        partitioner: Partitioner::new(partitions),
        store: Store::new(types, spilling.capacity),
        spilled: Vec::new(),
        counted: [0; 2],
    };
    let mut workers: Vec<_> = (0..pipeline.workers()).map(new_worker).collect();
    let (mut folded, mut spilled): (Vec<Store<K>>, Vec<Spilled>) = Default::default();
    let (mut next_look, mut folded_size) = (LEAST_ROWS_TO_FOLD, 0);
    loop {
        pipeline.run(&mut workers, Share::Round(ROUND_MORSELS), |worker, task| {
            let morsel = task.index;
            while let Some(batch) = task.next_batch()? {
                let mut timer = ctx.timer(slot);
                worker.add(batch, morsel)?;
                worker.count(ctx, morsel, spilling)?;
                timer.count(batch.len(), 0);
            }
            let _timer = ctx.timer(slot);
            worker.write_run(morsel);
            Ok(())
        })?;

        if !spilled.is_empty()
            || workers.iter().any(|worker| !worker.spilled.is_empty())
            || !folded.is_empty() && !memory.affords(memory.bytes())
        {
            let write = |store| Spilled::write(ctx, &spilling.files, &grouping.accumulator, store);
            let _timer = ctx.timer(slot);
            spilled.extend(
                ctx.map(std::mem::take(&mut folded), write)
                    .into_iter()
                    .collect::<Result<Vec<_>>>()?,
            );
            memory.update(&mut folded_size, 0);
            if pipeline.is_done() {
                let ends =
                    ctx.map(workers.iter_mut().collect(), |worker| worker.spill(ctx, spilling));
                ends.into_iter().collect::<Result<()>>()?;
            }
            spilled.extend(workers.iter_mut().flat_map(|worker| worker.spilled.drain(..)));
            if pipeline.is_done() {
                return Ok(Shared::boxed(
                    grouping,
                    Runs::<K>::new(spilled, Vec::new()),
                    partitions,
                    1,
                ));
            }
            continue;
        }

        // How many runs the folded stores have depends on the threads, so only their states count.
        let held: usize = workers
            .iter()
            .map(|worker| worker.store.weight())
            .chain(folded.iter().map(Store::len))
            .sum();
        if !pipeline.is_done() && (held < next_look || !grouping.lists.is_empty()) {
            continue;
        }
        let earlier = folded.len();
        folded.extend(
            workers
                .iter_mut()
                .map(|worker| std::mem::replace(&mut worker.store, Store::new(&[], 0))),
        );
        let runs = Runs::new(Vec::new(), folded);
        if pipeline.is_done() {
            let morsels =
                (runs.len() * K::WEIGHT / OUTPUT_ROWS).next_power_of_two().min(partitions);
            memory.set(runs.stores.iter().map(Store::size).sum());
            return Ok(Shared::boxed(grouping, runs, morsels, partitions / morsels));
        }
        // One partition is a fair sample of the groups.
        runs.fold(0..1, workers[0].folder(ctx))?;
        let sample = &mut workers[0].groups;
        let limit = ROWS_PER_GROUP * sample.groups() * partitions;
        let folded_at_most = (sample.table.keys.size() + sample.states.size()) * partitions;
        sample.clear();
        next_look = limit.max(LEAST_ROWS_TO_FOLD);
        let has_room = held >= limit && memory.affords(memory.bytes() + folded_at_most);
        let compacted =
            has_room.then(|| compact(ctx, slot, &runs, &mut workers, partitions)).transpose()?;
        folded = runs.stores;
        for (worker, mut store) in workers.iter_mut().zip(folded.drain(earlier..)) {
            if compacted.is_some() {
                store.clear();
            }
            worker.store = store;
            if held >= limit && !has_room {
                worker.spill(ctx, spilling)?;
            }
        }
        if let Some(compacted) = compacted {
            folded = compacted;
            memory.update(&mut folded_size, folded.iter().map(Store::size).sum());
            next_look = next_look.max(2 * folded.iter().map(Store::len).sum::<usize>());
        }
    }
}

/// Folds `runs` into one state for each group. Each worker's store has one run, of its partitions.
///
/// Those are consecutive, so that the runs in turn list the groups in one order at any thread count.
fn compact<K: Keys>(
    ctx: &ExecutionContext,
    slot: Slot,
    runs: &Runs<K>,
    workers: &mut [Worker<'_, K>],
    partitions: usize,
) -> Result<Vec<Store<K>>> {
    let count = workers.len();
    let stores = ctx.map(workers.iter_mut().enumerate().collect(), |(at, worker)| {
        let (_timer, accumulator) = (ctx.timer(slot), &worker.grouping.accumulator);
        let (mut starts, mut order, mut store) = (Vec::new(), Buffer::new(), Store::new(&[], 0));
        store.reserve_states(accumulator, runs.len() / count);
        for partition in at * partitions / count..(at + 1) * partitions / count {
            runs.fold(partition..partition + 1, worker.folder(ctx))?;
            order.clear();
            order.extend_with(worker.groups.groups(), |at| at as u32);
            starts.resize(partition + 1, store.add_states(accumulator, &worker.groups, &order));
        }
        starts.resize(partitions + 1, store.len());
        store.runs.push(Run { morsel: 0, holds_states: true, starts });
        worker.groups.clear();
        Ok(store)
    });
    stores.into_iter().collect()
}

struct Shared<K> {
    grouping: Arc<Grouping>,
    runs: Runs<K>,
    morsels: usize,
    /// The partitions in a morsel.
    span: usize,
}

impl<K: Keys> Shared<K> {
    fn boxed(
        grouping: &Arc<Grouping>,
        runs: Runs<K>,
        morsels: usize,
        span: usize,
    ) -> Box<dyn Groups> {
        PartitionedGroups::boxed(Arc::new(Shared {
            grouping: Arc::clone(grouping),
            runs,
            morsels,
            span,
        }))
    }
}

/// Folds each morsel's partitions when it gets there, and gives the groups as they first appeared.
struct PartitionedGroups<K> {
    shared: Arc<Shared<K>>,
    groups: GroupTable<K>,
    /// The bytes that have been reserved for `groups`.
    counted: usize,
    unread: Range<usize>,
    places: Buffer<u32>,
}

impl<K: Keys> PartitionedGroups<K> {
    fn boxed(shared: Arc<Shared<K>>) -> Box<dyn Groups> {
        let (groups, counted, unread, places) = Default::default();
        Box::new(PartitionedGroups { shared, groups, counted, unread, places })
    }
}

impl<K> Drop for PartitionedGroups<K> {
    fn drop(&mut self) {
        self.shared.grouping.memory.update(&mut self.counted, 0);
    }
}

impl<K: Keys> Groups for PartitionedGroups<K> {
    fn extent(&self) -> Extent {
        Extent::new(Some(self.shared.morsels), self.shared.runs.len())
    }

    fn fork(&self) -> Box<dyn Groups> {
        PartitionedGroups::boxed(Arc::clone(&self.shared))
    }

    fn seek(&mut self, ctx: &ExecutionContext, morsel: usize) -> Result<()> {
        let Shared { grouping, runs, span, .. } = &*self.shared;
        let (groups, counted) = (&mut self.groups, &mut self.counted);
        self.unread = 0..0;
        runs.fold(morsel * span..(morsel + 1) * span, Folder { ctx, grouping, groups, counted })?;
        lists::check_len(groups.lists.len())?;
        let lists = std::slice::from_ref(&groups.lists);
        groups.states.quantiles = grouping.quantiles.find(ctx, lists, groups.groups())?;
        self.unread = 0..groups.groups();
        Ok(())
    }

    fn read(&mut self, limit: usize, keys: &mut [Column]) -> (&States, &[u32]) {
        let range = super::take_places(&mut self.unread, limit, &mut self.places);
        self.groups.table.keys.decode(&self.shared.grouping.layout, range, keys);
        (&self.groups.states, &self.places)
    }
}

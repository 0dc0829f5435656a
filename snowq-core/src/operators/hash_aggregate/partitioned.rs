//! Aggregation by hashing, one cache-sized partition at a time.
//!
//! Each morsel becomes runs that are sorted by partition: of partial states if its keys repeat, else
//! of its rows as they are. A partition is folded from every run in the order of the input. Once the
//! runs outgrow the groups several times over they are folded into one, so memory follows the number
//! of groups, not of rows. The last fold happens as the output is read. Quantiles need every value,
//! so with those each run is of rows, and none is folded early.

use std::ops::Range;
use std::sync::Arc;

use super::lists;
use super::runs::{GroupTable, Rows, Run, Runs, Store};
use super::{Grouping, Groups, Input};
use crate::Result;
use crate::data::{Batch, Buffer, Column};
use crate::exec::{ExecutionContext, Extent, Pipeline, Share, Slot};
use crate::kernels::States;
use crate::keys::{Keys, Partitioner};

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

struct Worker<'a, K> {
    grouping: &'a Grouping,
    input: Input,
    mode: Mode,
    staged: Rows<K>,
    groups: GroupTable<K>,
    partitioner: Partitioner,
    store: Store<K>,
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

pub(super) fn drain<K: Keys>(
    ctx: &ExecutionContext,
    slot: Slot,
    pipeline: &mut Pipeline<'_>,
    input: &Input,
    grouping: &Arc<Grouping>,
) -> Result<Box<dyn Groups>> {
    let (extent, types) = (pipeline.extent(), &input.operand_types);
    let least = if extent.morsels.is_some() { 1 } else { 16 };
    let partitions = (extent.rows >> 15).next_power_of_two().clamp(least, 1024);
    let new_worker = |_| Worker::<K> {
        grouping,
        input: input.clone(),
        mode: Mode::first(grouping),
        staged: Rows::new(types),
        groups: GroupTable::default(),
        partitioner: Partitioner::new(partitions),
        store: Store::new(types, extent.rows.min(1 << 26)),
    };
    let mut workers: Vec<_> = (0..pipeline.workers()).map(new_worker).collect();
    let mut folded: Vec<Store<K>> = Vec::new();
    let mut next_look = LEAST_ROWS_TO_FOLD;
    loop {
        pipeline.run(&mut workers, Share::Round(ROUND_MORSELS), |worker, task| {
            let morsel = task.index;
            while let Some(batch) = task.next_batch()? {
                let mut timer = ctx.timer(slot);
                worker.add(batch, morsel)?;
                timer.count(batch.len(), 0);
            }
            let _timer = ctx.timer(slot);
            worker.write_run(morsel);
            Ok(())
        })?;

        // How many runs the folded stores have depends on the threads, so only their states count.
        let held: usize = workers
            .iter()
            .map(|worker| worker.store.weight())
            .chain(folded.iter().map(Store::len))
            .sum();
        if !grouping.lists.is_empty() {
            lists::check_len(held)?;
        }
        if !pipeline.is_done() && (held < next_look || !grouping.lists.is_empty()) {
            continue;
        }
        let earlier = folded.len();
        folded.extend(
            workers
                .iter_mut()
                .map(|worker| std::mem::replace(&mut worker.store, Store::new(&[], 0))),
        );
        let runs = Runs::new(folded);
        if pipeline.is_done() {
            let morsels =
                (runs.len() * K::WEIGHT / OUTPUT_ROWS).next_power_of_two().min(partitions);
            let shared = Arc::new(Shared {
                grouping: Arc::clone(grouping),
                runs,
                morsels,
                span: partitions / morsels,
            });
            return Ok(Box::new(PartitionedGroups {
                shared,
                groups: GroupTable::default(),
                unread: 0..0,
                places: Buffer::new(),
            }));
        }
        // One partition is a fair sample of the groups.
        let sample = &mut workers[0].groups;
        runs.fold(grouping, 0..1, sample);
        let limit = ROWS_PER_GROUP * sample.groups() * partitions;
        sample.clear();
        next_look = limit.max(LEAST_ROWS_TO_FOLD);
        let compacted =
            (held >= limit).then(|| compact(ctx, slot, &runs, &mut workers, partitions));
        folded = runs.stores;
        for (worker, mut store) in workers.iter_mut().zip(folded.drain(earlier..)) {
            if compacted.is_some() {
                store.clear();
            }
            worker.store = store;
        }
        if let Some(compacted) = compacted {
            folded = compacted;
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
) -> Vec<Store<K>> {
    let count = workers.len();
    ctx.map(workers.iter_mut().enumerate().collect(), |(at, worker)| {
        let Worker { grouping, groups, store, .. } = worker;
        let (_timer, accumulator) = (ctx.timer(slot), &grouping.accumulator);
        let (mut starts, mut order) = (Vec::new(), Buffer::new());
        store.reserve_states(accumulator, runs.len() / count);
        for partition in at * partitions / count..(at + 1) * partitions / count {
            runs.fold(grouping, partition..partition + 1, groups);
            order.clear();
            order.extend_with(groups.groups(), |at| at as u32);
            starts.resize(partition + 1, store.add_states(accumulator, groups, &order));
        }
        starts.resize(partitions + 1, store.len());
        store.runs.push(Run { morsel: 0, holds_states: true, starts });
        groups.clear();
        std::mem::replace(store, Store::new(&[], 0))
    })
}

struct Shared<K> {
    grouping: Arc<Grouping>,
    runs: Runs<K>,
    morsels: usize,
    /// The partitions in a morsel.
    span: usize,
}

/// Folds each morsel's partitions when it gets there, and gives the groups as they first appeared.
struct PartitionedGroups<K> {
    shared: Arc<Shared<K>>,
    groups: GroupTable<K>,
    unread: Range<usize>,
    places: Buffer<u32>,
}

impl<K: Keys> Groups for PartitionedGroups<K> {
    fn extent(&self) -> Extent {
        Extent::new(Some(self.shared.morsels), self.shared.runs.len())
    }

    fn fork(&self) -> Box<dyn Groups> {
        let shared = Arc::clone(&self.shared);
        Box::new(PartitionedGroups {
            shared,
            groups: GroupTable::default(),
            unread: 0..0,
            places: Buffer::new(),
        })
    }

    fn seek(&mut self, ctx: &ExecutionContext, morsel: usize) {
        let Shared { grouping, runs, span, .. } = &*self.shared;
        let groups = &mut self.groups;
        runs.fold(grouping, morsel * span..(morsel + 1) * span, groups);
        let lists = std::slice::from_ref(&groups.lists);
        groups.states.quantiles = grouping.quantiles.find(ctx, lists, groups.groups());
        self.unread = 0..groups.groups();
    }

    fn read(&mut self, limit: usize, keys: &mut [Column]) -> (&States, &[u32]) {
        let range = super::take_places(&mut self.unread, limit, &mut self.places);
        self.groups.table.keys.decode(&self.shared.grouping.layout, range, keys);
        (&self.groups.states, &self.places)
    }
}

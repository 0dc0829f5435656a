//! Rows and partial states, laid out by partition until they are folded.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;
use snowq_plan::Type;

use super::lists::Lists;
use super::spilled::Spilled;
use super::{Accumulator, Grouping};
use crate::Result;
use crate::data::{Array, Buffer, Column};
use crate::exec::ExecutionContext;
use crate::kernels::{Operands, States};
use crate::keys::{KeyTable, Keys};

/// A store of fewer rows grows by doubling: room for all would cost a huge page for each column.
const MANY_ROWS: usize = 1 << 13;

/// Keys with the operands of their rows.
pub(super) struct Rows<K> {
    pub keys: K,
    pub operands: Vec<Column>,
}

impl<K: Keys> Rows<K> {
    pub fn new(types: &[Type]) -> Self {
        Rows {
            keys: K::default(),
            operands: types.iter().map(|&ty| Array::new(ty).into()).collect(),
        }
    }

    /// Adds the operands of the keys that were just added.
    pub fn add_operands(&mut self, columns: &[&Column], len: usize) {
        for (own, column) in self.operands.iter_mut().zip(columns) {
            own.overwrite().append(column, len, None, 0);
        }
    }

    /// The bytes that are held.
    pub fn size(&self) -> usize {
        self.keys.size() + self.operands.iter().map(Column::size).sum::<usize>()
    }

    pub fn clear(&mut self) {
        self.keys.remove_all();
        self.operands.iter_mut().for_each(|column| column.overwrite().clear());
    }
}

/// Distinct keys with their states, and the memory to add to them.
#[derive(Default)]
pub(super) struct GroupTable<K> {
    pub table: KeyTable<K>,
    pub states: States,
    /// The group of each row last added.
    pub ids: Buffer<u32>,
    pub lists: Lists,
    places: Buffer<u32>,
    zeros: Buffer<u8>,
    decoded: Vec<Column>,
}

impl<K: Keys> GroupTable<K> {
    pub fn groups(&self) -> usize {
        self.table.keys.count()
    }

    /// The bytes that are held.
    pub fn size(&self) -> usize {
        self.table.size() + self.states.size() + self.lists.size()
    }

    pub fn clear(&mut self) {
        self.table.clear();
        self.lists.clear();
        self.states.clear();
    }

    /// Folds in the rows of `keys` and `columns` that are in `range`.
    pub fn add(
        &mut self,
        accumulator: &Accumulator,
        keys: &K,
        columns: &[&Column],
        range: Range<usize>,
    ) {
        self.table.number(keys, range.clone(), &mut self.ids);
        accumulator.grow(&mut self.states, self.table.keys.count());
        self.decoded.resize_with(columns.len(), Column::default);
        let mut operands = SmallVec::<[&Column; 8]>::new();
        for (decoded, column) in self.decoded.iter_mut().zip(columns) {
            decoded.overwrite().decode_range(column, range.clone(), None);
            operands.push(decoded);
        }
        let operands = Operands::new(&operands, range.len(), &mut self.zeros);
        accumulator.updater.update(&mut self.states, Some(&self.ids), &operands);
    }

    pub fn add_rows(&mut self, accumulator: &Accumulator, rows: &Rows<K>, range: Range<usize>) {
        let columns: SmallVec<[&Column; 8]> = rows.operands.iter().collect();
        self.add(accumulator, &rows.keys, &columns, range);
    }

    fn add_states(&mut self, accumulator: &Accumulator, store: &Store<K>, range: Range<usize>) {
        self.table.number(&store.state_keys, range.clone(), &mut self.ids);
        accumulator.grow(&mut self.states, self.table.keys.count());
        self.places.clear();
        self.places.extend_with(range.len(), |at| (range.start + at) as u32);
        accumulator.merge(&mut self.states, &self.ids, &store.states, &self.places);
    }
}

/// Some consecutive rows of the input, or their partial states, sorted by partition.
pub(super) struct Run {
    /// The morsel that they came from. Runs are folded in this order.
    pub morsel: usize,
    pub holds_states: bool,
    /// Where each partition starts in the store, then where the last ends.
    pub starts: Vec<usize>,
}

/// One worker's runs, end to end in a few large arrays.
pub(super) struct Store<K> {
    pub rows: Rows<K>,
    pub state_keys: K,
    pub states: States,
    pub runs: Vec<Run>,
    /// The rows to make room for once there are many. Untouched room costs nothing.
    capacity: usize,
    places: Buffer<u32>,
}

impl<K: Keys> Store<K> {
    pub fn new(types: &[Type], capacity: usize) -> Self {
        let (state_keys, states, runs, places) = Default::default();
        Store { rows: Rows::new(types), state_keys, states, runs, capacity, places }
    }

    /// The rows and states held.
    pub fn len(&self) -> usize {
        self.rows.keys.count() + self.state_keys.count()
    }

    /// The same, with the start of each partition in each run counted as a part of a row.
    pub fn weight(&self) -> usize {
        self.len() + self.runs.iter().map(|run| run.starts.len()).sum::<usize>() / 8
    }

    /// The bytes that are held.
    pub fn size(&self) -> usize {
        let starts = self.runs.first().map_or(0, |run| size_of_val(&*run.starts) * self.runs.len());
        self.rows.size() + self.state_keys.size() + self.states.size() + starts
    }

    pub fn clear(&mut self) {
        self.rows.clear();
        self.state_keys.remove_all();
        self.states.clear();
        self.runs.clear();
    }

    /// The room to ask for when `more` rows or states join `held`.
    fn room(&self, held: usize, more: usize) -> usize {
        if (held + more) * K::WEIGHT < MANY_ROWS { 0 } else { self.capacity.saturating_sub(held) }
    }

    /// Appends the rows of `from` in this `order`, and returns where they start.
    pub fn add_rows(&mut self, from: &Rows<K>, order: &[u32]) -> usize {
        let start = self.rows.keys.count();
        let room = self.room(start, order.len());
        self.rows.keys.make_room(room, &from.keys);
        self.rows.keys.add_from(&from.keys, order);
        for (own, column) in self.rows.operands.iter_mut().zip(&from.operands) {
            own.overwrite().append(column, column.len(), Some(order), room);
        }
        start
    }

    /// Makes room for this many states.
    pub fn reserve_states(&mut self, accumulator: &Accumulator, count: usize) {
        self.state_keys.make_room(count, &K::default());
        self.states.reserve(count * accumulator.stride());
    }

    /// Appends the groups of `from` in this `order`, and returns where they start.
    pub fn add_states(
        &mut self,
        accumulator: &Accumulator,
        from: &GroupTable<K>,
        order: &[u32],
    ) -> usize {
        let start = self.state_keys.count();
        self.state_keys.make_room(self.room(start, order.len()), &from.table.keys);
        self.state_keys.add_from(&from.table.keys, order);
        self.places.clear();
        self.places.extend_with(order.len(), |at| (start + at) as u32);
        accumulator.grow(&mut self.states, start + order.len());
        accumulator.merge(&mut self.states, &self.places, &from.states, order);
        start
    }
}

/// Every worker's runs, in the order of the input.
pub(super) struct Runs<K> {
    pub stores: Vec<Store<K>>,
    /// The stores that are in files. They are numbered first.
    spilled: Vec<Spilled>,
    /// The store of each run, and its place there.
    order: Vec<(usize, usize)>,
}

/// One worker's means to fold partitions.
pub(super) struct Folder<'a, K> {
    pub ctx: &'a ExecutionContext,
    pub grouping: &'a Grouping,
    pub groups: &'a mut GroupTable<K>,
    /// The bytes that have been reserved for `groups`.
    pub counted: &'a mut usize,
}

impl<K: Keys> Folder<'_, K> {
    fn add(&mut self, store: &Store<K>, run: &Run, [start, end]: [usize; 2]) -> Result<()> {
        let Folder { ctx, grouping: Grouping { accumulator, lists, memory, .. }, groups, counted } =
            self;
        for start in (start..end).step_by(1024) {
            let range = start..end.min(start + 1024);
            if run.holds_states {
                groups.add_states(accumulator, store, range);
            } else {
                groups.add_rows(accumulator, &store.rows, range.clone());
                groups.lists.add(Some(&groups.ids), &store.rows.operands, lists, range);
            }
            // Counting in steps keeps the threads from fighting over the count.
            if groups.size() > **counted {
                memory.update(counted, groups.size() / 4 * 5);
                memory.check()?;
            }
            ctx.check()?;
        }
        Ok(())
    }
}

impl<K: Keys> Runs<K> {
    /// Runs of one morsel keep the order of the stores, and their order within each.
    pub fn new(spilled: Vec<Spilled>, stores: Vec<Store<K>>) -> Self {
        let lists = spilled.iter().map(|store| &store.runs).chain(stores.iter().map(|it| &it.runs));
        let lists = Vec::from_iter(lists);
        let places = |(at, runs): (usize, &&Vec<Run>)| (0..runs.len()).map(move |run| (at, run));
        let mut order: Vec<_> = lists.iter().enumerate().flat_map(places).collect();
        order.sort_by_key(|&(store, run)| lists[store][run].morsel);
        Runs { stores, spilled, order }
    }

    pub fn len(&self) -> usize {
        self.stores.iter().map(Store::len).chain(self.spilled.iter().map(|store| store.len)).sum()
    }

    /// Sets the groups to the aggregate of these partitions, of which there is one if any store has
    /// been spilled.
    pub fn fold(&self, partitions: Range<usize>, mut folder: Folder<'_, K>) -> Result<()> {
        folder.groups.clear();
        // A file's partition is held from its first run to its last, so about one for each worker is.
        let (mut held, mut spare, mut scratch) = (BTreeMap::new(), Vec::new(), Buffer::new());
        for &(at, run) in &self.order {
            let Some(spilled) = self.spilled.get(at) else {
                let store = &self.stores[at - self.spilled.len()];
                let run = &store.runs[run];
                folder.add(
                    store,
                    run,
                    [run.starts[partitions.start], run.starts[partitions.end]],
                )?;
                continue;
            };
            if run == 0 {
                let mut store = spare.pop().unwrap_or_else(|| Store::new(&spilled.types, 0));
                let spans = spilled.read(partitions.start, &mut scratch, &mut store)?;
                held.insert(at, (store, spans));
            }
            let (store, spans) = &held[&at];
            folder.add(store, &spilled.runs[run], spans.get(run).copied().unwrap_or_default())?;
            if run + 1 == spilled.runs.len() {
                spare.extend(held.remove(&at).map(|(store, _)| store));
            }
        }
        Ok(())
    }
}

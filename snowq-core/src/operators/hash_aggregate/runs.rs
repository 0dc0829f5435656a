//! Rows and partial states, laid out by partition until they are folded.

use std::ops::Range;

use smallvec::SmallVec;
use snowq_plan::Type;

use super::lists::Lists;
use super::{Accumulator, Grouping};
use crate::data::{Array, Buffer, Column};
use crate::kernels::{Operands, States};
use crate::keys::{KeyTable, Keys};

/// A store of fewer rows grows by doubling: room for all would cost a huge page for each column.
const MANY_ROWS: usize = 1 << 13;

/// Keys with the operands of their rows.
pub(super) struct Rows<K> {
    pub keys: K,
    operands: Vec<Column>,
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
    rows: Rows<K>,
    state_keys: K,
    states: States,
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
    /// The store of each run, and its place there.
    order: Vec<(usize, usize)>,
}

impl<K: Keys> Runs<K> {
    /// Runs of one morsel keep the order of `stores`, and their order within each.
    pub fn new(stores: Vec<Store<K>>) -> Self {
        let places =
            |(at, store): (usize, &Store<K>)| (0..store.runs.len()).map(move |run| (at, run));
        let mut order: Vec<_> = stores.iter().enumerate().flat_map(places).collect();
        order.sort_by_key(|&(store, run)| stores[store].runs[run].morsel);
        Runs { stores, order }
    }

    pub fn len(&self) -> usize {
        self.stores.iter().map(Store::len).sum()
    }

    /// Sets `groups` to the aggregate of these partitions.
    pub fn fold(&self, grouping: &Grouping, partitions: Range<usize>, groups: &mut GroupTable<K>) {
        let accumulator = &grouping.accumulator;
        groups.clear();
        for &(store, run) in &self.order {
            let (store, run) = (&self.stores[store], &self.stores[store].runs[run]);
            let (start, end) = (run.starts[partitions.start], run.starts[partitions.end]);
            for start in (start..end).step_by(1024) {
                let range = start..end.min(start + 1024);
                if run.holds_states {
                    groups.add_states(accumulator, store, range);
                } else {
                    groups.add_rows(accumulator, &store.rows, range.clone());
                    groups.lists.add(
                        Some(&groups.ids),
                        &store.rows.operands,
                        &grouping.lists,
                        range,
                    );
                }
            }
        }
    }
}

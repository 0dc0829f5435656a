//! The values that quantiles are taken of, each with its group, in the order of their arrival.

use std::borrow::Borrow;
use std::ops::Range;

use crate::data::{Buffer, Cells, Coding, Column};
use crate::{Error, Result};

/// The rows that are decoded at once, and so stay in the nearest cache.
pub(super) const BLOCK_ROWS: usize = 1024;
/// Fewer rows grow by doubling: room for all would cost a huge page.
const MANY_ROWS: usize = 1 << 15;
/// A window on fewer rows is copied, since it is slower to read and may keep a large array alive.
const LEAST_LENT_ROWS: usize = 512;

/// Refuses more rows than the counts of a search can hold.
pub(super) fn check_len(rows: usize) -> Result<()> {
    u32::try_from(rows).map(drop).map_err(|_| {
        Error::Execution(format!("a quantile is taken of fewer than 2^32 rows, not {rows}"))
    })
}

/// The values of one operand, stored as they came.
#[derive(Default)]
struct List {
    copied: Column,
    lent_size: usize,
    /// Each stretch of rows in turn: those of a table's own column, or else of `copied`.
    stretches: Vec<(Option<Column>, Range<usize>)>,
}

impl List {
    fn add(&mut self, column: &Column, rows: Range<usize>, room: usize) {
        if column.is_lent() && rows.len() >= LEAST_LENT_ROWS {
            self.lent_size += column.slice(rows.clone()).cell_bytes();
            return self.stretches.push((Some(column.clone()), rows));
        }
        let start = self.copied.len();
        let room = if start < MANY_ROWS { 0 } else { room.saturating_sub(start) };
        match rows.start {
            0 => self.copied.overwrite().append(column, rows.end, None, room),
            _ => {
                self.copied.overwrite().append(&column.slice(rows.clone()), rows.len(), None, room)
            }
        }
        match self.stretches.last_mut() {
            Some((None, last)) => last.end += rows.len(),
            _ => self.stretches.push((None, start..start + rows.len())),
        }
    }
}

/// Some rows of every list. All the lists of a group, wherever they were filled, are its state.
#[derive(Default)]
pub(super) struct Lists {
    len: usize,
    /// The group of each row, or nothing if there are no keys. It is in the first if all fit that.
    groups: (Buffer<i16>, Buffer<i32>),
    has_few_groups: bool,
    lists: Vec<List>,
    /// The rows to make room for once there are many. Untouched room costs nothing.
    room: usize,
}

impl Lists {
    /// Lists for about this many `rows`, of at most this many `groups`.
    pub fn new(rows: usize, groups: usize) -> Self {
        let has_few_groups = i16::try_from(groups).is_ok();
        Lists { room: rows.min(1 << 26), has_few_groups, ..Lists::default() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The bytes that are held. A window counts too, since it may be all that keeps its array alive.
    #[inline]
    pub fn size(&self) -> usize {
        let values =
            self.lists.iter().map(|list| list.copied.size() + list.lent_size).sum::<usize>();
        size_of_val(&*self.groups.0) + size_of_val(&*self.groups.1) + values
    }

    pub fn clear(&mut self) {
        self.len = 0;
        self.groups.0.clear();
        self.groups.1.clear();
        for list in &mut self.lists {
            list.copied.overwrite().clear();
            list.stretches.clear();
            list.lent_size = 0;
        }
    }

    /// Adds these `rows` of the `listed` ones of `operands`. `groups` has one for each.
    #[inline]
    pub fn add(
        &mut self,
        groups: Option<&[u32]>,
        operands: &[impl Borrow<Column>],
        listed: &[usize],
        rows: Range<usize>,
    ) {
        if listed.is_empty() {
            return;
        }
        let room = if self.len < MANY_ROWS { 0 } else { self.room.saturating_sub(self.len) };
        match (groups, &mut self.groups) {
            (None, _) => {}
            (Some(groups), (own, _)) if self.has_few_groups => {
                own.reserve(room);
                own.extend_mapped(groups, None, |group| group as i16);
            }
            (Some(groups), (_, own)) => {
                own.reserve(room);
                own.extend_mapped(groups, None, |group| group as i32);
            }
        }
        self.len += rows.len();
        self.lists.resize_with(listed.len(), List::default);
        for (list, &operand) in self.lists.iter_mut().zip(listed) {
            list.add(operands[operand].borrow(), rows.clone(), self.room);
        }
    }

    fn stretches(&self, list: usize) -> impl Iterator<Item = (&Column, &Range<usize>)> {
        self.lists.get(list).into_iter().flat_map(|list| {
            list.stretches.iter().map(|(lent, rows)| (lent.as_ref().unwrap_or(&list.copied), rows))
        })
    }

    /// How each stretch of one list is stored.
    pub fn codings(&self, list: usize) -> impl Iterator<Item = &Coding> {
        self.stretches(list).map(|(column, _)| column.coding())
    }

    /// One list, a few rows at a time.
    pub fn blocks(&self, list: usize) -> impl Iterator<Item = Block<'_>> {
        let blocks = self.stretches(list).flat_map(|(column, rows)| {
            let block = move |start: usize| (column, start..rows.end.min(start + BLOCK_ROWS));
            rows.clone().step_by(BLOCK_ROWS).map(block)
        });
        let mut done = 0;
        blocks.map(move |(column, rows)| {
            let own = done..done + rows.len();
            done = own.end;
            let groups = match self.has_few_groups {
                true => self.groups.0.get(own).map(Cells::I16),
                false => self.groups.1.get(own).map(Cells::I32),
            };
            Block { column, rows, groups }
        })
    }
}

/// Some `rows` of a column, and their groups if there are keys.
pub(super) struct Block<'a> {
    pub column: &'a Column,
    pub rows: Range<usize>,
    pub groups: Option<Cells<'a>>,
}

//! One worker's reader of a Parquet file.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use snowq_plan::{Schema, Type};

use super::cursor::{Cursor, Scratch};
use super::pages::{PageStore, Pages};
use super::scanned::Scanned;
use super::{Damage, ParquetFile};
use crate::data::{Batch, Bounds, Buffer, Column, Facts};
use crate::eval::{Members, Restriction};
use crate::exec::{ExecutionContext, Extent, MorselReader, Reservation, RowFilter, Slot};
use crate::format::data_file::{Misfit, Part, Wanted};
use crate::{Error, Position, Result, simd};

/// The rows that are decoded at once, unless a batch has more.
const STRETCH: usize = 8192;
/// Pages up to this size in all are buffers like any other. More counts against the memory limit.
const FREE_PAGES: usize = 32 << 20;

/// Some rows of one row group.
struct Morsel {
    group: usize,
    rows: Range<usize>,
    /// The rows in earlier groups.
    before: u64,
}

/// The row groups, with any that would leave threads idle cut into pieces.
fn morsels(file: &ParquetFile) -> Vec<Morsel> {
    let groups = 0..file.metadata.num_row_groups();
    let total = groups.clone().map(|group| file.group_rows(group)).fold(0, usize::saturating_add);
    // Two workers both decompress the page at a cut, so pieces are long.
    let least = (total / 16).clamp(1 << 17, 1 << 20).max(total >> 16);
    let (mut morsels, mut before) = (Vec::new(), 0u64);
    for (group, rows) in groups.map(|group| (group, file.group_rows(group))) {
        let len = rows.div_ceil((rows / least).max(1)).max(1);
        let piece = |start| Morsel { group, rows: start..rows.min(start + len), before };
        morsels.extend((0..rows).step_by(len).map(piece));
        before = before.saturating_add(rows as u64);
    }
    morsels
}

/// What a scan reads, which is the same for each worker.
#[derive(Clone)]
struct Task {
    file: Arc<ParquetFile>,
    schema: Schema,
    columns: Arc<[Arc<Scanned>]>,
    morsels: Arc<[Morsel]>,
    store: Arc<PageStore>,
    /// It covers the pages of all the workers, once the scan is prepared.
    memory: Option<Arc<Mutex<Reservation>>>,
    filter: Option<RowFilter>,
    /// A row group is skipped if its values in one of these columns miss the bounds.
    skips: Vec<(usize, Bounds)>,
    /// The keys that joins can match in some columns, with the share of rows that pass, lowest first.
    members: Vec<(usize, Arc<Members>, f32)>,
}

#[derive(Default)]
struct Place {
    /// The row group that the cursors are in, if they can go on from there.
    group: Option<usize>,
    cursors: Vec<Cursor>,
    /// The rows of the morsel that have not been decoded, and those in earlier groups.
    rows: Range<usize>,
    before: u64,
    /// The rows that were last decoded and passed the filter, and how many of them have been given.
    stretch: Batch,
    given: usize,
    /// Why the scan ends after those.
    stop: Option<Error>,
    /// The stretch before, whose memory is free again by the time that it is needed.
    previous: Batch,
    scratch: Scratch,
    /// The rows of the group that the stretch is from, those of them that it has if not all, and
    /// which of its columns are there.
    span: Range<usize>,
    picked: Vec<u32>,
    are_picked: bool,
    is_read: Vec<bool>,
    mask: Buffer<u64>,
    spare: Column,
}

pub(super) struct ParquetScan {
    task: Task,
    at: Place,
}

impl ParquetScan {
    pub fn new(file: Arc<ParquetFile>, wanted: Vec<Wanted>) -> Self {
        let schema = Schema::new(Vec::from_iter(wanted.iter().map(|wanted| wanted.field.clone())));
        let task = Task {
            columns: wanted
                .into_iter()
                .map(|wanted| Arc::new(Scanned::new(&file, wanted)))
                .collect(),
            morsels: morsels(&file).into(),
            file,
            schema,
            store: Arc::default(),
            memory: None,
            filter: None,
            skips: Vec::new(),
            members: Vec::new(),
        };
        ParquetScan { task, at: Place::default() }
    }

    /// Decodes the next stretch: first the columns that the filter reads, then each join's key, then
    /// the others, each for the rows that have passed so far.
    fn decode(&mut self, ctx: &ExecutionContext) -> Result<()> {
        let ParquetScan { task, at } = self;
        let (start, width) = (at.rows.start, task.columns.len());
        let mut end = at.rows.end.min(start + STRETCH.max(ctx.batch_size()));
        for (column, cursor) in at.cursors.iter_mut().enumerate() {
            end = end.min(cursor.page_end(start).map_err(|damage| task.damaged(column, damage))?);
        }
        std::mem::swap(&mut at.stretch, &mut at.previous);
        at.stretch.start(width, end - start);
        (at.rows.start, at.given) = (end, 0);

        (at.span, at.are_picked) = (start..end, false);
        at.is_read.clear();
        at.is_read.resize(width, false);

        if let Some(filter) = &task.filter {
            at.read(ctx, task, |column| filter.reads(column))?;
        }
        if let Some(filter) = &mut task.filter {
            if let Err(error) = filter.apply(&mut at.stretch) {
                at.stop = Some(error);
            }
            at.keep_selected();
        }
        for (key, members, _) in &task.members {
            at.read(ctx, task, |column| column == *key)?;
            if let len @ 1.. = at.stretch.len() {
                simd::fill(&mut at.mask, len);
                members.apply(&at.stretch.columns()[*key], &mut at.mask);
                at.stretch.selection_mut().retain(&at.mask, len);
                at.keep_selected();
            }
        }
        ctx.count_sampled(end - start - at.stretch.len());
        at.read(ctx, task, |_| true)
    }
}

impl Place {
    /// Drops the rows of the stretch that are not selected.
    fn keep_selected(&mut self) {
        let Some(rows) = self.stretch.rows() else { return };
        if std::mem::replace(&mut self.are_picked, true) {
            rows.iter()
                .enumerate()
                .for_each(|(to, &from)| self.picked[to] = self.picked[from as usize]);
            self.picked.truncate(rows.len());
        } else {
            rows.clone_into(&mut self.picked);
        }
        for column in
            (0..self.is_read.len()).filter(|&at| self.is_read[at] && !self.picked.is_empty())
        {
            self.stretch.selection().pack(&self.stretch.columns()[column], self.spare.overwrite());
            std::mem::swap(&mut self.stretch.columns_mut()[column], &mut self.spare);
        }
        self.stretch.start(self.is_read.len(), self.picked.len());
    }

    /// Decodes the `wanted` columns that the stretch lacks. It ends before a value that does not fit.
    fn read(
        &mut self,
        ctx: &ExecutionContext,
        task: &Task,
        wanted: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let (rows, mut len) = (self.span.clone(), self.stretch.physical_len());
        let picked = self.are_picked.then_some(&self.picked[..]);
        let columns =
            &Vec::from_iter((0..self.is_read.len()).filter(|&at| !self.is_read[at] && wanted(at)));
        if len == 0 {
            return Ok(());
        }
        let is_alone = ctx.sampled_rows().is_some()
            || task.morsels.len() == 1 && task.morsels[0].rows.len() > STRETCH;
        if is_alone && ctx.threads() > 1 {
            // No other worker has a morsel, so the threads share out the pages.
            let is_wanted = |(at, cursor): &(usize, &mut Cursor)| {
                !cursor.is_open() && columns.binary_search(at).is_ok()
            };
            let cursors = self.cursors.iter_mut().enumerate().filter(is_wanted).collect();
            let opened = ctx.map(cursors, |(at, cursor)| {
                cursor.open().map_err(|damage| task.damaged(at, damage))
            });
            opened.into_iter().collect::<Result<()>>()?;
        }
        for &at in columns {
            self.is_read[at] = true;
            if is_alone || !self.cursors[at].is_open() {
                self.cursors[at].open().map_err(|damage| task.damaged(at, damage))?;
                task.count_pages()?;
            }
            let (range, out) = ((rows.start, rows.len()), &mut self.stretch.columns_mut()[at]);
            match self.cursors[at].read(range, picked, &mut self.scratch, out) {
                Ok(Err(Misfit { row, reason })) if row < len => {
                    len = row;
                    let row = rows.start + picked.map_or(row, |picked| picked[row] as usize);
                    let position = Position::Row(self.before + row as u64 + 1);
                    self.stop =
                        Some(task.columns[at].wanted.error(task.file.input(), position, reason));
                }
                Ok(_) => {}
                Err(damage) => return Err(task.damaged(at, damage)),
            }
        }
        if len < self.stretch.physical_len() {
            self.stretch.selection_mut().keep_range(0..len);
            self.keep_selected();
        }
        Ok(())
    }
}

impl Task {
    fn damaged(&self, column: usize, damage: Damage) -> Error {
        damage.in_file(self.file.input(), Some(&self.schema[column].name))
    }

    fn count_pages(&self) -> Result<()> {
        let Some(memory) = &self.memory else { return Ok(()) };
        let memory = memory.lock().unwrap_or_else(PoisonError::into_inner);
        memory.resize(self.store.buffers.size().saturating_sub(FREE_PAGES))
    }

    /// Whether the statistics leave room for a row of `group` that is wanted.
    fn may_want(&self, group: usize) -> bool {
        let summary = |column: usize| self.columns[column].summary(&self.file, group);
        self.skips.iter().all(|&(column, bounds)| summary(column).meets(bounds))
            && self.filter.as_ref().is_none_or(|filter| filter.may_pass(&summary))
    }

    fn cursors(&self, group: usize, is_for_sample: bool) -> Result<Vec<Cursor>> {
        let cursor = |(at, column): (usize, &Arc<Scanned>)| {
            let pages = Pages::new(&self.file, [group, column.leaf], &self.store, is_for_sample);
            Ok(Cursor::new(
                pages.map_err(|damage| self.damaged(at, damage))?,
                Arc::clone(column),
                group,
            ))
        };
        self.columns.iter().enumerate().map(cursor).collect()
    }
}

impl MorselReader for ParquetScan {
    const NAME: &'static str = "ParquetScan";

    fn schema(&self) -> &Schema {
        &self.task.schema
    }

    fn prepare(&mut self, ctx: &ExecutionContext, slot: Slot) -> Result<Extent> {
        self.task.memory = Some(Arc::new(ctx.reserve(Self::NAME).into()));
        let (_timer, Task { file, columns, morsels, store, .. }) =
            (ctx.timer(slot), &mut self.task);
        let prepared = |column: &Arc<Scanned>| Arc::new(column.prepared(file, store, ctx.stop()));
        *columns = match morsels.len() {
            0 | 1 => columns.iter().map(prepared).collect(),
            _ => ctx.map(columns.iter().collect(), prepared).into(),
        };
        let rows =
            morsels.last().map_or(0, |last| last.before.saturating_add(last.rows.end as u64));
        ctx.progress()
            .expect(morsels.len() as u64 * (file.bytes.len / morsels.len().max(1) as u64));
        Ok(Extent { seeks_slowly: true, ..Extent::new(Some(morsels.len()), rows as usize) })
    }

    fn facts(&self, column: usize) -> Facts {
        self.task.columns[column].facts.clone()
    }

    fn skip_outside(&mut self, column: usize, bounds: Bounds) {
        // The bounds of text are codes, and its statistics are not.
        if self.task.schema[column].ty != Type::String {
            self.task.skips.push((column, bounds));
        }
    }

    fn take_filter(&mut self, filter: &RowFilter) -> bool {
        let agrees = self.task.filter.is_none();
        self.task.filter.get_or_insert_with(|| filter.clone());
        agrees
    }

    fn take_restriction(&mut self, restriction: &Restriction) -> bool {
        if let Some((members, share)) = restriction.members.clone() {
            let place = self.task.members.partition_point(|other| other.2 <= share);
            self.task.members.insert(place, (restriction.column, members, share));
        }
        true
    }

    fn fork(&self) -> Self {
        ParquetScan { task: self.task.clone(), at: Place::default() }
    }

    fn seek(&mut self, ctx: &ExecutionContext, morsel: usize) -> Result<bool> {
        let ParquetScan { task, at } = self;
        let Some(&Morsel { group, ref rows, before }) = task.morsels.get(morsel) else {
            return Ok(false);
        };
        let rows =
            rows.start..rows.start + ctx.sampled_rows().unwrap_or(usize::MAX).min(rows.len());
        if ctx.sampled_rows().is_none() {
            ctx.progress().advance(task.file.bytes.len / task.morsels.len() as u64);
        }
        let goes_on = at.group.take() == Some(group) && at.rows.start <= rows.start;
        (at.rows, at.before, at.stop) = (rows.end..rows.end, before, None);
        at.given = at.stretch.physical_len();
        if !task.may_want(group) {
            ctx.count_sampled(rows.len());
            return Ok(true);
        }
        if !goes_on {
            at.cursors = task.cursors(group, ctx.sampled_rows().is_some())?;
        }
        (at.group, at.rows) = (Some(group), rows);
        Ok(true)
    }

    fn read(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        while self.at.given == self.at.stretch.physical_len() {
            let outcome = match self.at.stop.take() {
                Some(error) => Err(error),
                None if self.at.rows.is_empty() => return Ok(false),
                None => ctx.check().and_then(|()| self.decode(ctx)),
            };
            outcome.inspect_err(|_| self.at = Place::default())?;
        }
        let Place { stretch, given, .. } = &mut self.at;
        let rows = *given..stretch.physical_len().min(*given + ctx.batch_size());
        *given = rows.end;
        batch.lend(stretch, rows);
        Ok(true)
    }

    fn close(&mut self, _: &ExecutionContext) {
        self.at = Place::default();
        (self.task.store, self.task.memory) = Default::default();
    }
}

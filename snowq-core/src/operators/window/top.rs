//! The first few rows of each partition, found without keeping or sorting the others.
//!
//! Each worker notes, for each partition, the best values of the first order key that it has met,
//! and keeps only the rows that are no worse than the last of those. That leaves every winner and a
//! few more. Ranks among those are exact for the winners, and too high for the rest.

use snowq_plan::window::{Rank, Window};
use snowq_plan::{Schema, SortKey, Type};

use super::partitions::Partitions;
use crate::Result;
use crate::data::{Array, Batch, Buffer, Column, DynTable, IntCell, each_int};
use crate::exec::{Gather, Operator, Pipeline, Share};
use crate::kernels::order_key;
use crate::keys::{ByteKeys, KeyLayout, KeyTable, Keys};
use crate::operators::sort;
use crate::simd;
use crate::stop::Stop;

/// Past this many winners in a partition, noting the best costs more than sorting.
const MOST_WINNERS: i64 = 512;
/// A worker notes at most this many values, and no more than the input has rows. Partitions that
/// come after those keep all their rows.
const MOST_VALUES: usize = 1 << 25;
/// A list of this length gets room for all that may follow, since copying it later would be one long
/// step. Room that is never touched costs nothing.
const LONG: usize = 1 << 19;

/// The room to ask for, in a list of `len` that may reach `most`.
fn room(len: usize, most: usize) -> usize {
    if len < LONG { 0 } else { most.min(MOST_VALUES).saturating_sub(len) }
}

/// Gives each partition of one worker a small number.
trait Numbering: Send {
    /// The bytes that are held.
    fn size(&self) -> usize {
        0
    }

    /// Gets ready for `more` keys, of `most` in all.
    fn make_room(&mut self, _more: usize, _most: usize, _stop: &Stop) -> Result<()> {
        Ok(())
    }

    /// Sets `ids` for the first `len` rows of `keys`, and gives a number above all ids so far.
    fn number(
        &mut self,
        layout: &KeyLayout,
        keys: &[&Column],
        len: usize,
        ids: &mut Buffer<u32>,
    ) -> usize;
}

/// The packed key itself, which is below this number.
struct Direct(usize);

impl Numbering for Direct {
    fn number(
        &mut self,
        layout: &KeyLayout,
        keys: &[&Column],
        len: usize,
        ids: &mut Buffer<u32>,
    ) -> usize {
        ids.clear();
        ids.encode(layout, keys, len);
        self.0
    }
}

#[derive(Default)]
struct Hashed<K>(KeyTable<K>, K);

impl<K: Keys> Numbering for Hashed<K> {
    fn size(&self) -> usize {
        self.0.size()
    }

    fn make_room(&mut self, more: usize, most: usize, stop: &Stop) -> Result<()> {
        self.0.keys.make_room(room(self.0.keys.count(), most), &self.1);
        self.0.make_room(more, stop)
    }

    fn number(
        &mut self,
        layout: &KeyLayout,
        keys: &[&Column],
        len: usize,
        ids: &mut Buffer<u32>,
    ) -> usize {
        self.1.remove_all();
        self.1.encode(layout, keys, len);
        self.0.number(&self.1, 0..len, ids);
        self.0.keys.count()
    }
}

/// For each partition, the least scores so far: `count` of them, the greatest first.
struct Best {
    scores: Buffer<i64>,
    count: usize,
    most_values: usize,
    is_dense: bool,
    /// 1 if a row that ties with the greatest loses, since it comes later, else 0.
    margin: i64,
    /// For each partition, the greatest score that a new row can win with.
    limits: Buffer<i64>,
    fetched: Buffer<i64>,
    mask: Buffer<u64>,
}

impl Best {
    fn grow(&mut self, partitions: usize) {
        self.scores.resize(partitions.min(self.most_values / self.count) * self.count, i64::MAX);
        self.limits.resize(partitions, i64::MAX);
    }

    /// Sets `rows` to those that can win. Rows that `are_noted` may have set their own limit.
    fn test(&mut self, ids: &[u32], scores: &[i64], are_noted: bool, rows: &mut Buffer<u32>) {
        let (limits, margin) = (&self.limits[..], if are_noted { self.margin } else { 0 });
        // No store and no branch depends on a limit, so the cache misses overlap.
        self.fetched.clear();
        self.fetched.extend_mapped(limits, Some(ids), move |limit| limit.saturating_add(margin));
        let (fetched, mask) = (&self.fetched[..], &mut self.mask);
        mask.clear();
        simd::vectorize(
            #[inline(always)]
            || {
                for (limits, scores) in fetched.chunks(64).zip(scores.chunks(64)) {
                    let wins = limits.iter().zip(scores).map(|(limit, score)| score <= limit);
                    mask.push(
                        wins.enumerate().fold(0, |word, (at, wins)| word | u64::from(wins) << at),
                    );
                }
            },
        );
        let count = simd::count_ones(&self.mask);
        rows.resize_for_overwrite(count + 64);
        simd::positions(&self.mask, rows);
        rows.truncate(count);
    }

    #[inline(always)]
    fn note(&mut self, id: usize, score: i64) {
        let Some(best) = self.scores.get_mut(id * self.count..(id + 1) * self.count) else {
            return;
        };
        if self.is_dense && best.binary_search_by(|other| score.cmp(other)).is_ok() {
            return;
        }
        // The score sinks to its place, and the greatest falls off the front, with no branch.
        let mut held = best[0].min(score);
        for at in 1..best.len() {
            (best[at - 1], held) = (best[at].max(held), best[at].min(held));
        }
        best[best.len() - 1] = held;
        self.limits[id] = best[0].saturating_sub(self.margin * i64::from(best[0] < i64::MAX));
    }
}

/// The rows that may still win, in the input's order.
struct Kept {
    columns: Vec<Column>,
    ids: Buffer<u32>,
    scores: Buffer<i64>,
    /// Each task that had any, and where its rows end.
    tasks: Vec<(usize, usize)>,
}

struct Worker {
    numbering: Box<dyn Numbering>,
    best: Best,
    kept: Kept,
    /// When this many rows are kept, those that have lost since are dropped.
    room: usize,
    /// The bytes that have been reserved for this worker.
    counted: usize,
    scratch: Vec<Column>,
    ids: Buffer<u32>,
    scores: Buffer<i64>,
    rows: Buffer<u32>,
}

impl Worker {
    /// Gets ready for `more` rows, of about `rows` in all.
    fn make_room(&mut self, more: usize, rows: usize, stop: &Stop) -> Result<()> {
        let Worker { best, kept, .. } = self;
        best.scores.reserve(room(best.scores.len(), best.most_values));
        best.limits.reserve(room(best.limits.len(), rows));
        let kept_room = room(kept.ids.len(), rows);
        kept.ids.reserve(kept_room);
        kept.scores.reserve(kept_room);
        kept.columns.iter_mut().for_each(|column| column.overwrite().reserve(kept_room));
        self.numbering.make_room(more, rows, stop)
    }

    fn add(&mut self, batch: &Batch, window: &Window, layout: &KeyLayout, order: Option<&Scoring>) {
        let Worker { numbering, best, kept, scratch, ids, scores, rows, .. } = self;
        let (len, (own, of_keys)) = (batch.len(), scratch.split_at_mut(1));
        let keys =
            window.partition.iter().zip(of_keys).map(|(&at, scratch)| working(batch, at, scratch));
        let partitions = numbering.number(layout, &Vec::from_iter(keys), len, ids);
        best.grow(partitions);
        scores.clear();
        match order {
            Some(order) => order.score(working(batch, order.key.column, &mut own[0]), len, scores),
            None => scores.resize(len, 0),
        }
        best.test(ids, scores, false, rows);
        rows.iter()
            .for_each(|&row| simd::prefetch(&best.scores, ids[row as usize] as usize * best.count));
        rows.iter().for_each(|&row| best.note(ids[row as usize] as usize, scores[row as usize]));
        kept.ids.extend_mapped(ids, Some(rows), |id| id);
        kept.scores.extend_mapped(scores, Some(rows), |score| score);
        if let Some(selected) = batch.rows() {
            rows.iter_mut().for_each(|row| *row = selected[*row as usize]);
        }
        for (own, column) in
            kept.columns.iter_mut().zip(batch.columns()).filter(|_| !rows.is_empty())
        {
            own.overwrite().append(column, batch.physical_len(), Some(rows), 0);
        }
    }

    fn end_task(&mut self, task: usize, stop: &Stop) -> Result<()> {
        self.kept.tasks.push((task, self.kept.ids.len()));
        if self.kept.ids.len() >= self.room {
            self.drop_losers(stop)?;
            self.room = self.room.max(2 * self.kept.ids.len());
        }
        Ok(())
    }

    fn drop_losers(&mut self, stop: &Stop) -> Result<()> {
        let Worker { best, kept, rows, ids: winners, .. } = self;
        rows.clear();
        rows.reserve(kept.ids.len());
        stop.in_steps(kept.ids.len(), |step| {
            best.test(&kept.ids[step.clone()], &kept.scores[step.clone()], true, winners);
            for row in winners.iter().map(|&row| step.start + row as usize) {
                (kept.ids[rows.len()], kept.scores[rows.len()]) = (kept.ids[row], kept.scores[row]);
                rows.push(row as u32);
            }
        })?;
        kept.tasks
            .iter_mut()
            .for_each(|(_, end)| *end = rows.partition_point(|&row| (row as usize) < *end));

        kept.ids.truncate(rows.len());
        kept.scores.truncate(rows.len());
        for column in &mut kept.columns {
            *column = column.copied(rows, room(rows.len(), MOST_VALUES), stop)?;
        }
        Ok(())
    }
}

/// The selected rows of a column, as keys are encoded from.
fn working<'a>(batch: &'a Batch, column: usize, scratch: &'a mut Column) -> &'a Column {
    if batch.columns()[column].ty() != Type::Double {
        return batch.packed(column, scratch);
    }
    scratch.overwrite().decode(&batch.columns()[column], batch.rows());
    scratch
}

/// Turns the first order key into a *score* that never falls along the order.
struct Scoring {
    key: SortKey,
    /// Whether the key is text with no dictionary, of which only the first bytes are scored.
    is_prefix: bool,
}

impl Scoring {
    fn score(&self, column: &Column, len: usize, scores: &mut Buffer<i64>) {
        let flip = if self.key.descending { !0 } else { 0 };
        match column.strings().filter(|_| self.is_prefix) {
            Some(strings) => each_int!(column.cells(), codes => scores.extend_with(len, |row| {
                let prefix = sort::leading(strings.get(codes[row].wide()).as_bytes());
                i64::from_be_bytes(prefix) ^ i64::MIN ^ flip
            })),
            None => each_int!(
                column.cells(),
                values => scores.extend_mapped(&values[..len], None, move |value| value.wide() ^ flip),
                values => scores.extend_mapped(&values[..len], None, move |value| order_key(value) ^ flip)
            ),
        }
        for (score, &null) in scores.iter_mut().zip(column.nulls().unwrap_or_default()) {
            *score = if null == 0 { *score } else { i64::MAX };
        }
    }
}

/// Rows of `input` in one block and in their order, among which is each whose `rank` is at most `count`.
pub(super) fn candidates(
    gather: Gather<'_>,
    input: &mut dyn Operator,
    window: &Window,
    (rank, count): (Rank, i64),
) -> Result<DynTable> {
    if count > MOST_WINNERS {
        return gather.whole(input);
    }
    let Gather { ctx, slot, memory, cost } = gather;
    let (schema, count) = (input.schema().clone(), count.max(1) as usize);
    let mut pipeline = Pipeline::new(ctx, input)?;
    let (root, rows) = (pipeline.root(), pipeline.extent().rows);
    let facts = Vec::from_iter((0..schema.len()).map(|column| root.facts(column)));
    let layout =
        KeyLayout::new(window.partition.iter().map(|&at| (schema[at].ty, facts[at].clone())));
    let order = window.order.first().map(|&key| Scoring {
        key,
        is_prefix: schema[key.column].ty == Type::String && facts[key.column].dictionary.is_none(),
    });
    let is_exact = window.order.len() < 2 && order.as_ref().is_none_or(|order| !order.is_prefix);
    let most_values = rows.clamp(count, MOST_VALUES);
    let slots = layout.slots().filter(|slots| slots * count <= most_values);
    let worker = |_| Worker {
        numbering: match (slots, layout.bits()) {
            (Some(slots), _) => Box::new(Direct(slots)),
            (_, Some(..=64)) => Box::<Hashed<Buffer<i64>>>::default(),
            (_, Some(..=128)) => Box::<Hashed<Buffer<u128>>>::default(),
            _ => Box::<Hashed<ByteKeys>>::default(),
        },
        best: Best {
            scores: Buffer::new(),
            count,
            most_values,
            is_dense: rank == Rank::Dense,
            margin: (is_exact && rank == Rank::RowNumber).into(),
            limits: Buffer::new(),
            fetched: Buffer::new(),
            mask: Buffer::new(),
        },
        kept: Kept {
            columns: schema.iter().map(|field| Array::new(field.ty).into()).collect(),
            ids: Buffer::new(),
            scores: Buffer::new(),
            tasks: Vec::new(),
        },
        room: 1 << 19,
        counted: 0,
        scratch: vec![Column::default(); 1 + window.partition.len()],
        ids: Buffer::new(),
        scores: Buffer::new(),
        rows: Buffer::new(),
    };
    let mut workers = Vec::from_iter((0..pipeline.workers()).map(worker));
    pipeline.run(&mut workers, Share::Morsels, |worker, task| {
        while let Some(batch) = task.next_batch()? {
            let mut timer = ctx.timer(slot);
            worker.make_room(batch.len(), rows, ctx.stop())?;
            worker.add(batch, window, &layout, order.as_ref());
            let Worker { kept, best, numbering, counted, .. } = worker;
            let rows = cost.of(kept.columns.iter().map(Column::size).sum(), kept.ids.len());
            memory.update(
                counted,
                rows + size_of_val(&*best.scores) + size_of_val(&*best.limits) + numbering.size(),
            );
            memory.check()?;
            timer.count(batch.len(), 0);
        }
        let _timer = ctx.timer(slot);
        worker.end_task(task.index, ctx.stop())
    })?;

    let _timer = ctx.timer(slot);
    if let (Some(slots), [own, others @ ..]) = (slots, &mut workers[..]) {
        // The workers number partitions alike, so each can use what all have found.
        own.best.grow(slots);
        for (id, scores) in
            others.iter().flat_map(|other| other.best.scores.chunks(count).enumerate())
        {
            if id % 1024 == 0 {
                ctx.check()?;
            }
            scores.iter().for_each(|&score| own.best.note(id, score));
        }
        others.iter_mut().for_each(|other| other.best.limits.clone_from(&own.best.limits));
    }
    ctx.try_map(workers.iter_mut().collect(), |worker| worker.drop_losers(ctx.stop()))?;
    let mut pieces = Vec::new();
    for Kept { columns, tasks, .. } in workers.iter().map(|worker| &worker.kept) {
        let starts = [0].into_iter().chain(tasks.iter().map(|task| task.1));
        pieces.extend(
            tasks.iter().zip(starts).map(|(&(task, end), start)| (task, columns, start..end)),
        );
    }
    pieces.retain(|piece| !piece.2.is_empty());
    pieces.sort_by_key(|piece| piece.0);
    let len = pieces.iter().map(|piece| piece.2.len()).sum();
    let column = |at: usize| {
        let parts = pieces.iter().map(|(_, columns, rows)| columns[at].slice(rows.clone()));
        let all = Column::joined(schema[at].ty, len, parts, ctx.stop())?;
        Ok(sort::with_known_dictionary(all, &facts[at]))
    };
    let columns = (0..schema.len()).map(column).collect::<Result<_>>()?;
    Ok(DynTable::of_batch(schema, Batch::unchecked(len, columns)))
}

/// The rows of `batch` with their `results`, where their `ranks` are at most `count`.
pub(super) fn winners(
    schema: Schema,
    batch: &Batch,
    partitions: &Partitions,
    results: &[Column],
    ranks: &Column,
    count: i64,
    stop: &Stop,
) -> Result<DynTable> {
    let (mut by_row, sorted) = (stop.filled(batch.len(), u32::MAX)?, partitions.rows());
    for step in stop.steps(0..batch.len()) {
        each_int!(ranks.cells(), ranks => for place in step?.filter(|&at| ranks[at].wide() <= count) {
            by_row[sorted[place] as usize] = place as u32;
        });
    }
    let (mut rows, mut places) = (Vec::new(), Vec::new());
    for step in stop.steps(0..batch.len()) {
        for row in step?.filter(|&row| by_row[row] != u32::MAX) {
            rows.push(row as u32);
            places.push(by_row[row]);
        }
    }
    let own = batch.columns().iter().map(|column| column.gathered(&rows, stop));
    let columns = own.chain(results.iter().map(|column| column.gathered(&places, stop)));
    Ok(DynTable::of_batch(schema, Batch::unchecked(rows.len(), columns.collect::<Result<_>>()?)))
}

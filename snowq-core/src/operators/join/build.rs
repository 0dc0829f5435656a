//! The build side: its rows, and which of them have each key.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use snowq_plan::Type;

use super::index::{self, Index, Indexed, NONE};
use crate::Result;
use crate::data::{Array, Batch, Bounds, Buffer, Coding, Column, DynTable, Facts, Strings};
use crate::exec::{ExecutionContext, Extent, Operator};
use crate::keys::KeyLayout;
use crate::simd;

/// Lists are copied this many rows at a time, which for most is once, with no branch to mispredict.
pub(super) const COPIED: usize = 8;

/// The rows that have each id, in rising order.
pub(super) enum Rows {
    /// An id is the one row that has it.
    Ids,
    /// One row for each id.
    Unique(Buffer<u32>),
    /// Those of id `i` are `rows[starts[i]..starts[i + 1]]`. `rows` is padded by [`COPIED`].
    Lists { starts: Buffer<u32>, rows: Buffer<u32> },
}

pub(super) struct Build {
    /// The rows, in one block or none, and that block's columns.
    pub table: DynTable,
    pub batch: Batch,
    /// Each key as the probe side would store it, and what is known of it.
    pub keys: Vec<(Column, Facts)>,
    pub layout: KeyLayout,
    pub index: Box<dyn Index>,
    pub rows: Rows,
    /// How many rows have each key, on average.
    pub fan_out: usize,
    /// Whether each row has met a match. Empty unless that matters.
    pub matched: Vec<AtomicBool>,
    /// The words of a bitmap that are worth clearing for this join.
    pub budget: usize,
}

impl Build {
    pub fn new(
        ctx: &ExecutionContext,
        table: DynTable,
        keys: &[usize],
        probe: &dyn Operator,
        probe_keys: &[usize],
        extent: Extent,
        marks: bool,
    ) -> Result<Build> {
        let (batch, len) = (table.as_batch(), table.len());
        let key = |(&own, &other): (&usize, &usize)| {
            comparable(&batch.columns()[own], &probe.facts(other), extent)
        };
        let keys: Vec<(Column, Facts)> = keys.iter().zip(probe_keys).map(key).collect();
        let layout =
            KeyLayout::new(keys.iter().map(|(column, facts)| (column.ty(), facts.clone())));
        let mut valid = Buffer::new();
        simd::fill(&mut valid, len);
        keys.iter()
            .filter_map(|(column, _)| column.nulls())
            .for_each(|nulls| simd::keep_zeros(nulls, &mut valid));

        // After joins, the estimate of the probe side's rows can be far above the truth.
        let budget = 4 * len + (extent.rows / 32).min(1 << 22) + 64;
        let columns = Vec::from_iter(keys.iter().map(|(column, _)| column));
        let Indexed(index, id_limit, ids) = index::new(ctx, &layout, &columns, &valid, len, budget);
        let (rows, fan_out) = Rows::by_id(&ids, id_limit);
        let matched = (0..if marks { len } else { 0 }).map(|_| AtomicBool::new(false)).collect();
        Ok(Build { table, batch, keys, layout, index, rows, fan_out, matched, budget })
    }
}

impl Rows {
    fn by_id(ids: &[u32], limit: usize) -> (Rows, usize) {
        let pairs = || {
            ids.iter()
                .zip(0u32..)
                .filter(|(id, _)| **id != NONE)
                .map(|(&id, row)| (id as usize, row))
        };
        if pairs().all(|(id, row)| id == row as usize) {
            return (Rows::Ids, 1);
        }
        let (count, mut starts) = (pairs().count(), Buffer::new());
        let mut rows = Buffer::filled(count + COPIED, 0);
        if count == limit && pairs().all(|(id, row)| std::mem::replace(&mut rows[id], row + 1) == 0)
        {
            rows[..count].iter_mut().for_each(|row| *row -= 1);
            return (Rows::Unique(rows), 1);
        }
        // Counted two places up, each start ends one place up once its rows are in.
        starts.resize(limit + 2, 0u32);
        pairs().for_each(|(id, _)| starts[id + 2] += 1);
        let (mut total, mut distinct) = (0, 0);
        for start in starts.iter_mut() {
            distinct += usize::from(*start > 0);
            total += *start;
            *start = total;
        }
        for (id, row) in pairs() {
            rows[starts[id + 1] as usize] = row;
            starts[id + 1] += 1;
        }
        (Rows::Lists { starts, rows }, count / distinct)
    }
}

/// A key column in the terms of the probe side's key, and facts that cover its values.
fn comparable(column: &Column, probe: &Facts, extent: Extent) -> (Column, Facts) {
    let mut facts = Facts::of_type(column.ty(), false);
    let mut key = column.clone();
    // How many strings other text has depends on which threads stored it.
    let lookups = |own: &Strings| {
        column.len().min(if own.is_dictionary() { own.count() } else { usize::MAX })
    };
    match (column.strings(), &probe.dictionary) {
        (None, _) if column.ty() == Type::Double => key.overwrite().decode(column, None),
        (None, _) => {}
        (Some(own), Some(other)) if Arc::ptr_eq(own, other) => {}
        (Some(own), Some(other)) if lookups(own) <= extent.rows / 8 => {
            key = recoded(column, own, other)
        }
        (Some(_), _) => return (key, facts),
    }
    facts.dictionary = probe.dictionary.clone();
    facts.bounds = if key.is_empty() { Bounds::EMPTY } else { Bounds::of_column(&key) };
    (key, facts)
}

/// The text of `column` as codes of `dictionary`, and null where that lacks it.
fn recoded(column: &Column, own: &Strings, dictionary: &Arc<Strings>) -> Column {
    let code = |old: i64| dictionary.find(own.get(old));
    let by_entry =
        (own.count() <= column.len()).then(|| Vec::from_iter((0..own.count() as i64).map(code)));
    let (mut old, mut new) = (Column::default(), Array::default());
    old.overwrite().decode(column, None);
    let codes = new.reset_coded(Type::String, &Coding::Text(Arc::clone(dictionary)));
    for (row, &entry) in old.values::<i64>().iter().enumerate() {
        let found = by_entry.as_ref().map_or_else(|| code(entry), |known| known[entry as usize]);
        codes.push(found.filter(|_| !old.is_null(row)));
    }
    new.into()
}

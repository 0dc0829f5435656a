//! The build side: its rows, and which of them have each key.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use snowq_plan::Type;

use super::index::{self, Index, Indexed, NONE};
use crate::Result;
use crate::data::{Array, Batch, Bounds, Buffer, Coding, Column, DynTable, Facts, Strings};
use crate::exec::{ExecutionContext, Extent, Operator};
use crate::keys::KeyLayout;
use crate::simd;
use crate::stop::Stop;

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
    pub stop: Stop,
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
        let (batch, len, stop) = (table.as_batch(), table.len(), ctx.stop().clone());
        let key = |(&own, &other): (&usize, &usize)| {
            comparable(&batch.columns()[own], &probe.facts(other), extent, &stop)
        };
        let keys = keys.iter().zip(probe_keys).map(key).collect::<Result<Vec<_>>>()?;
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
        let Indexed(index, id_limit, ids) =
            index::new(ctx, &layout, &columns, &valid, len, budget)?;
        let (rows, fan_out) = Rows::by_id(&ids, id_limit, &stop)?;
        let matched = (0..if marks { len } else { 0 }).map(|_| AtomicBool::new(false)).collect();
        Ok(Build { table, batch, keys, layout, index, rows, fan_out, matched, budget, stop })
    }
}

impl Rows {
    fn by_id(ids: &[u32], limit: usize, stop: &Stop) -> Result<(Rows, usize)> {
        let pairs = |step: Range<usize>| {
            ids[step.clone()]
                .iter()
                .zip(step.start as u32..)
                .filter(|(id, _)| **id != NONE)
                .map(|(&id, row)| (id as usize, row))
        };
        let (len, mut count) = (ids.len(), 0);
        if stop.all(len, |step| pairs(step).all(|(id, row)| id == row as usize))? {
            return Ok((Rows::Ids, 1));
        }
        stop.in_steps(len, |step| count += pairs(step).count())?;
        let mut rows = stop.filled(count + COPIED, 0)?;
        let are_first =
            |step| pairs(step).all(|(id, row)| std::mem::replace(&mut rows[id], row + 1) == 0);
        if count == limit && stop.all(len, are_first)? {
            rows[..count].iter_mut().for_each(|row| *row -= 1);
            return Ok((Rows::Unique(rows), 1));
        }
        // Counted two places up, each start ends one place up once its rows are in.
        let mut starts = stop.filled(limit + 2, 0u32)?;
        stop.in_steps(len, |step| pairs(step).for_each(|(id, _)| starts[id + 2] += 1))?;
        let (mut total, mut distinct) = (0, 0);
        for step in stop.steps(0..starts.len()) {
            for start in &mut starts[step?] {
                distinct += usize::from(*start > 0);
                total += *start;
                *start = total;
            }
        }
        for step in stop.steps(0..len) {
            for (id, row) in pairs(step?) {
                rows[starts[id + 1] as usize] = row;
                starts[id + 1] += 1;
            }
        }
        Ok((Rows::Lists { starts, rows }, count / distinct))
    }
}

/// A key column in the terms of the probe side's key, and facts that cover its values.
fn comparable(
    column: &Column,
    probe: &Facts,
    extent: Extent,
    stop: &Stop,
) -> Result<(Column, Facts)> {
    let mut facts = Facts::of_type(column.ty(), false);
    let mut key = column.clone();
    // How many strings other text has depends on which threads stored it.
    let lookups = |own: &Strings| {
        column.len().min(if own.is_dictionary() { own.count() } else { usize::MAX })
    };
    match (column.strings(), &probe.dictionary) {
        (None, _) if !column.is_working_form() && column.ty() == Type::Double => {
            let decoded = |start: usize| {
                let mut part = Array::default();
                part.decode_range(column, start..column.len().min(start + Stop::STEP), None);
                part.into()
            };
            let starts = (0..column.len()).step_by(Stop::STEP);
            key = if column.is_empty() {
                decoded(0)
            } else {
                Column::joined(Type::Double, column.len(), starts.map(decoded), stop)?
            };
        }
        (None, _) => {}
        (Some(own), Some(other)) if Arc::ptr_eq(own, other) => {}
        (Some(own), Some(other)) if lookups(own) <= extent.rows / 8 => {
            key = recoded(column, own, other, stop)?
        }
        (Some(_), _) => return Ok((key, facts)),
    }
    facts.dictionary = probe.dictionary.clone();
    facts.bounds = Bounds::in_steps(&key, stop, Bounds::of_column)?;
    Ok((key, facts))
}

/// The text of `column` as codes of `dictionary`, and null where that lacks it.
fn recoded(
    column: &Column,
    own: &Strings,
    dictionary: &Arc<Strings>,
    stop: &Stop,
) -> Result<Column> {
    let code = |old: i64| dictionary.find(own.get(old));
    let mut by_entry = Buffer::new();
    if own.count() <= column.len() {
        stop.extend(&mut by_entry, own.count(), |entry| code(entry as i64))?;
    }
    let (mut old, mut new) = (Column::default(), Array::default());
    let codes = new.reset_coded(Type::String, &Coding::Text(Arc::clone(dictionary)));
    for rows in stop.steps(0..column.len()) {
        old.overwrite().decode_range(column, rows?, None);
        for (row, &entry) in old.values::<i64>().iter().enumerate() {
            let found = by_entry.get(entry as usize).map_or_else(|| code(entry), |&known| known);
            codes.push(found.filter(|_| !old.is_null(row)));
        }
    }
    Ok(new.into())
}

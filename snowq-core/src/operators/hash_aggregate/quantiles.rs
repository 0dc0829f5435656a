//! Finds the exact quantiles of each group without sorting its values.
//!
//! The range of the values is cut into *buckets*, and one pass counts the values of each *cell*,
//! which is one bucket of one group. The counts tell which cells hold the wanted ranks. A second
//! pass lays out only those cells' values by group, and the ranks are selected among them. Buckets
//! that suit the values badly leave more to select from, and change no result.

use std::hint::select_unpredictable;
use std::ops::Range;

use snowq_plan::{Aggregate, AggregateFunction, Expr, Type, Value};

use super::buckets::Buckets;
use super::lists::{BLOCK_ROWS, Block, Lists};
use crate::data::decimal::Scale;
use crate::data::{Buffer, Cell, Cells, Coding, Column, IntCell, each_cells, each_int};
use crate::exec::ExecutionContext;
use crate::kernels::fold::quantile::{self, Ranks};
use crate::kernels::{from_order_key, order_key, vectorize};
use crate::stop::Stop;
use crate::{Result, simd};

/// The counts of this many cells stay near the core.
const CACHED_CELLS: usize = 1 << 18;
/// This many buckets pay even if their counts do not.
const FEW_BUCKETS: usize = 12;
const MOST_BUCKETS: usize = 1 << 11;
/// With fewer rows than this for each cell, cells cost more than they save.
const ROWS_PER_CELL: usize = 8;
/// The values that the buckets are fitted to.
const SAMPLE: usize = 256;
/// The values that one job selects among, unless a group has more.
const JOB_VALUES: usize = 1 << 15;

/// The quantiles among a node's aggregates.
#[derive(Clone)]
pub(super) struct Quantiles {
    /// The distinct expressions that they are taken of.
    lists: Vec<Expr>,
    /// The list and the fraction of each.
    wanted: Vec<(usize, f64)>,
}

impl Quantiles {
    pub fn new(aggregates: &[Aggregate]) -> Result<Self> {
        let (mut lists, mut wanted) = (Vec::new(), Vec::new());
        for aggregate in aggregates.iter().filter(|a| a.function == AggregateFunction::Quantile) {
            let value = &aggregate.arguments[0];
            let list = lists.iter().position(|list| list == value).unwrap_or(lists.len());
            lists.extend((list == lists.len()).then(|| value.clone()));
            wanted.push((list, quantile::fraction(&aggregate.arguments[1])?));
        }
        Ok(Quantiles { lists, wanted })
    }

    pub fn lists(&self) -> &[Expr] {
        &self.lists
    }

    /// For each quantile, its value in each of the `groups`, whose rows are those of all the `parts`.
    /// A row of a later group is ignored.
    pub fn find(
        &self,
        ctx: &ExecutionContext,
        parts: &[Lists],
        groups: usize,
    ) -> Result<Vec<Buffer<f64>>> {
        let mut found = vec![Buffer::new(); self.wanted.len()];
        let parts = Vec::from_iter(parts.iter().filter(|part| part.len() > 0));
        for (list, expr) in self.lists.iter().enumerate() {
            let mut own = Vec::from_iter((0..found.len()).filter(|&at| self.wanted[at].0 == list));
            own.sort_by(|&a, &b| self.wanted[a].1.total_cmp(&self.wanted[b].1));
            let fractions = Vec::from_iter(own.iter().map(|&at| self.wanted[at].1));
            let keys = Keys::of(&parts, list, expr.ty);
            let buckets = fit_buckets(&parts, list, keys, groups);
            let search =
                Search { list, keys, groups, buckets, fractions, stop: ctx.stop().clone() };
            let values = search.run(ctx, &parts)?;
            for (place, &at) in own.iter().enumerate() {
                found[at].extend_with(groups, |group| values[group * own.len() + place]);
            }
        }
        Ok(found)
    }
}

/// What the keys that stand for a list's values are.
#[derive(Clone, Copy, PartialEq)]
enum Keys {
    Integers,
    /// The stored codes of Doubles that all have this scale.
    Decimals(Scale),
    /// The order keys of any other Doubles.
    Doubles,
}

impl Keys {
    fn of(parts: &[&Lists], list: usize, ty: Type) -> Keys {
        let mut codings = parts.iter().flat_map(|part| part.codings(list));
        match codings.next() {
            _ if ty != Type::Double => Keys::Integers,
            Some(first @ Coding::Decimal(scale)) if codings.all(|other| other == first) => {
                Keys::Decimals(*scale)
            }
            _ => Keys::Doubles,
        }
    }

    /// The key of one row, unless it is null.
    fn at(self, column: &Column, row: usize) -> Option<i64> {
        match (self, column.value(row)) {
            (_, Value::Null) => None,
            (Keys::Doubles, Value::Double(value)) => Some(order_key(value)),
            _ => Some(each_int!(column.cells(), values => values[row].wide())),
        }
    }

    fn number(self, key: i64) -> f64 {
        match self {
            Keys::Integers => key as f64,
            Keys::Decimals(scale) => scale.decode(key as i32),
            Keys::Doubles => from_order_key(key),
        }
    }
}

fn fit_buckets(parts: &[&Lists], list: usize, keys: Keys, groups: usize) -> Buckets {
    let (rows, groups): (usize, _) = (parts.iter().map(|part| part.len()).sum(), groups.max(1));
    let wanted = (CACHED_CELLS / groups).clamp(FEW_BUCKETS, MOST_BUCKETS);
    let wanted = wanted.min(rows / ROWS_PER_CELL / groups);
    if wanted < 4 || rows < 16 * SAMPLE {
        return Buckets::ONE;
    }
    // An odd stride is less likely to fall in step with a pattern in the rows.
    let (stride, mut skip, mut sample) = ((rows / SAMPLE) | 1, 0, Vec::new());
    for Block { column, rows, .. } in parts.iter().flat_map(|part| part.blocks(list)) {
        while skip < rows.len() {
            sample.extend(keys.at(column, rows.start + skip));
            skip += stride;
        }
        skip -= rows.len();
    }
    Buckets::fit(sample, keys == Keys::Doubles, wanted)
}

/// The search of one list.
struct Search {
    list: usize,
    keys: Keys,
    groups: usize,
    buckets: Buckets,
    /// In rising order.
    fractions: Vec<f64>,
    stop: Stop,
}

/// The keys of one part's values in the wanted cells, sorted by group.
struct Candidates {
    keys: Buffer<i64>,
    /// Where each group starts, then where the last ends.
    starts: Buffer<u32>,
}

impl Search {
    /// Each quantile of the first group, then of the next.
    fn run(&self, ctx: &ExecutionContext, parts: &[&Lists]) -> Result<Buffer<f64>> {
        let counts = ctx.try_map(parts.to_vec(), |part| self.count(part))?;
        let (is_wanted, ranks) = self.choose(&counts);
        let bits =
            |flags: &[bool]| flags.iter().rfold(0, |bits, &flag| bits << 1 | u32::from(flag));
        let bitmap = Vec::from_iter(is_wanted.chunks(32).map(bits).chain([0]));
        let gather = |(part, counts): (&&Lists, Buffer<u32>)| {
            self.gather(part, &counts, &is_wanted, &bitmap)
        };
        let candidates = ctx.try_map(parts.iter().zip(counts).collect(), gather)?;

        let total: usize = candidates.iter().map(|part| part.keys.len()).sum();
        let jobs = if parts.len() > 1 { total.div_ceil(JOB_VALUES) } else { 1 };
        let span = self.groups.div_ceil(jobs.max(1)).max(1);
        let mut values = Buffer::filled(ranks.len(), 0.0);
        let jobs = values.chunks_mut(span * self.fractions.len()).enumerate().collect();
        ctx.try_map(jobs, |(job, values)| self.select(&candidates, &ranks, job * span, values))?;
        Ok(values)
    }

    /// The cell past those of every group, which takes the nulls.
    fn spare_cell(&self) -> usize {
        self.groups * self.buckets.count
    }

    /// Calls `visit` with each block of `part`: its values, their cells, and their groups if there
    /// are keys. The cells are padded with the spare one to whole words of a mask.
    #[inline(always)]
    fn each_block(
        &self,
        part: &Lists,
        mut visit: impl FnMut(Cells<'_>, &[u32], Option<Cells<'_>>),
    ) -> Result<()> {
        let (mut decoded, mut cells) = (Column::default(), [0; BLOCK_ROWS]);
        let (buckets, spare) = (self.buckets.count as u32, self.spare_cell() as u32);
        for Block { column, rows, groups } in part.blocks(self.list) {
            self.stop.check()?;
            let values = if self.keys == Keys::Doubles && !column.is_working_form() {
                decoded.overwrite().decode_range(column, rows.clone(), None);
                decoded.cells()
            } else {
                each_cells!(column.cells(), values => Cell::cells(&values[rows.clone()]))
            };
            let cells = &mut cells[..rows.len().next_multiple_of(64)];
            let (own, padding) = cells.split_at_mut(rows.len());
            padding.fill(spare);
            self.buckets.locate(values, own);
            if let Some(groups) = groups {
                each_int!(groups, groups => update(own, groups, move |bucket, group| {
                    spare.min(bucket + group.wide() as u32 * buckets)
                }));
            }
            if let Some(nulls) = column.nulls() {
                update(own, &nulls[rows], move |cell, null| {
                    select_unpredictable(null == 0, cell, spare)
                });
            }
            visit(values, cells, groups);
        }
        Ok(())
    }

    /// The number of values of `part` in each cell.
    fn count(&self, part: &Lists) -> Result<Buffer<u32>> {
        let mut counts = Buffer::filled(self.spare_cell() + 1, 0);
        let slots = &mut counts[..];
        self.each_block(part, |_, cells, _| cells.iter().for_each(|&at| slots[at as usize] += 1))?;
        Ok(counts)
    }

    fn cells_of(&self, group: usize) -> Range<usize> {
        group * self.buckets.count..(group + 1) * self.buckets.count
    }

    /// Whether each cell holds a wanted rank; and for each quantile of each group, its ranks among
    /// the values of those cells alone.
    fn choose(&self, counts: &[Buffer<u32>]) -> (Buffer<bool>, Buffer<Ranks>) {
        let mut is_wanted = Buffer::filled(self.spare_cell() + 1, false);
        let mut all = Buffer::filled(self.groups * self.fractions.len(), Ranks::default());
        let mut sizes = vec![0; self.buckets.count];
        for (group, all) in all.chunks_mut(self.fractions.len()).enumerate() {
            sizes.fill(0);
            for counts in counts {
                let pairs = sizes.iter_mut().zip(&counts[self.cells_of(group)]);
                pairs.for_each(|(size, &count)| *size += count as usize);
            }
            let count @ 1.. = sizes.iter().sum() else { continue };
            let is_wanted = &mut is_wanted[self.cells_of(group)];
            // The values before `bucket`, and those of them that are not wanted.
            let (mut bucket, mut before, mut dropped) = (0, 0, 0);
            for (out, &q) in all.iter_mut().zip(&self.fractions) {
                let ranks = Ranks::new(count, q);
                for rank in [ranks.lower, ranks.upper] {
                    while before + sizes[bucket] <= rank {
                        dropped += if is_wanted[bucket] { 0 } else { sizes[bucket] };
                        before += sizes[bucket];
                        bucket += 1;
                    }
                    is_wanted[bucket] = true;
                }
                *out =
                    Ranks { lower: ranks.lower - dropped, upper: ranks.upper - dropped, ..ranks };
            }
        }
        (is_wanted, all)
    }

    /// `bitmap` is `is_wanted` as bits.
    fn gather(
        &self,
        part: &Lists,
        counts: &[u32],
        is_wanted: &[bool],
        bitmap: &[u32],
    ) -> Result<Candidates> {
        // While it is filled, each group's cursor is one place late, and so ends as the next's start.
        let (mut starts, mut total) = (Buffer::filled(1, 0), 0);
        starts.extend_with(self.groups, |group| {
            let cells = counts[self.cells_of(group)].iter().zip(&is_wanted[self.cells_of(group)]);
            let size: u32 = cells.map(|(&count, &is_wanted)| count * u32::from(is_wanted)).sum();
            total += size;
            total - size
        });
        let mut keys = self.stop.filled(total as usize, 0)?;
        let (next, out) = (&mut starts[1..], &mut keys[..]);
        let (mut mask, mut hits) = (Buffer::new(), [0; BLOCK_ROWS + 64]);
        self.each_block(part, |values, cells, groups| {
            simd::fill(&mut mask, cells.len());
            simd::keep_members(cells, |cell| cell, bitmap, &mut mask);
            simd::positions(&mask, &mut hits);
            for row in hits[..simd::count_ones(&mask)].iter().map(|&row| row as usize) {
                let group = groups.map_or(0, |groups| each_int!(groups, g => g[row].wide()));
                let next = &mut next[group as usize];
                out[*next as usize] = each_int!(values, v => v[row].wide(), v => order_key(v[row]));
                *next += 1;
            }
        })?;
        Ok(Candidates { keys, starts })
    }

    /// Fills `values` with the quantiles of the groups from `first` on.
    fn select(
        &self,
        candidates: &[Candidates],
        ranks: &[Ranks],
        first: usize,
        values: &mut [f64],
    ) -> Result<()> {
        let number = |key| self.keys.number(key);
        let (each, mut keys) = (self.fractions.len(), Buffer::new());
        for (group, values) in (first..).zip(values.chunks_mut(each)) {
            keys.clear();
            if group % 64 == 0 {
                self.stop.check()?;
            }
            for Candidates { keys: all, starts } in candidates {
                self.stop
                    .copy(&mut keys, &all[starts[group] as usize..starts[group + 1] as usize])?;
            }
            if keys.is_empty() {
                continue;
            }
            // No key before this place is above one after it.
            let mut settled = 0;
            for (value, ranks) in values.iter_mut().zip(&ranks[group * each..]) {
                self.stop.select(&mut keys[settled..], ranks.lower - settled)?;
                let (lower, above) = (keys[ranks.lower], &keys[ranks.lower + 1..]);
                let upper = (ranks.upper > ranks.lower).then(|| above.iter().copied().min());
                *value = ranks.interpolate(number(lower), number(upper.flatten().unwrap_or(lower)));
                settled = ranks.lower;
            }
        }
        Ok(())
    }
}

fn update<T: Copy>(cells: &mut [u32], others: &[T], new: impl Fn(u32, T) -> u32) {
    vectorize(
        #[inline(always)]
        move || {
            for (cell, &other) in cells.iter_mut().zip(others) {
                *cell = new(*cell, other);
            }
        },
    );
}

//! Finds the exact quantiles of each group without sorting its values.
//!
//! The range of the values is cut into *buckets*, and one pass counts the values of each *cell*,
//! which is one bucket of one group. The counts tell which cells hold the wanted ranks. A second
//! pass lays out only those cells' values by group, and the ranks are selected among them. Buckets
//! that suit the values badly leave more to select from, and change no result.

use std::ops::Range;

use snowq_plan::{Aggregate, AggregateFunction, Expr, Type, Value};

use super::lists::{BLOCK_ROWS, Lists};
use crate::Result;
use crate::data::{Buffer, Cells, Column, IntCell, each_int};
use crate::exec::ExecutionContext;
use crate::kernels::fold::quantile::{self, Ranks};
use crate::kernels::{from_order_key, order_key, vectorize};

/// The counts of this many cells stay near the core.
const MOST_CELLS: usize = 1 << 18;
const MOST_BUCKETS: usize = 1 << 11;
/// With fewer rows than this for each cell, cells cost more than they save.
const ROWS_PER_CELL: usize = 16;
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
    pub fn find(&self, ctx: &ExecutionContext, parts: &[Lists], groups: usize) -> Vec<Buffer<f64>> {
        let mut found = vec![Buffer::new(); self.wanted.len()];
        let parts = Vec::from_iter(parts.iter().filter(|part| part.len() > 0));
        for (list, expr) in self.lists.iter().enumerate() {
            let mut own = Vec::from_iter((0..found.len()).filter(|&at| self.wanted[at].0 == list));
            own.sort_by(|&a, &b| self.wanted[a].1.total_cmp(&self.wanted[b].1));
            let fractions = Vec::from_iter(own.iter().map(|&at| self.wanted[at].1));
            let buckets = Buckets::fit(&parts, list, groups);
            let search = Search { list, ty: expr.ty, groups, buckets, fractions };
            let values = search.run(ctx, &parts);
            for (place, &at) in own.iter().enumerate() {
                found[at].extend_with(groups, |group| values[group * own.len() + place]);
            }
        }
        found
    }
}

/// Ranges of equal width. The first and the last also take whatever lies beyond them.
#[derive(Clone, Copy)]
struct Buckets {
    count: usize,
    least: f64,
    per_unit: f64,
}

impl Buckets {
    const ONE: Buckets = Buckets { count: 1, least: 0.0, per_unit: 0.0 };

    fn fit(parts: &[&Lists], list: usize, groups: usize) -> Buckets {
        let rows: usize = parts.iter().map(|part| part.len()).sum();
        let count = ((rows / ROWS_PER_CELL).min(MOST_CELLS) / groups.max(1)).min(MOST_BUCKETS);
        if count < 4 || rows < 16 * SAMPLE {
            return Buckets::ONE;
        }
        // An odd stride is less likely to fall in step with a pattern in the rows.
        let (stride, mut skip, mut sample) = ((rows / SAMPLE) | 1, 0, Vec::new());
        for (column, block, _) in parts.iter().flat_map(|part| part.blocks(list)) {
            while skip < block.len() {
                match column.value(block.start + skip) {
                    Value::Int64(value) => sample.push(value as f64),
                    Value::Double(value) if value.is_finite() => sample.push(value),
                    _ => {}
                }
                skip += stride;
            }
            skip -= block.len();
        }
        sample.sort_unstable_by(f64::total_cmp);
        let outliers = sample.len() / 64;
        let [least, .., greatest] = sample[outliers..sample.len() - outliers] else {
            return Buckets::ONE;
        };
        let per_unit = count as f64 / (greatest - least);
        if per_unit.is_normal() { Buckets { count, least, per_unit } } else { Buckets::ONE }
    }

    /// It never falls as the value rises, and NaN is in the last.
    #[inline(always)]
    fn of(self, value: f64) -> u32 {
        /// Adding this leaves a number's nearest integer in the low bits.
        const ROUNDER: f64 = (1u64 << 52) as f64;
        let (place, last) = ((value - self.least) * self.per_unit, (self.count - 1) as f64);
        let place = if place < last { place } else { last };
        (if place > 0.0 { place } else { 0.0 } + ROUNDER).to_bits() as u32
    }
}

/// The search of one list.
struct Search {
    list: usize,
    ty: Type,
    groups: usize,
    buckets: Buckets,
    /// In rising order.
    fractions: Vec<f64>,
}

/// The order keys of one part's values in the wanted cells, sorted by group.
struct Candidates {
    keys: Buffer<i64>,
    /// Where each group starts, then where the last ends.
    starts: Buffer<u32>,
}

impl Search {
    /// Each quantile of the first group, then of the next.
    fn run(&self, ctx: &ExecutionContext, parts: &[&Lists]) -> Buffer<f64> {
        let counts = ctx.map(parts.to_vec(), |part| self.count(part));
        let (is_wanted, ranks) = self.choose(&counts);
        let gather =
            |(part, counts): (&&Lists, Buffer<u32>)| self.gather(part, &counts, &is_wanted);
        let candidates = ctx.map(parts.iter().zip(counts).collect(), gather);

        let total: usize = candidates.iter().map(|part| part.keys.len()).sum();
        let jobs = if parts.len() > 1 { total.div_ceil(JOB_VALUES) } else { 1 };
        let span = self.groups.div_ceil(jobs.max(1)).max(1);
        let mut values = Buffer::filled(ranks.len(), 0.0);
        let jobs = values.chunks_mut(span * self.fractions.len()).enumerate().collect();
        ctx.map(jobs, |(job, values)| self.select(&candidates, &ranks, job * span, values));
        values
    }

    /// The cell past those of every group, which takes the nulls.
    fn spare_cell(&self) -> usize {
        self.groups * self.buckets.count
    }

    /// Calls `visit` with each block of `part`: its values in working form, their cells, and their
    /// groups if there are keys.
    #[inline(always)]
    fn each_block(&self, part: &Lists, mut visit: impl FnMut(Cells<'_>, &[u32], Option<&[u32]>)) {
        let (mut decoded, mut cells) = (Column::default(), [0; BLOCK_ROWS]);
        for (column, rows, groups) in part.blocks(self.list) {
            let cells = &mut cells[..rows.len()];
            let values = match column.cells() {
                Cells::F64(values) => Cells::F64(&values[rows.clone()]),
                _ => {
                    decoded.overwrite().decode_range(column, rows.clone(), None);
                    decoded.cells()
                }
            };
            self.locate(values, column.nulls().map(|nulls| &nulls[rows]), groups, cells);
            visit(values, cells, groups);
        }
    }

    /// Sets the cell of each of `values`.
    fn locate(
        &self,
        values: Cells<'_>,
        nulls: Option<&[u8]>,
        groups: Option<&[u32]>,
        cells: &mut [u32],
    ) {
        let (buckets, spare) = (self.buckets, self.spare_cell() as u32);
        vectorize(
            #[inline(always)]
            move || {
                match values {
                    Cells::F64(values) if buckets.count > 1 => {
                        cells.iter_mut().zip(values).for_each(|(cell, &x)| *cell = buckets.of(x));
                    }
                    Cells::I64(values) if buckets.count > 1 => {
                        let pairs = cells.iter_mut().zip(values);
                        pairs.for_each(|(cell, &x)| *cell = buckets.of(x as f64));
                    }
                    _ => cells.fill(0),
                }
                for (cell, &group) in cells.iter_mut().zip(groups.unwrap_or_default()) {
                    *cell = spare.min(*cell + group * buckets.count as u32);
                }
                for (cell, &null) in cells.iter_mut().zip(nulls.unwrap_or_default()) {
                    *cell = if null == 0 { *cell } else { spare };
                }
            },
        );
    }

    /// The number of values of `part` in each cell.
    fn count(&self, part: &Lists) -> Buffer<u32> {
        let mut counts = Buffer::filled(self.spare_cell() + 1, 0);
        let slots = &mut counts[..];
        self.each_block(part, |_, cells, _| cells.iter().for_each(|&at| slots[at as usize] += 1));
        counts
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

    fn gather(&self, part: &Lists, counts: &[u32], is_wanted: &[bool]) -> Candidates {
        // While it is filled, each group's cursor is one place late, and so ends as the next's start.
        let (mut starts, mut total) = (Buffer::filled(1, 0), 0);
        starts.extend_with(self.groups, |group| {
            let cells = counts[self.cells_of(group)].iter().zip(&is_wanted[self.cells_of(group)]);
            let size: u32 = cells.map(|(&count, &is_wanted)| count * u32::from(is_wanted)).sum();
            total += size;
            total - size
        });
        let mut keys = Buffer::filled(total as usize, 0);
        let (next, out, mut hits) = (&mut starts[1..], &mut keys[..], [0u32; BLOCK_ROWS]);
        self.each_block(part, |values, cells, groups| {
            let mut found = 0;
            for (row, &cell) in (0..).zip(cells) {
                hits[found % BLOCK_ROWS] = row;
                found += usize::from(is_wanted[cell as usize]);
            }
            for row in hits[..found].iter().map(|&row| row as usize) {
                let next = &mut next[groups.map_or(0, |groups| groups[row] as usize)];
                out[*next as usize] = each_int!(values, v => v[row].wide(), v => order_key(v[row]));
                *next += 1;
            }
        });
        Candidates { keys, starts }
    }

    /// Fills `values` with the quantiles of the groups from `first` on.
    fn select(&self, candidates: &[Candidates], ranks: &[Ranks], first: usize, values: &mut [f64]) {
        let number = |key| if self.ty == Type::Double { from_order_key(key) } else { key as f64 };
        let (each, mut keys) = (self.fractions.len(), Buffer::new());
        for (group, values) in (first..).zip(values.chunks_mut(each)) {
            keys.clear();
            for Candidates { keys: all, starts } in candidates {
                keys.extend_from_slice(&all[starts[group] as usize..starts[group + 1] as usize]);
            }
            if keys.is_empty() {
                continue;
            }
            // No key before this place is above one after it.
            let mut settled = 0;
            for (value, ranks) in values.iter_mut().zip(&ranks[group * each..]) {
                let (_, &mut lower, above) =
                    keys[settled..].select_nth_unstable(ranks.lower - settled);
                let upper = (ranks.upper > ranks.lower).then(|| above.iter().copied().min());
                *value = ranks.interpolate(number(lower), number(upper.flatten().unwrap_or(lower)));
                settled = ranks.lower;
            }
        }
    }
}

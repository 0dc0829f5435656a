//! Finds the matches of each batch of the probe side, and gives them a batch at a time.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use snowq_plan::{Expr, Schema, Type};

use super::build::{Build, COPIED, Rows};
use super::index::{self, Index, NONE};
use super::tail::Nulls;
use super::{Alone, Origin, Roles, sideways};
use crate::Result;
use crate::data::{Batch, Bounds, Buffer, Column, Facts};
use crate::eval::interval::IntervalTest;
use crate::eval::{Binder, Form, Predicate, Program, Restriction};
use crate::exec::{ExecutionContext, Extent, Operator, Transform};
use crate::kernels::FusedKernels;
use crate::simd;

/// The lists of more build rows than this are fetched ahead.
const CACHED_ROWS: usize = 1 << 16;

struct Finder(Box<dyn Index>);

impl Clone for Finder {
    fn clone(&self) -> Self {
        Finder(self.0.fork())
    }
}

/// The terms of a join that are not keys, over the columns that they read.
#[derive(Clone)]
struct Condition {
    origins: Vec<Origin>,
    predicate: Predicate,
    pairs: Batch,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Drained,
    /// At this hit, with this many of its build rows done.
    Pairs(usize, usize),
    Alone,
}

#[derive(Clone)]
pub(super) struct Probe {
    build: Arc<Build>,
    roles: Roles,
    batch_size: usize,
    key_columns: Vec<usize>,
    keys: Program,
    /// For each key, the values that the layout can hold, unless the probe side has no others.
    ranges: Vec<Option<IntervalTest>>,
    finder: Finder,
    condition: Option<Condition>,
    nulls: Nulls,

    input: Batch,
    stage: Stage,
    /// The input rows whose key the build side has, counted among the selected, and their ids.
    hits: Buffer<u32>,
    ids: Buffer<u32>,
    /// One batch of pairs: the probe rows, counted as `hits` are, and the build rows.
    probe_rows: Buffer<u32>,
    build_rows: Buffer<u32>,
    physical_rows: Buffer<u32>,
    /// First the rows whose key can be looked up, then those that have met a match.
    mask: Buffer<u64>,
}

impl Probe {
    #[expect(clippy::too_many_arguments, reason = "each is a separate part of the definition")]
    pub fn new(
        ctx: &ExecutionContext,
        build: &Arc<Build>,
        roles: &Roles,
        input: &dyn Operator,
        extent: Extent,
        keys: &[usize],
        condition: Option<(Expr, &dyn Fn(usize) -> Origin)>,
        kernels: &FusedKernels,
    ) -> Probe {
        let range = |(&column, (_, facts)): (&usize, &(Column, Facts))| {
            let own = input.facts(column).bounds;
            (facts.bounds != Bounds::ALL && own.intersection(facts.bounds) != own)
                .then(|| IntervalTest::new(0, facts.bounds))
        };
        let key_columns = keys.to_vec();
        let ranges = keys.iter().zip(&build.keys).map(range).collect();
        let keys = Vec::from_iter(
            keys.iter().map(|&column| Expr::column(column, &input.schema()[column])),
        );
        let keys = Binder::new(input, extent, kernels)
            .bind_forms(keys.iter().map(|key| (key, Form::of_key(key))));
        let condition = condition.map(|(mut expr, origin)| {
            let mut columns = Vec::new();
            expr.each_column(&mut |column| columns.push(column));
            columns.sort_unstable();
            columns.dedup();
            expr.renumber(|column| columns.partition_point(|&other| other < column));
            let origins = Vec::from_iter(columns.into_iter().map(origin));
            let schema = Schema::new(origins.iter().map(|origin| match *origin {
                Origin::Probe(column) => input.schema()[column].clone(),
                Origin::Build(column) => build.table.schema()[column].clone(),
            }));
            let facts = |column: usize| facts_of(origins[column], input, build);
            let predicate =
                Predicate::bind(&expr, &Binder::over(&schema, facts, extent.rows, kernels));
            Condition { origins, predicate, pairs: Batch::default() }
        });
        Probe {
            nulls: Nulls::default(),
            build: Arc::clone(build),
            roles: roles.clone(),
            batch_size: ctx.batch_size(),
            finder: Finder(build.index.fork()),
            key_columns,
            keys,
            ranges,
            condition,
            input: Batch::default(),
            stage: Stage::Drained,
            hits: Buffer::new(),
            ids: Buffer::new(),
            probe_rows: Buffer::new(),
            build_rows: Buffer::new(),
            physical_rows: Buffer::new(),
            mask: Buffer::new(),
        }
    }

    /// How many rows of `keys`, which has just the key columns, the build side has.
    pub fn count_matches(&mut self, keys: &Batch) -> usize {
        let mut columns = keys.columns().to_vec();
        for (own, given) in
            columns.iter_mut().zip(keys.columns()).filter(|(own, _)| own.ty() == Type::Double)
        {
            own.overwrite().decode(given, None);
        }
        let Probe { build, ranges, finder, mask, ids, .. } = self;
        find(build, ranges, finder, &Vec::from_iter(&columns), keys.len(), mask, ids);
        ids.iter().filter(|&&id| id != NONE).count()
    }

    /// Looks up the keys of a new input batch.
    fn start(&mut self) -> Result<()> {
        let Probe { build, ranges, finder, mask, ids, hits, input, keys, .. } = self;
        let len = input.len();
        keys.run(input).map_err(|failure| failure.error)?;
        find(build, ranges, finder, &keys.outputs(0..build.keys.len(), input), len, mask, ids);
        simd::fill(mask, len);
        simd::Ranged::keep_between(bytemuck::cast_slice::<u32, i32>(ids), -1, -1, true, mask);
        let count = simd::count_ones(mask);
        hits.resize(count + 64, 0);
        simd::positions(mask, hits);
        hits.truncate(count);
        if count < len {
            let ids = &mut ids[..];
            hits.iter().enumerate().for_each(|(at, &row)| ids[at] = ids[row as usize]);
        }
        ids.truncate(count);
        if self.condition.is_some() {
            self.mask.fill(0);
        }
        let needs_pairs =
            self.roles.gives_pairs || self.condition.is_some() || self.roles.build != Alone::None;
        self.stage = if needs_pairs { Stage::Pairs(0, 0) } else { Stage::Alone };
        Ok(())
    }

    /// Lists the next pairs with equal keys, from this place among the hits.
    fn list_pairs(&mut self, mut hit: usize, mut done: usize) {
        let Probe { build, hits, ids, probe_rows, build_rows, mask, roles, .. } = self;
        match &build.rows {
            Rows::Ids => std::mem::swap(build_rows, ids),
            Rows::Unique(rows) => {
                build_rows.clear();
                build_rows.extend_mapped(rows, Some(ids), |row| row);
            }
            Rows::Lists { starts, rows } => {
                if (hit, done) == (0, 0) && rows.len() > CACHED_ROWS {
                    ids.iter().for_each(|&id| simd::prefetch(starts, id as usize));
                    ids.iter().for_each(|&id| simd::prefetch(rows, starts[id as usize] as usize));
                }
                let (limit, mut count) = (self.batch_size, 0);
                probe_rows.resize(limit + COPIED, 0);
                build_rows.resize(limit + COPIED, 0);
                let (probed, built, starts, rows) =
                    (&mut probe_rows[..], &mut build_rows[..], &starts[..], &rows[..]);
                while hit < hits.len() && count < limit {
                    let (row, id) = (hits[hit], ids[hit] as usize);
                    let (start, end) = (starts[id] as usize + done, starts[id + 1] as usize);
                    // A semi or an anti join has nothing to learn from a second match.
                    let is_settled = !roles.gives_pairs
                        && match (&self.condition, roles.build) {
                            (Some(_), Alone::None) => {
                                mask[row as usize / 64] >> (row % 64) & 1 == 1
                            }
                            (Some(_), _) => false,
                            (None, _) => {
                                done == 0 && build.matched[rows[start] as usize].load(Relaxed)
                            }
                        };
                    let end = std::hint::select_unpredictable(is_settled, start, end);
                    let taken = (end - start).min(limit - count);
                    let mut copied = 0;
                    loop {
                        probed[count + copied..][..COPIED].fill(row);
                        built[count + copied..][..COPIED]
                            .copy_from_slice(&rows[start + copied..][..COPIED]);
                        copied += COPIED;
                        if copied >= taken {
                            break;
                        }
                    }
                    count += taken;
                    (hit, done) =
                        if start + taken == end { (hit + 1, 0) } else { (hit, done + taken) };
                }
                probe_rows.truncate(count);
                build_rows.truncate(count);
                self.stage = if hit < hits.len() { Stage::Pairs(hit, done) } else { Stage::Alone };
                return;
            }
        }
        std::mem::swap(probe_rows, hits);
        self.stage = Stage::Alone;
    }

    /// Drops the listed pairs that fail the condition, and marks the rows of the rest.
    fn test_pairs(&mut self) -> Result<()> {
        if let Some(mut condition) = self.condition.take() {
            self.gather(&condition.origins, &mut condition.pairs, false);
            let outcome = condition.predicate.apply(&mut condition.pairs);
            if let Some(kept) = condition.pairs.rows() {
                for rows in [&mut self.probe_rows, &mut self.build_rows] {
                    kept.iter().enumerate().for_each(|(at, &pair)| rows[at] = rows[pair as usize]);
                    rows.truncate(kept.len());
                }
            }
            self.probe_rows.iter().for_each(|&row| self.mask[row as usize / 64] |= 1 << (row % 64));
            self.condition = Some(condition);
            outcome?;
        }
        if self.roles.build != Alone::None {
            // Workers that only read a mark can all keep its cache line.
            let marks = self.build_rows.iter().map(|&row| &self.build.matched[row as usize]);
            marks.filter(|mark| !mark.load(Relaxed)).for_each(|mark| mark.store(true, Relaxed));
        }
        Ok(())
    }

    /// Overwrites `batch` with these columns of the listed pairs. If they are the input's `last` use,
    /// its columns may be taken.
    fn gather(&mut self, origins: &[Origin], batch: &mut Batch, last: bool) {
        let Probe { input, probe_rows, build_rows, physical_rows, build, .. } = self;
        let is_whole = probe_rows.len() == input.len() && !matches!(build.rows, Rows::Lists { .. });
        if let Some(selected) = input.rows().filter(|_| !is_whole) {
            physical_rows.clear();
            physical_rows.extend_mapped(selected, Some(probe_rows), |row| row);
        }
        let rows = if input.rows().is_some() { &*physical_rows } else { &*probe_rows };
        for (column, origin) in batch.start(origins.len(), build_rows.len()).iter_mut().zip(origins)
        {
            match *origin {
                Origin::Build(from) => {
                    column.overwrite().gather(&build.batch.columns()[from], Some(build_rows))
                }
                Origin::Probe(from) if !is_whole => {
                    column.overwrite().gather(&input.columns()[from], Some(rows))
                }
                Origin::Probe(from) if last && input.rows().is_none() => {
                    std::mem::swap(column, &mut input.columns_mut()[from])
                }
                Origin::Probe(from) => {
                    input.selection().pack(&input.columns()[from], column.overwrite())
                }
            }
        }
    }

    /// Overwrites `batch` with the input rows that are wanted by themselves.
    fn give_alone(&mut self, batch: &mut Batch) {
        let (len, physical_len) = (self.input.len(), self.input.physical_len());
        if self.roles.probe == Alone::Unmatched {
            simd::invert(&mut self.mask, len);
        }
        let columns = batch.start(self.roles.outputs.len(), physical_len);
        for (at, (column, origin)) in columns.iter_mut().zip(&self.roles.outputs).enumerate() {
            match *origin {
                Origin::Probe(from) => std::mem::swap(column, &mut self.input.columns_mut()[from]),
                Origin::Build(from) => {
                    let like = &self.build.batch.columns()[from];
                    self.nulls.lend(at, like.ty(), like.strings(), physical_len, column);
                }
            }
        }
        std::mem::swap(batch.selection_mut(), self.input.selection_mut());
        batch.selection_mut().retain(&self.mask, len);
    }
}

/// Sets `ids` to the id of each of the first `len` rows of `keys`, or to [`NONE`].
fn find(
    build: &Build,
    ranges: &mut [Option<IntervalTest>],
    finder: &mut Finder,
    keys: &[&Column],
    len: usize,
    valid: &mut Buffer<u64>,
    ids: &mut Buffer<u32>,
) {
    simd::fill(valid, len);
    for (range, key) in ranges.iter_mut().zip(keys) {
        match (range, key.nulls()) {
            (Some(range), _) => range.apply(key, valid),
            (None, Some(nulls)) => simd::keep_zeros(nulls, valid),
            (None, None) => {}
        }
    }
    finder.0.find(&build.layout, keys, len, ids);
    index::clear_invalid(ids, valid);
}

fn facts_of(origin: Origin, input: &dyn Operator, build: &Build) -> Facts {
    match origin {
        Origin::Probe(column) => input.facts(column),
        Origin::Build(column) => build.table.facts(column).clone(),
    }
}

impl Transform for Probe {
    const NAME: &'static str = "HashJoin";

    fn bind(&mut self, _: &ExecutionContext, _: &mut dyn Operator, extent: Extent) -> Extent {
        let fan_out = if self.roles.gives_pairs { self.build.fan_out } else { 1 };
        Extent { rows: extent.rows.saturating_mul(fan_out).min(1 << 48), ..extent }
    }

    fn facts(&self, input: &dyn Operator, column: usize) -> Facts {
        let origin = self.roles.outputs[column];
        let mut facts = facts_of(origin, input, &self.build);
        facts.may_be_null |=
            matches!(origin, Origin::Build(_)) && self.roles.probe == Alone::Unmatched;
        facts
    }

    fn restrict(&mut self, restriction: Restriction) -> Option<Restriction> {
        // A probe row that goes missing would leave its matches unmarked.
        match (self.roles.outputs[restriction.column], self.roles.build) {
            (Origin::Probe(column), Alone::None) => Some(Restriction { column, ..restriction }),
            (Origin::Build(column), Alone::None) if self.roles.probe == Alone::None => {
                sideways::through(&self.build, &self.key_columns, column, restriction)
            }
            _ => None,
        }
    }

    fn input_batch(&mut self) -> Option<&mut Batch> {
        Some(&mut self.input)
    }

    fn is_drained(&self) -> bool {
        self.stage == Stage::Drained
    }

    fn reset(&mut self) {
        self.stage = Stage::Drained;
    }

    fn apply(&mut self, batch: &mut Batch) -> Result<()> {
        batch.start(self.roles.outputs.len(), 0);
        if self.stage == Stage::Drained {
            self.start()?;
        }
        let Stage::Pairs(hit, done) = self.stage else {
            self.give_alone(batch);
            self.stage = Stage::Drained;
            return Ok(());
        };
        self.list_pairs(hit, done);
        let outcome = self.test_pairs();
        let all_matched = || {
            self.roles.probe == Alone::Unmatched && simd::count_ones(&self.mask) == self.input.len()
        };
        if self.stage == Stage::Alone && (self.roles.probe == Alone::None || all_matched()) {
            self.stage = Stage::Drained;
        }
        if self.roles.gives_pairs && !self.build_rows.is_empty() {
            let outputs = std::mem::take(&mut self.roles.outputs);
            self.gather(&outputs, batch, self.stage == Stage::Drained);
            self.roles.outputs = outputs;
        }
        outcome
    }
}

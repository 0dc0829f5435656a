//! Groups rows and aggregates each group. It drains its input before it gives a row.
//!
//! Keys with a small known range index an array of states ([`direct`]), and a sorted key's
//! groups are runs of rows ([`ordered`]). Others are hashed, one partition at a time
//! ([`partitioned`]). All add each group's Doubles in an order that the data
//! alone decides. A quantile is no fold: its values are kept ([`lists`]), and searched once the
//! groups are whole ([`quantiles`]). Only partitions can be [`spilled`], so the other strategies are
//! chosen only where they take a small part of the memory limit.

mod accumulator;
mod buckets;
mod direct;
mod input;
mod lists;
mod ordered;
mod partitioned;
mod quantiles;
mod runs;
mod small_moments;
mod spilled;
mod tally;

use std::ops::Range;
use std::sync::Arc;

use snowq_plan::fuse::Folding;
use snowq_plan::{Aggregate, Expr, Node, Plan, Schema};

pub(crate) use self::accumulator::Accumulator;
use self::accumulator::Updater;
use self::input::Input;
use self::quantiles::Quantiles;
use self::small_moments::SmallMoments;
use self::tally::Tally;
use crate::Result;
use crate::data::{Batch, Buffer, Column, Facts};
use crate::eval::{Binder, Form};
use crate::exec::{
    BoxedOperator, ExecutionContext, Extent, MorselReader, Pipeline, Reservation, Slot,
    SourceOperator,
};
use crate::kernels::{FusedKernels, States};
use crate::keys::{ByteKeys, KeyLayout};
use crate::registry::BuildContext;

pub(super) fn create(
    context: &BuildContext<'_>,
    plan: &Plan,
    inputs: Vec<BoxedOperator>,
) -> Result<BoxedOperator> {
    let Node::HashAggregate { keys, aggregates } = &plan.node else {
        return Err(super::misfit(plan));
    };
    let [input] = super::exactly(plan, inputs)?;
    let definition = Definition {
        input,
        quantiles: Quantiles::new(aggregates)?,
        keys: keys.clone(),
        aggregates: aggregates.clone(),
        kernels: context.kernels.clone(),
    };
    let schema = plan.schema.clone();
    Ok(SourceOperator::boxed(HashAggregate { schema, definition: Some(definition), output: None }))
}

struct Definition {
    input: BoxedOperator,
    keys: Vec<Expr>,
    aggregates: Vec<Aggregate>,
    quantiles: Quantiles,
    kernels: FusedKernels,
}

/// What every worker and strategy needs to know.
struct Grouping {
    layout: KeyLayout,
    key_facts: Vec<Facts>,
    accumulator: Accumulator,
    tally: Option<Tally>,
    /// The moments that are kept in bit fields, and the updater of the other folds.
    small: Option<(Vec<SmallMoments>, Updater)>,
    quantiles: Quantiles,
    /// The operand that holds each of the quantiles' lists.
    lists: Vec<usize>,
    /// It covers the groups for as long as they can be read.
    memory: Reservation,
}

/// One worker's reader of the finished groups.
trait Groups: Send {
    fn extent(&self) -> Extent;

    fn fork(&self) -> Box<dyn Groups>;

    /// Moves to a morsel that exists.
    fn seek(&mut self, ctx: &ExecutionContext, morsel: usize) -> Result<()>;

    /// Overwrites `keys` with those of up to `limit` more groups, and gives the groups' states and
    /// their places in those. There are none at the end of the morsel.
    fn read(&mut self, limit: usize, keys: &mut [Column]) -> (&States, &[u32]);
}

/// Takes up to `limit` groups from the front of `unread`, and lists them in `places`.
fn take_places(unread: &mut Range<usize>, limit: usize, places: &mut Buffer<u32>) -> Range<usize> {
    let range = unread.start..unread.end.min(unread.start + limit);
    unread.start = range.end;
    places.clear();
    places.extend_with(range.len(), |at| (range.start + at) as u32);
    range
}

struct HashAggregate {
    schema: Schema,
    /// Only the first worker has the input.
    definition: Option<Definition>,
    output: Option<(Arc<Grouping>, Box<dyn Groups>)>,
}

impl MorselReader for HashAggregate {
    const NAME: &'static str = "HashAggregate";

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn open(&mut self, ctx: &ExecutionContext) -> Result<()> {
        self.definition.as_mut().map_or(Ok(()), |definition| definition.input.open(ctx))
    }

    fn prepare(&mut self, ctx: &ExecutionContext, slot: Slot) -> Result<Extent> {
        let Some(Definition { input, keys, aggregates, quantiles, kernels }) = &mut self.definition
        else {
            unreachable!("forks are made of a prepared operator")
        };
        let pipeline = &mut Pipeline::new(ctx, &mut **input)?;
        let timer = ctx.timer(slot);
        let (root, extent) = (pipeline.root(), pipeline.extent());
        let (binder, folding) = (Binder::new(root, extent, kernels), Folding::new(aggregates));
        let lists = &Vec::from_iter(quantiles.lists());
        let mut input = Input::bind(&binder, keys, &folding, lists, Form::Working, None);
        let key_facts = input.key_facts();
        let mut grouping = Grouping {
            layout: KeyLayout::new(keys.iter().map(|key| key.ty).zip(key_facts.iter().cloned())),
            accumulator: Accumulator::new(
                aggregates,
                &folding,
                !keys.is_empty(),
                root.schema(),
                kernels,
            ),
            key_facts,
            tally: None,
            small: None,
            quantiles: quantiles.clone(),
            lists: Vec::new(),
            memory: ctx.reserve(Self::NAME),
        };
        let slots = direct::slots(ctx, &grouping, extent);
        let is_ordered = slots.is_none_or(|slots| slots > direct::CACHED_SLOTS)
            && lists.is_empty()
            && grouping.layout.bits().is_some_and(|bits| bits <= 64)
            && extent.rows < u32::MAX as usize
            && matches!(&keys[..], [key] if key.as_column().is_some_and(|column| root.is_rising(column)))
            && ordered::is_modest(ctx, &grouping, extent);
        let slots = slots.filter(|_| !is_ordered);
        let keyed_slots = slots.filter(|_| !keys.is_empty() && extent.morsels > Some(1));
        let mut small = keyed_slots.map_or(Vec::new(), |_| SmallMoments::all(&folding, &input));
        if !small.is_empty() {
            let rest = folding.without(|fold| small.iter().any(|small| small.fold == *fold));
            let variables = small.iter().flat_map(|small| small.variables(&folding));
            let extras = Vec::from_iter(lists.iter().copied().chain(variables));
            input = Input::bind(&binder, keys, &rest, &extras, Form::Working, None);
            let mut places = input.extras[lists.len()..].iter().copied();
            small.iter_mut().for_each(|small| small.read_from(&mut places));
            grouping.small = Some((small, Updater::new(rest.folds, folding.words(), kernels)));
        } else if let Some(slots) = keyed_slots
            && lists.is_empty()
            && let Some((tally, fields, rest)) = Tally::new(&folding, slots, root, kernels)
            && tally.capacity() >= ctx.batch_size()
        {
            input = Input::bind(
                &binder,
                keys,
                &rest,
                lists,
                Form::Working,
                Some((&fields, &tally.layout)),
            );
            grouping.tally = Some(tally);
        } else if slots.is_none() && !is_ordered {
            input = Input::bind(&binder, keys, &folding, lists, Form::Stored, None);
        }
        grouping.lists = input.extras[..lists.len()].to_vec();
        let grouping = Arc::new(grouping);
        drop((binder, timer));
        let drain = match grouping.layout.bits() {
            _ if is_ordered => ordered::drain,
            _ if slots.is_some() => direct::drain,
            Some(..=64) => partitioned::drain::<Buffer<i64>>,
            Some(..=128) => partitioned::drain::<Buffer<u128>>,
            _ => partitioned::drain::<ByteKeys>,
        };
        let groups = drain(ctx, slot, pipeline, &input, &grouping)?;
        Ok(self.output.insert((grouping, groups)).1.extent())
    }

    fn facts(&self, column: usize) -> Facts {
        let of_key = self.output.as_ref().and_then(|(grouping, _)| grouping.key_facts.get(column));
        of_key
            .cloned()
            .unwrap_or_else(|| Facts::of_type(self.schema[column].ty, self.schema[column].nullable))
    }

    fn fork(&self) -> Self {
        let output =
            self.output.as_ref().map(|(grouping, groups)| (Arc::clone(grouping), groups.fork()));
        HashAggregate { schema: self.schema.clone(), definition: None, output }
    }

    fn seek(&mut self, ctx: &ExecutionContext, morsel: usize) -> Result<bool> {
        let groups = self.output.as_mut().map(|(_, groups)| groups);
        let groups = groups.filter(|groups| groups.extent().morsels > Some(morsel));
        Ok(groups.map(|groups| groups.seek(ctx, morsel)).transpose()?.is_some())
    }

    fn read(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        let Some((grouping, groups)) = &mut self.output else { return Ok(false) };
        let width = self.schema.len();
        let (keys, results) = batch.start(width, 0).split_at_mut(grouping.key_facts.len());
        let (states, places) = groups.read(ctx.batch_size(), keys);
        if !places.is_empty() {
            grouping.accumulator.finish(states, places, results)?;
        }
        batch.start(width, places.len());
        Ok(!places.is_empty())
    }

    fn close(&mut self, ctx: &ExecutionContext) {
        self.output = None;
        if let Some(definition) = &mut self.definition {
            definition.input.close(ctx);
        }
    }
}

//! Joins two inputs by indexing the smaller, the *build* side, and streaming the other past it.
//!
//! Which is smaller is found by sampling both. [`build`] stores and indexes the one, [`probe`] finds
//! the matches of the other's rows, and [`tail`] gives the build rows that are wanted for having, or
//! for lacking, a match. Past the memory limit, [`partitions`] makes many small joins of one.

mod build;
mod index;
mod partitions;
mod probe;
mod sideways;
mod tail;

use std::sync::Arc;

use snowq_plan::{Expr, JoinKind, Node, Plan, Schema};

use self::build::Build;
use self::partitions::{Partitions, Side};
use self::probe::Probe;
use self::tail::Tail;
use super::concat::Concat;
use crate::Result;
use crate::data::DynTable;
use crate::exec::{
    BoxedOperator, Cost, Deferred, ExecutionContext, Gather, Pipeline, Sample, Share,
    SourceOperator, StreamOperator,
};
use crate::kernels::FusedKernels;
use crate::registry::BuildContext;

pub(super) fn create(
    context: &BuildContext<'_>,
    plan: &Plan,
    inputs: Vec<BoxedOperator>,
) -> Result<BoxedOperator> {
    let (Node::Join { kind, keys, condition, columns, keeps_order }, 2) =
        (&plan.node, inputs.len())
    else {
        return Err(super::misfit(plan));
    };
    let join = Join {
        spills: 0,
        kind: *kind,
        keeps_order: *keeps_order,
        keys: [keys.iter().map(|key| key.0).collect(), keys.iter().map(|key| key.1).collect()],
        condition: condition.clone(),
        columns: columns.clone(),
        schema: plan.schema.clone(),
        kernels: context.kernels.clone(),
    };
    Ok(join.operator(inputs))
}

/// What indexing takes for each row of the build side.
const COST: Cost = Cost::whole(32);
/// Partitions of partitions stop at this depth, by which only rows with equal keys are together.
const MOST_SPILLS: usize = 3;

/// The definition, with left and right as the query has them.
#[derive(Clone)]
struct Join {
    /// How many times the inputs have been partitioned.
    spills: usize,
    kind: JoinKind,
    keeps_order: bool,
    keys: [Vec<usize>; 2],
    condition: Option<Expr>,
    columns: Vec<usize>,
    schema: Schema,
    kernels: FusedKernels,
}

/// Where a column of a pair of rows comes from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Probe(usize),
    Build(usize),
}

/// Which of one side's rows are given by themselves, with nulls for the other side.
#[derive(Clone, Copy, PartialEq)]
enum Alone {
    None,
    Matched,
    Unmatched,
}

/// What a join gives, once it knows which side is which.
#[derive(Clone)]
struct Roles {
    gives_pairs: bool,
    probe: Alone,
    build: Alone,
    outputs: Vec<Origin>,
}

impl Join {
    fn operator(self, inputs: Vec<BoxedOperator>) -> BoxedOperator {
        Deferred::boxed(
            "HashJoin",
            self.schema.clone(),
            inputs,
            move |ctx, slot, memory, inputs| {
                self.start(Gather { ctx, slot, memory, cost: COST }, inputs)
            },
        )
    }

    /// The rows of the `built` input or, if they do not fit, both inputs in partitions.
    fn drain(
        &self,
        gather: Gather<'_>,
        inputs: &mut [BoxedOperator],
        built: usize,
    ) -> Result<Result<DynTable, [Side; 2]>> {
        if self.keeps_order || self.keys[0].is_empty() || self.spills == MOST_SPILLS {
            return gather.whole(&mut *inputs[built]).map(Ok);
        }
        let hasher = Default::default();
        let sides = [0, 1].map(|at| Side::new(gather.ctx, &*inputs[at], &self.keys[at], &hasher));
        let spill = |at: usize| {
            let side = &sides[at];
            move |ctx: &ExecutionContext, piece| side.add(ctx, piece)
        };
        if let Some(table) = gather.whole_or_spill(&mut *inputs[built], Some(&spill(built)))? {
            return Ok(Ok(table));
        }
        let gather = Gather { cost: Cost::whole(12), ..gather };
        gather.spill_all(&mut *inputs[1 - built], &spill(1 - built))?;
        Ok(Err(sides))
    }

    fn start(self, gather: Gather<'_>, inputs: &mut Vec<BoxedOperator>) -> Result<BoxedOperator> {
        let Gather { ctx, slot, memory, .. } = gather;
        let extents = [inputs[0].prepare(ctx)?, inputs[1].prepare(ctx)?];
        let timer = ctx.timer(slot);
        let samples =
            [0, 1].map(|side| Sample::of(ctx, &*inputs[side], extents[side], &self.keys[side]));
        drop(timer);
        // A sample that was cut short must not choose the sides.
        ctx.check()?;
        let builds_left = samples[0].rows < samples[1].rows && !self.keeps_order;
        let (built, probed) = if builds_left { (0, 1) } else { (1, 0) };
        let width = inputs[0].schema().len();
        let origin = |column: usize| match (usize::from(column >= width), column.checked_sub(width))
        {
            (side, right) if side == built => Origin::Build(right.unwrap_or(column)),
            (_, right) => Origin::Probe(right.unwrap_or(column)),
        };
        let alone = match self.kind {
            JoinKind::Inner => [Alone::None, Alone::None],
            JoinKind::Left | JoinKind::Anti => [Alone::Unmatched, Alone::None],
            JoinKind::Full => [Alone::Unmatched, Alone::Unmatched],
            JoinKind::Semi => [Alone::Matched, Alone::None],
        };
        let roles = Roles {
            gives_pairs: !matches!(self.kind, JoinKind::Semi | JoinKind::Anti),
            probe: alone[probed],
            build: alone[built],
            outputs: self.columns.iter().map(|&column| origin(column)).collect(),
        };

        let table = match self.drain(gather, inputs, built)? {
            Ok(table) => table,
            Err(sides) => {
                let partitions = Partitions::new(self, sides, memory.share() / ctx.threads());
                return Ok(SourceOperator::opened(partitions, slot));
            }
        };
        let timer = ctx.timer(slot);
        let (input, extent) = (&mut *inputs[probed], extents[probed]);
        let build = Build::new(
            ctx,
            table,
            &self.keys[built],
            input,
            &self.keys[probed],
            extent,
            roles.build != Alone::None,
        )?;
        let build = Arc::new(build);
        let condition =
            self.condition.map(|condition| (condition, &origin as &dyn Fn(usize) -> Origin));
        let mut probe = Probe::new(
            ctx,
            &build,
            &roles,
            input,
            extent,
            &self.keys[probed],
            condition,
            &self.kernels,
        );
        if roles.probe != Alone::Unmatched {
            sideways::restrict(
                ctx,
                &build,
                input,
                extent,
                &self.keys[probed],
                &samples[probed].batch,
                &mut probe,
            )?;
        }
        drop(timer);

        let mut probing =
            StreamOperator::opened(inputs.remove(probed), probe, self.schema.clone(), slot);
        if roles.build == Alone::None {
            return Ok(probing);
        }
        probing.prepare(ctx)?;
        let tail =
            SourceOperator::opened(Tail::new(build, &roles, self.schema.clone(), &*probing), slot);
        if roles.gives_pairs {
            return Concat::start(ctx, self.schema, &mut vec![probing, tail]);
        }
        // All that probing does is to mark build rows.
        inputs.push(probing);
        let mut pipeline = Pipeline::new(ctx, &mut *inputs[1])?;
        pipeline.run(&mut vec![(); pipeline.workers()], Share::Morsels, |(), task| {
            task.next_batch().map(drop)
        })?;
        Ok(tail)
    }
}

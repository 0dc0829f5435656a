//! Hands the build side's keys to the probe side's scan, which then drops rows that cannot match
//! before anything else is done with them.

use std::sync::Arc;

use snowq_plan::Type;

use super::build::Build;
use super::probe::Probe;
use crate::Result;
use crate::data::{Batch, Bounds, Buffer, Column, Facts, Selection};
use crate::eval::{Members, Restriction};
use crate::exec::{ExecutionContext, Extent, Operator};
use crate::simd;

/// A test that passes more rows than this costs more than it saves.
const MOST_PASSING: f32 = 0.6;

/// Restricts `input`, whose `keys` had the values in `sample`.
pub(super) fn restrict(
    ctx: &ExecutionContext,
    build: &Build,
    input: &mut dyn Operator,
    extent: Extent,
    keys: &[usize],
    sample: &Batch,
    probe: &mut Probe,
) -> Result<()> {
    let share = |rows: usize| rows as f32 / sample.len() as f32;
    let matching = match sample.len() {
        0 => (4 * build.batch.len()) as f32 / extent.rows.max(1) as f32,
        _ => share(probe.count_matches(sample)),
    };
    for (at, (&column, (key, facts))) in keys.iter().zip(&build.keys).enumerate() {
        if !has_codes(key, facts) {
            continue;
        }
        let members = (matching < MOST_PASSING && key.ty() != Type::Double).then(|| {
            let members = Members::of(key, facts.bounds, build.budget, ctx.stop())?;
            if sample.is_empty() {
                return Ok((Arc::new(members), matching));
            }
            let mut mask = Buffer::new();
            simd::fill(&mut mask, sample.len());
            members.apply(&sample.columns()[at], &mut mask);
            Result::<_>::Ok((Arc::new(members), share(simd::count_ones(&mask))))
        });
        let members = members.transpose()?.filter(|(_, passing)| *passing < MOST_PASSING);
        input.restrict(ctx, Restriction { column, bounds: facts.bounds, members });
    }
    Ok(())
}

/// What a restriction on the build side's `column` means for the probe side, whose key is `keys`.
pub(super) fn through(
    build: &Build,
    keys: &[usize],
    column: usize,
    restriction: Restriction,
) -> Option<Restriction> {
    let (([(key, facts)], &[probe_column]), (members, share)) =
        ((&build.keys[..], keys), restriction.members?)
    else {
        return None;
    };
    let values = &build.batch.columns()[column];
    if !has_codes(key, facts) || key.ty() == Type::Double || values.is_empty() {
        return None;
    }
    let (mut mask, mut passing, mut kept) =
        (Buffer::new(), Selection::default(), Column::default());
    simd::fill(&mut mask, values.len());
    // A query that is to stop needs no restriction.
    let test = |rows: std::ops::Range<usize>| {
        members
            .apply(&values.slice(rows.clone()), &mut mask[rows.start / 64..rows.end.div_ceil(64)])
    };
    build.stop.in_steps(values.len(), test).ok()?;
    passing.retain(&mask, values.len());
    passing.pack(key, kept.overwrite());
    let members = Members::of(&kept, facts.bounds, build.budget, &build.stop).ok()?;
    let members = Some((Arc::new(members), share));
    Some(Restriction { column: probe_column, bounds: Bounds::of_column(&kept), members })
}

fn has_codes(key: &Column, facts: &Facts) -> bool {
    key.ty() != Type::String || facts.dictionary.is_some()
}

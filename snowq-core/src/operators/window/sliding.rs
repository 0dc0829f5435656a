//! Aggregates of frames, from the same folds as those of groups.
//!
//! Positions are cut into blocks as wide as a frame, so a frame is the end of one block and the
//! start of the next. With the states of both kinds at hand it takes one merge, however wide it is.
//! Nothing is ever subtracted, so a huge value or a NaN leaves no trace on later frames.

use std::ops::Range;

use snowq_plan::Aggregate;
use snowq_plan::fuse::Folding;

use super::frame::Frame;
use crate::Result;
use crate::data::{Batch, Buffer, Column, DynTable};
use crate::eval::{Binder, Program};
use crate::kernels::{FusedKernels, Operands, States};
use crate::operators::hash_aggregate::Accumulator;
use crate::stop::Stop;

/// The positions whose states are worked on at once, unless frames are wider.
const PIECE_ROWS: usize = 1 << 11;

pub(super) struct Folds {
    accumulator: Accumulator,
    /// The input's columns that are read, and what makes the folds' operands of those.
    columns: Vec<usize>,
    program: Program,
    operands: usize,
}

/// One worker's memory.
struct Slider<'a> {
    folds: &'a Folds,
    stop: &'a Stop,
    program: Program,
    input: Batch,
    zeros: Buffer<u8>,
    /// 0, 1, 2 and so on.
    counting: Buffer<u32>,
    /// State 0 is empty, 1 is carried from the last piece, and those of the positions follow.
    prefixes: States,
    suffixes: States,
    results: States,
}

const FIRST: usize = 2;

impl Folds {
    pub fn new(aggregate: &Aggregate, is_never_empty: bool, table: &DynTable) -> Self {
        let (aggregates, kernels) = (std::slice::from_ref(aggregate), FusedKernels::default());
        let (folding, schema, mut columns) = (Folding::new(aggregates), table.schema(), Vec::new());
        aggregate.arguments.iter().for_each(|a| a.each_column(&mut |column| columns.push(column)));
        let binder = Binder::over(schema, |at| table.facts(at).clone(), table.len(), &kernels);
        Folds {
            accumulator: Accumulator::new(aggregates, &folding, is_never_empty, schema, &kernels),
            program: binder.bind(folding.operands.iter().copied()),
            operands: folding.operands.len(),
            columns,
        }
    }

    /// The aggregate of each frame of `task`, in pieces.
    pub fn slide(
        &self,
        batch: &Batch,
        frame: &Frame<'_>,
        task: Range<usize>,
        stop: &Stop,
    ) -> Result<Vec<Column>> {
        let (input, zeros, counting, prefixes, suffixes, results) = Default::default();
        let program = self.program.clone();
        let mut slider = Slider {
            folds: self,
            stop,
            program,
            input,
            zeros,
            counting,
            prefixes,
            suffixes,
            results,
        };
        let size = PIECE_ROWS.max(if frame.is_cumulative { 0 } else { 2 * frame.width() });
        let (mut pieces, mut done, mut piece) = (Vec::new(), task.start, task.start..task.start);
        while piece.end < task.end {
            stop.check()?;
            piece = piece.end..task.end.min(piece.end + size);
            let mut span = frame.span(piece.clone());
            if frame.is_cumulative {
                if span.end - done > Stop::STEP {
                    // A frame reaches far into a long partition. Only the last state before its end is needed.
                    let last =
                        frame.partitions.within(piece.clone()).last().map_or(0, |last| last.start);
                    piece.end = if last > piece.start { last } else { piece.end };
                    span = frame.span(piece.clone());
                    let first_end = frame.span(piece.start..piece.start + 1).end;
                    for step in stop.steps(std::mem::replace(&mut done, first_end)..first_end) {
                        slider.load(batch, frame, step?)?;
                    }
                }
                span.start = std::mem::replace(&mut done, span.end);
            }
            slider.load(batch, frame, span.clone())?;
            for step in stop.steps(piece.clone()) {
                pieces.push(slider.finish(frame, step?, span.clone())?);
            }
        }
        Ok(pieces)
    }
}

impl Slider<'_> {
    /// Gives each position of `span` the states of its block up to it, and from it on.
    fn load(&mut self, batch: &Batch, frame: &Frame<'_>, span: Range<usize>) -> Result<()> {
        let Slider { folds, stop, program, input, counting, prefixes, suffixes, results, .. } =
            self;
        let (accumulator, len) = (&folds.accumulator, span.len());
        let counted = counting.len();
        stop.extend(counting, (FIRST + len).saturating_sub(counted), |at| (counted + at) as u32)?;
        std::mem::swap(prefixes, results);
        prefixes.clear();
        prefixes.reserve((FIRST + len) * accumulator.stride());
        accumulator.grow(prefixes, FIRST);
        if let Some(last) = results.groups().checked_sub(1).filter(|_| frame.is_cumulative) {
            accumulator.merge(prefixes, &[1], results, &[last as u32]);
        }

        for step in stop.steps(span.clone()) {
            let step = step?;
            let (len, states) =
                (step.len(), FIRST + step.start - span.start..FIRST + step.end - span.start);
            let columns = input.start(batch.columns().len(), len);
            for &at in &folds.columns {
                frame.partitions.fetch(&batch.columns()[at], step.clone(), &mut columns[at]);
            }
            program.run(input).map_err(|failure| failure.error)?;
            let operands = program.outputs(0..folds.operands, input);
            let operands = Operands::new(&operands, len, &mut self.zeros);
            accumulator.grow(prefixes, states.end);
            accumulator.updater.update(prefixes, Some(&counting[states]), &operands);
        }

        let mut blocks = Vec::new();
        for partition in frame.partitions.within(span.clone()) {
            let state = |position: usize| position.clamp(span.start, span.end) - span.start + FIRST;
            let (start, end) = (state(partition.start), state(partition.end));
            match frame.is_cumulative {
                true => blocks.push(start - usize::from(partition.start < span.start)..end),
                false => blocks.extend(
                    (start..end).step_by(frame.width()).map(|at| at..end.min(at + frame.width())),
                ),
            }
        }
        if !frame.is_cumulative {
            suffixes.copy_from(prefixes, stop)?;
            scan(accumulator, suffixes, &blocks, true, stop)?;
        }
        scan(accumulator, prefixes, &blocks, false, stop)
    }

    /// The aggregate of each frame of `piece`, from the states of `span`.
    fn finish(
        &mut self,
        frame: &Frame<'_>,
        piece: Range<usize>,
        span: Range<usize>,
    ) -> Result<Column> {
        let Slider {
            folds: Folds { accumulator, .. }, counting, prefixes, suffixes, results, ..
        } = self;
        let (mut heads, mut tails) = (vec![0u32; piece.len()], vec![0u32; piece.len()]);
        let mut result = [Column::default()];
        let state = |position: usize| (position + FIRST - span.start) as u32;
        if frame.is_cumulative {
            frame.each(piece.clone(), |at, rows| {
                tails[at - piece.start] = if rows.is_empty() { 0 } else { state(rows.end) - 1 };
            });
            accumulator.finish(prefixes, &tails, &mut result)?;
        } else {
            // The end of the block in which the latest frame starts.
            let (mut partitions, mut block) = (frame.partitions.within(piece.clone()), 0..0);
            let mut partition = 0..0;
            frame.each(piece.clone(), |at, rows| {
                if rows.is_empty() {
                    return;
                }
                while rows.start >= block.end {
                    if block.end == partition.end {
                        partition = partitions.next().unwrap_or(span.end..usize::MAX);
                    }
                    let start = block.end.max(partition.start).max(span.start);
                    block = start..partition.end.min(start + frame.width());
                }
                let is_prefix = rows.start == block.start;
                heads[at - piece.start] = if is_prefix { 0 } else { state(rows.start) };
                let has_tail = is_prefix || rows.end > block.end;
                tails[at - piece.start] = if has_tail { state(rows.end) - 1 } else { 0 };
            });
            let counted = counting.len();
            counting.extend_with(piece.len().saturating_sub(counted), |at| (counted + at) as u32);
            let own = &counting[..piece.len()];
            results.clear();
            accumulator.grow(results, piece.len());
            accumulator.merge(results, own, suffixes, &heads);
            accumulator.merge(results, own, prefixes, &tails);
            accumulator.finish(results, own, &mut result)?;
        }
        let [result] = result;
        Ok(result)
    }
}

/// [`Accumulator::scan`] in steps.
fn scan(
    accumulator: &Accumulator,
    states: &mut States,
    blocks: &[Range<usize>],
    backwards: bool,
    stop: &Stop,
) -> Result<()> {
    let step_of = |block: &Range<usize>| [block.start, block.end].map(|at| at / Stop::STEP);
    for blocks in blocks.chunk_by(|a, b| step_of(a)[0] == step_of(b)[1]) {
        stop.check()?;
        let [block] = blocks else {
            accumulator.scan(states, blocks, backwards);
            continue;
        };
        // Each part of a long block starts with the last state of the part before it.
        stop.in_steps(block.len().saturating_sub(1), |step| {
            let part = match backwards {
                true => block.end - 1 - step.end..block.end - step.start,
                false => block.start + step.start..block.start + step.end + 1,
            };
            accumulator.scan(states, std::slice::from_ref(&part), backwards);
        })?;
    }
    Ok(())
}

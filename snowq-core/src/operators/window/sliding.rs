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
    ) -> Result<Vec<Column>> {
        let (input, zeros, counting, prefixes, suffixes, results) = Default::default();
        let program = self.program.clone();
        let mut slider =
            Slider { folds: self, program, input, zeros, counting, prefixes, suffixes, results };
        let size = PIECE_ROWS.max(if frame.is_cumulative { 0 } else { 2 * frame.width() });
        let (mut pieces, mut done) = (Vec::new(), task.start);
        for start in task.clone().step_by(size) {
            let piece = start..task.end.min(start + size);
            let mut span = frame.span(piece.clone());
            if frame.is_cumulative {
                span.start = std::mem::replace(&mut done, span.end);
            }
            slider.load(batch, frame, span.clone())?;
            pieces.push(slider.finish(frame, piece, span)?);
        }
        Ok(pieces)
    }
}

impl Slider<'_> {
    /// Gives each position of `span` the states of its block up to it, and from it on.
    fn load(&mut self, batch: &Batch, frame: &Frame<'_>, span: Range<usize>) -> Result<()> {
        let Slider { folds, program, input, counting, prefixes, suffixes, results, .. } = self;
        let (accumulator, len) = (&folds.accumulator, span.len());
        let counted = counting.len();
        counting.extend_with((FIRST + len).saturating_sub(counted), |at| (counted + at) as u32);
        std::mem::swap(prefixes, results);
        prefixes.clear();
        accumulator.grow(prefixes, FIRST + len);
        if let Some(last) = results.groups().checked_sub(1).filter(|_| frame.is_cumulative) {
            accumulator.merge(prefixes, &[1], results, &[last as u32]);
        }

        let columns = input.start(batch.columns().len(), len);
        for &at in &folds.columns {
            frame.partitions.fetch(&batch.columns()[at], span.clone(), &mut columns[at]);
        }
        if len > 0 {
            program.run(input).map_err(|failure| failure.error)?;
            let operands = program.outputs(0..folds.operands, input);
            let operands = Operands::new(&operands, len, &mut self.zeros);
            accumulator.updater.update(prefixes, Some(&counting[FIRST..][..len]), &operands);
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
            suffixes.clone_from(prefixes);
            accumulator.scan(suffixes, &blocks, true);
        }
        accumulator.scan(prefixes, &blocks, false);
        Ok(())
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
            let (mut partitions, mut block) = (frame.partitions.within(span.clone()), 0..0);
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

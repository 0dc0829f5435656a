//! Scans record batches, in memory or in a file.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use snowq_plan::Schema;

use super::convert::{Convert, look_up};
use crate::data::{Batch, Bounds, Column, Facts, Strings};
use crate::exec::{BoxedOperator, ExecutionContext, Extent, MorselReader, Slot, SourceOperator};
use crate::format::data_file::{Misfit, Wanted};
use crate::{Error, Result};

/// The rows of a morsel: few enough that a file's bytes are still in the cache when they are used.
const MORSEL_ROWS: usize = 1 << 15;

/// Some rows of one column, in Arrow's form.
#[derive(Clone)]
pub enum Cells {
    /// Values, and how to convert them.
    Plain(ArrayRef, Convert),
    /// Keys, and the values that they point to.
    Keyed(ArrayRef, Column),
}

impl Cells {
    /// Overwrites `out` with these `rows`. After a misfit, those before it are right.
    pub fn convert(&self, rows: Range<usize>, out: &mut Column) -> Result<(), Misfit> {
        match self {
            Cells::Plain(values, convert) => {
                convert(&values.slice(rows.start, rows.len()), out.overwrite())
            }
            Cells::Keyed(keys, entries) => {
                look_up(&keys.slice(rows.start, rows.len()), entries, out.overwrite())
            }
        }
    }
}

/// Where record batches come from.
pub trait Origin: Send + Sync + 'static {
    /// For each record batch its rows, and whether some can be loaded without the others.
    fn batches(&self) -> impl Iterator<Item = (usize, bool)>;

    /// These `rows` of the record batch `at`, for each wanted column.
    fn load(&self, at: usize, rows: Range<usize>) -> Result<Vec<Cells>>;

    /// The sorted list that holds all the text of a wanted column, if there is one.
    fn dictionary(&self, _column: usize) -> Option<Arc<Strings>> {
        None
    }

    /// About how many bytes of a file each row takes.
    fn row_bytes(&self) -> u64 {
        0
    }

    /// The error for the value in `row`, counted from 1.
    fn error(&self, wanted: &Wanted, row: u64, reason: String) -> Error;
}

/// An operator, not yet open, that gives the `wanted` columns of `origin`.
pub fn scan(origin: impl Origin, wanted: Vec<Wanted>) -> BoxedOperator {
    let (mut pieces, mut morsels, mut rows, mut open_rows) = (Vec::new(), vec![0], 0, 0);
    for (batch, (len, can_split)) in origin.batches().enumerate() {
        let step = if can_split { MORSEL_ROWS } else { len.max(1) };
        for start in (0..len).step_by(step) {
            if open_rows >= MORSEL_ROWS / 2 {
                morsels.push(pieces.len());
                open_rows = 0;
            }
            let end = len.min(start + step);
            pieces.push(Piece { batch, rows: start..end, rows_before: rows + start });
            open_rows += end - start;
        }
        rows += len;
    }
    morsels.push(pieces.len());
    let schema = Schema::new(wanted.iter().map(|wanted| wanted.field.clone()));
    SourceOperator::boxed(Reader::new(
        Shared { origin, wanted, schema, pieces, morsels, rows }.into(),
    ))
}

/// Rows of one record batch that are loaded together.
struct Piece {
    batch: usize,
    rows: Range<usize>,
    rows_before: usize,
}

struct Shared<O> {
    origin: O,
    wanted: Vec<Wanted>,
    schema: Schema,
    pieces: Vec<Piece>,
    /// The first piece of each morsel, then the number of pieces.
    morsels: Vec<usize>,
    rows: usize,
}

struct Reader<O> {
    shared: Arc<Shared<O>>,
    /// The pieces of the morsel that are not loaded yet.
    pieces: Range<usize>,
    /// The loaded piece, its rows that have not been given, and the rows before it.
    cells: Vec<Cells>,
    rows: Range<usize>,
    rows_before: usize,
    /// What follows the rows that were given last.
    failure: Option<Error>,
}

impl<O> Reader<O> {
    fn new(shared: Arc<Shared<O>>) -> Self {
        Reader {
            shared,
            pieces: 0..0,
            cells: Vec::new(),
            rows: 0..0,
            rows_before: 0,
            failure: None,
        }
    }
}

impl<O: Origin> MorselReader for Reader<O> {
    const NAME: &'static str = "ArrowScan";

    fn schema(&self) -> &Schema {
        &self.shared.schema
    }

    fn prepare(&mut self, ctx: &ExecutionContext, _: Slot) -> Result<Extent> {
        let Shared { origin, morsels, rows, .. } = &*self.shared;
        ctx.progress().expect(origin.row_bytes() * *rows as u64);
        Ok(Extent::new(Some(morsels.len() - 1), *rows))
    }

    fn facts(&self, column: usize) -> Facts {
        let field = &self.shared.schema[column];
        let facts = Facts::of_type(field.ty, field.nullable);
        let Some(strings) = self.shared.origin.dictionary(column) else { return facts };
        let bounds = Bounds { min: 0, max: strings.count() as i64 - 1 };
        Facts { bounds, dictionary: Some(strings), ..facts }
    }

    fn fork(&self) -> Self {
        Reader::new(self.shared.clone())
    }

    fn seek(&mut self, _: &ExecutionContext, morsel: usize) -> Result<bool> {
        let Some(&[start, end, ..]) = self.shared.morsels.get(morsel..) else { return Ok(false) };
        (self.pieces, self.rows, self.failure) = (start..end, 0..0, None);
        Ok(true)
    }

    fn read(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        self.failure.take().map_or(Ok(()), Err)?;
        let Shared { origin, wanted, pieces, .. } = &*self.shared;
        if self.rows.is_empty() {
            self.cells.clear();
            let Some(piece) = self.pieces.next().map(|at| &pieces[at]) else { return Ok(false) };
            self.cells = origin.load(piece.batch, piece.rows.clone())?;
            (self.rows, self.rows_before) = (0..piece.rows.len(), piece.rows_before);
            ctx.progress().advance(origin.row_bytes() * piece.rows.len() as u64);
        }
        let rows = self.rows.start..self.rows.end.min(self.rows.start + ctx.batch_size());
        self.rows.start = rows.end;
        let columns = batch.start(wanted.len(), rows.len()).iter_mut().zip(&self.cells).zip(wanted);
        let misfits = columns.flat_map(|((column, cells), wanted)| {
            let outcomes = [cells.convert(rows.clone(), column), wanted.conform(column)];
            outcomes.into_iter().filter_map(move |outcome| Some((outcome.err()?, wanted)))
        });
        if let Some((Misfit { row, reason }, wanted)) = misfits.min_by_key(|(misfit, _)| misfit.row)
        {
            let error =
                origin.error(wanted, (self.rows_before + rows.start + row + 1) as u64, reason);
            if row == 0 {
                return Err(error);
            }
            batch.truncate(row);
            self.failure = Some(error);
        }
        Ok(true)
    }
}

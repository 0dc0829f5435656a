//! One column of a row group, in one piece.

use std::ops::Range;
use std::sync::Arc;

use super::RowGroup;
use crate::data::{Buffer, Cells, Coding, IntCell, Strings, each_int};

/// Text of up to this many bytes is copied without a call.
const WINDOW: usize = 32;

/// The values of one column of a row group.
#[derive(Default)]
pub struct Values {
    /// For each row its integer, the bits of its Double or the code of its text. A null is zero.
    pub cells: Buffer<i64>,
    /// Empty if no row is null. Otherwise 1 for each row that is, and 0 for each other.
    pub nulls: Buffer<u8>,
    /// The runs of cells whose codes point into one list.
    pub runs: Vec<(Range<usize>, Arc<Strings>)>,
}

impl Values {
    /// Becomes the column `at` of `group`.
    pub fn read(&mut self, group: &RowGroup, at: usize) -> &mut Self {
        let Values { cells, nulls, runs } = self;
        cells.clear();
        nulls.clear();
        runs.clear();
        for piece in &group.pieces {
            let (column, start) = (&piece.batch.columns()[at], cells.len());
            let (range, rows) = match piece.batch.rows() {
                Some(rows) => (0..column.len(), Some(&rows[piece.rows.clone()])),
                None => (piece.rows.clone(), None),
            };
            let bits = |value: f64| value.to_bits().cast_signed();
            if let Some(given) = column.nulls() {
                nulls.resize(start, 0);
                nulls.extend_mapped(&given[range.clone()], rows, |null| u8::from(null != 0));
            }
            match (column.cells(), column.coding()) {
                (Cells::F64(values), _) => cells.extend_mapped(&values[range], rows, bits),
                (stored, &Coding::Decimal(scale)) => each_int!(stored, codes => {
                    let decode = move |code| bits(scale.decode(IntCell::wide(code) as i32));
                    cells.extend_mapped(&codes[range], rows, decode);
                }),
                (stored, _) => each_int!(stored, values => {
                    cells.extend_mapped(&values[range], rows, IntCell::wide);
                }),
            }
            match (column.strings(), runs.last_mut()) {
                (Some(new), Some((run, old))) if Arc::ptr_eq(new, old) => run.end = cells.len(),
                (Some(new), _) => runs.push((start..cells.len(), new.clone())),
                (None, _) => {}
            }
        }
        if nulls.contains(&1) {
            nulls.resize(cells.len(), 0);
            cells.iter_mut().zip(&**nulls).for_each(|(cell, &null)| *cell &= i64::from(null) - 1);
        } else {
            nulls.clear();
        }
        self
    }

    /// The cells of a Date column, which may be out of range if it was built by hand.
    pub fn days(&self) -> Result<impl Iterator<Item = i32>, String> {
        match self.cells.iter().find(|&&days| i32::try_from(days).is_err()) {
            Some(days) => Err(format!("day {days} is outside the range of a date32")),
            None => Ok(self.cells.iter().map(|&days| days as i32)),
        }
    }

    /// Appends the text of these `cells` to `out`, each after the bytes that `prefix` gives for
    /// its length and for where it will end in `out`.
    #[inline]
    pub fn spell<const GAP: usize>(
        &self,
        cells: Range<usize>,
        out: &mut Vec<u8>,
        mut prefix: impl FnMut(usize, usize) -> [u8; GAP],
    ) {
        for (run, strings) in &self.runs {
            let Some(codes) = self.cells.get(run.start.max(cells.start)..run.end.min(cells.end))
            else {
                continue;
            };
            let source = strings.bytes();
            for &code in codes {
                let span = strings.span(code);
                let end = out.len() + GAP + span.len();
                out.extend_from_slice(&prefix(span.len(), end));
                match source[span.start..].first_chunk::<WINDOW>() {
                    Some(window) if span.len() <= WINDOW => out.extend_from_slice(window),
                    _ => append_long(out, &source[span]),
                }
                out.truncate(end);
            }
        }
    }
}

/// Inlined, this would share its call to `memcpy` with the copy of a window.
#[inline(never)]
fn append_long(out: &mut Vec<u8>, text: &[u8]) {
    out.extend_from_slice(text);
}

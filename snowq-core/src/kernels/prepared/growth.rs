//! The loop of a function that makes text longer.
//!
//! A few such calls in a row can ask for any amount of memory, so each has an allowance for a batch.

use crate::data::Array;
use crate::kernels::operands::write_marks;
use crate::kernels::{Fault, Marking, Operands};

/// What a call may add to each row, on average.
pub(crate) const GROWTH_PER_ROW: usize = 64 << 10;
/// What it may add to a batch, however few rows that has.
const LEAST_GROWTH: usize = 4 << 20;

/// Overwrites `out` with what `write` makes of each row that has no mark, and says whether any
/// row is a fault. `write` gets the most bytes that the row may have, and may stop once past that.
#[inline(always)]
pub(super) fn grow(
    operands: &Operands<'_>,
    out: &mut Array,
    mut write: impl FnMut(usize, usize, &mut String),
) -> bool {
    let marks = Vec::from_iter(operands.columns.iter().filter_map(|column| column.nulls()));
    let mark = |row: usize| marks.iter().fold(0, |all, marks| all | marks[row]);
    let texts = operands.columns.iter().filter_map(|it| Some((it.strings()?, it.values::<i64>())));
    let texts = Vec::from_iter(texts);
    let mut allowance = operands.rows.saturating_mul(GROWTH_PER_ROW).max(LEAST_GROWTH);
    let (mut text, mut first_refused) = (String::new(), operands.rows);
    let (codes, strings) = out.reset_text();
    codes.values.extend_with(operands.rows, |row| {
        if mark(row) != 0 || row > first_refused {
            return 0;
        }
        let lens = texts.iter().map(|(strings, codes)| strings.span(codes[row]).len());
        let longest = lens.max().unwrap_or(0);
        text.clear();
        write(row, longest.saturating_add(allowance), &mut text);
        let Some(left) = allowance.checked_sub(text.len().saturating_sub(longest)) else {
            first_refused = row;
            return 0;
        };
        allowance = left;
        strings.push(&text)
    });
    let marking = if first_refused < operands.rows { Marking::Always } else { Marking::Inherited };
    write_marks(operands, out, marking, |row| match mark(row) {
        0 if row >= first_refused => Fault::TooLong as u8,
        inherited => inherited,
    })
}

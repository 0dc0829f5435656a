//! Keeps the values of marked rows from a user's function, with no test in the loop that calls it.
//!
//! A row with a mark in any operand takes the values of a *spare* row that has none, and so repeats
//! that row's calls. They are swapped before they are decoded, while a vector holds most of them.

use std::hint::select_unpredictable;

use crate::data::{Array, Buffer, Cell, Column, each_cells};
use crate::simd::{prefetch, vectorize};

/// About as many cache lines as a core can wait for at once.
const LINES_AHEAD: usize = 32;

/// One worker's memory for the operands of a kernel that takes spares.
#[derive(Default)]
pub(super) struct Spares {
    marks: Buffer<u8>,
    stored: Column,
    operands: Vec<Column>,
}

impl Spares {
    /// Turns `columns`, which are in any form, into operands of as many `rows`. Their marks stay.
    pub fn fill<'a>(&'a mut self, columns: &mut [&'a Column], rows: usize) {
        let spare = self.find(columns, rows);
        self.operands.resize_with(self.operands.len().max(columns.len()), Column::default);
        for (column, operand) in columns.iter_mut().zip(&mut self.operands) {
            if let Some(spare) = spare {
                let out = operand.overwrite();
                if column.is_working_form() {
                    replace(column, &self.marks, spare, out);
                } else {
                    replace(column, &self.marks, spare, self.stored.overwrite());
                    out.decode(&self.stored, None);
                }
                column.nulls().inspect(|marks| out.nulls_mut().extend_from_slice(&marks[..rows]));
            } else if column.is_working_form() {
                continue;
            } else {
                operand.overwrite().decode(column, None);
            }
            *column = operand;
        }
    }

    /// Joins the marks of `columns`, and gives a spare row if they have marks and there is one.
    fn find(&mut self, columns: &[&Column], rows: usize) -> Option<usize> {
        let mut marked = columns.iter().filter_map(|column| column.nulls());
        self.marks.clear();
        self.marks.extend_from_slice(&marked.next()?[..rows]);
        for marks in marked {
            self.marks.iter_mut().zip(marks).for_each(|(all, mark)| *all |= mark);
        }
        self.marks.iter().position(|&mark| mark == 0)
    }
}

/// Overwrites `out` with the values of `column`, or that of `spare` in a row with one of `marks`.
fn replace(column: &Column, marks: &[u8], spare: usize, out: &mut Array) {
    each_cells!(column.cells(), values => {
        let out = &mut out.reset_coded(column.ty(), column.coding()).values;
        out.resize_for_overwrite(marks.len());
        select(values, marks, values[spare], out);
    });
}

fn select<T: Cell>(values: &[T], marks: &[u8], spare: T, out: &mut [T]) {
    vectorize(
        #[inline(always)]
        move || {
            for ((slot, &value), &mark) in out.iter_mut().zip(values).zip(marks) {
                *slot = select_unpredictable(mark == 0, value, spare);
            }
        },
    );
    // That loop has no work to hide a wait for memory behind, so the start of the next batch is
    // fetched while this one is computed.
    (0..LINES_AHEAD).for_each(|line| prefetch(values, values.len() + line * 64 / size_of::<T>()));
}

//! The rows of a batch that are still wanted.

use std::ops::Range;

use super::{Array, Buffer, Cells, Column, each_cells};
use crate::simd;

/// At one selected row in this many, shuffling every row is quicker than fetching those.
const DENSE: usize = 8;

/// The rows of a batch that are still wanted, in rising order.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    rows: Buffer<u32>,
    /// The same rows as a mask, or nothing if they are few or were chosen in several steps.
    mask: Buffer<u64>,
    /// When false, every row is selected and the rest is only memory to reuse.
    pub(super) active: bool,
}

impl Selection {
    /// The selected rows, or `None` when that is all of them.
    #[inline]
    pub fn rows(&self) -> Option<&[u32]> {
        self.active.then_some(&self.rows)
    }

    /// Of the `len` selected rows, keeps those whose bit is set in `mask`, which has none past them.
    pub fn retain(&mut self, mask: &[u64], len: usize) {
        let kept = simd::count_ones(mask);
        if kept == len {
            return;
        }
        self.mask.clear();
        if self.active {
            let (rows, mut to) = (&mut self.rows[..], 0);
            simd::each_one(mask, |from| {
                rows[to] = rows[from];
                to += 1;
            });
        } else {
            self.rows.resize_for_overwrite(kept + 64);
            simd::positions(mask, &mut self.rows);
            if kept * DENSE >= len {
                self.mask.extend_from_slice(mask);
            }
        }
        self.rows.truncate(kept);
        self.active = true;
    }

    /// Keeps those of the selected rows that lie in `range`, counted among themselves.
    pub fn keep_range(&mut self, range: Range<usize>) {
        self.mask.clear();
        if self.active {
            self.rows.copy_within(range.clone(), 0);
            self.rows.truncate(range.len());
        } else {
            self.rows.clear();
            self.rows.extend_with(range.len(), |at| (range.start + at) as u32);
            self.active = true;
        }
    }

    /// If so few of `len` rows are left out that working on them costs less than packing the others,
    /// the mask of those that are selected.
    #[inline]
    pub fn nearly_all(&self, len: usize) -> Option<&[u64]> {
        (self.active && !self.mask.is_empty() && self.rows.len() >= len - len / 5)
            .then_some(&self.mask)
    }

    /// Whether [`pack`](Self::pack) handles many rows of `column` in each instruction.
    #[inline]
    pub fn packs_quickly(&self, column: &Column) -> bool {
        self.active
            && !self.mask.is_empty()
            && !matches!(column.cells(), Cells::I64(_) | Cells::F64(_))
    }

    /// Overwrites `out` with the selected rows of `column`, stored as they are there.
    pub fn pack(&self, column: &Column, out: &mut Array) {
        if !self.packs_quickly(column) {
            return out.gather(column, self.rows());
        }
        each_cells!(column.cells(), values => {
            let packed = out.reset_coded(column.ty(), column.coding());
            self.compress(values, &mut packed.values);
            column.nulls().inspect(|nulls| self.compress(nulls, &mut packed.nulls));
        });
    }

    fn compress<T: bytemuck::Pod>(&self, values: &[T], out: &mut Buffer<T>) {
        out.resize_for_overwrite(self.rows.len() + 128);
        let done = simd::compress(values, &self.mask, out);
        for (slot, &row) in out[done..].iter_mut().zip(&self.rows[done..]) {
            *slot = values[row as usize];
        }
        out.truncate(self.rows.len());
    }
}

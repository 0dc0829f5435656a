//! Collects batches into a table, on any number of workers, writing each row once.

use std::ops::Range;

use snowq_plan::{Schema, Type};

use super::{Batch, Column, ColumnBuilder, DynTable, dictionary};
use crate::Result;
use crate::stop::Stop;

/// A large column has a dictionary if it has this many rows for each distinct string.
const ROWS_PER_STRING: usize = 16;

/// How much work goes into making a table small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Only integers are narrowed. This is for results.
    AsGiven,
    /// Doubles become decimals and repetitive text a dictionary. This is for data that is queried.
    Compact {
        /// The most strings that a dictionary may have.
        dictionary_limit: usize,
    },
}

impl Storage {
    /// Compact storage for a table of about this many rows.
    pub fn compact(rows: usize) -> Self {
        // A column that passes the limit has been hashed that far for nothing.
        Storage::Compact { dictionary_limit: (rows / ROWS_PER_STRING).clamp(1 << 16, 1 << 30) }
    }

    /// About how many rows the table has, if it is large.
    pub(super) fn expected_rows(self) -> usize {
        self.dictionary_limit().saturating_mul(ROWS_PER_STRING)
    }

    pub(super) fn dictionary_limit(self) -> usize {
        match self {
            Storage::AsGiven => 0,
            Storage::Compact { dictionary_limit } => dictionary_limit,
        }
    }
}

/// Where one block of the table sits in a builder's arrays.
struct Piece {
    order: usize,
    array: usize,
    rows: Range<usize>,
}

/// One worker's share of a table. Its blocks lie end to end in a few large arrays.
pub struct TableBuilder {
    storage: Storage,
    columns: Vec<ColumnBuilder>,
    pieces: Vec<Piece>,
    /// The block being written.
    open: Piece,
    capacity: usize,
    total_rows: usize,
}

impl TableBuilder {
    /// The size of a block that no morsel decides.
    pub const BLOCK_ROWS: usize = 1 << 16;

    /// A builder for batches of `schema`.
    pub fn new(schema: &Schema, storage: Storage) -> Self {
        let columns = schema.iter().map(|field| ColumnBuilder::new(field.ty, storage, 0));
        TableBuilder::of(columns.collect(), storage)
    }

    /// A builder for each of the `workers` on one table, for [`join`](Self::join).
    pub(crate) fn team(schema: &Schema, storage: Storage, workers: usize) -> Vec<Self> {
        let mut team = vec![TableBuilder::new(schema, storage)];
        for _ in 1..workers {
            let columns = team[0].columns.iter().map(ColumnBuilder::sibling).collect();
            team.push(TableBuilder::of(columns, storage));
        }
        team
    }

    fn of(columns: Vec<ColumnBuilder>, storage: Storage) -> Self {
        TableBuilder {
            storage,
            columns,
            pieces: Vec::new(),
            open: Piece { order: 0, array: 0, rows: 0..0 },
            capacity: 0,
            total_rows: 0,
        }
    }

    /// Adds the selected rows of `batch` to the open block.
    pub fn append(&mut self, batch: &Batch) {
        self.append_columns(batch, 0..batch.columns().len());
    }

    /// As [`append`](Self::append), for a builder of only these `columns` of the batch.
    pub(crate) fn append_columns(&mut self, batch: &Batch, columns: impl Iterator<Item = usize>) {
        if batch.is_empty() {
            return;
        }
        for (builder, column) in self.columns.iter_mut().zip(columns) {
            builder.append(&batch.columns()[column], batch.rows());
        }
        self.open.rows.end += batch.len();
        self.total_rows += batch.len();
    }

    /// Does any long work that `more` rows call for, in steps.
    pub(crate) fn expect(&mut self, more: usize, stop: &Stop) -> Result<()> {
        let mut texts = self.columns.iter_mut().filter_map(|column| column.text.as_mut());
        texts.try_for_each(|text| text.expect(more, stop))
    }

    /// The rows so far.
    pub(crate) fn len(&self) -> usize {
        self.total_rows
    }

    /// About the bytes that they take.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.columns.iter().map(ColumnBuilder::size).sum()
    }

    /// The place of each block that has been ended.
    pub(crate) fn orders(&self) -> impl Iterator<Item = usize> {
        self.pieces.iter().map(|piece| piece.order)
    }

    /// Gives the blocks from now on their place in the table. Those of one `order` stay in turn.
    pub fn set_order(&mut self, order: usize) {
        self.open.order = order;
    }

    /// Ends the open block if it is large enough to stand alone.
    pub fn end_block_if_full(&mut self) {
        if self.open.rows.len() >= 4 * Self::BLOCK_ROWS {
            self.end_block(None);
        }
    }

    /// Ends the open block. `more` is the number of blocks like it that are likely to follow.
    pub fn end_block(&mut self, more: Option<usize>) {
        let Piece { order, array, ref rows } = self.open;
        let (len, end) = (rows.len(), rows.end);
        if len == 0 {
            return;
        }
        self.pieces.push(Piece { order, array, rows: rows.clone() });
        self.open.rows.start = end;
        // A new array is cheaper than a grown one, which would be copied. Unused room is never
        // touched, so it costs address space only.
        if end + len + len / 4 > self.capacity && end >= 4096 && more != Some(0) {
            let expected = more.map_or(3 * self.total_rows, |more| (more + 1) * len / 4 * 5);
            self.capacity = expected.min(1 << 26).max(2 * len);
            self.columns.iter_mut().for_each(|column| column.seal(self.capacity));
            self.open = Piece { order, array: array + 1, rows: 0..0 };
        }
    }

    /// The table of this builder's rows.
    pub fn finish(self, schema: Schema) -> DynTable {
        Stop::never(|stop| {
            TableBuilder::join(schema, vec![self], |jobs| {
                jobs.into_iter().map(|job| job.run(stop)).collect()
            })
        })
    }

    /// The table of a [`team`](Self::team)'s rows. `run` finishes each column, in parallel if it likes.
    pub(crate) fn join(
        schema: Schema,
        builders: Vec<TableBuilder>,
        run: impl FnOnce(Vec<ColumnJob>) -> Result<Vec<Vec<Column>>>,
    ) -> Result<DynTable> {
        let storage = builders.first().map_or(Storage::AsGiven, |builder| builder.storage);
        let mut columns: Vec<Vec<ColumnBuilder>> = schema.iter().map(|_| Vec::new()).collect();
        let mut pieces = Vec::new();
        for (worker, mut builder) in builders.into_iter().enumerate() {
            builder.end_block(Some(0));
            pieces.extend(builder.pieces.into_iter().map(|piece| (worker, piece)));
            columns.iter_mut().zip(builder.columns).for_each(|(all, one)| all.push(one));
        }
        pieces.sort_by_key(|(_, piece)| piece.order);
        let pieces = std::sync::Arc::<[_]>::from(pieces);
        let job = |(builders, field): (_, &snowq_plan::Field)| ColumnJob {
            ty: field.ty,
            storage,
            builders,
            pieces: pieces.clone(),
        };
        let mut columns: Vec<_> = run(columns.into_iter().zip(schema.iter()).map(job).collect())?
            .into_iter()
            .map(Vec::into_iter)
            .collect();
        let block = |(_, piece): &(usize, Piece)| {
            Batch::unchecked(
                piece.rows.len(),
                columns.iter_mut().filter_map(Iterator::next).collect(),
            )
        };
        Ok(DynTable::from_blocks(schema, pieces.iter().map(block).collect()))
    }
}

/// The work that is left on one column once every row is in.
pub(crate) struct ColumnJob {
    ty: Type,
    storage: Storage,
    builders: Vec<ColumnBuilder>,
    /// The table's blocks in order, each with its worker.
    pieces: std::sync::Arc<[(usize, Piece)]>,
}

impl ColumnJob {
    /// The column's part of each block.
    pub fn run(self, stop: &Stop) -> Result<Vec<Column>> {
        let arrays = match (self.ty, self.storage) {
            (Type::String, Storage::Compact { dictionary_limit }) => {
                dictionary::unify(self.builders, dictionary_limit, stop)
            }
            _ => self.builders.into_iter().map(|builder| builder.into_blocks(stop)).collect(),
        }?;
        let part = |(worker, piece): &(usize, Piece)| {
            arrays[*worker][piece.array].slice(piece.rows.clone())
        };
        Ok(self.pieces.iter().map(part).collect())
    }
}

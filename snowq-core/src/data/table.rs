//! A table whose schema is known at run time.

use std::sync::{Arc, OnceLock};

use snowq_plan::{Schema, Type, Value};

use super::{Array, Batch, Bounds, Column, Facts, Storage, TableBuilder, each_int};
use crate::stop::Stop;
use crate::{Error, Result};

/// Rows in memory, with a schema that is known at run time. Cheap to clone.
///
/// The rows are held in *blocks*, each a [`Batch`] with every row selected. A block is what one
/// morsel produced, so blocks fall at the same rows at any thread count.
#[derive(Clone, Debug)]
pub struct DynTable {
    schema: Schema,
    data: Arc<Data>,
}

#[derive(Debug)]
struct Data {
    blocks: Vec<Batch>,
    /// The number of the first row of each block, then the number of rows.
    starts: Vec<usize>,
    /// For each column, worked out when first needed.
    summaries: Vec<OnceLock<Summary>>,
}

#[derive(Debug)]
struct Summary {
    blocks: Vec<Bounds>,
    facts: Facts,
    is_rising: OnceLock<bool>,
}

impl DynTable {
    /// A table of the selected rows of `batches`, each of which must fit `schema`.
    pub fn new(schema: Schema, batches: impl IntoIterator<Item = Batch>) -> Result<Self> {
        let batches: Vec<Batch> = batches.into_iter().collect();
        let storage = Storage::compact(batches.iter().map(Batch::len).sum());
        let mut builder = TableBuilder::new(&schema, storage);
        for batch in &batches {
            batch.check(&schema)?;
            builder.append(batch);
            builder.end_block_if_full();
        }
        Ok(builder.finish(schema))
    }

    /// A table of these rows, each with a value or a null for each field of `schema`.
    pub fn from_rows(schema: Schema, rows: &[Vec<Value>]) -> Result<Self> {
        let fits = |row: &Vec<Value>| {
            let mut cells = row.iter().zip(schema.iter());
            row.len() == schema.len()
                && cells.all(|(v, field)| [field.ty, Type::Null].contains(&v.ty()))
        };
        if let Some(row) = rows.iter().position(|row| !fits(row)) {
            return Err(Error::Schema(format!(
                "row {row} does not fit the schema: {:?}",
                rows[row]
            )));
        }
        let batch = |rows: &[Vec<Value>]| {
            let column =
                |at: usize| Column::from_values(schema[at].ty, rows.iter().map(|row| &row[at]));
            Batch::unchecked(rows.len(), (0..schema.len()).map(column).collect())
        };
        DynTable::new(schema.clone(), rows.chunks(TableBuilder::BLOCK_ROWS).map(batch))
    }

    pub(crate) fn from_blocks(schema: Schema, blocks: Vec<Batch>) -> Self {
        let mut starts = vec![0];
        for block in &blocks {
            starts.push(starts[starts.len() - 1] + block.len());
        }
        let summaries = schema.iter().map(|_| OnceLock::new()).collect();
        DynTable { schema, data: Arc::new(Data { blocks, starts, summaries }) }
    }

    /// A table of one batch, which has every row selected and fits `schema`.
    pub(crate) fn of_batch(schema: Schema, batch: Batch) -> Self {
        DynTable::from_blocks(schema, Vec::from_iter(Some(batch).filter(|batch| !batch.is_empty())))
    }

    /// All the rows as one batch, which is a copy unless there is one block.
    pub fn as_batch(&self) -> Batch {
        Batch::unchecked(self.len(), (0..self.schema.len()).map(|at| self.column(at)).collect())
    }

    /// The same rows. If they use a small part of some long list of strings, they get a copy of that
    /// part, so that they do not keep the rest in memory.
    pub(crate) fn trimmed(self) -> DynTable {
        let is_wasteful = |column: &Column| {
            column.strings().is_some_and(|all| all.count() > 8 * self.len() + 4096)
        };
        if !self.blocks().iter().flat_map(Batch::columns).any(is_wasteful) {
            return self;
        }
        let trim = |column: &Column| {
            let mut copy = Array::new(column.ty());
            if is_wasteful(column) {
                copy.append_decoded(column, None);
                copy.into()
            } else {
                column.clone()
            }
        };
        let block = |block: &Batch| {
            Batch::unchecked(block.len(), block.columns().iter().map(trim).collect())
        };
        DynTable::from_blocks(self.schema.clone(), self.blocks().iter().map(block).collect())
    }

    /// A table of these columns, which shares their memory.
    pub fn pick(&self, columns: &[usize]) -> DynTable {
        let pick = |block: &Batch| {
            Batch::unchecked(
                block.len(),
                columns.iter().map(|&at| block.columns()[at].clone()).collect(),
            )
        };
        DynTable::from_blocks(self.schema.pick(columns), self.blocks().iter().map(pick).collect())
    }

    /// The columns of `tables`, which are of one length, in turn. It shares their memory, and a block
    /// ends wherever one of theirs does.
    pub(crate) fn side_by_side(schema: Schema, tables: &[DynTable]) -> DynTable {
        let mut cuts = Vec::from_iter(tables.iter().flat_map(|table| &table.data.starts).copied());
        cuts.sort_unstable();
        cuts.dedup();
        let block = |&[start, end]: &[usize; 2]| {
            let columns = tables.iter().flat_map(|table| {
                let block = table.block_of(start);
                let first = table.block_start(block);
                let columns = table.blocks()[block].columns().iter();
                columns.map(move |column| column.slice(start - first..end - first))
            });
            Batch::unchecked(end - start, columns.collect())
        };
        DynTable::from_blocks(schema, cuts.array_windows().map(block).collect())
    }

    /// The names and types of the columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.block_start(self.data.blocks.len())
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The rows, in order. No block is empty.
    pub fn blocks(&self) -> &[Batch] {
        &self.data.blocks
    }

    /// The number of the first row of `block`.
    pub fn block_start(&self, block: usize) -> usize {
        self.data.starts[block]
    }

    /// The block that holds `row`.
    pub fn block_of(&self, row: usize) -> usize {
        self.data.starts.partition_point(|&start| start <= row) - 1
    }

    /// The values of each row, in order.
    pub fn rows(&self) -> impl Iterator<Item = Vec<Value>> {
        self.blocks().iter().flat_map(|block| (0..block.len()).map(|row| block.values(row)))
    }

    /// One column, with all its rows in one array.
    pub fn column(&self, column: usize) -> Column {
        Stop::never(|stop| self.whole_column(column, stop))
    }

    pub(crate) fn whole_column(&self, column: usize, stop: &Stop) -> Result<Column> {
        if let [block] = self.blocks() {
            return Ok(block.columns()[column].clone());
        }
        Column::joined(self.schema[column].ty, self.len(), self.parts(column).cloned(), stop)
    }

    /// See [`Column::cell_bytes`].
    pub(crate) fn cell_bytes(&self) -> usize {
        self.blocks().iter().flat_map(Batch::columns).map(Column::cell_bytes).sum()
    }

    fn parts(&self, column: usize) -> impl Iterator<Item = &Column> {
        self.blocks().iter().map(move |block| &block.columns()[column])
    }

    /// What holds for all of a column.
    pub fn facts(&self, column: usize) -> &Facts {
        &self.summary(column).facts
    }

    /// Whether a column of integers or dictionary codes has no nulls and never falls.
    pub fn is_rising(&self, column: usize) -> bool {
        let Summary { blocks, facts, is_rising } = self.summary(column);
        *is_rising.get_or_init(|| {
            let has_codes =
                self.schema[column].ty.working() == Type::Int64 || facts.dictionary.is_some();
            has_codes
                && !facts.may_be_null
                && blocks.is_sorted_by(|earlier, later| earlier.max <= later.min)
                && self
                    .parts(column)
                    .all(|part| each_int!(part.cells(), values => values.is_sorted()))
        })
    }

    /// The least and greatest value of a column in each block.
    pub fn block_bounds(&self, column: usize) -> &[Bounds] {
        &self.summary(column).blocks
    }

    fn summary(&self, column: usize) -> &Summary {
        self.data.summaries[column].get_or_init(|| {
            let first = self.parts(column).next();
            let shared =
                first.filter(|first| self.parts(column).all(|p| p.coding() == first.coding()));
            let dictionary =
                shared.and_then(Column::strings).filter(|s| s.is_dictionary()).cloned();
            let is_ordered = self.schema[column].ty != Type::String || dictionary.is_some();
            let bounds_of = |part| if is_ordered { Bounds::of_column(part) } else { Bounds::ALL };
            let blocks: Vec<Bounds> = self.parts(column).map(bounds_of).collect();
            let facts = Facts {
                bounds: blocks.iter().copied().fold(Bounds::EMPTY, Bounds::union),
                dictionary,
                may_be_null: self.parts(column).filter_map(Column::nulls).any(|n| n.contains(&1)),
            };
            Summary { blocks, facts, is_rising: OnceLock::new() }
        })
    }
}

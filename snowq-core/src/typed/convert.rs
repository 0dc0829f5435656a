//! Turns structs into columns.

use super::{Schema, oversized};
use crate::data::{Batch, DynTable, Storage, TableBuilder};

/// The rows that are converted together. Each column passes over them, so they must stay in cache.
const CHUNK_ROWS: usize = 1024;

/// A table of these `fields` of `rows`.
pub(super) fn from_slice<T: Schema>(rows: &[T], fields: &[usize]) -> DynTable {
    let mut converter = Converter::new::<T>(fields, rows.len());
    rows.chunks(CHUNK_ROWS).for_each(|chunk| converter.append(chunk));
    converter.finish::<T>()
}

/// A table of every field of `rows`.
pub(super) fn from_iter<T: Schema>(mut rows: impl Iterator<Item = T>) -> DynTable {
    let fields = every_field::<T>();
    let (mut converter, mut chunk) = (Converter::new::<T>(&fields, rows.size_hint().0), Vec::new());
    loop {
        chunk.clear();
        chunk.extend(rows.by_ref().take(CHUNK_ROWS));
        converter.append(&chunk);
        if chunk.len() < CHUNK_ROWS {
            return converter.finish::<T>();
        }
    }
}

pub(super) fn every_field<T: Schema>() -> Vec<usize> {
    (0..T::NARROW.len()).collect()
}

struct Converter<'a> {
    fields: &'a [usize],
    schema: snowq_plan::Schema,
    builder: TableBuilder,
    batch: Batch,
}

impl<'a> Converter<'a> {
    fn new<T: Schema>(fields: &'a [usize], expected_rows: usize) -> Self {
        let schema = T::schema().pick(fields);
        let builder = TableBuilder::new(&schema, Storage::compact(expected_rows));
        Converter { fields, schema, builder, batch: Batch::default() }
    }

    fn append<T: Schema>(&mut self, rows: &[T]) {
        let columns = self.batch.start(self.fields.len(), rows.len());
        for (column, &field) in columns.iter_mut().zip(self.fields) {
            T::write(rows, field, column.overwrite());
        }
        self.builder.append(&self.batch);
        self.builder.end_block_if_full();
    }

    fn finish<T: Schema>(self) -> DynTable {
        oversized::spell_out(self.builder.finish(self.schema), |at| T::NARROW[self.fields[at]])
    }
}

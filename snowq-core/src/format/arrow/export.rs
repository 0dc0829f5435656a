//! Schemas and batches as Arrow's.

use std::fmt;
use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, LargeStringArray, NullArray,
    RecordBatch, RecordBatchOptions, RecordBatchReader, TimestampMicrosecondArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_ipc::writer::FileWriter;
use arrow_schema::{ArrowError, DataType, SchemaRef, TimeUnit};
use snowq_plan::{Field, Schema, Type};

use super::in_column;
use crate::data::{Batch, DynTable};
use crate::exec::ExecutionContext;
use crate::format::row_groups::{Cutter, RowGroup, Values, encode_in_order};
use crate::format::writer::Incoming;
use crate::{DynQuery, Result};

const ZONE: &str = "UTC";

/// The Arrow schema of what [`to_record_batch`] gives.
pub fn to_schema(schema: &Schema) -> SchemaRef {
    let field = |field: &Field| {
        let nullable = field.nullable || field.ty == Type::Null;
        arrow_schema::Field::new(&field.name, data_type(field.ty), nullable)
    };
    Arc::new(arrow_schema::Schema::new(Vec::from_iter(schema.iter().map(field))))
}

/// A copy of the selected rows of `batch`, which must fit `schema`.
pub fn to_record_batch(schema: &Schema, batch: &Batch) -> Result<RecordBatch> {
    batch.check(schema)?;
    let (group, mut values) = (RowGroup::of(batch), Values::default());
    let arrays = schema.iter().enumerate().map(|(at, field)| array(field, values.read(&group, at)));
    record_batch(&to_schema(schema), batch.len(), arrays.collect::<Result<_>>()?)
}

/// The rows of a table or a running query as large record batches, each copied when it is asked for.
///
/// An error of the query is an [`ArrowError::ExternalError`], which `?` turns back into SnowQ's.
pub struct RecordBatches {
    ctx: ExecutionContext,
    schema: Schema,
    exported: SchemaRef,
    groups: Cutter<Box<dyn Iterator<Item = Result<Batch>> + Send>>,
}

impl RecordBatches {
    fn new(
        ctx: &ExecutionContext,
        schema: Schema,
        batches: impl Iterator<Item = Result<Batch>> + Send + 'static,
    ) -> Self {
        let groups = Cutter::new(&schema, Box::new(batches) as _);
        RecordBatches { ctx: ctx.clone(), exported: to_schema(&schema), schema, groups }
    }

    fn copy_next(&mut self) -> Result<Option<RecordBatch>> {
        let Some(group) = self.groups.next()? else { return Ok(None) };
        let arrays =
            self.ctx.try_map(self.schema.iter().enumerate().collect(), |(at, field)| {
                array(field, Values::default().read(&group, at))
            })?;
        record_batch(&self.exported, group.rows, arrays).map(Some)
    }
}

impl Iterator for RecordBatches {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.copy_next().map_err(|error| ArrowError::ExternalError(error.into())).transpose()
    }
}

impl RecordBatchReader for RecordBatches {
    fn schema(&self) -> SchemaRef {
        self.exported.clone()
    }
}

impl fmt::Debug for RecordBatches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecordBatches").field("schema", &self.schema).finish_non_exhaustive()
    }
}

impl DynQuery {
    /// Starts the query, whose rows are then computed as record batches are asked for.
    pub fn record_batches(&self, ctx: &ExecutionContext) -> Result<RecordBatches> {
        Ok(RecordBatches::new(ctx, self.schema().clone(), self.batches(ctx)?))
    }
}

impl DynTable {
    /// A copy of the rows as record batches, made on all cores. There is always at least one.
    pub fn to_record_batches(&self) -> Result<Vec<RecordBatch>> {
        if self.is_empty() {
            return Ok(vec![RecordBatch::new_empty(to_schema(self.schema()))]);
        }
        let blocks = Vec::from(self.blocks()).into_iter().map(Ok);
        let copies = RecordBatches::new(&ExecutionContext::new(), self.schema().clone(), blocks);
        Ok(copies.collect::<Result<_, _>>()?)
    }
}

/// Writes an IPC file of the selected rows of `batches`, and counts them.
pub fn write_file(
    ctx: &ExecutionContext,
    schema: &Schema,
    batches: Incoming<'_>,
    out: &mut dyn Write,
) -> io::Result<usize> {
    let cause = |error| match error {
        ArrowError::IoError(_, cause) => cause,
        other => io::Error::other(other),
    };
    let exported = to_schema(schema);
    let mut file = FileWriter::try_new_buffered(out, &exported).map_err(cause)?;
    let copy =
        |at, values: &mut Values, (): &mut ()| array(&schema[at], values).map_err(io::Error::other);
    let rows = encode_in_order(ctx, schema, batches, copy, |rows, arrays| {
        file.write(&record_batch(&exported, rows, arrays).map_err(io::Error::other)?).map_err(cause)
    })?;
    file.finish().map_err(cause)?;
    Ok(rows)
}

fn record_batch(schema: &SchemaRef, rows: usize, arrays: Vec<ArrayRef>) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), arrays, &options)?)
}

fn data_type(ty: Type) -> DataType {
    match ty {
        Type::Null => DataType::Null,
        Type::Bool => DataType::Boolean,
        Type::Int64 => DataType::Int64,
        Type::Double => DataType::Float64,
        // A stream's type is fixed before its text is known, and 32-bit offsets end at 2 GiB.
        Type::String => DataType::LargeUtf8,
        Type::Date => DataType::Date32,
        Type::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some(ZONE.into())),
    }
}

fn array(field: &Field, values: &Values) -> Result<ArrayRef> {
    let Values { cells, nulls, .. } = values;
    let rows = cells.len();
    let is_valid = || BooleanBuffer::collect_bool(rows, |row| nulls[row] == 0);
    let nulls = (!nulls.is_empty()).then(|| NullBuffer::new(is_valid()));
    Ok(match field.ty {
        Type::Null => Arc::new(NullArray::new(rows)),
        Type::Bool => {
            let flags = BooleanBuffer::collect_bool(rows, |row| cells[row] != 0);
            Arc::new(BooleanArray::new(flags, nulls))
        }
        Type::Int64 => Arc::new(Int64Array::new(cells.to_vec().into(), nulls)),
        Type::Double => {
            Arc::new(Float64Array::new(bytemuck::cast_slice(cells).to_vec().into(), nulls))
        }
        Type::String => {
            let (mut bytes, mut ends) = (Vec::new(), Vec::with_capacity(rows + 1));
            ends.push(0);
            values.spell(0..rows, &mut bytes, |_, end| {
                ends.push(end as i64);
                []
            });
            Arc::new(LargeStringArray::try_new(
                OffsetBuffer::new(ends.into()),
                bytes.into(),
                nulls,
            )?)
        }
        Type::Date => {
            let days = values.days().map_err(|fault| in_column(&field.name, fault))?;
            Arc::new(Date32Array::new(Vec::from_iter(days).into(), nulls))
        }
        Type::Timestamp => Arc::new(
            TimestampMicrosecondArray::new(cells.to_vec().into(), nulls).with_timezone(ZONE),
        ),
    })
}

//! Schemas and batches as Arrow's.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, LargeStringArray, NullArray,
    RecordBatch, RecordBatchOptions, TimestampMicrosecondArray,
};
use arrow_schema::{DataType, SchemaRef, TimeUnit};
use snowq_plan::{Field, Schema, Type};

use super::in_column;
use crate::Result;
use crate::data::{Batch, Cell, Column};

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
    let mut decoded = Column::default();
    let arrays = batch.columns().iter().zip(schema.iter()).map(|(column, field)| {
        decoded.overwrite().decode(column, batch.rows());
        array(&decoded).map_err(|fault| in_column(&field.name, fault))
    });
    let arrays = arrays.collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.len()));
    Ok(RecordBatch::try_new_with_options(to_schema(schema), arrays, &options)?)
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

/// A copy of a column in working form.
fn array(column: &Column) -> Result<ArrayRef, String> {
    Ok(match column.ty() {
        Type::Null => Arc::new(NullArray::new(column.len())),
        Type::Bool => Arc::new(BooleanArray::from_iter(cells(column, |flag: i8| flag != 0))),
        Type::Int64 => Arc::new(Int64Array::from_iter(cells(column, |n: i64| n))),
        Type::Double => Arc::new(Float64Array::from_iter(cells(column, |x: f64| x))),
        Type::String => {
            let text = |code| column.strings().map_or("", |strings| strings.get(code));
            Arc::new(LargeStringArray::from_iter(cells(column, text)))
        }
        Type::Date => {
            // A column that is built by hand can hold days outside the range of a Date.
            let narrow = |days: i64| {
                i32::try_from(days)
                    .map_err(|_| format!("day {days} is outside the range of a date32"))
            };
            Arc::new(
                cells(column, narrow).map(Option::transpose).collect::<Result<Date32Array, _>>()?,
            )
        }
        Type::Timestamp => Arc::new(
            TimestampMicrosecondArray::from_iter(cells(column, |micros: i64| micros))
                .with_timezone(ZONE),
        ),
    })
}

fn cells<T: Cell, U>(
    column: &Column,
    map: impl Fn(T) -> U,
) -> impl ExactSizeIterator<Item = Option<U>> {
    let nulls = column.nulls();
    let is_valid = move |row: usize| nulls.is_none_or(|nulls| nulls[row] == 0);
    let values = column.values::<T>().iter().enumerate();
    values.map(move |(row, &value)| is_valid(row).then(|| map(value)))
}

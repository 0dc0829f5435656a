//! Arrow's schemas and record batches as SnowQ's.

use std::ops::RangeInclusive;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    ArrowDictionaryKeyType, Date32Type, Date64Type, Float32Type, Float64Type,
    TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType,
    TimestampSecondType,
};
use arrow_array::{
    Array as ArrowArray, ArrayAccessor, ArrowPrimitiveType, RecordBatch, downcast_integer,
};
use arrow_schema::{DataType, TimeUnit};
use snowq_plan::{Field, Schema, Type, Value, time};

use super::in_column;
use crate::Result;
use crate::data::{Array, Batch, Cell, Column, DynTable, TableBuilder};

/// The schema that Arrow data of this schema is read with.
///
/// A column whose type SnowQ has no match for is an error.
pub fn from_schema(schema: &arrow_schema::Schema) -> Result<Schema> {
    let fields = schema.fields().iter().map(|field| {
        let (ty, _) = reader(field.data_type()).ok_or_else(|| unsupported(field))?;
        Ok(Field {
            name: field.name().clone(),
            ty,
            nullable: field.is_nullable() || ty == Type::Null,
        })
    });
    Ok(Schema::new(fields.collect::<Result<Vec<_>>>()?))
}

/// A copy of `batch`, which must fit `schema` as [`from_schema`] reads its types.
///
/// A value that SnowQ cannot hold exactly is an error.
pub fn from_record_batch(schema: &Schema, batch: &RecordBatch) -> Result<Batch> {
    copy(schema, batch, 0)
}

/// A table of the rows of `batches`, each read as by [`from_record_batch`].
pub fn from_record_batches<E: Into<crate::Error>>(
    schema: &arrow_schema::Schema,
    batches: impl IntoIterator<Item = Result<RecordBatch, E>>,
) -> Result<DynTable> {
    let schema = from_schema(schema)?;
    let (mut copies, mut rows_before) = (Vec::new(), 0);
    for batch in batches {
        let batch = batch.map_err(Into::into)?;
        // A table never splits a batch, and threads share out its blocks.
        for start in (0..batch.num_rows()).step_by(TableBuilder::BLOCK_ROWS) {
            let len = TableBuilder::BLOCK_ROWS.min(batch.num_rows() - start);
            copies.push(copy(&schema, &batch.slice(start, len), rows_before)?);
            rows_before += len;
        }
    }
    DynTable::new(schema, copies)
}

fn copy(schema: &Schema, batch: &RecordBatch, rows_before: usize) -> Result<Batch> {
    let fields = batch.schema_ref().fields();
    let columns = fields.iter().zip(batch.columns()).map(|(field, from)| {
        let (ty, read) = reader(from.data_type()).ok_or_else(|| unsupported(field))?;
        let mut array = Array::new(ty);
        array.reserve(from.len());
        read(from, ty, &mut array).map_err(|Misfit { row, value, reason }| {
            let (row, ty) = (rows_before + row + 1, from.data_type());
            in_column(field.name(), format!("the {ty} value {value} in row {row} {reason}"))
        })?;
        Ok(Column::from(array))
    });
    let copy = Batch::unchecked(batch.num_rows(), columns.collect::<Result<_>>()?);
    copy.check(schema)?;
    Ok(copy)
}

fn unsupported(field: &arrow_schema::Field) -> crate::Error {
    in_column(field.name(), format!("the type {} is not supported", field.data_type()))
}

/// A value that has no exact equal in SnowQ.
struct Misfit {
    row: usize,
    value: i128,
    reason: &'static str,
}

/// Fills an empty array of the given type from an Arrow array of the type that it was chosen for.
type Read = fn(&dyn ArrowArray, Type, &mut Array) -> Result<(), Misfit>;

/// The one list of the Arrow types that can be read, with what each becomes and how.
fn reader(data_type: &DataType) -> Option<(Type, Read)> {
    macro_rules! integer {
        ($t:ty) => {
            (Type::Int64, scaled::<$t, 1, 1>)
        };
    }
    macro_rules! keyed {
        ($t:ty) => {
            (Type::String, dictionary::<$t>)
        };
    }
    Some(downcast_integer! {
        data_type => (integer),
        DataType::Null => (Type::Null, nulls),
        DataType::Boolean => (Type::Bool, flags),
        DataType::Float32 => (Type::Double, floats::<Float32Type>),
        DataType::Float64 => (Type::Double, floats::<Float64Type>),
        DataType::Date32 => (Type::Date, scaled::<Date32Type, 1, 1>),
        DataType::Date64 => (Type::Date, scaled::<Date64Type, 1, { time::DAY / 1000 }>),
        DataType::Timestamp(unit, _) => (Type::Timestamp, match unit {
            TimeUnit::Second => scaled::<TimestampSecondType, 1_000_000, 1>,
            TimeUnit::Millisecond => scaled::<TimestampMillisecondType, 1000, 1>,
            TimeUnit::Microsecond => scaled::<TimestampMicrosecondType, 1, 1>,
            TimeUnit::Nanosecond => scaled::<TimestampNanosecondType, 1, 1000>,
        }),
        DataType::Dictionary(keys, values) if values.is_string() => downcast_integer! {
            keys.as_ref() => (keyed),
            _ => return None,
        },
        other if other.is_string() => (Type::String, strings),
        _ => return None,
    })
}

fn fill<T: Cell>(ty: Type, out: &mut Array, values: impl Iterator<Item = Option<T>>) {
    let column = out.reset(ty);
    values.for_each(|value| column.push(value));
}

fn nulls(from: &dyn ArrowArray, _: Type, out: &mut Array) -> Result<(), Misfit> {
    (0..from.len()).for_each(|_| out.push(&Value::Null));
    Ok(())
}

fn flags(from: &dyn ArrowArray, ty: Type, out: &mut Array) -> Result<(), Misfit> {
    fill(ty, out, from.as_boolean().iter().map(|flag| flag.map(i8::from)));
    Ok(())
}

fn floats<T>(from: &dyn ArrowArray, ty: Type, out: &mut Array) -> Result<(), Misfit>
where
    T: ArrowPrimitiveType<Native: Into<f64>>,
{
    fill::<f64>(ty, out, from.as_primitive::<T>().iter().map(|value| value.map(Into::into)));
    Ok(())
}

/// Reads integers of which `PER` make `TIMES` of SnowQ's unit.
fn scaled<T, const TIMES: i64, const PER: i64>(
    from: &dyn ArrowArray,
    ty: Type,
    out: &mut Array,
) -> Result<(), Misfit>
where
    T: ArrowPrimitiveType<Native: Into<i128>>,
{
    let (range, too_large, too_fine): (RangeInclusive<i64>, _, _) = match ty {
        Type::Date => (time::DAYS, "is outside the range of a Date", "is not a whole day"),
        Type::Timestamp => {
            (time::MICROS, "is outside the range of a Timestamp", "is not a whole microsecond")
        }
        _ => (i64::MIN..=i64::MAX, "is outside the range of an Int64", "is not whole"),
    };
    let convert = |value: i128| {
        let value = i64::try_from(value).map_err(|_| too_large)?;
        if value % PER != 0 {
            return Err(too_fine);
        }
        (value / PER).checked_mul(TIMES).filter(|value| range.contains(value)).ok_or(too_large)
    };
    let column = out.reset::<i64>(ty);
    for (row, value) in from.as_primitive::<T>().iter().enumerate() {
        let checked = |value| convert(value).map_err(|reason| Misfit { row, value, reason });
        column.push(value.map(Into::into).map(checked).transpose()?);
    }
    Ok(())
}

fn strings(from: &dyn ArrowArray, _: Type, out: &mut Array) -> Result<(), Misfit> {
    gather_text(from, (0..from.len()).map(Some), out);
    Ok(())
}

fn dictionary<K>(from: &dyn ArrowArray, _: Type, out: &mut Array) -> Result<(), Misfit>
where
    K: ArrowDictionaryKeyType,
{
    let from = from.as_dictionary::<K>();
    gather_text(from.values(), from.keys_iter(), out);
    Ok(())
}

/// Copies these `rows` of an array of strings. A row that is `None` is null.
fn gather_text(from: &dyn ArrowArray, rows: impl Iterator<Item = Option<usize>>, out: &mut Array) {
    match from.data_type() {
        DataType::Utf8 => push_text(from.as_string::<i32>(), rows, out),
        DataType::LargeUtf8 => push_text(from.as_string::<i64>(), rows, out),
        _ => push_text(from.as_string_view(), rows, out),
    }
}

fn push_text<'a>(
    from: impl ArrayAccessor<Item = &'a str>,
    rows: impl Iterator<Item = Option<usize>>,
    out: &mut Array,
) {
    let (codes, strings) = out.reset_text();
    for row in rows {
        codes.push(row.filter(|&row| from.is_valid(row)).map(|row| strings.push(from.value(row))));
    }
}

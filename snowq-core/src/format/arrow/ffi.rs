//! The Arrow C Data Interface and C Stream Interface.
//!
//! Each struct here calls its `release` when it is dropped, unless it was moved out. An import
//! takes its structs by value and keeps none of their memory, so each is released exactly once
//! before the import returns, whether or not it succeeds.

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::ArrayStreamReader;
pub use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{
    Array, ArrayReader, RecordBatch, RecordBatchReader, StructArray, cast::AsArray, make_array,
};
use arrow_schema::{ArrowError, DataType, SchemaRef};
use snowq_plan::Schema;

use super::{from_record_batches, from_schema, in_column, to_record_batch, to_schema};
use crate::data::{Batch, DynTable};
use crate::{Batches, Error, Result};

/// The selected rows of `batch` as a struct array, with a child for each column of `schema`.
pub fn export_batch(schema: &Schema, batch: &Batch) -> Result<(FFI_ArrowArray, FFI_ArrowSchema)> {
    let exported = export_schema(schema)?;
    let rows = StructArray::from(to_record_batch(schema, batch)?);
    Ok((FFI_ArrowArray::new(&rows.into_data()), exported))
}

/// All of `table` as one struct array.
pub fn export_table(table: &DynTable) -> Result<(FFI_ArrowArray, FFI_ArrowSchema)> {
    export_batch(table.schema(), &table.as_batch())
}

/// A stream of the batches of a running query, each computed when the consumer asks for it.
///
/// An error or a panic in the query reaches the consumer as the stream's error, at that call and
/// at every later one. Releasing the stream closes the query.
pub fn export_stream(batches: Batches) -> Result<FFI_ArrowArrayStream> {
    export_schema(batches.schema())?;
    let schema = to_schema(batches.schema());
    Ok(FFI_ArrowArrayStream::new(Box::new(Producer { schema, batches: Ok(batches) })))
}

fn export_schema(schema: &Schema) -> Result<FFI_ArrowSchema> {
    if let Some(field) = schema.iter().find(|field| field.name.contains('\0')) {
        return Err(in_column(&field.name, "a name in the C interface cannot hold a NUL"));
    }
    Ok(FFI_ArrowSchema::try_from(&*to_schema(schema))?)
}

/// A table of the rows of a struct array, which is validated first.
///
/// # Safety
/// Unless one is already released, `schema` must describe `array`, and their pointers must be valid
/// for as much memory as the C Data Interface says.
#[allow(unsafe_code)]
pub unsafe fn import_table(array: FFI_ArrowArray, schema: FFI_ArrowSchema) -> Result<DynTable> {
    if array.is_released() || schema.release().is_none() {
        return Err(Error::Arrow("the Arrow array or its schema is already released".to_owned()));
    }
    contained(MALFORMED, move || {
        let data_type = DataType::try_from(&schema)?;
        let columns = columns_of(&data_type)?;
        // SAFETY: the caller vouches for the memory, and `validated` checks what it holds.
        let data = unsafe { arrow_array::ffi::from_ffi_and_data_type(array, data_type) }?;
        from_record_batches(&columns, [validated(&make_array(data))])
    })
}

/// A table of all the rows of a stream of struct arrays, each of which is validated first.
pub fn import_stream(stream: FFI_ArrowArrayStream) -> Result<DynTable> {
    contained(MALFORMED, move || {
        // arrow-rs's reader of record batches would discard the nulls of the struct itself.
        let arrays = ArrayStreamReader::try_new(stream)?;
        let columns = columns_of(arrays.field().data_type())?;
        from_record_batches(&columns, arrays.map(|rows| validated(&rows?)))
    })
}

/// arrow-rs asserts, rather than checks, that an array has the children and buffers of its type.
const MALFORMED: &str = "the Arrow data is malformed";

/// The columns of a struct type, all of which can be read.
fn columns_of(data_type: &DataType) -> Result<arrow_schema::Schema> {
    let DataType::Struct(fields) = data_type else {
        return Err(Error::Arrow(format!("a table is a struct of columns, not {data_type}")));
    };
    let columns = arrow_schema::Schema::new(fields.clone());
    from_schema(&columns)?;
    Ok(columns)
}

/// The columns of an imported struct array, with their offsets, keys and text checked.
fn validated(rows: &dyn Array) -> Result<RecordBatch> {
    let rows = rows.as_struct();
    if rows.null_count() > 0 {
        return Err(Error::Arrow("a whole row of the Arrow struct array is null".to_owned()));
    }
    for (field, column) in rows.fields().iter().zip(rows.columns()) {
        column.to_data().validate_full().map_err(|fault| in_column(field.name(), fault))?;
    }
    Ok(RecordBatch::from(rows))
}

/// Runs `work`, and turns a panic, which would abort a caller in C, into an error.
fn contained<T>(context: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(Error::Arrow(format!("{context}: {text}")))
    })
}

/// What stands behind an exported stream.
struct Producer {
    schema: SchemaRef,
    /// The query, or the message that it failed with.
    batches: Result<Batches, String>,
}

impl Producer {
    const PANICKED: &str = "the query panicked";

    fn close(&mut self, message: String) {
        let batches = std::mem::replace(&mut self.batches, Err(message));
        // `release` has no way to report a failure, and the panic hook has already shown it.
        _ = contained(Self::PANICKED, move || {
            drop(batches);
            Ok(())
        });
    }
}

impl Iterator for Producer {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let batches = match &mut self.batches {
            Ok(batches) => batches,
            Err(message) => return Some(Err(ArrowError::ExternalError(message.as_str().into()))),
        };
        let next = contained(Self::PANICKED, || {
            batches.next().map(|batch| to_record_batch(batches.schema(), &batch?)).transpose()
        });
        match next {
            Ok(batch) => batch.map(Ok),
            Err(error) => {
                // The message becomes a C string, and arrow-rs panics at a NUL in it.
                self.close(error.to_string().replace('\0', "\\0"));
                self.next()
            }
        }
    }
}

impl RecordBatchReader for Producer {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.close(String::new());
    }
}

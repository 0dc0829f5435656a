//! Writes Parquet.
//!
//! The `parquet` crate writes the page headers and the footer. The pages are encoded here, a whole
//! column of a row group at a time, because that crate's column writers hash, compare and count
//! references for each value, even of text that already has codes.

mod chunk;
mod dictionary;
mod packing;
mod statistics;

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{Type as Node, TypePtr};
use snowq_plan::{Field, Schema, Type};

use self::chunk::Encoder;
use super::row_groups::{Values, encode_in_order};
use super::writer::Incoming;
use crate::exec::ExecutionContext;

/// Writes a file of the selected rows of `batches`, and counts them.
pub(super) fn write(
    ctx: &ExecutionContext,
    schema: &Schema,
    batches: Incoming<'_>,
    out: &mut dyn Write,
) -> io::Result<usize> {
    if schema.is_empty() {
        return Err(io::Error::other("a Parquet file needs at least one column"));
    }
    let leaves = schema.iter().map(leaf).collect::<Result<_, _>>()?;
    let root = Node::group_type_builder("schema").with_fields(leaves).build()?;
    let properties = WriterProperties::builder()
        .set_created_by(format!("SnowQ version {}", env!("CARGO_PKG_VERSION")))
        .set_offset_index_disabled(true)
        .set_statistics_enabled(EnabledStatistics::Chunk);
    // The crate wants a writer that is `Send`, so it fills a buffer that is emptied into `out`.
    let mut file = SerializedFileWriter::new(Vec::new(), root.into(), properties.build().into())?;
    let mut drain = |file: &mut SerializedFileWriter<Vec<u8>>| {
        file.flush()?;
        out.write_all(file.inner()).map(|()| file.inner_mut().clear())
    };
    let columns = file.schema_descr().columns().to_vec();
    let encode = |at: usize, values: &mut Values, encoder: &mut Encoder| {
        encoder
            .encode(&columns[at], schema[at].ty, values)
            .map_err(|fault| io::Error::other(format!("column {:?}: {fault}", schema[at].name)))
    };
    let rows = encode_in_order(ctx, schema, batches, encode, |_, chunks| {
        let mut group = file.next_row_group()?;
        for (bytes, summary) in chunks {
            group.append_column(&bytes, summary)?;
        }
        group.close()?;
        drain(&mut file)
    })?;
    file.finish()?;
    order_by_type(file.inner_mut(), schema.len());
    drain(&mut file)?;
    Ok(rows)
}

/// Makes the footer at the end of `bytes` declare the order of its type for each of its `columns`.
///
/// The crate always declares IEEE 754's total order for Doubles. That is new to the format, and
/// pyarrow ignores the bounds of such a column. The bounds that are written here hold in both.
fn order_by_type(bytes: &mut [u8], columns: usize) {
    const BY_TYPE: [u8; 3] = [0x1c, 0, 0];
    const TOTAL: [u8; 3] = [0x2c, 0, 0];
    // The orders are the footer's last field. Its end, its length and the magic follow.
    let end = bytes.len().saturating_sub(1 + 4 + 4);
    let orders = bytes[end.saturating_sub(3 * columns)..end].as_chunks_mut().0;
    if orders.iter().all(|order| [BY_TYPE, TOTAL].contains(order)) {
        orders.fill(BY_TYPE);
    }
}

fn leaf(field: &Field) -> Result<TypePtr, ParquetError> {
    let (physical, logical) = match field.ty {
        Type::Null => (Physical::INT32, Some(LogicalType::Unknown)),
        Type::Bool => (Physical::BOOLEAN, None),
        Type::Int64 => (Physical::INT64, None),
        Type::Double => (Physical::DOUBLE, None),
        Type::String => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Type::Date => (Physical::INT32, Some(LogicalType::Date)),
        // With a zone, DuckDB would show a time and take its date in the zone of its machine.
        Type::Timestamp => (Physical::INT64, Some(LogicalType::timestamp(false, TimeUnit::MICROS))),
    };
    let is_optional = field.nullable || field.ty == Type::Null;
    let leaf = Node::primitive_type_builder(&field.name, physical)
        .with_repetition(if is_optional { Repetition::OPTIONAL } else { Repetition::REQUIRED });
    leaf.with_logical_type(logical).build().map(Arc::new)
}

//! Parquet files from the `parquet` crate's own writer, which shares nothing with SnowQ's reader.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use parquet::basic::{Compression, Encoding, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::{ByteArray, Int96};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::{Type as Node, TypePtr};
use snowq::plan::{Field, Schema, Type, Value};
use tempfile::NamedTempFile;

/// A value as the file stores it.
#[derive(Clone)]
pub enum Raw {
    Null,
    Int(i64),
    Float(f64),
    Bytes(Vec<u8>),
    /// A Julian day, and nanoseconds into it.
    Int96(u32, u64),
}

pub struct Written {
    pub path: NamedTempFile,
    pub metadata: ParquetMetaData,
}

/// A file with the columns that `fields` declares, in Parquet's notation.
pub fn write(
    fields: &str,
    columns: &[Vec<Raw>],
    group_rows: usize,
    properties: WriterProperties,
) -> Written {
    let schema: TypePtr =
        Arc::new(parse_message_type(&format!("message m {{ {fields} }}")).unwrap());
    write_as(schema, columns, group_rows, properties)
}

fn write_as(
    schema: TypePtr,
    columns: &[Vec<Raw>],
    group_rows: usize,
    properties: WriterProperties,
) -> Written {
    let path = NamedTempFile::new().unwrap();
    let file = File::create(&path).unwrap();
    let mut writer = SerializedFileWriter::new(file, schema, properties.into()).unwrap();
    for start in (0..columns[0].len()).step_by(group_rows) {
        let (rows, mut group) =
            (start..columns[0].len().min(start + group_rows), writer.next_row_group().unwrap());
        for column in columns {
            let mut chunk = group.next_column().unwrap().unwrap();
            write_chunk(chunk.untyped(), column, rows.clone());
            chunk.close().unwrap();
        }
        group.close().unwrap();
    }
    Written { path, metadata: writer.close().unwrap() }
}

fn write_chunk(writer: &mut ColumnWriter<'_>, column: &[Raw], rows: Range<usize>) {
    let (column, starts) = (&column[rows.clone()], vec![0; rows.len()]);
    let levels = Vec::from_iter(column.iter().map(|raw| i16::from(!matches!(raw, Raw::Null))));
    macro_rules! put {
        ($writer:ident, $raw:pat => $value:expr) => {{
            let values = column
                .iter()
                .filter_map(|raw| if let $raw = raw.clone() { Some($value) } else { None });
            $writer.write_batch(&Vec::from_iter(values), Some(&levels), Some(&starts)).unwrap()
        }};
    }
    match writer {
        ColumnWriter::BoolColumnWriter(w) => put!(w, Raw::Int(n) => n != 0),
        ColumnWriter::Int32ColumnWriter(w) => put!(w, Raw::Int(n) => n as i32),
        ColumnWriter::Int64ColumnWriter(w) => put!(w, Raw::Int(n) => n),
        ColumnWriter::Int96ColumnWriter(w) => {
            put!(w, Raw::Int96(day, nanos) => Int96::from(vec![nanos as u32, (nanos >> 32) as u32, day]))
        }
        ColumnWriter::FloatColumnWriter(w) => put!(w, Raw::Float(x) => x as f32),
        ColumnWriter::DoubleColumnWriter(w) => put!(w, Raw::Float(x) => x),
        ColumnWriter::ByteArrayColumnWriter(w) => put!(w, Raw::Bytes(b) => b.into()),
        ColumnWriter::FixedLenByteArrayColumnWriter(w) => {
            put!(w, Raw::Bytes(b) => ByteArray::from(b).into())
        }
    };
}

/// `rows`, in a random choice of row groups, pages, encodings, codec and statistics.
pub fn in_any_layout(rng: &mut Rng, schema: &Schema, rows: &[Vec<Value>]) -> Written {
    let group_rows = rows.len() / rng.usize(1..6) + 1;
    let page_rows = group_rows / rng.usize(1..4) + 1;
    let codecs = [
        Compression::UNCOMPRESSED,
        Compression::SNAPPY,
        Compression::LZ4_RAW,
        Compression::ZSTD(Default::default()),
    ];
    let mut properties = WriterProperties::builder()
        .set_writer_version(
            [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0][rng.usize(..2)],
        )
        .set_compression(codecs[rng.usize(..codecs.len())])
        .set_statistics_enabled(if rng.u8(..5) == 0 {
            EnabledStatistics::None
        } else {
            EnabledStatistics::Chunk
        })
        .set_statistics_truncate_length(Some(rng.usize(1..9)))
        .set_write_batch_size(page_rows)
        .set_data_page_row_count_limit(page_rows)
        // A dictionary that fills up leaves the later pages in another encoding.
        .set_dictionary_page_size_limit([16, 1 << 20, 1 << 20][rng.usize(..3)]);
    let fields = Vec::from_iter(schema.iter().map(|field| node(rng, field)));
    for field in &fields {
        let other = match field.get_physical_type() {
            Physical::BOOLEAN => [Encoding::RLE; 2],
            Physical::BYTE_ARRAY => [Encoding::DELTA_BYTE_ARRAY, Encoding::DELTA_LENGTH_BYTE_ARRAY],
            Physical::DOUBLE => [Encoding::BYTE_STREAM_SPLIT; 2],
            _ => [Encoding::DELTA_BINARY_PACKED, Encoding::BYTE_STREAM_SPLIT],
        };
        let encoding = other.get(rng.usize(..5)).copied().unwrap_or(Encoding::PLAIN);
        properties = properties
            .set_column_encoding(field.name().into(), encoding)
            .set_column_dictionary_enabled(field.name().into(), rng.u8(..3) > 0);
    }
    let root = Node::group_type_builder("m").with_fields(fields).build().unwrap();
    let column = |at: usize| Vec::from_iter(rows.iter().map(|row| raw(&row[at])));
    write_as(
        root.into(),
        &Vec::from_iter((0..schema.len()).map(column)),
        group_rows,
        properties.build(),
    )
}

fn node(rng: &mut Rng, field: &Field) -> TypePtr {
    let (physical, logical) = match field.ty {
        Type::Null => ("int32", "(UNKNOWN)"),
        Type::Bool => ("boolean", ""),
        Type::Int64 => ("int64", ""),
        Type::Double => ("double", ""),
        Type::String => ("binary", "(STRING)"),
        Type::Date => ("int32", "(DATE)"),
        Type::Timestamp => ("int64", "(TIMESTAMP(MICROS,true))"),
    };
    let repetition = if field.nullable || rng.bool() { "optional" } else { "required" };
    let parsed =
        parse_message_type(&format!("message m {{ {repetition} {physical} x {logical}; }}"));
    let unnamed = parsed.unwrap().get_fields()[0].clone();
    let named = Node::primitive_type_builder(&field.name, unnamed.get_physical_type())
        .with_repetition(unnamed.get_basic_info().repetition())
        .with_logical_type(unnamed.get_basic_info().logical_type_ref().cloned());
    named.build().unwrap().into()
}

fn raw(value: &Value) -> Raw {
    match value {
        Value::Null => Raw::Null,
        Value::Bool(flag) => Raw::Int((*flag).into()),
        Value::Int64(n) | Value::Date(n) | Value::Timestamp(n) => Raw::Int(*n),
        Value::Double(x) => Raw::Float(*x),
        Value::String(text) => Raw::Bytes(text.as_str().into()),
    }
}

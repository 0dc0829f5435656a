//! Reads some rows of one column from the body of a message.
//!
//! Memory is taken only for bytes that the file has, or that have come out of a decompressor.

use std::io::{self, Read};
use std::ops::Range;

use arrow_array::{ArrayRef, NullArray, make_array};
use arrow_buffer::Buffer;
use arrow_data::{ArrayData, ByteView, MAX_INLINE_VIEW_LEN};
use arrow_ipc::{CompressionType, MetadataVersion, RecordBatch};
use arrow_schema::{DataType, UnionMode};

use super::damaged;
use crate::Result;
use crate::format::input::Input;

/// Room is made at once for this many times the compressed bytes. More comes as it is filled.
const TRUSTED_RATIO: usize = 64;

/// Where the columns of a record batch are.
#[derive(Debug)]
pub struct Body {
    pub rows: usize,
    pub codec: Option<CompressionType>,
    /// The place of each buffer in the file.
    buffers: Vec<Range<u64>>,
    /// For each column its buffers, and its number of nulls.
    columns: Vec<(Range<usize>, usize)>,
}

impl Body {
    /// The body at `place`, or `None` if `header` does not describe columns of `types` inside it.
    pub fn new(
        header: RecordBatch<'_>,
        version: MetadataVersion,
        types: &[&DataType],
        place: Range<u64>,
    ) -> Option<Self> {
        let locate = |buffer: &arrow_ipc::Buffer| {
            let start = place.start.checked_add(buffer.offset().try_into().ok()?)?;
            let end = start.checked_add(buffer.length().try_into().ok()?)?;
            (end <= place.end).then_some(start..end)
        };
        let buffers: Vec<_> =
            header.buffers().into_iter().flatten().map(locate).collect::<Option<_>>()?;
        let nodes = Vec::from_iter(header.nodes().into_iter().flatten());
        let variadic = header.variadicBufferCounts().into_iter().flatten();
        let mut walk = Walk { nodes: 0, buffers: 0, variadic, version };
        let column = |data_type: &&DataType| {
            let node = nodes.get(walk.nodes).filter(|node| node.length() == header.length())?;
            let first = walk.buffers;
            walk.pass(data_type)?;
            Some((first..walk.buffers, node.null_count().try_into().ok()?))
        };
        let columns = types.iter().map(column).collect::<Option<_>>()?;
        let rows = u32::try_from(header.length()).ok()? as usize;
        let codec = header.compression().map(|compression| compression.codec());
        (walk.buffers == buffers.len()).then_some(Body { rows, codec, buffers, columns })
    }

    /// These `rows` of the column at `place`, which is called `name` and has no children. They start
    /// at a multiple of eight. Text comes as binary, since it is checked when it is converted.
    pub fn read(
        &self,
        input: &Input,
        name: &str,
        place: usize,
        data_type: &DataType,
        rows: Range<usize>,
    ) -> Result<ArrayRef> {
        use DataType::*;
        if data_type.is_null() {
            return Ok(std::sync::Arc::new(NullArray::new(rows.len())));
        }
        let (buffers, null_count) = &self.columns[place];
        let column =
            Buffers { input, name, codec: self.codec, places: &self.buffers[buffers.clone()] };
        let bits = rows.start / 8..rows.end.div_ceil(8);
        let valid = (*null_count > 0).then(|| column.read(0, bits.clone())).transpose()?;
        let fixed = |width: usize| column.read(1, rows.start * width..rows.end * width);
        let (data_type, values) = match data_type {
            _ if rows.is_empty() => return Ok(arrow_array::new_empty_array(data_type)),
            Boolean => (Boolean, vec![column.read(1, bits)?]),
            Utf8 | Binary => (Binary, column.delimited::<4>(&rows)?),
            LargeUtf8 | LargeBinary => (LargeBinary, column.delimited::<8>(&rows)?),
            Utf8View | BinaryView => (BinaryView, column.viewed(fixed(16)?, valid.as_deref())?),
            &FixedSizeBinary(width) => (FixedSizeBinary(width), vec![fixed(width as usize)?]),
            other => (other.clone(), vec![fixed(other.primitive_width().unwrap_or(0))?]),
        };
        let data = ArrayData::builder(data_type)
            .len(rows.len())
            .null_bit_buffer(valid.map(Buffer::from_vec))
            .buffers(values.into_iter().map(Buffer::from_vec).collect());
        data.align_buffers(true).build().map(make_array).map_err(|cause| column.damaged(cause))
    }
}

/// Counts the nodes and the buffers of columns, in the order of a message.
struct Walk<I> {
    nodes: usize,
    buffers: usize,
    variadic: I,
    version: MetadataVersion,
}

impl<I: Iterator<Item = i64>> Walk<I> {
    fn pass(&mut self, data_type: &DataType) -> Option<()> {
        use DataType::*;
        let (buffers, children) = match data_type {
            Null => (0, vec![]),
            Utf8 | LargeUtf8 | Binary | LargeBinary => (3, vec![]),
            Utf8View | BinaryView => {
                (2 + u32::try_from(self.variadic.next()?).ok()? as usize, vec![])
            }
            List(child) | LargeList(child) | Map(child, _) => (2, vec![child]),
            ListView(child) | LargeListView(child) => (3, vec![child]),
            FixedSizeList(child, _) => (1, vec![child]),
            Struct(children) => (1, children.iter().collect()),
            RunEndEncoded(ends, values) => (0, vec![ends, values]),
            Union(children, mode) => {
                let (is_dense, is_old) =
                    (*mode == UnionMode::Dense, self.version < MetadataVersion::V5);
                (
                    1 + usize::from(is_dense) + usize::from(is_old),
                    children.iter().map(|c| c.1).collect(),
                )
            }
            _ => (2, vec![]),
        };
        self.nodes += 1;
        self.buffers += buffers;
        // The depth is bounded by the verifier of the schema's message.
        children.into_iter().try_for_each(|child| self.pass(child.data_type()))
    }
}

/// The buffers of one column.
struct Buffers<'a> {
    input: &'a Input,
    name: &'a str,
    codec: Option<CompressionType>,
    places: &'a [Range<u64>],
}

impl Buffers<'_> {
    fn damaged(&self, cause: impl std::fmt::Display) -> crate::Error {
        damaged(self.input, Some(self.name), cause)
    }

    /// These bytes of the buffer `at`.
    fn read(&self, at: usize, range: Range<usize>) -> Result<Vec<u8>> {
        let too_short = || self.damaged("a buffer is too short for its values");
        let place =
            self.places.get(at).filter(|_| range.start <= range.end).ok_or_else(too_short)?;
        let len = (place.end - place.start) as usize;
        let stored = |range: Range<usize>| {
            let mut bytes = vec![0; if range.end <= len { range.len() } else { 0 }];
            let count = self.input.read(place.start + range.start.min(len) as u64, &mut bytes)?;
            if count < bytes.len() {
                return Err(self.input.shrunk());
            }
            if count == range.len() { Ok(bytes) } else { Err(too_short()) }
        };
        let Some(codec) = self.codec.filter(|_| !range.is_empty()) else { return stored(range) };
        let packed = stored(0..len)?;
        let (size, packed) = packed.split_first_chunk().ok_or_else(too_short)?;
        let mut bytes = Vec::with_capacity(range.end.min(TRUSTED_RATIO * len));
        let mut fill =
            |reader: &mut dyn Read| reader.take(range.end as u64).read_to_end(&mut bytes);
        let filled = match codec {
            _ if i64::from_le_bytes(*size) == -1 => fill(&mut &*packed),
            CompressionType::LZ4_FRAME => fill(&mut lz4_flex::frame::FrameDecoder::new(packed)),
            CompressionType::ZSTD => {
                zstd::Decoder::with_buffer(packed).and_then(|mut z| fill(&mut z))
            }
            _ => Err(io::Error::other("its compression is unknown")),
        };
        if filled.map_err(|cause| self.damaged(cause))? < range.end {
            return Err(too_short());
        }
        bytes.drain(..range.start);
        Ok(bytes)
    }

    /// The offsets of `rows`, which are `N` bytes wide and moved to start at zero, and their bytes.
    fn delimited<const N: usize>(&self, rows: &Range<usize>) -> Result<Vec<Vec<u8>>> {
        let mut offsets = self.read(1, rows.start * N..(rows.end + 1) * N)?;
        let ends = offsets.as_chunks_mut::<N>().0;
        let value = |end: &[u8; N]| {
            let mut wide = [0; 8];
            wide[..N].copy_from_slice(end);
            u64::from_le_bytes(wide)
        };
        let (first, last) = (value(&ends[0]), value(&ends[rows.len()]));
        for end in ends {
            let moved = value(end).wrapping_sub(first).to_le_bytes();
            end.copy_from_slice(&moved[..N]);
        }
        Ok(vec![offsets, self.read(2, first as usize..last as usize)?])
    }

    /// `views`, and of each buffer the part that they use, to which they are moved.
    fn viewed(&self, mut views: Vec<u8>, valid: Option<&[u8]>) -> Result<Vec<Vec<u8>>> {
        let all = views.as_chunks_mut::<16>().0;
        let long = |view: &[u8; 16]| {
            Some(ByteView::from(u128::from_le_bytes(*view)))
                .filter(|v| v.length > MAX_INLINE_VIEW_LEN)
        };
        let mut used = vec![None::<Range<usize>>; self.places.len().saturating_sub(2)];
        for (row, view) in all.iter_mut().enumerate() {
            // The view of a null row may be anything.
            if valid.is_some_and(|valid| valid[row / 8] >> (row % 8) & 1 == 0) {
                *view = [0; 16];
            }
            let Some(ByteView { length, buffer_index, offset, .. }) = long(view) else { continue };
            let Some(used) = used.get_mut(buffer_index as usize) else {
                return Err(self.damaged("a string is in a buffer that is not there"));
            };
            let (start, end) = (offset as usize, offset as usize + length as usize);
            let used = used.get_or_insert(start..end);
            *used = used.start.min(start)..used.end.max(end);
        }
        let used = Vec::from_iter(used.into_iter().map(Option::unwrap_or_default));
        for view in all.iter_mut().take_while(|_| !used.is_empty()) {
            if let Some(mut moved) = long(view) {
                moved.offset -= used[moved.buffer_index as usize].start as u32;
                *view = moved.as_u128().to_le_bytes();
            }
        }
        let buffers = used.into_iter().zip(2..).map(|(range, at)| self.read(at, range));
        std::iter::once(Ok(views)).chain(buffers).collect()
    }
}

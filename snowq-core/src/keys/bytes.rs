//! Keys of any width, as runs of bytes.
//!
//! A key is its parts end to end. A nullable part starts with a byte that is 1 for null, and then
//! has no more. A number or a dictionary code is its 8-byte order key. Other text is its bytes,
//! after its length unless it is the last part: one byte, or [`LONG`] and eight more.

use std::ops::Range;

use smallvec::SmallVec;
use snowq_plan::Type;

use super::layout::Part;
use super::{KeyLayout, Keys};
use crate::data::{Array, Buffer, Cell, Cells, Column, IntCell, Strings, each_int};
use crate::kernels::{from_order_key, order_key};
use crate::simd::prefetch;
use crate::spill::{Decoder, Encoder};

const LONG: u8 = u8::MAX;
/// Fewer starts than this would fill little of the huge page that room for all of them takes.
const MANY_STARTS: usize = 1 << 16;

pub(crate) struct ByteKeys {
    bytes: Buffer<u8>,
    /// Where each key starts, then where the last ends.
    starts: Buffer<usize>,
}

impl Default for ByteKeys {
    fn default() -> Self {
        ByteKeys { bytes: Buffer::new(), starts: Buffer::filled(1, 0) }
    }
}

/// One part's values, ready to be read row by row.
struct Reader<'a> {
    cells: Cells<'a>,
    nulls: Option<&'a [u8]>,
    nullable: bool,
    text: Option<&'a Strings>,
}

impl Keys for ByteKeys {
    type Key<'a> = &'a [u8];

    #[inline(always)]
    fn count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    fn key(&self, at: usize) -> &[u8] {
        &self.bytes[self.starts[at]..self.starts[at + 1]]
    }

    #[inline(always)]
    fn is(&self, at: usize, key: &[u8]) -> bool {
        self.key(at) == key
    }

    #[inline(always)]
    fn add(&mut self, key: &[u8]) {
        self.bytes.extend_from_slice(key);
        self.starts.push(self.bytes.len());
    }

    fn remove_all(&mut self) {
        self.bytes.clear();
        self.starts.truncate(1);
    }

    fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.starts)
    }

    fn write(&self, rows: &[u32], out: &mut Encoder<'_>) {
        out.parts(&Vec::from_iter(rows.iter().map(|&row| self.key(row as usize))));
    }

    fn read(&mut self, from: &mut Decoder<'_>) {
        let (bytes, parts) = from.parts();
        self.remove_all();
        self.bytes.extend_from_slice(bytes);
        parts.for_each(|part| self.starts.push(part.end));
    }

    fn make_room(&mut self, keys: usize, like: &Self) {
        if self.count() >= MANY_STARTS {
            self.starts.reserve(keys);
        }
        if self.bytes.capacity() < self.bytes.len() + like.bytes.len() {
            let each = like.bytes.len().div_ceil(like.count().max(1));
            self.bytes.reserve(each.saturating_mul(keys / 4 * 5).min(1 << 30));
        }
    }

    const WEIGHT: usize = 8;

    #[inline(always)]
    fn prefetch(&self, place: u32, is_second_call: bool) {
        let place = self.count().min(place as usize);
        if is_second_call {
            prefetch(&self.bytes, self.starts[place]);
            prefetch(&self.bytes, self.starts[place] + 31);
        } else {
            prefetch(&self.starts, place);
        }
    }

    fn encode(&mut self, layout: &KeyLayout, columns: &[&Column], len: usize) {
        let mut readers = SmallVec::<[Reader<'_>; 8]>::new();
        for (part, column) in layout.parts.iter().zip(columns) {
            let text = column.strings().filter(|_| part.is_raw_text()).map(|strings| &**strings);
            readers.push(Reader {
                cells: column.cells(),
                nulls: column.nulls(),
                nullable: part.nullable,
                text,
            });
        }
        self.starts.reserve(len);
        let last = readers.len().saturating_sub(1);
        for row in 0..len {
            for (at, reader) in readers.iter().enumerate() {
                if reader.nullable {
                    let is_null = reader.nulls.is_some_and(|nulls| nulls[row] != 0);
                    self.bytes.push(is_null.into());
                    if is_null {
                        continue;
                    }
                }
                let number = each_int!(reader.cells, v => v[row].wide(), v => order_key(v[row]));
                let Some(text) = reader.text.map(|strings| strings.get(number)) else {
                    self.bytes.extend_from_slice(&number.to_le_bytes());
                    continue;
                };
                if at < last {
                    self.bytes.push(text.len().min(LONG.into()) as u8);
                    if text.len() >= LONG.into() {
                        self.bytes.extend_from_slice(&(text.len() as i64).to_le_bytes());
                    }
                }
                self.bytes.extend_from_slice(text.as_bytes());
            }
            self.starts.push(self.bytes.len());
        }
    }

    fn decode(&self, layout: &KeyLayout, range: Range<usize>, out: &mut [Column]) {
        let mut rests: Vec<&[u8]> = range.map(|at| self.key(at)).collect();
        for (at, (part, out)) in layout.parts.iter().zip(out).enumerate() {
            let out = out.overwrite();
            match part.ty {
                _ if part.is_raw_text() => {
                    decode_text(&mut rests, part, at + 1 == layout.parts.len(), out)
                }
                Type::Double => decode_numbers(&mut rests, part, out, from_order_key),
                _ => decode_numbers(&mut rests, part, out, i64::wrap),
            }
        }
    }
}

fn take<'a>(rest: &mut &'a [u8], len: usize) -> &'a [u8] {
    let front;
    (front, *rest) = rest.split_at(len);
    front
}

fn take_is_value(rest: &mut &[u8], part: &Part) -> bool {
    !part.nullable || take(rest, 1) == [0]
}

fn take_number(rest: &mut &[u8]) -> i64 {
    i64::from_le_bytes(take(rest, 8).try_into().expect("8 bytes"))
}

fn take_len(rest: &mut &[u8]) -> usize {
    match take(rest, 1)[0] {
        LONG => take_number(rest) as usize,
        len => len.into(),
    }
}

fn decode_numbers<T: Cell>(
    rests: &mut [&[u8]],
    part: &Part,
    out: &mut Array,
    cell: impl Fn(i64) -> T,
) {
    let column = out.reset_coded(part.ty, &part.coding);
    for rest in rests {
        column.push(take_is_value(rest, part).then(|| cell(take_number(rest))));
    }
}

fn decode_text(rests: &mut [&[u8]], part: &Part, is_last: bool, out: &mut Array) {
    let (codes, strings) = out.reset_text();
    for rest in rests {
        codes.push(take_is_value(rest, part).then(|| {
            let len = if is_last { rest.len() } else { take_len(rest) };
            strings.push(simdutf8::basic::from_utf8(take(rest, len)).expect("the bytes of a str"))
        }));
    }
}

//! What the bytes of a column stand for, and how they become SnowQ's values.

use std::ops::Range;

use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::schema::types::Type as Node;
use snowq_plan::{Type, time};

use crate::data::{Array, Cell, TypedColumn};
use crate::format::data_file::Misfit;
use crate::format::foreign::{Decimal, Unit, check_unsigned};

/// The Julian day of 1970-01-01.
const EPOCH_DAY: i128 = 2_440_588;

/// How a column's values are stored and what they are.
#[derive(Clone, Copy, Debug)]
pub(super) struct Meaning {
    pub physical: Physical,
    /// The bytes in a value, unless each says its length. A Bool is taken as one byte.
    pub width: Option<usize>,
    pub is_optional: bool,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Null,
    Bool,
    Signed,
    Unsigned,
    Float,
    Decimal(Decimal),
    Time(Unit),
    /// Nanoseconds into a Julian day.
    Int96,
    Text,
    Uuid,
}

/// Values in the plain encoding.
#[derive(Clone, Copy)]
pub(super) struct Plain<'a> {
    pub bytes: &'a [u8],
    /// If values say their lengths, the offset of each one's length and then that of the end.
    pub starts: &'a [u32],
}

/// Which values some rows have.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub len: usize,
    /// Each row's place among the values, unless they are one for one. A null row has a place too.
    pub slots: Option<&'a [u32]>,
    pub nulls: Option<&'a [u8]>,
}

impl Meaning {
    /// The meaning of a top-level column or, if SnowQ has no type for it, what it is.
    pub fn of(node: &Node) -> Result<Meaning, &'static str> {
        use {ConvertedType as Old, LogicalType as New, Physical::*};
        let info = node.get_basic_info();
        let (new, old) = (info.logical_type_ref(), info.converted_type());
        let repetition = info.has_repetition().then(|| info.repetition());
        let &Node::PrimitiveType { physical_type: physical, type_length, scale, .. } = node else {
            return Err(match old {
                Old::LIST => "a list",
                Old::MAP | Old::MAP_KEY_VALUE => "a map",
                _ => "a struct",
            });
        };
        let width = match physical {
            BOOLEAN => Some(1),
            INT32 | FLOAT => Some(4),
            INT64 | DOUBLE => Some(8),
            INT96 => Some(12),
            FIXED_LEN_BYTE_ARRAY => Some(type_length.max(0) as usize),
            BYTE_ARRAY => None,
        };
        let kind = match (physical, new, old) {
            _ if repetition == Some(Repetition::REPEATED) => return Err("a list"),
            _ if width == Some(0) => return Err("of values with no bytes"),
            (_, Some(New::Unknown), _) => Kind::Null,
            (_, Some(New::Time(_)), _) | (_, _, Old::TIME_MILLIS | Old::TIME_MICROS) => {
                return Err("a time of day");
            }
            (_, _, Old::INTERVAL) => return Err("an interval"),
            (INT32 | INT64 | BYTE_ARRAY | FIXED_LEN_BYTE_ARRAY, _, Old::DECIMAL) => {
                Kind::Decimal(Decimal::new(scale))
            }
            (INT32, _, Old::DATE) => Kind::Time(Unit::DAYS),
            (INT64, Some(New::Timestamp(stamp)), _) if stamp.unit == TimeUnit::NANOS => {
                Kind::Time(Unit::NANOS)
            }
            (INT64, _, Old::TIMESTAMP_MILLIS) => Kind::Time(Unit::MILLIS),
            (INT64, _, Old::TIMESTAMP_MICROS) => Kind::Time(Unit::MICROS),
            (INT32 | INT64, _, Old::UINT_8 | Old::UINT_16 | Old::UINT_32 | Old::UINT_64) => {
                Kind::Unsigned
            }
            (INT32 | INT64, None | Some(New::Integer(_)), _) => Kind::Signed,
            (BOOLEAN, None, _) => Kind::Bool,
            (FLOAT | DOUBLE, None, _) => Kind::Float,
            (INT96, None, _) => Kind::Int96,
            (FIXED_LEN_BYTE_ARRAY, Some(New::Float16), _) if width == Some(2) => Kind::Float,
            (FIXED_LEN_BYTE_ARRAY, Some(New::Uuid), _) if width == Some(16) => Kind::Uuid,
            (
                BYTE_ARRAY | FIXED_LEN_BYTE_ARRAY,
                None | Some(New::String | New::Enum | New::Json),
                _,
            ) => Kind::Text,
            (_, Some(New::Geometry(_) | New::Geography(_)), _) => return Err("a geometry"),
            _ => return Err("of a type that SnowQ does not know"),
        };
        Ok(Meaning { physical, width, is_optional: repetition == Some(Repetition::OPTIONAL), kind })
    }

    pub fn ty(self) -> Type {
        match self.kind {
            Kind::Null => Type::Null,
            Kind::Bool => Type::Bool,
            Kind::Signed | Kind::Unsigned => Type::Int64,
            Kind::Float | Kind::Decimal(_) => Type::Double,
            Kind::Time(unit) => unit.ty,
            Kind::Int96 => Type::Timestamp,
            Kind::Text | Kind::Uuid => Type::String,
        }
    }

    /// The meaning for a field of `ty`. As an Int64, a timestamp in nanoseconds is their count, and
    /// a decimal with no fraction is exact.
    pub fn read_as(self, ty: Type) -> Meaning {
        let is_whole = match self.kind {
            Kind::Time(unit) => unit == Unit::NANOS,
            Kind::Decimal(decimal) => decimal.scale == 0,
            _ => false,
        };
        if is_whole && ty == Type::Int64 { Meaning { kind: Kind::Signed, ..self } } else { self }
    }

    /// Whether the least and greatest values in statistics are those of SnowQ's order. Writers that
    /// fill only the deprecated fields compare everything as signed.
    pub fn has_order(self, is_deprecated: bool) -> bool {
        let is_bytes =
            matches!(self.physical, Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY);
        !matches!(self.kind, Kind::Null | Kind::Int96 | Kind::Uuid)
            && !(is_deprecated && (is_bytes || self.kind == Kind::Unsigned))
    }

    /// Overwrites `out` with `rows`. After a misfit, the rows before it are right.
    pub fn decode(self, plain: Plain<'_>, rows: Rows<'_>, out: &mut Array) -> Result<(), Misfit> {
        let (ty, nulls) = (self.ty(), rows.nulls);
        let span = move |row: usize| -> Range<usize> {
            let slot = rows.slots.map_or(row, |slots| slots[row] as usize);
            match self.width {
                _ if nulls.is_some_and(|nulls| nulls[row] != 0) => 0..0,
                Some(width) => slot * width..(slot + 1) * width,
                None => plain.starts[slot] as usize + 4..plain.starts[slot + 1] as usize,
            }
        };
        let values = (0..rows.len).map(|row| &plain.bytes[span(row)]);
        let from = Fixed { bytes: plain.bytes, rows, ty };
        let outcome = match (self.kind, self.physical) {
            (Kind::Null, _) => {
                out.reset::<i64>(ty).values.resize(rows.len, 0);
                out.nulls_mut().resize(rows.len, 1);
                return Ok(());
            }
            (Kind::Bool, _) => from.copy(out, i8::from_le_bytes),
            (Kind::Signed, Physical::INT32) => from.copy(out, i32::from_le_bytes),
            (Kind::Signed, Physical::INT64) => from.copy(out, i64::from_le_bytes),
            (Kind::Signed, _) => each(out.reset(ty), values, |bytes| {
                let number = big_endian(bytes).and_then(|number| i64::try_from(number).ok());
                number.ok_or_else(|| format!("{} is outside the range of an Int64", big(bytes)))
            }),
            (Kind::Unsigned, Physical::INT32) => {
                from.copy(out, |b| i64::from(u32::from_le_bytes(b)))
            }
            (Kind::Unsigned, _) => check_unsigned(from.fill(out, i64::from_le_bytes), nulls),
            (Kind::Float, Physical::DOUBLE) => from.copy(out, f64::from_le_bytes),
            (Kind::Float, Physical::FLOAT) => from.copy(out, |b| f64::from(f32::from_le_bytes(b))),
            (Kind::Float, _) => from.copy(out, |b| half::f16::from_le_bytes(b).to_f64()),
            (Kind::Decimal(decimal), Physical::INT32) => {
                from.copy(out, move |b| decimal.nearest(i32::from_le_bytes(b).into()))
            }
            (Kind::Decimal(decimal), Physical::INT64) => {
                from.copy(out, move |b| decimal.nearest(i64::from_le_bytes(b).into()))
            }
            (Kind::Decimal(decimal), _) => {
                each(out.reset(ty), values, |bytes| match big_endian(bytes) {
                    Some(unscaled) => Ok(decimal.nearest(unscaled)),
                    None if bytes.len() > WIDEST_DECIMAL => {
                        Err("the decimal is too long".to_owned())
                    }
                    None => Ok(decimal.nearest_to_digits(&big(bytes))),
                })
            }
            (Kind::Time(unit), Physical::INT32) => {
                unit.convert_all(from.fill(out, i32::from_le_bytes), nulls)
            }
            // Every count of nanoseconds is in range, so a misfit is one that is too fine.
            (Kind::Time(Unit::NANOS), _) => {
                let outcome = Unit::NANOS.convert_all(from.fill(out, i64::from_le_bytes), nulls);
                outcome.map_err(|Misfit { row, reason }| {
                    let reason = reason + "; declare the column an Int64 to read its nanoseconds";
                    Misfit { row, reason }
                })
            }
            (Kind::Time(unit), _) => unit.convert_all(from.fill(out, i64::from_le_bytes), nulls),
            (Kind::Int96, _) => each(out.reset(ty), values, int96),
            (Kind::Text, _) => {
                let (codes, strings) = out.reset_text();
                let valid = strings.push_utf8::<32>(plain.bytes, (0..rows.len).map(span));
                codes
                    .values
                    .extend_with(rows.len, |row| if row < valid { row as i64 + 1 } else { 0 });
                let reason = || "the value is binary, and not UTF-8 text".to_owned();
                if valid == rows.len {
                    Ok(())
                } else {
                    Err(Misfit { row: valid, reason: reason() })
                }
            }
            (Kind::Uuid, _) => {
                out.clear_as(ty);
                values.for_each(|bytes| out.push_text(&uuid(bytes)));
                Ok(())
            }
        };
        out.nulls_mut().extend_from_slice(nulls.unwrap_or_default());
        outcome
    }
}

/// Some rows of values of one width, to be given the type `ty`.
#[derive(Clone, Copy)]
struct Fixed<'a> {
    bytes: &'a [u8],
    rows: Rows<'a>,
    ty: Type,
}

impl Fixed<'_> {
    fn fill<T: Cell, const N: usize>(
        self,
        out: &mut Array,
        read: impl Fn([u8; N]) -> T,
    ) -> &mut [T] {
        let values = &mut out.reset(self.ty).values;
        values.extend_mapped(self.bytes.as_chunks().0, self.rows.slots, read);
        values
    }

    /// As [`fill`](Self::fill), for values that always fit.
    fn copy<T: Cell, const N: usize>(
        self,
        out: &mut Array,
        read: impl Fn([u8; N]) -> T,
    ) -> Result<(), Misfit> {
        self.fill(out, read);
        Ok(())
    }
}

/// Fills `out` with `read` of each of `values`, which is empty for a null.
fn each<'a, T: Cell>(
    out: &mut TypedColumn<T>,
    values: impl ExactSizeIterator<Item = &'a [u8]>,
    read: impl Fn(&[u8]) -> Result<T, String>,
) -> Result<(), Misfit> {
    out.values.resize(values.len(), T::default());
    for (row, (slot, bytes)) in out.values.iter_mut().zip(values).enumerate() {
        *slot = read(bytes).map_err(|reason| Misfit { row, reason })?;
    }
    Ok(())
}

/// The bytes of a decimal with about 300 digits, which is as many as a Double has room for.
const WIDEST_DECIMAL: usize = 127;

#[inline]
fn big_endian(bytes: &[u8]) -> Option<i128> {
    let sign = bytes.first().map_or(0, |&first| i128::from(first as i8 >> 7));
    (bytes.len() <= 16).then(|| bytes.iter().fold(sign, |n, &byte| n << 8 | i128::from(byte)))
}

fn big(bytes: &[u8]) -> num_bigint::BigInt {
    num_bigint::BigInt::from_signed_bytes_be(&bytes[..bytes.len().min(WIDEST_DECIMAL)])
}

fn int96(bytes: &[u8]) -> Result<i64, String> {
    let (Some(nanos), Some(day)) = (bytes.first_chunk(), bytes.last_chunk()) else { return Ok(0) };
    let (nanos, days) =
        (i64::from_le_bytes(*nanos), i128::from(i32::from_le_bytes(*day)) - EPOCH_DAY);
    let micros = days * i128::from(time::DAY) + i128::from(nanos / 1000);
    match i64::try_from(micros) {
        Ok(micros) if nanos % 1000 == 0 && time::MICROS.contains(&micros) => Ok(micros),
        _ => Unit::NANOS.convert(micros * 1000 + i128::from(nanos % 1000)),
    }
}

fn uuid(bytes: &[u8]) -> String {
    let hex = format!("{:032x}", big_endian(bytes).unwrap_or_default());
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

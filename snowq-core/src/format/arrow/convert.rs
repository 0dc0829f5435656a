//! One Arrow array as a column.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Date64Type, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type,
    Float16Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType,
    TimestampSecondType, UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{Array as ArrowArray, ArrowPrimitiveType};
use arrow_buffer::{ArrowNativeType, Buffer as Bytes};
use arrow_schema::{DataType, TimeUnit};
use snowq_plan::Type;

use crate::data::{Array, Buffer, Cell, Column, TypedColumn};
use crate::format::data_file::Misfit;
use crate::format::foreign::{Decimal, Unit, check_unsigned};

/// Overwrites an array with all the rows of an Arrow array. After a misfit, those before it are right.
pub type Convert = fn(&dyn ArrowArray, &mut Array) -> Result<(), Misfit>;

/// The one list of the Arrow types that can be read, with what each becomes and how.
///
/// A dictionary is not among them: its values are converted, and then [`look_up`] follows its keys.
pub fn converter(data_type: &DataType) -> Option<(Type, Convert)> {
    use DataType as From;
    use Type::{Date, Double, Int64, Timestamp};
    Some(match data_type {
        From::Null => (Type::Null, nulls),
        From::Boolean => (Type::Bool, flags),
        From::Int8 => (Int64, integers::<Int8Type>),
        From::Int16 => (Int64, integers::<Int16Type>),
        From::Int32 => (Int64, integers::<Int32Type>),
        From::Int64 => (Int64, integers::<Int64Type>),
        From::UInt8 => (Int64, integers::<UInt8Type>),
        From::UInt16 => (Int64, integers::<UInt16Type>),
        From::UInt32 => (Int64, integers::<UInt32Type>),
        From::UInt64 => (Int64, unsigned),
        From::Float16 => (Double, floats::<Float16Type>),
        From::Float32 => (Double, floats::<Float32Type>),
        From::Float64 => (Double, floats::<Float64Type>),
        From::Decimal32(..) => (Double, decimals::<Decimal32Type>),
        From::Decimal64(..) => (Double, decimals::<Decimal64Type>),
        From::Decimal128(..) => (Double, decimals::<Decimal128Type>),
        From::Decimal256(..) => (Double, widest_decimals),
        From::Date32 => (Date, |from, out| times::<Date32Type>(from, Unit::DAYS, out)),
        From::Date64 => (Date, |from, out| times::<Date64Type>(from, Unit::DAYS_IN_MILLIS, out)),
        From::Timestamp(TimeUnit::Second, _) => {
            (Timestamp, |from, out| times::<TimestampSecondType>(from, Unit::SECONDS, out))
        }
        From::Timestamp(TimeUnit::Millisecond, _) => {
            (Timestamp, |from, out| times::<TimestampMillisecondType>(from, Unit::MILLIS, out))
        }
        From::Timestamp(TimeUnit::Microsecond, _) => {
            (Timestamp, |from, out| times::<TimestampMicrosecondType>(from, Unit::MICROS, out))
        }
        From::Timestamp(TimeUnit::Nanosecond, _) => {
            (Timestamp, |from, out| times::<TimestampNanosecondType>(from, Unit::NANOS, out))
        }
        From::Utf8 | From::LargeUtf8 | From::Utf8View => (Type::String, strings),
        From::Binary | From::LargeBinary | From::BinaryView => (Type::String, strings),
        From::FixedSizeBinary(0..) => (Type::String, strings),
        _ => return None,
    })
}

/// The type of the values of a column, which for a dictionary are not the ones in its rows.
pub fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(keys, values) if keys.is_integer() => values,
        other => other,
    }
}

/// Overwrites `out` with the `entries` that the integers `keys` point to.
pub fn look_up(keys: &dyn ArrowArray, entries: &Column, out: &mut Array) -> Result<(), Misfit> {
    let (mut wide, mut rows) = (Array::default(), Buffer::new());
    // A key that is too large for an Int64 becomes negative, and is refused below.
    _ = converter(keys.data_type()).map(|(_, convert)| convert(keys, &mut wide));
    wide.zero_nulls();
    let keys = Column::from(wide);
    let count = entries.len().min(u32::MAX as usize) as u64;
    let is_outside = move |key: i64| key.cast_unsigned() >= count;
    let values = keys.values::<i64>();
    rows.extend_mapped(values, None, move |key| if is_outside(key) { 0 } else { key as u32 });
    if entries.is_empty() {
        out.decode(entries, None);
        values.iter().for_each(|_| out.push(&snowq_plan::Value::Null));
    } else {
        out.gather(entries, Some(&rows));
    }
    if let Some(given) = keys.nulls() {
        let nulls = out.nulls_mut();
        nulls.resize(given.len(), 0);
        nulls.iter_mut().zip(given).for_each(|(null, given)| *null |= given);
    }
    let Some(row) = (0..values.len()).find(|&row| is_outside(values[row]) && !keys.is_null(row))
    else {
        return Ok(());
    };
    let reason = format!("the key {} is outside its dictionary of {count} values", values[row]);
    Err(Misfit { row, reason })
}

fn set_nulls(from: &dyn ArrowArray, out: &mut Buffer<u8>) {
    if let Some(valid) = from.nulls().filter(|valid| valid.null_count() > 0) {
        for word in valid.inner().bit_chunks().iter_padded() {
            out.extend_with(64, |bit| u8::from(word >> bit & 1 == 0));
        }
        out.truncate(from.len());
    }
}

fn mapped<'a, T: ArrowPrimitiveType, U: Cell>(
    from: &dyn ArrowArray,
    ty: Type,
    out: &'a mut Array,
    map: impl Fn(T::Native) -> U,
) -> &'a mut TypedColumn<U> {
    let column = out.reset(ty);
    column.values.extend_mapped(from.as_primitive::<T>().values(), None, map);
    set_nulls(from, &mut column.nulls);
    column
}

fn if_any(nulls: &[u8]) -> Option<&[u8]> {
    (!nulls.is_empty()).then_some(nulls)
}

fn nulls(from: &dyn ArrowArray, out: &mut Array) -> Result<(), Misfit> {
    let column = out.reset::<i64>(Type::Null);
    column.values.resize(from.len(), 0);
    column.nulls.resize(from.len(), 1);
    Ok(())
}

fn flags(from: &dyn ArrowArray, out: &mut Array) -> Result<(), Misfit> {
    let (bits, column) = (from.as_boolean().values(), out.reset(Type::Bool));
    column.values.extend_with(bits.len(), |row| i8::from(bits.value(row)));
    set_nulls(from, &mut column.nulls);
    Ok(())
}

fn integers<T>(from: &dyn ArrowArray, out: &mut Array) -> Result<(), Misfit>
where
    T: ArrowPrimitiveType<Native: Into<i64>>,
{
    mapped::<T, i64>(from, Type::Int64, out, Into::into);
    Ok(())
}

fn unsigned(from: &dyn ArrowArray, out: &mut Array) -> Result<(), Misfit> {
    let column = mapped::<UInt64Type, _>(from, Type::Int64, out, u64::cast_signed);
    check_unsigned(&column.values, if_any(&column.nulls))
}

fn floats<T>(from: &dyn ArrowArray, out: &mut Array) -> Result<(), Misfit>
where
    T: ArrowPrimitiveType<Native: Into<f64>>,
{
    mapped::<T, f64>(from, Type::Double, out, Into::into);
    Ok(())
}

fn decimal_of(from: &dyn ArrowArray) -> Decimal {
    use DataType::{Decimal32, Decimal64, Decimal128, Decimal256};
    match *from.data_type() {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            Decimal::new(scale.into())
        }
        _ => Decimal::new(0),
    }
}

fn decimals<T>(from: &dyn ArrowArray, out: &mut Array) -> Result<(), Misfit>
where
    T: ArrowPrimitiveType<Native: Into<i128>>,
{
    let decimal = decimal_of(from);
    mapped::<T, _>(from, Type::Double, out, |unscaled| decimal.nearest(unscaled.into()));
    Ok(())
}

fn widest_decimals(from: &dyn ArrowArray, out: &mut Array) -> Result<(), Misfit> {
    let decimal = decimal_of(from);
    mapped::<Decimal256Type, _>(from, Type::Double, out, |unscaled| match unscaled.to_i128() {
        Some(unscaled) => decimal.nearest(unscaled),
        None => decimal.nearest_to_digits(&unscaled),
    });
    Ok(())
}

fn times<T>(from: &dyn ArrowArray, unit: Unit, out: &mut Array) -> Result<(), Misfit>
where
    T: ArrowPrimitiveType<Native: Into<i64>>,
{
    let TypedColumn { values, nulls } = mapped::<T, i64>(from, unit.ty, out, Into::into);
    unit.convert_all(values, if_any(nulls))
}

fn strings(from: &dyn ArrowArray, out: &mut Array) -> Result<(), Misfit> {
    fn delimited(
        from: &dyn ArrowArray,
        ends: &[impl ArrowNativeType],
        bytes: &[u8],
        out: &mut Array,
    ) -> Result<(), Misfit> {
        let (first, last) = (ends[0].as_usize(), ends[ends.len() - 1].as_usize());
        let spans = ends.array_windows().map(|[a, b]| a.as_usize() - first..b.as_usize() - first);
        joined(from, &bytes[first..last], spans, out)
    }
    macro_rules! delimited {
        ($array:expr) => {
            delimited(from, $array.value_offsets(), $array.value_data(), out)
        };
    }
    macro_rules! viewed {
        ($array:expr) => {{
            let (ends, bytes) = join_views($array.views(), $array.data_buffers());
            delimited(from, &ends, &bytes, out)
        }};
    }
    match from.data_type() {
        DataType::Utf8 => delimited!(from.as_string::<i32>()),
        DataType::LargeUtf8 => delimited!(from.as_string::<i64>()),
        DataType::Binary => delimited!(from.as_binary::<i32>()),
        DataType::LargeBinary => delimited!(from.as_binary::<i64>()),
        DataType::Utf8View => viewed!(from.as_string_view()),
        DataType::BinaryView => viewed!(from.as_binary_view()),
        _ => {
            let fixed = from.as_fixed_size_binary();
            let size = fixed.value_length() as usize;
            let spans = (0..from.len()).map(|row| row * size..(row + 1) * size);
            joined(from, &fixed.value_data()[..from.len() * size], spans, out)
        }
    }
}

/// The bytes of `views` end to end, and where each starts and ends.
fn join_views(views: &[u128], buffers: &[Bytes]) -> (Vec<i64>, Vec<u8>) {
    let total: usize = views.iter().map(|&view| view as u32 as usize).sum();
    let (mut ends, mut bytes, mut end) = (vec![0; views.len() + 1], vec![0; total + 12], 0);
    for (slot, &view) in ends[1..].iter_mut().zip(views) {
        let len = view as u32 as usize;
        // A view holds up to twelve bytes itself, and a copy of a fixed size needs no call.
        bytes[end..end + 12].copy_from_slice(&view.to_le_bytes()[4..]);
        if len > 12 {
            let (buffer, start) = ((view >> 64) as u32 as usize, (view >> 96) as usize);
            bytes[end..end + len].copy_from_slice(&buffers[buffer][start..start + len]);
        }
        end += len;
        *slot = end as i64;
    }
    (ends, bytes)
}

/// Copies the rows of `from`, whose `spans` make up `bytes`.
fn joined(
    from: &dyn ArrowArray,
    bytes: &[u8],
    spans: impl ExactSizeIterator<Item = Range<usize>> + Clone,
    out: &mut Array,
) -> Result<(), Misfit> {
    let (codes, strings) = out.reset_text();
    set_nulls(from, &mut codes.nulls);
    let has_whole_characters =
        |text: &&str| text.is_ascii() || spans.clone().all(|span| text.is_char_boundary(span.end));
    if let Some(text) = simdutf8::basic::from_utf8(bytes).ok().filter(has_whole_characters) {
        let first = strings.push_parts::<32>(text, spans);
        codes.values.extend_with(from.len(), |row| first + row as i64);
        return Ok(());
    }
    // The bytes of a null row may be anything.
    codes.values.resize(from.len(), 0);
    for (row, span) in spans.enumerate().filter(|(row, _)| from.is_valid(*row)) {
        let misfit = |_| Misfit { row, reason: "the value is not UTF-8 text".to_owned() };
        codes.values[row] = strings.push(str::from_utf8(&bytes[span]).map_err(misfit)?);
    }
    Ok(())
}

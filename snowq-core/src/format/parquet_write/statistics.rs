//! The bounds by which readers skip a row group.

use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};
use snowq_plan::Type;

use crate::format::row_groups::Values;
use crate::simd::vectorize;

/// Longer text is cut, so that the footer stays small.
const BOUND_BYTES: usize = 64;

/// The least and the greatest `key` of `cells`, if there are any.
pub fn extremes(cells: &[i64], key: impl Fn(i64) -> i64) -> Option<(i64, i64)> {
    let widen = |(min, max): (i64, i64), &cell: &i64| (min.min(key(cell)), max.max(key(cell)));
    let bounds = vectorize(
        #[inline(always)]
        || cells.iter().fold((i64::MAX, i64::MIN), widen),
    );
    (!cells.is_empty()).then_some(bounds)
}

/// The statistics of a chunk with `nulls` nulls and the other values `all`, each of which is among
/// `distinct`.
pub fn of(ty: Type, all: &Values, distinct: &Values, nulls: usize) -> Statistics {
    fn bounded<T>(bounds: Option<(T, T)>, nulls: usize) -> ValueStatistics<T> {
        let (min, max) = bounds.unzip();
        ValueStatistics::new(min, max, None, Some(nulls as u64), false)
    }
    let integers = || extremes(&distinct.cells, |cell| cell);
    match ty {
        Type::Bool => bounded(integers().map(|(min, max)| (min != 0, max != 0)), nulls).into(),
        Type::Null | Type::Date => {
            bounded(integers().map(|(min, max)| (min as i32, max as i32)), nulls).into()
        }
        Type::Int64 | Type::Timestamp => bounded(integers(), nulls).into(),
        Type::Double => {
            // This turns bits into integers that rise as the Doubles do, and back.
            let flip = |bits: i64| bits ^ (bits >> 63 & i64::MAX);
            let double = |key| f64::from_bits(flip(key).cast_unsigned());
            let bounds =
                extremes(&distinct.cells, flip).map(|(min, max)| (double(min), double(max)));
            // Engines differ on where NaN lies, so none is given bounds to skip it by.
            if bounds.is_some_and(|(min, max)| min.is_nan() || max.is_nan()) {
                let nans = bytemuck::cast_slice::<_, f64>(&all.cells).iter().filter(|x| x.is_nan());
                return bounded::<f64>(None, nulls)
                    .with_nan_count(Some(nans.count() as u64))
                    .into();
            }
            // A bound of zero takes in both zeros.
            let (low, high) =
                (bounds.map(|(min, _)| -(0.0 - min)), bounds.map(|(_, max)| max + 0.0));
            let is_same = |a: Option<f64>, b: Option<f64>| {
                a.is_some() && a.map(f64::to_bits) == b.map(f64::to_bits)
            };
            let (min, max) = bounds.unzip();
            bounded(low.zip(high), nulls)
                .with_min_is_exact(is_same(low, min))
                .with_max_is_exact(is_same(high, max))
                .with_nan_count(Some(0))
                .into()
        }
        Type::String => {
            let Some((min, max)) = text_extremes(distinct) else {
                return bounded::<ByteArray>(None, nulls).into();
            };
            let low = &min[..min.floor_char_boundary(BOUND_BYTES)];
            let bounds = upper_bound(max).map(|high| (low.into(), high.as_str().into()));
            let has_bounds = bounds.is_some();
            bounded::<ByteArray>(bounds, nulls)
                .with_min_is_exact(has_bounds && min.len() <= BOUND_BYTES)
                .with_max_is_exact(max.len() <= BOUND_BYTES)
                .into()
        }
    }
}

fn text_extremes(values: &Values) -> Option<(&str, &str)> {
    // The first eight bytes, which rule out most strings as a bound.
    let front = |text: &str| match text.as_bytes().first_chunk() {
        Some(&bytes) => u64::from_be_bytes(bytes),
        None => text.bytes().zip((0..8).rev()).map(|(byte, at)| u64::from(byte) << (8 * at)).sum(),
    };
    let (mut bounds, mut low, mut high) = (None, u64::MAX, 0);
    for (run, strings) in &values.runs {
        for &code in &values.cells[run.clone()] {
            let text = strings.get(code);
            let key = front(text);
            if key <= low || key >= high {
                let (min, max) = bounds.unwrap_or((text, text));
                (bounds, low, high) =
                    (Some((text.min(min), text.max(max))), key.min(low), key.max(high));
            }
        }
    }
    bounds
}

/// Short text that is not less than `text`, if there is any.
fn upper_bound(text: &str) -> Option<String> {
    if text.len() <= BOUND_BYTES {
        return Some(text.to_owned());
    }
    let mut front = text[..text.floor_char_boundary(BOUND_BYTES)].char_indices().rev();
    front.find_map(|(at, last)| Some(format!("{}{}", &text[..at], (last..=char::MAX).nth(1)?)))
}

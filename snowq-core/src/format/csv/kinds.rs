//! What each cell could be. A column's type is the narrowest that loses nothing of any of its kinds.

use std::ops::Range;

use snowq_plan::Type;

use super::cells::{is_marker, is_usual_null};
use super::values::{Bools, Dates, Doubles, Ints, Spelling, Timestamps};

/// A set of kinds of cell. A null has none.
pub(in crate::format) type Kinds = u8;

/// An integer that is exact as a Double.
pub(super) const INTEGER: Kinds = 1;
/// Any other Int64.
pub(in crate::format) const WIDE_INTEGER: Kinds = 1 << 1;
pub(in crate::format) const FRACTION: Kinds = 1 << 2;
pub(in crate::format) const BOOL: Kinds = 1 << 3;
/// A date whose midnight is a Timestamp.
const DATE: Kinds = 1 << 4;
/// Any other date, such as 9999-12-31.
const FAR_DATE: Kinds = 1 << 5;
const TIMESTAMP: Kinds = 1 << 6;
pub(in crate::format) const TEXT: Kinds = 1 << 7;
#[cfg(feature = "json")]
pub(in crate::format) const TIMES: Kinds = DATE | FAR_DATE | TIMESTAMP;

/// Each type but String with the kinds that it holds, the narrowest first.
const TYPES: [(Type, Kinds); 6] = [
    (Type::Null, 0),
    (Type::Bool, BOOL),
    (Type::Int64, INTEGER | WIDE_INTEGER),
    (Type::Double, INTEGER | FRACTION),
    (Type::Date, DATE | FAR_DATE),
    (Type::Timestamp, DATE | TIMESTAMP),
];

/// The fewest digits that make `+441632960000` a telephone number, whose sign must be kept.
const TELEPHONE_DIGITS: usize = 8;

pub(in crate::format) fn type_of(kinds: Kinds) -> Type {
    TYPES.iter().find(|(_, held)| kinds & !held == 0).map_or(Type::String, |(ty, _)| *ty)
}

/// The [`kind`] of a plain number or time, and `None` for others. It may read 20 bytes.
#[inline(always)]
pub(in crate::format) fn quick_kind(bytes: &[u8], cell: Range<usize>) -> Option<Kinds> {
    let text = bytes[cell.start..].first_chunk::<20>()?;
    let len = cell.end.wrapping_sub(cell.start);
    if len >= 10 && text[4] == b'-' {
        return quick_time(text, len);
    }
    let sign = usize::from(text[0] == b'-');
    let (text, len) = (&text[sign..], len.wrapping_sub(sign));
    let others = match len {
        1..=8 => non_digits(text, len).into(),
        9..=16 => {
            u128::from(non_digits(text, 8)) | u128::from(non_digits(&text[8..], len - 8)) << 64
        }
        _ => return None,
    };
    let whole = (others.trailing_zeros() as usize / 8).min(len);
    let has_one_point = (others & others.wrapping_sub(1) == 0) & (text[whole] == b'.');
    let is_number = (whole > 0) & ((others == 0) | has_one_point);
    // Every integer below 9e15 is exact as a Double.
    let is_unusual = (text[0] == b'0') & (whole > 1) | (whole == 16) & (text[0] == b'9');
    (is_number & !is_unusual).then_some(if others == 0 { INTEGER } else { FRACTION })
}

/// The top bit of each of the first `len` bytes, from 1 to 8, that is not a digit.
#[inline(always)]
fn non_digits(text: &[u8], len: usize) -> u64 {
    const ONES: u64 = u64::MAX / 0xff;
    let word = text.first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
    let digits = word ^ (ONES * u64::from(b'0'));
    (((digits & (ONES * 0x7f)) + ONES * 0x76) | digits) & ((ONES * 0x80) >> (64 - 8 * len))
}

/// Takes `2024-01-31` and `2024-01-31T10:00:00`, with or without a `Z`, but no 29 February.
#[inline(always)]
fn quick_time(text: &[u8; 20], len: usize) -> Option<Kinds> {
    const MONTH_DAYS: [u8; 13] = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let has_marks = |from: usize, [a, b]: [usize; 2], mark: u8| {
        let marks = 0x80 << (8 * a) | 0x80 << (8 * b);
        (non_digits(&text[from..], 8) == marks)
            & (text[from + a] == mark)
            & (text[from + b] == mark)
    };
    let pair = |at: usize| (text[at] & 0xf) * 10 + (text[at + 1] & 0xf);
    let has_form = has_marks(0, [4, 7], b'-') & has_marks(2, [2, 5], b'-');
    let last_day = *MONTH_DAYS.get(usize::from(pair(5)))?;
    if !(has_form & (pair(0) < 99) & (1..=last_day).contains(&pair(8))) {
        return None;
    }
    if len == 10 {
        return Some(DATE);
    }
    let has_form = has_marks(11, [2, 5], b':') & matches!(text[10], b'T' | b' ');
    let ends = (len == 19) | (len == 20) & (text[19] == b'Z');
    (has_form & ends & (pair(11) < 24) & (pair(14) < 60) & (pair(17) < 60)).then_some(TIMESTAMP)
}

/// The kind of a cell that has no quotes around it.
#[inline(never)]
pub(in crate::format) fn kind(cell: &[u8], markers: &[String]) -> Kinds {
    let cell = cell.trim_ascii();
    if is_usual_null(cell) || is_marker(markers, cell) {
        0
    } else if Bools::parse(cell).is_some() {
        BOOL
    } else {
        time_kind(cell).unwrap_or_else(|| number_kind(cell))
    }
}

/// The kind of a cell that starts as a date does. A year before 0 has a sign and six digits.
pub(in crate::format) fn time_kind(cell: &[u8]) -> Option<Kinds> {
    let ([b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, clock @ ..]
    | [b'-', b'0', b'0', _, _, _, _, b'-', _, _, b'-', _, _, clock @ ..]) = cell
    else {
        return None;
    };
    // A leap second would be read as the second before it.
    let is_leap = clock.get(6..9) == Some(b":60");
    Some(match (Timestamps::parse(cell), clock.is_empty() && Dates::parse(cell).is_some()) {
        (Some(_), true) => DATE,
        (None, true) => FAR_DATE,
        (Some(_), false) if !is_leap => TIMESTAMP,
        _ => TEXT,
    })
}

fn number_kind(cell: &[u8]) -> Kinds {
    let unsigned = cell.strip_prefix(b"-").or(cell.strip_prefix(b"+")).unwrap_or(cell);
    let (whole, rest) =
        unsigned.split_at(unsigned.iter().take_while(|b| b.is_ascii_digit()).count());
    let is_exact = |integer: i64| integer as f64 as i128 == i128::from(integer);
    if let [b'0', _, ..] = whole {
        return TEXT;
    }
    if rest.is_empty() {
        return match Ints::parse(cell) {
            Some(_) if cell[0] == b'+' && whole.len() >= TELEPHONE_DIGITS => TEXT,
            Some(integer) if is_exact(integer) => INTEGER,
            Some(_) => WIDE_INTEGER,
            None => TEXT,
        };
    }
    let Some(value) = Doubles::parse(cell) else { return TEXT };
    let mantissa =
        unsigned.split(|byte| byte.eq_ignore_ascii_case(&b'e')).next().unwrap_or_default();
    let vanishes = value == 0.0 && mantissa.iter().any(|byte| (b'1'..=b'9').contains(byte));
    let is_written_out = mantissa.len() == unsigned.len() && whole.len() > f64::DIGITS as usize;
    let loses_units = is_written_out && format!("{:.0}", value.abs().trunc()).as_bytes() != whole;
    if vanishes || loses_units { TEXT } else { FRACTION }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_path_agrees_with_the_full_one() {
        const NOISE: &[u8] = b"0012369.-+e :TZ\xff\xb0";
        let seeds = [
            "0",
            "-7",
            "0.5",
            "-12.",
            "8999999999999999",
            "1234567.12345678",
            "2024-02-28",
            "9899-12-31",
            "2024-04-30T23:59:59",
            "0000-01-01 00:00:00Z",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..100_000 {
            let mut cell = seeds[round % seeds.len()].as_bytes().to_vec();
            let is_seed = round < seeds.len();
            for _ in 0..if is_seed { 0 } else { random.usize(1..4) } {
                let at = random.usize(..=cell.len());
                let removed = at..cell.len().min(at + random.usize(..2));
                cell.splice(removed, random.choice(NOISE).copied().filter(|_| random.u8(..4) > 0));
            }
            let padding = (0..32).map(|_| NOISE[random.usize(..NOISE.len())]);
            let bytes = Vec::from_iter(cell.iter().copied().chain(padding));
            let quick = quick_kind(&bytes, 0..cell.len());
            if is_seed || quick.is_some() {
                assert_eq!(quick, Some(kind(&cell, &[])), "{}", cell.escape_ascii());
            }
        }
    }
}

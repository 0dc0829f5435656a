//! Reads one cell as a value of each type other than text.

use std::ops::Range;

use snowq_plan::time;

use crate::data::Cell;

/// How the cells of one type are spelt.
pub(super) trait Spelling {
    /// The working form of the type.
    type Value: Cell;
    /// What a cell must be, for an error.
    const EXPECTED: &'static str;

    /// Reads the commonest spellings, as [`parse`](Self::parse) does, and gives `None` for others.
    ///
    /// It may look at 16 bytes on each side of `cell`.
    #[inline(always)]
    fn quick(_bytes: &[u8], _cell: Range<usize>) -> Option<Self::Value> {
        None
    }

    /// Reads a cell that has no quotes or spaces around it.
    fn parse(cell: &[u8]) -> Option<Self::Value>;
}

pub(super) struct Nulls;
pub(super) struct Bools;
pub(super) struct Ints;
pub(super) struct Doubles;
pub(super) struct Dates;
pub(super) struct Timestamps;

impl Spelling for Nulls {
    type Value = i64;
    const EXPECTED: &'static str = "a null";

    fn parse(_: &[u8]) -> Option<i64> {
        None
    }
}

impl Spelling for Bools {
    type Value = i8;
    const EXPECTED: &'static str = "true or false";

    #[inline(always)]
    fn quick(bytes: &[u8], cell: Range<usize>) -> Option<i8> {
        // The length says which word to compare with, so no branch depends on the value.
        const WORDS: [u64; 2] = [word(b"\0\0\0\0true"), word(b"\0\0\0false")];
        let is_false = cell.end.wrapping_sub(cell.start + 4);
        let expected = *WORDS.get(is_false)?;
        let lower = (load(bytes, cell.start) | repeat(0x20)) << (32 - 8 * is_false);
        (lower == expected).then_some(1 - is_false as i8)
    }

    fn parse(cell: &[u8]) -> Option<i8> {
        let words = ["false", "true"].map(str::as_bytes);
        words.iter().position(|word| word.eq_ignore_ascii_case(cell)).map(|value| value as i8)
    }
}

impl Spelling for Ints {
    type Value = i64;
    const EXPECTED: &'static str = "a whole number that fits in 64 bits";

    #[inline(always)]
    fn quick(bytes: &[u8], cell: Range<usize>) -> Option<i64> {
        let is_negative = bytes[cell.start] == b'-';
        let (end, len) = (cell.end, cell.end.wrapping_sub(cell.start + usize::from(is_negative)));
        let before = |back: usize, count| Digits::last(load(bytes, end - back), count);
        let magnitude = match len {
            1..=8 => before(8, len).value()?,
            9..=16 => before(16, len - 8).value()? * TENS[8] + before(8, 8).value()?,
            17..=19 => {
                let high = before(24, len - 16).value()? * TENS[8] + before(16, 8).value()?;
                high * TENS[8] + before(8, 8).value()?
            }
            _ => return None,
        };
        let magnitude = i64::try_from(magnitude).ok()?;
        Some(if is_negative { -magnitude } else { magnitude })
    }

    fn parse(cell: &[u8]) -> Option<i64> {
        str::from_utf8(cell).ok()?.parse().ok()
    }
}

impl Spelling for Doubles {
    type Value = f64;
    const EXPECTED: &'static str = "a number such as -1234.5 that fits in a Double";

    /// Up to 7 digits, a point and up to 8 more make an integer below 2^53. It and the power of ten
    /// are exact as Doubles, so their quotient is the nearest Double to the decimal.
    #[inline(always)]
    fn quick(bytes: &[u8], cell: Range<usize>) -> Option<f64> {
        let is_negative = bytes[cell.start] == b'-';
        let start = cell.start + usize::from(is_negative);
        let len = cell.end.wrapping_sub(start);
        let front = load(bytes, start);
        let whole = (Digits::last(front, 8).wrong().trailing_zeros() as usize / 8).min(len);
        let fraction = (len - whole).saturating_sub(1);
        let has_point = (front.wrapping_shr(8 * whole as u32) as u8 == b'.') | (whole == len);
        if !(1..8).contains(&whole) || fraction > 8 || !has_point {
            return None;
        }
        let high = Digits((front ^ repeat(b'0')) << (64 - 8 * whole)).unchecked_value();
        let low = Digits::last(load(bytes, cell.end - 8), fraction).value()?;
        let value = (high * TENS[fraction] + low) as i64 as f64 / TENS[fraction] as i64 as f64;
        Some(f64::from_bits(value.to_bits() | u64::from(is_negative) << 63))
    }

    fn parse(cell: &[u8]) -> Option<f64> {
        let value: f64 = fast_float2::parse(cell).ok()?;
        let overflows = value.is_infinite() && cell.iter().any(u8::is_ascii_digit);
        (!overflows).then_some(value)
    }
}

impl Spelling for Dates {
    type Value = i64;
    const EXPECTED: &'static str = "a date such as 2024-01-31";

    #[inline(always)]
    fn quick(bytes: &[u8], cell: Range<usize>) -> Option<i64> {
        if cell.end == cell.start + 10 { plain_date(bytes, cell.start) } else { None }
    }

    fn parse(cell: &[u8]) -> Option<i64> {
        time::parse_date(cell)
    }
}

impl Spelling for Timestamps {
    type Value = i64;
    const EXPECTED: &'static str = "a timestamp such as 2024-01-31T10:00:00, to the microsecond";

    #[inline(always)]
    fn quick(bytes: &[u8], cell: Range<usize>) -> Option<i64> {
        let len = cell.len() - usize::from(cell.len() == 20 && bytes[cell.end - 1] == b'Z');
        if len != 19 || !matches!(bytes[cell.start + 10], b'T' | b' ') {
            return None;
        }
        let clock = Digits::between(load(bytes, cell.start + 11), b"00:00:00")?;
        let (hour, minute, second) = (clock.pair(0), clock.pair(3), clock.pair(6));
        let seconds = (hour * 60 + minute) * 60 + second;
        let micros = plain_date(bytes, cell.start)? * time::DAY + seconds * 1_000_000;
        (hour < 24 && minute < 60 && second < 60 && time::MICROS.contains(&micros))
            .then_some(micros)
    }

    fn parse(cell: &[u8]) -> Option<i64> {
        time::parse_timestamp(cell)
    }
}

/// Reads the ten bytes at `start` as `YYYY-MM-DD`.
#[inline(always)]
fn plain_date(bytes: &[u8], start: usize) -> Option<i64> {
    let front = Digits::between(load(bytes, start), b"0000-00-")?;
    let back = Digits::between(load(bytes, start + 2), b"00-00-00")?;
    let year = front.pair(0) * 100 + front.pair(2);
    let date = jiff::civil::Date::new(year as i16, front.pair(5) as i8, back.pair(6) as i8);
    date.ok().map(time::days)
}

const TENS: [u64; 9] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

const fn word(bytes: &[u8; 8]) -> u64 {
    u64::from_le_bytes(*bytes)
}

const fn repeat(byte: u8) -> u64 {
    word(&[byte; 8])
}

#[inline(always)]
fn load(bytes: &[u8], at: usize) -> u64 {
    word(bytes[at..at + 8].try_into().expect("eight bytes"))
}

/// Eight characters less `'0'`, the first in the low byte.
#[derive(Clone, Copy)]
struct Digits(u64);

impl Digits {
    /// The last `count` characters of `word`, after zeros.
    #[inline(always)]
    fn last(word: u64, count: usize) -> Self {
        let dropped = u64::MAX.checked_shr(8 * count as u32).unwrap_or(0);
        Digits((word ^ repeat(b'0')) & !dropped)
    }

    /// The digits of `text`, if it has one for each `0` of `pattern` and is the same elsewhere.
    #[inline(always)]
    fn between(text: u64, pattern: &[u8; 8]) -> Option<Self> {
        let marks = word(&pattern.map(|byte| if byte == b'0' { 0 } else { 0xff }));
        let digits = Digits(text ^ word(pattern));
        (digits.wrong() | digits.0 & marks == 0).then_some(digits)
    }

    /// The top bit of the first byte that is not a digit, and perhaps of later ones.
    #[inline(always)]
    fn wrong(self) -> u64 {
        (self.0.wrapping_add(repeat(0x76)) | self.0) & repeat(0x80)
    }

    /// The number that the two digits from `place` spell.
    #[inline(always)]
    fn pair(self, place: u32) -> i64 {
        ((self.0.wrapping_mul(10).wrapping_add(self.0 >> 8) >> (8 * place)) & 0xff) as i64
    }

    #[inline(always)]
    fn value(self) -> Option<u64> {
        (self.wrong() == 0).then(|| self.unchecked_value())
    }

    /// Joins neighbours three times: into pairs, fours and all eight.
    #[inline(always)]
    fn unchecked_value(self) -> u64 {
        let pairs = (self.0.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        fours.wrapping_mul(10_000 << 32 | 1) >> 32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Damages `seeds` at random, and checks that the quick path never differs from the full one.
    fn check<S: Spelling<Value: std::fmt::Debug>>(seeds: &[&str]) {
        const NOISE: &[u8] = b"0123456789.-+:/e ,TZtrue\0\xff\xb0";
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..20_000 {
            let mut cell = seeds[round % seeds.len()].as_bytes().to_vec();
            let is_seed = round < seeds.len();
            for _ in 0..if is_seed { 0 } else { random.usize(1..4) } {
                let at = random.usize(..=cell.len());
                let removed = at..cell.len().min(at + random.usize(..2));
                cell.splice(removed, random.choice(NOISE).copied().filter(|_| random.u8(..4) > 0));
            }
            let mut bytes: Vec<u8> = (0..64).map(|_| NOISE[random.usize(..NOISE.len())]).collect();
            bytes.splice(32..32, cell.iter().copied());
            let quick = S::quick(&bytes, 32..32 + cell.len());
            if is_seed || quick.is_some() {
                let full = S::parse(&cell);
                assert_eq!(format!("{quick:?}"), format!("{full:?}"), "{}", cell.escape_ascii());
            }
        }
    }

    #[test]
    fn quick_paths_agree_with_the_full_parsers() {
        check::<Bools>(&["true", "FALSE", "True"]);
        check::<Ints>(&["0", "-7", "12345678", "-1234567890123456", "9223372036854775807"]);
        check::<Doubles>(&["0", "-0.0", "1.5", "9999999.99999999", "-123.456", "1234567"]);
        check::<Dates>(&["2024-02-29", "0000-01-01", "9999-12-31"]);
        check::<Timestamps>(&["2024-02-29T23:59:59", "9999-12-30 00:00:00Z"]);
    }
}

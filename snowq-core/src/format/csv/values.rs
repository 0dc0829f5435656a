//! Reads one cell as a value of each type other than text.

use snowq_plan::time;

use super::words::{Digits, Words, repeat, word};
use crate::data::Cell;

/// A decimal point among [`Digits`].
const POINT: u64 = (b'.' ^ b'0') as u64;

/// How the cells of one type are spelt.
pub(in crate::format) trait Spelling {
    /// The working form of the type.
    type Value: Cell + bytemuck::Pod;
    /// What a cell must be, for an error.
    const EXPECTED: &'static str;
    /// The fewest and the most words that [`quick`](Self::quick) has a use for.
    const WORDS: (usize, usize);
    /// If the words do not end with the cell, how far after its start they do.
    const REACH: Option<u32> = None;

    /// Reads a cell that has no quotes or spaces around it.
    fn parse(cell: &[u8]) -> Option<Self::Value>;

    /// A value, and whether it is that of [`parse`](Self::parse), as for the commonest spellings.
    ///
    /// It has no branches, so that a loop over cells becomes vector code.
    fn quick<const N: usize>(cell: Words<N>) -> (Self::Value, bool);

    /// Whether a cell that `quick` has read as `value` might lose something, as `007` does.
    #[inline(always)]
    fn may_lose<const N: usize>(_cell: Words<N>, _value: Self::Value) -> bool {
        false
    }
}

pub(in crate::format) struct Nulls;
pub(in crate::format) struct Bools;
pub(in crate::format) struct Ints;
pub(in crate::format) struct Doubles;
pub(in crate::format) struct Dates;
pub(in crate::format) struct Timestamps;

impl Spelling for Nulls {
    type Value = i64;
    const EXPECTED: &'static str = "a null";
    const WORDS: (usize, usize) = (1, 1);

    fn parse(_: &[u8]) -> Option<i64> {
        None
    }

    fn quick<const N: usize>(_: Words<N>) -> (i64, bool) {
        (0, false)
    }
}

impl Spelling for Bools {
    type Value = i8;
    const EXPECTED: &'static str = "true or false";
    const WORDS: (usize, usize) = (1, 1);

    fn parse(cell: &[u8]) -> Option<i8> {
        let words = ["false", "true"].map(str::as_bytes);
        words.iter().position(|word| word.eq_ignore_ascii_case(cell)).map(|value| value as i8)
    }

    #[inline(always)]
    fn quick<const N: usize>(cell: Words<N>) -> (i8, bool) {
        let lower = (cell.word(0) | repeat(0x20)) & cell.mask(0);
        let is_true = lower == word(b"\0\0\0\0true");
        (is_true.into(), is_true | (lower == word(b"\0\0\0false")))
    }
}

impl Spelling for Ints {
    type Value = i64;
    const EXPECTED: &'static str = "a whole number that fits in 64 bits";
    const WORDS: (usize, usize) = (1, 3);

    fn parse(cell: &[u8]) -> Option<i64> {
        str::from_utf8(cell).ok()?.parse().ok()
    }

    #[inline(always)]
    fn may_lose<const N: usize>(cell: Words<N>, _: i64) -> bool {
        cell.unsigned().0.has_leading_zero()
    }

    #[inline(always)]
    fn quick<const N: usize>(signed: Words<N>) -> (i64, bool) {
        let (cell, is_negative) = signed.unsigned();
        let (mut magnitude, mut wrong) = (0u64, 0);
        for back in (0..N).rev() {
            magnitude = magnitude.wrapping_mul(100_000_000).wrapping_add(cell.digits(back).value());
            wrong |= cell.digits(back).wrong();
        }
        let magnitude = magnitude as i64;
        let fits = N < 3 || (cell.len <= 19) & (magnitude >= 0);
        let value = if is_negative { magnitude.wrapping_neg() } else { magnitude };
        (value, signed.is_whole() & (cell.len > 0) & (wrong == 0) & fits)
    }
}

impl Spelling for Doubles {
    type Value = f64;
    const EXPECTED: &'static str = "a number such as -1234.5 that fits in a Double";
    const WORDS: (usize, usize) = (1, 3);

    fn parse(cell: &[u8]) -> Option<f64> {
        let value: f64 = fast_float2::parse(cell).ok()?;
        let overflows = value.is_infinite() && cell.iter().any(u8::is_ascii_digit);
        (!overflows).then_some(value)
    }

    #[inline(always)]
    fn may_lose<const N: usize>(cell: Words<N>, value: f64) -> bool {
        cell.unsigned().0.has_leading_zero() | (value.abs() >= 1e15)
    }

    /// Reads up to 16 characters with a point, if any, among the last eight. With a point, the
    /// digits and the power of ten are exact as Doubles, so only the division rounds. Without one,
    /// only the sum does. Three words go to [`long_double`].
    #[inline(always)]
    fn quick<const N: usize>(signed: Words<N>) -> (f64, bool) {
        let (cell, is_negative) = signed.unsigned();
        if N > 2 {
            let (value, is_read) = long_double(cell);
            let bits = value.to_bits() | u64::from(is_negative) << 63;
            return (f64::from_bits(bits), signed.is_whole() & is_read);
        }
        let (high, low) = (cell.digits(1), cell.digits(0));
        // As digits, this is a 1 in the point's place, which spells the power of ten.
        let point = low.wrong() >> 7;
        let has_point = point != 0;
        let (before, through) = (point.wrapping_sub(1), (point << 8).wrapping_sub(1));
        let is_point = low.0 & through & !before == point.wrapping_mul(POINT);
        let is_plain = is_point & (point & before | high.wrong() == 0);

        let closed = low.0 & !through | (low.0 & before) << 8 | high.0 >> 56;
        let low = Digits(if has_point { closed } else { low.0 });
        let high = Digits(if has_point { high.0 << 8 } else { high.0 });
        let power = Digits(if has_point { point } else { 1 << 56 });
        let whole = if N > 1 {
            double(high.value()) * 1e8 + double(low.value())
        } else {
            double(low.value())
        };
        let bits = (whole / double(power.value())).to_bits() | u64::from(is_negative) << 63;
        (f64::from_bits(bits), signed.is_whole() & (cell.len > i64::from(has_point)) & is_plain)
    }
}

/// Reads up to 19 digits after any zeros, with a point anywhere among them.
///
/// The digits are held exactly as the sum of two Doubles, and the quotient by the power of ten is
/// found to about 100 bits. One that is too near the middle of two Doubles is not read.
#[inline(always)]
fn long_double<const N: usize>(cell: Words<N>) -> (f64, bool) {
    const DOUBT: f64 = 1.0 / (1u64 << 40) as f64;
    let (mut groups, mut power, mut has_point, mut is_plain) = ([0; 3], 0.0, false, true);
    for (back, scale) in [(0, 1.0), (1, 1e8), (2, 1e16)] {
        let digits = cell.digits(back);
        let point = digits.wrong() >> 7;
        let is_here = point != 0;
        is_plain &= (digits.0 & (point << 8).wrapping_sub(point) == point.wrapping_mul(POINT))
            & (point & point.wrapping_sub(1) == 0)
            & !(has_point & is_here);
        // The digits before the point move up into its place.
        let through = if is_here { (point << 8).wrapping_sub(1) } else { 0 };
        let moved = if has_point { u64::MAX } else { through };
        let shifted = digits.0 << 8 | cell.digits(back + 1).0 >> 56;
        groups[back] = Digits(digits.0 & !moved | shifted & moved).value();
        power += double(Digits(point).value()) * scale;
        has_point |= is_here;
    }
    let power = if has_point { power } else { 1.0 };
    let whole =
        (groups[2] * 100_000_000 + groups[1]).wrapping_mul(100_000_000).wrapping_add(groups[0]);
    let (top, bottom) = (double(whole >> 32) * (1u64 << 32) as f64, double(whole & 0xffff_ffff));
    let rounded = top + bottom;
    let quotient = rounded / power;
    let remainder = (-quotient).mul_add(power, rounded) + (top - rounded + bottom);
    let rest = remainder / power;
    let (one, other) = (quotient + rest * (1.0 - DOUBT), quotient + rest * (1.0 + DOUBT));
    let is_exact = (groups[2] < 1000) & (power <= 1e22) & (one == other);
    (one, is_plain & is_exact & (cell.len > i64::from(has_point)))
}

/// A number below 2^52 as a Double. Most CPUs have no vector instruction for `u64 as f64`.
#[inline(always)]
fn double(number: u64) -> f64 {
    const UNITS: f64 = (1u64 << 52) as f64;
    f64::from_bits(number | UNITS.to_bits()) - UNITS
}

impl Spelling for Dates {
    type Value = i64;
    const EXPECTED: &'static str = "a date such as 2024-01-31";
    const WORDS: (usize, usize) = (2, 2);

    fn parse(cell: &[u8]) -> Option<i64> {
        time::parse_date(cell)
    }

    #[inline(always)]
    fn quick<const N: usize>(cell: Words<N>) -> (i64, bool) {
        let (days, is_date) = plain_date(cell.word(1), cell.word(0));
        (days, is_date & (cell.len == 10))
    }
}

impl Spelling for Timestamps {
    type Value = i64;
    const EXPECTED: &'static str = "a timestamp such as 2024-01-31T10:00:00, to the microsecond";
    const WORDS: (usize, usize) = (4, 4);
    /// The last word is what follows the seconds.
    const REACH: Option<u32> = Some(19 + 8);

    fn parse(cell: &[u8]) -> Option<i64> {
        time::parse_timestamp(cell)
    }

    #[inline(always)]
    fn quick<const N: usize>(cell: Words<N>) -> (i64, bool) {
        let (days, is_date) = plain_date(cell.word(3) << 8, cell.word(2) << 8 | cell.word(3) >> 56);
        let (clock, is_clock) = Digits::matching(cell.word(1), b"00:00:00");
        let (hour, minute, second) = (clock.pair(0), clock.pair(3), clock.pair(6));
        let is_time = is_clock & (hour < 24) & (minute < 60) & (second < 60);
        let seconds = days * 86_400 + ((hour * 60 + minute) * 60 + second) as i64;
        let (fraction, is_fraction) = plain_fraction(cell.word(0), (cell.len - 19) as u64);
        let micros = seconds.wrapping_mul(1_000_000).wrapping_add(fraction as i64);
        let joint = cell.word(2) >> 56;
        let is_joined = (joint == u64::from(b'T')) | (joint == u64::from(b' '));
        (micros, is_date & is_time & is_joined & is_fraction & (micros <= *time::MICROS.end()))
    }
}

/// Reads the first `len` bytes of a word as microseconds: perhaps a point and up to six digits, and
/// then perhaps a `Z`.
#[inline(always)]
fn plain_fraction(text: u64, len: u64) -> (u64, bool) {
    let last = text >> (len.wrapping_sub(1) % 8 * 8) & 0xff;
    let len = len - u64::from((len > 0) & (last == u64::from(b'Z')));
    let found = Digits((text ^ word(b".0000000")) & !(u64::MAX << (len % 8 * 8)));
    let is_plain = (len < 8) & (len != 1) & (found.wrong() | found.0 & 0xff == 0);
    (Digits(found.0 << 8).value(), is_plain)
}

/// Reads the last ten bytes of two words as `YYYY-MM-DD`. It leaves leap days and the year 0 alone.
#[inline(always)]
fn plain_date(front: u64, back: u64) -> (i64, bool) {
    /// Two bits for each month from 1: its days past 28.
    const EXTRA_DAYS: u64 = 0b11_10_11_10_11_11_10_11_10_11_00_11_00;
    const EPOCH: i64 = 719_469;
    let (front, is_century) = Digits::matching(front, b"??????00");
    let (back, is_rest) = Digits::matching(back, b"00-00-00");
    let (year, month, day) = (front.pair(6) * 100 + back.pair(0), back.pair(3), back.pair(6));
    let last_day = 28 + (EXTRA_DAYS >> (2 * (month & 15)) & 3);
    let exists = (year > 0) & (month > 0) & (month <= 12) & (day > 0) & (day <= last_day);

    // Years that start in March have their leap day last, and 153 days in every five months.
    let year = year.wrapping_sub((month < 3).into()) & 0x3fff;
    let month = if month < 3 { month + 9 } else { month - 3 } & 15;
    let centuries = (year * 5243) >> 19;
    let days = year * 1461 / 4 - centuries + centuries / 4 + (month * 979 + 15) / 32 + day;
    (days as i64 - EPOCH, is_century & is_rest & exists)
}

#[cfg(test)]
mod tests {
    use std::fmt::Debug;

    use super::super::words::Strip;
    use super::*;

    /// What the quick path reads, with as few words as it may have and with as many.
    fn quick<S: Spelling>(before: &[u8; 32], cell: &[u8]) -> Vec<Option<S::Value>> {
        let (bytes, mut strip) = ([before, cell, before].concat(), Strip::new());
        (strip.rows, strip.starts[0], strip.ends[0]) = (1, 32, 32 + cell.len() as u32);
        strip.load::<4>(&bytes, S::REACH);
        let all = [
            S::quick::<1>(strip.get(0)),
            S::quick::<2>(strip.get(0)),
            S::quick::<3>(strip.get(0)),
            S::quick::<4>(strip.get(0)),
        ];
        all[S::WORDS.0 - 1..S::WORDS.1].iter().map(|&(value, ok)| ok.then_some(value)).collect()
    }

    /// Damages `seeds` at random, and checks that the quick path never differs from the full one.
    fn check<S: Spelling<Value: Debug>>(seeds: &[&str]) {
        const NOISE: &[u8] = b"0123456789..--+:/e ,TZtrue\0\xff\xb0";
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..20_000 {
            let mut cell = seeds[round % seeds.len()].as_bytes().to_vec();
            let is_seed = round < seeds.len();
            for _ in 0..if is_seed { 0 } else { random.usize(1..4) } {
                let at = random.usize(..=cell.len());
                let removed = at..cell.len().min(at + random.usize(..2));
                cell.splice(removed, random.choice(NOISE).copied().filter(|_| random.u8(..4) > 0));
            }
            let found = quick::<S>(&[0; 32].map(|_| NOISE[random.usize(..NOISE.len())]), &cell);
            assert!(!is_seed || found[found.len() - 1].is_some(), "{}", cell.escape_ascii());
            for value in found.into_iter().filter(Option::is_some) {
                let full = S::parse(&cell);
                assert_eq!(format!("{value:?}"), format!("{full:?}"), "{}", cell.escape_ascii());
            }
        }
    }

    #[test]
    fn quick_paths_agree_with_the_full_parsers() {
        check::<Bools>(&["true", "FALSE", "True"]);
        check::<Ints>(&["0", "-7", "12345678", "-123456789012345", "9223372036854775807"]);
        check::<Doubles>(&["0", "-0.0", ".5", "99999999.9999999", "-123.456", "9007199254740992"]);
        check::<Doubles>(&[
            "0.30000000000000004",
            "-2162.426544323112",
            "0.0000012345678901234567",
        ]);
        check::<Dates>(&["2024-02-28", "0001-01-01", "9999-12-31"]);
        check::<Timestamps>(&[
            "2024-02-28T23:59:59",
            "9999-12-30 00:00:00Z",
            "1969-12-31 23:59:59.5",
            "2001-01-01T00:00:00.123456Z",
        ]);
    }

    #[test]
    fn long_doubles_are_rounded_once() {
        let (mut random, mut read) = (fastrand::Rng::with_seed(2), 0);
        for round in 0..60_000 {
            let mut text = match round % 3 {
                0 => (random.f64() * 10f64.powi(random.i32(-5..17))).to_string(),
                1 => (random.u64(..) >> random.u32(..20)).to_string(),
                // On or beside the middle of two Doubles.
                _ => {
                    let fraction = random.choice(["5", "499", "501", "25", "75", "125"]).unwrap();
                    format!("{}.{fraction}", random.u64(1 << 50..1 << 53))
                }
            };
            if !text.contains('.') {
                text.insert(random.usize(..=text.len()), '.');
            }
            if let Some(value) = quick::<Doubles>(&[b'7'; 32], text.as_bytes())[2] {
                assert_eq!(value, text.parse::<f64>().unwrap(), "{text}");
                read += 1;
            }
        }
        assert!(read > 50_000, "{read}");
    }

    #[test]
    fn quick_dates_are_those_of_the_calendar() {
        for days in (-719_162..=*time::DAYS.end()).step_by(97).chain(19_000..20_000) {
            let text = time::date(days).to_string();
            let expected = (!text.ends_with("02-29")).then_some(days);
            assert_eq!(quick::<Dates>(&[0; 32], text.as_bytes()), [expected], "{text}");
        }
    }
}

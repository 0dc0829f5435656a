//! Spells numbers and times as [`CellText`] does, eight digits at a time.
//!
//! Each function writes at the start of a [`Slot`], may spoil the rest, and returns the length.

use snowq_plan::time;

use crate::format::cell_text::CellText;

/// Room for any value but text, and for a word of digits that is written past its end.
pub type Slot = [u8; 40];

const EIGHT_DIGITS: u64 = 100_000_000;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// The digits of a number under 10^8, one in each byte, the first in the lowest.
///
/// Each step divides every lane of the word at once, by multiplying with a reciprocal.
#[inline(always)]
fn spread(number: u64) -> u64 {
    let high = u64::from(number as u32 / 10_000);
    let fours = high | (number - high * 10_000) << 32;
    let high = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let twos = high | (fours - high * 100) << 16;
    let high = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    high | (twos - high * 10) << 8
}

#[inline(always)]
fn put(slot: &mut Slot, at: usize, word: u64) {
    slot[at..at + 8].copy_from_slice(&word.to_le_bytes());
}

/// Writes a number under 10^8 at `at`, and returns where it ends.
#[inline(always)]
fn short(slot: &mut Slot, at: usize, number: u64) -> usize {
    let digits = spread(number);
    let zeros = (digits | 1 << 56).trailing_zeros() / 8;
    put(slot, at, (digits | ZEROS) >> (zeros * 8));
    at + 8 - zeros as usize
}

/// Writes a point at `at` and then hundred-millionths, without zeros at the end after the first digit.
#[inline(always)]
fn fraction(slot: &mut Slot, at: usize, number: u64) -> usize {
    let digits = spread(number);
    slot[at] = b'.';
    put(slot, at + 1, digits | ZEROS);
    at + 9 - (digits | 1).leading_zeros() as usize / 8
}

#[inline(always)]
pub fn boolean(value: i8, slot: &mut Slot) -> usize {
    const WORDS: [u64; 2] = [u64::from_le_bytes(*b"false   "), u64::from_le_bytes(*b"true    ")];
    let is_true = usize::from(value != 0);
    put(slot, 0, WORDS[is_true]);
    5 - is_true
}

#[inline(always)]
pub fn integer(value: i64, slot: &mut Slot) -> usize {
    slot[0] = b'-';
    let (start, size) = (usize::from(value < 0), value.unsigned_abs());
    if size < EIGHT_DIGITS {
        return short(slot, start, size);
    }
    let high = size / EIGHT_DIGITS;
    let at = if high < EIGHT_DIGITS {
        short(slot, start, high)
    } else {
        let at = short(slot, start, high / EIGHT_DIGITS);
        put(slot, at, spread(high % EIGHT_DIGITS) | ZEROS);
        at + 8
    };
    put(slot, at, spread(size % EIGHT_DIGITS) | ZEROS);
    at + 8
}

/// No two decimals of at most 15 digits read as the same Double. So if one reads as `value`, it is
/// the shortest form, and no search is needed. Division rounds as reading does.
#[inline(always)]
pub fn double(value: f64, slot: &mut Slot) -> usize {
    /// Adding this leaves a number's nearest integer in the low bits.
    const ROUNDER: f64 = (1u64 << 52) as f64;
    let rounded = value.abs() * 1e8 + ROUNDER;
    let units = rounded.to_bits().wrapping_sub(ROUNDER.to_bits());
    // A number under 0.00001 is written with an exponent, unless it is zero.
    let is_plain = (units < 10u64.pow(15)) & (units.wrapping_sub(1) >= 999);
    if !(is_plain & ((rounded - ROUNDER) / 1e8 == value.abs())) {
        return any_double(value, slot);
    }
    slot[0] = b'-';
    let point = short(slot, value.is_sign_negative().into(), units / EIGHT_DIGITS);
    fraction(slot, point, units % EIGHT_DIGITS)
}

#[inline(never)]
fn any_double(value: f64, slot: &mut Slot) -> usize {
    fill(zmij::Buffer::new().format(value).as_bytes(), slot)
}

fn fill(text: &[u8], slot: &mut Slot) -> usize {
    slot[..text.len()].copy_from_slice(text);
    text.len()
}

/// A day, and its text with the length in the last byte.
type Known = (i64, [u8; 16]);

/// Spells dates and timestamps. A column has few days, so each is worked out once.
#[derive(Default)]
pub struct Calendar {
    /// Indexed by the low bits of the day. Empty until it is needed.
    known: Vec<Known>,
    text: Vec<u8>,
}

impl Calendar {
    /// The days that are kept, which span 44 years.
    const DAYS: usize = 1 << 14;

    #[inline(always)]
    pub fn date(&mut self, day: i64, slot: &mut Slot) -> usize {
        let text = match self.known.get(day as usize % Self::DAYS) {
            Some((known, text)) if *known == day => *text,
            _ => self.learn(day),
        };
        slot[..16].copy_from_slice(&text);
        usize::from(text[15] % 16)
    }

    #[cold]
    fn learn(&mut self, day: i64) -> [u8; 16] {
        // An unused entry has a day that belongs in the next, so nothing matches it.
        self.known.extend((self.known.len()..Self::DAYS).map(|at| (at as i64 + 1, [0; 16])));
        let (mut text, spelt) = ([0; 16], self.spell(CellText::Date(&[day])));
        text[..spelt.len()].copy_from_slice(spelt);
        text[15] = spelt.len() as u8;
        self.known[day as usize % Self::DAYS] = (day, text);
        text
    }

    #[inline(always)]
    pub fn timestamp(&mut self, micros: i64, slot: &mut Slot) -> usize {
        const DAY: i64 = 86_400_000_000;
        let micros = micros.clamp(*time::MICROS.start(), *time::MICROS.end());
        let (at, of_day) = (self.date(micros.div_euclid(DAY), slot), micros.rem_euclid(DAY) as u64);
        let (seconds, micros) = (of_day / 1_000_000, of_day % 1_000_000);
        let clock = seconds / 3600 * 1_000_000 + seconds / 60 % 60 * 1000 + seconds % 60;
        slot[at] = b'T';
        put(slot, at + 1, spread(clock) | u64::from_le_bytes(*b"00:00:00"));
        if micros == 0 { at + 9 } else { fraction(slot, at + 9, micros * 100) }
    }

    fn spell(&mut self, cell: CellText<'_>) -> &[u8] {
        self.text.clear();
        cell.write(0, &mut self.text);
        &self.text
    }
}

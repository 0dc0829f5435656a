//! Numbers and dates as they are written in different countries.
//!
//! A cell in a style is spelt again plainly, on the stack, and then read like any other.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use snowq_plan::Type;

use super::words::STRIP;

/// The most bytes of a plain spelling.
pub(super) const ROOM: usize = 64;

/// What divides thousands whatever the decimal mark: three kinds of space and two of apostrophe.
const SPACES: [&str; 5] = [" ", "\u{a0}", "\u{202f}", "'", "\u{2019}"];

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// A way to write the numbers or the dates of a column, other than the plain one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Style {
    /// `1234,5`, `1.234,5` and `1 234,5`.
    DecimalComma,
    /// `1,234.5`.
    ThousandsComma,
    /// `1 234.5` and `1'234.5`.
    ThousandsSpace,
    /// `31/01/2024` and `31 Jan 2024`, with `/`, `.` or `-`, and perhaps a time of day.
    DayFirst,
    /// `1/31/2024` and `January 31, 2024`, likewise.
    MonthFirst,
    /// `2024/1/31`, likewise.
    YearFirst,
}

impl Style {
    /// Every style.
    pub const ALL: [Style; 6] = [
        Style::DecimalComma,
        Style::ThousandsComma,
        Style::ThousandsSpace,
        Style::DayFirst,
        Style::MonthFirst,
        Style::YearFirst,
    ];

    /// The name in plans and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Style::DecimalComma => "decimal-comma",
            Style::ThousandsComma => "thousands-comma",
            Style::ThousandsSpace => "thousands-space",
            Style::DayFirst => "day-first",
            Style::MonthFirst => "month-first",
            Style::YearFirst => "year-first",
        }
    }

    /// The styles that a column of `ty` can have.
    pub(super) fn of(ty: Type) -> &'static [Style] {
        match ty {
            Type::Int64 | Type::Double => &Style::ALL[..3],
            Type::Date | Type::Timestamp => &Style::ALL[3..],
            _ => &[],
        }
    }

    /// Writes the plain spelling of a trimmed cell to `room`, if it has the form of this style.
    #[inline]
    pub(super) fn respell<'a>(self, cell: &[u8], room: &'a mut [u8; ROOM]) -> Option<&'a [u8]> {
        let len = match self {
            Style::DecimalComma => number(cell, b',', Some(b'.'), &SPACES, room),
            Style::ThousandsComma => number(cell, b'.', Some(b','), &[], room),
            Style::ThousandsSpace => number(cell, b'.', None, &SPACES, room),
            Style::DayFirst => date(cell, [2, 1, 0], room),
            Style::MonthFirst => date(cell, [2, 0, 1], room),
            Style::YearFirst => date(cell, [0, 1, 2], room),
        };
        Some(&room[..len?])
    }
}

/// The plain spellings of a strip of cells. One that is not in the style is empty.
pub(super) struct Respelt {
    /// The first is padding, for the words that end in the second.
    rooms: [[u8; ROOM]; STRIP + 1],
    lens: [u8; STRIP],
}

impl Respelt {
    pub fn new() -> Self {
        Respelt { rooms: [[0; ROOM]; STRIP + 1], lens: [0; STRIP] }
    }

    #[inline(never)]
    pub fn fill<'a>(&mut self, style: Style, cells: impl Iterator<Item = &'a [u8]>) {
        for ((room, len), cell) in self.rooms[1..].iter_mut().zip(&mut self.lens).zip(cells) {
            *len = style.respell(cell, room).map_or(0, |plain| plain.len() as u8);
        }
    }

    pub fn bytes(&self) -> &[u8] {
        self.rooms.as_flattened()
    }

    /// Where one of the cells is in [`bytes`](Self::bytes).
    pub fn span(&self, at: usize) -> Range<usize> {
        let start = (at + 1) * ROOM;
        start..start + usize::from(self.lens[at])
    }
}

/// A plain cell without the zeros that a wider type than `ty` would have: `5.0`, or midnight.
pub(in crate::format) fn without_zeros(ty: Type, cell: &[u8]) -> Option<&[u8]> {
    match ty {
        Type::Int64 => {
            let (whole, rest) = cell.split_at(cell.iter().position(|&byte| byte == b'.')?);
            // In `1.000` the point may divide thousands.
            (rest.len() != 4 && rest[1..].iter().all(|&byte| byte == b'0')).then_some(whole)
        }
        Type::Date => match cell.split_at_checked(10)? {
            (date, [b' ' | b'T', b'0', b'0', b':', rest @ ..]) => {
                rest.iter().all(|byte| b"0:.".contains(byte)).then_some(date)
            }
            _ => None,
        },
        _ => None,
    }
}

/// Drops each `mark` or other of the `spaces` that divides thousands, and makes `point` a full stop.
#[inline(always)]
fn number(
    cell: &[u8],
    point: u8,
    mark: Option<u8>,
    spaces: &[&str],
    room: &mut [u8; ROOM],
) -> Option<usize> {
    if cell.len() > ROOM {
        return None;
    }
    let sign = usize::from(matches!(cell.first()?, b'-' | b'+'));
    room[0] = cell[0];
    let (mut len, mut rest) = (sign, &cell[sign..]);
    let mut is_grouped = false;
    loop {
        let group = len;
        while let [digit @ b'0'..=b'9', after @ ..] = rest {
            (room[len], len, rest) = (*digit, len + 1, after);
        }
        if is_grouped && len - group != 3 {
            return None;
        }
        let next_group = match rest {
            [] => return Some(len),
            [byte, ..] if *byte == point => break,
            [byte, after @ ..] if Some(*byte) == mark => Some(after),
            _ => spaces.iter().find_map(|space| rest.strip_prefix(space.as_bytes())),
        };
        let Some(next_group) = next_group else { break };
        if !(1..=3).contains(&(len - group)) || room[sign] == b'0' {
            return None;
        }
        (is_grouped, rest) = (true, next_group);
    }
    room[len] = if rest[0] == point { b'.' } else { rest[0] };
    let mut has_mark = false;
    for (slot, &byte) in room[len + 1..].iter_mut().zip(&rest[1..]) {
        (*slot, has_mark) = (byte, has_mark | (byte == b'.') | (byte == b','));
    }
    (!has_mark).then_some(len + rest.len())
}

/// Splits `text` after the bytes that it starts with and `wanted` takes.
#[inline(always)]
fn run(text: &[u8], wanted: impl Fn(&u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !wanted(byte)).unwrap_or(text.len()))
}

#[inline(always)]
fn two_digits(part: &[u8]) -> Option<[u8; 2]> {
    match *part {
        [only] => Some([b'0', only]),
        [first, second] => Some([first, second]),
        _ => None,
    }
}

fn spelt(number: u8) -> [u8; 2] {
    [b'0' + number / 10, b'0' + number % 10]
}

/// `places` has those of the year, the month and the day among the three parts.
#[inline(always)]
fn date(cell: &[u8], places: [usize; 3], room: &mut [u8; ROOM]) -> Option<usize> {
    let (first, rest) = run(cell, u8::is_ascii_digit);
    let numeric = || {
        let (&mark @ (b'/' | b'.' | b'-'), rest) = rest.split_first()? else { return None };
        let (second, rest) = run(rest, u8::is_ascii_digit);
        let (third, rest) = run(rest.strip_prefix(&[mark])?, u8::is_ascii_digit);
        let parts = [first, second, third];
        Some((parts, two_digits(parts[places[1]])?, rest))
    };
    let (parts, month, rest) = numeric().or_else(|| with_month_name(cell, places[1]))?;
    let year: [u8; 4] = parts[places[0]].try_into().ok()?;
    let day = two_digits(parts[places[2]])?;
    room[..4].copy_from_slice(&year);
    room[4..10].copy_from_slice(&[b'-', month[0], month[1], b'-', day[0], day[1]]);
    match rest {
        [] => Some(10),
        [b',', b' ', rest @ ..] | [b' ' | b'T', rest @ ..] => clock(rest.trim_ascii_start(), room),
        _ => None,
    }
}

/// The three parts of a date, the number of the month whose English name is at `place`, and the rest.
#[inline(never)]
#[expect(clippy::type_complexity)]
fn with_month_name(mut rest: &[u8], place: usize) -> Option<([&[u8]; 3], [u8; 2], &[u8])> {
    let mut parts = [rest; 3];
    for (at, part) in parts.iter_mut().enumerate() {
        if at > 0 {
            rest = run(rest, |byte| b" ,./-".contains(byte)).1;
        }
        (*part, rest) =
            run(rest, if at == place { u8::is_ascii_alphabetic } else { u8::is_ascii_digit });
    }
    let name = parts[place];
    let is_named = |month: &&str| {
        month.as_bytes().get(..name.len().max(3)).is_some_and(|it| it.eq_ignore_ascii_case(name))
    };
    Some((parts, spelt(MONTHS.iter().position(is_named)? as u8 + 1), rest))
}

/// Adds a time such as `9:05`, `9:05:00 PM`, `21:05:00.5 UTC` or `21:05 +0100` to the date in `room`.
fn clock(text: &[u8], room: &mut [u8; ROOM]) -> Option<usize> {
    let (hour, rest) = run(text, u8::is_ascii_digit);
    let (minutes, suffix) = run(rest, |byte| byte.is_ascii_digit() || b":.,".contains(byte));
    let (mut hour, mut zone) = (two_digits(hour)?, suffix.trim_ascii_start());
    if let [half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm', after @ ..] = zone {
        let number @ 1..=12 = (hour[0] - b'0') * 10 + (hour[1] - b'0') else { return None };
        hour = spelt(number % 12 + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 });
        zone = after.trim_ascii_start();
    }
    let seconds: &[u8] = match minutes {
        [b':', _, _] => b":00",
        [b':', _, _, b':', ..] => b"",
        _ => return None,
    };
    let zone = if matches!(zone, b"UTC" | b"GMT") { b"Z" } else { zone };
    let mut len = 10;
    for part in [b"T", &hour[..], minutes, seconds, zone] {
        for &byte in part {
            (*room.get_mut(len)?, len) = (byte, len + 1);
        }
    }
    Some(len)
}

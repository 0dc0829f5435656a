//! Finds the types of a file's columns from all of its rows.
//!
//! Each cell has one kind, a column collects the kinds of its cells, and its type is the narrowest
//! that loses nothing of any of them. The order of the rows makes no difference.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use snowq_plan::{Field, Schema, Type};

use super::cells::{inside_quotes, is_marker, is_usual_null};
use super::doubts::{self, Doubt};
use super::header::numbered;
use super::index::Index;
use super::split::{Block, Splitter};
use super::values::{Bools, Dates, Doubles, Ints, Spelling, Timestamps};
use super::{CsvFile, RawCsv};
use crate::exec::{ExecutionContext, Slot};
use crate::{Error, Result};

/// A set of kinds of cell. A null has none.
pub(super) type Kinds = u8;

/// An integer that is exact as a Double.
const INTEGER: Kinds = 1;
/// Any other Int64.
const WIDE_INTEGER: Kinds = 1 << 1;
const FRACTION: Kinds = 1 << 2;
const BOOL: Kinds = 1 << 3;
/// A date whose midnight is a Timestamp.
const DATE: Kinds = 1 << 4;
/// Any other date, such as 9999-12-31.
const FAR_DATE: Kinds = 1 << 5;
const TIMESTAMP: Kinds = 1 << 6;
const TEXT: Kinds = 1 << 7;

/// Each type but String with the kinds that it holds, the narrowest first.
const TYPES: [(Type, Kinds); 6] = [
    (Type::Null, 0),
    (Type::Bool, BOOL),
    (Type::Int64, INTEGER | WIDE_INTEGER),
    (Type::Double, INTEGER | FRACTION),
    (Type::Date, DATE | FAR_DATE),
    (Type::Timestamp, DATE | TIMESTAMP),
];

/// The rows that are indexed at a time: few enough for the index to stay in cache.
pub(super) const INDEXED_ROWS: usize = 512;

/// The fewest digits that make `+441632960000` a telephone number, whose sign must be kept.
const TELEPHONE_DIGITS: usize = 8;

pub(super) fn type_of(kinds: Kinds) -> Type {
    TYPES.iter().find(|(_, held)| kinds & !held == 0).map_or(Type::String, |(ty, _)| *ty)
}

impl RawCsv {
    /// A name of its own for each column.
    ///
    /// A blank third name becomes `column_3`, and the second `price` becomes `price_2`.
    pub fn distinct_names(&self) -> Vec<String> {
        let spelt: HashSet<&String> = self.names().iter().collect();
        // The last suffix that each name has had, or 1 for a name that has had none.
        let mut used = HashMap::new();
        let name = |(place, name): (usize, &String)| {
            let is_blank = name.trim().is_empty();
            let base = if is_blank { numbered(place) } else { name.clone() };
            let (mut unique, mut suffix) = (base.clone(), used.get(&base).copied().unwrap_or(1));
            while used.contains_key(&unique) || unique != *name && spelt.contains(&unique) {
                suffix += 1;
                unique = format!("{base}_{suffix}");
            }
            if unique != base {
                used.entry(base).and_modify(|last| *last = suffix);
            }
            used.insert(unique.clone(), 1);
            unique
        };
        self.names().iter().enumerate().map(name).collect()
    }

    /// As [`with_schema`](Self::with_schema), but first tries the
    /// [`distinct_names`](Self::distinct_names).
    pub fn with_distinct_schema(self, schema: Schema) -> Result<CsvFile> {
        let places: HashMap<_, _> = self.distinct_names().into_iter().zip(0..).collect();
        let find = |field: &Field| match places.get(&field.name) {
            Some(&place) => Ok(place),
            None => self.header.position(&self.input, &field.name),
        };
        let positions = schema.iter().map(find).collect::<Result<_>>()?;
        Ok(CsvFile::new(self, schema, positions))
    }

    /// Takes every column, under its [distinct name](Self::distinct_names) and as nullable.
    ///
    /// A column has the type that `given` says for its name, or else one that loses nothing of any
    /// cell in the file. It takes a [`Style`](super::Style) that its cells prove, with a note.
    pub fn infer(
        mut self,
        ctx: &ExecutionContext,
        given: impl Fn(&str) -> Option<Type>,
    ) -> Result<CsvFile> {
        let names = self.distinct_names();
        let given: Vec<Option<Type>> = names.iter().map(|name| given(name)).collect();
        // A column of text needs no more looking at, so one with a type starts as text.
        let mut kinds: Vec<Kinds> = given.iter().map(|ty| ty.map_or(0, |_| TEXT)).collect();
        if !is_settled(&kinds) {
            kinds = Survey::run(&self, ctx, &kinds)?;
        }
        let mut types =
            Vec::from_iter(given.iter().zip(kinds).map(|(ty, kinds)| ty.unwrap_or(type_of(kinds))));
        let inferred = (0..names.len()).filter(|&place| given[place].is_none());
        let mut doubts = Vec::from_iter(inferred.filter_map(|place| {
            let style = self.options.styles.get(&names[place]).copied();
            Doubt::about(&self, place, types[place], style)
        }));
        doubts::examine(&self, &mut doubts)?;
        for doubt in doubts {
            let (place, name) = (doubt.place, &names[doubt.place]);
            let verdict = doubt.verdict(&self, name);
            types[place] = verdict.ty;
            self.options.styles.extend(verdict.style.map(|style| (name.clone(), style)));
            self.notes.extend(verdict.note);
        }
        let fields = names.into_iter().zip(types).map(|(name, ty)| Field::nullable(name, ty));
        self.with_distinct_schema(Schema::new(fields))
    }
}

fn is_settled(kinds: &[Kinds]) -> bool {
    kinds.iter().all(|&kinds| type_of(kinds) == Type::String)
}

/// What the workers of one pass over a file share.
struct Survey<'a> {
    file: &'a RawCsv,
    ctx: &'a ExecutionContext,
    slot: Slot,
    splitter: Splitter,
    next_chunk: AtomicUsize,
    /// Set by a fault, and once every column is text.
    stopped: AtomicBool,
}

impl Survey<'_> {
    fn run(file: &RawCsv, ctx: &ExecutionContext, start: &[Kinds]) -> Result<Vec<Kinds>> {
        let splitter =
            Splitter::new(file.input.clone(), &file.header, CsvFile::DEFAULT_CHUNK_SIZE)?;
        ctx.progress().expect(splitter.data_len());
        let chunks = splitter.data_len().div_ceil(CsvFile::DEFAULT_CHUNK_SIZE as u64);
        let count = if chunks < 2 { 1 } else { chunks.min(ctx.threads() as u64) as usize };
        let (slot, next_chunk, stopped) = (ctx.register("CsvInfer"), 0.into(), false.into());
        let survey = Survey { file, ctx, slot, splitter, next_chunk, stopped };

        let (mut all, mut faults) = (start.to_vec(), Vec::new());
        for outcome in ctx.map(vec![start.to_vec(); count], |kinds| survey.work(kinds)) {
            match outcome {
                Ok(kinds) => all.iter_mut().zip(kinds).for_each(|(all, kinds)| *all |= kinds),
                Err(fault) => faults.push(fault),
            }
        }
        faults.into_iter().min_by_key(|(chunk, _)| *chunk).map_or(Ok(all), |(_, error)| Err(*error))
    }

    /// Adds the kinds in the chunks that this worker wins, or gives a chunk and its fault.
    fn work(&self, mut kinds: Vec<Kinds>) -> Result<Vec<Kinds>, (usize, Box<Error>)> {
        let (mut block, mut index) = (Block::new(self.file.header.dialect), Index::default());
        while !self.stopped.load(Relaxed) {
            let chunk = self.next_chunk.fetch_add(1, Relaxed);
            let outcome = self.chunk(chunk, &mut block, &mut index, &mut kinds);
            if !matches!(outcome, Ok(true)) || is_settled(&kinds) {
                self.stopped.store(true, Relaxed);
                outcome.map_err(|error| (chunk, Box::new(error)))?;
            }
        }
        Ok(kinds)
    }

    fn chunk(
        &self,
        chunk: usize,
        block: &mut Block,
        index: &mut Index,
        kinds: &mut [Kinds],
    ) -> Result<bool> {
        let (mut timer, file) = (self.ctx.timer(self.slot), self.file);
        if !self.splitter.read(chunk, block)? {
            return Ok(false);
        }
        let markers = &file.options.nulls[..];
        // A marker such as -999 must not be taken for a value.
        let is_quick = markers.iter().all(|marker| !marker.contains(|c: char| c.is_ascii_digit()));
        let (bytes, mut next, mut rows) = (&block.bytes[..], block.rows.start, 0);
        while next < block.rows.end {
            if let (_, Some(fault)) = index.read(block, next, kinds.len(), INDEXED_ROWS) {
                return Err(fault.into_error(file.input.path(), file.names(), block));
            }
            let open = kinds.iter_mut().enumerate().filter(|(_, k)| type_of(**k) != Type::String);
            for (place, kinds) in open {
                *kinds |= index.spans(place).fold(0, |kinds, span| {
                    let cell = inside_quotes(bytes, span);
                    let quick = if is_quick { quick_kind(bytes, cell.clone()) } else { None };
                    kinds | quick.unwrap_or_else(|| kind(&bytes[cell], markers))
                });
            }
            (next, rows) = (index.next(), rows + index.len());
        }
        timer.count(rows, 0);
        self.ctx.progress().advance(block.rows.len() as u64);
        Ok(true)
    }
}

/// The [`kind`] of a plain number or time, and `None` for others. It may read 20 bytes.
#[inline(always)]
fn quick_kind(bytes: &[u8], cell: Range<usize>) -> Option<Kinds> {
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
pub(super) fn kind(cell: &[u8], markers: &[String]) -> Kinds {
    let cell = cell.trim_ascii();
    if is_usual_null(cell) || is_marker(markers, cell) {
        0
    } else if Bools::parse(cell).is_some() {
        BOOL
    } else if let [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, clock @ ..] = cell {
        // A leap second would be read as the second before it.
        let is_leap = clock.get(6..9) == Some(b":60");
        match (Timestamps::parse(cell), clock.is_empty() && Dates::parse(cell).is_some()) {
            (Some(_), true) => DATE,
            (None, true) => FAR_DATE,
            (Some(_), false) if !is_leap => TIMESTAMP,
            _ => TEXT,
        }
    } else {
        number_kind(cell)
    }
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

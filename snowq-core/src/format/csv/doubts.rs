//! A second look at the columns whose plain spelling may not be the one that their writer meant.
//!
//! A column takes a [`Style`] only if every cell fits that one and no other. Ordinary text fits
//! none from its first cell, so this pass usually ends within the first rows.

use std::net::Ipv4Addr;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use snowq_plan::Type;

use super::cells::{inside_quotes, is_marker};
use super::fault::Fault;
use super::index::Index;
use super::kinds::{FRACTION, INTEGER, Kinds, TEXT, kind, quick_kind, type_of};
use super::split::{Block, Splitter};
use super::style::ROOM;
use super::survey::{CHUNK_BYTES, INDEXED_ROWS};
use super::{RawCsv, Style};
use crate::Result;
use crate::exec::ExecutionContext;

/// The bytes that a [glance](Aim::Glance) takes in.
const GLANCE_BYTES: usize = 64 << 10;

/// What a look at a column is for, which decides when it may stop.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Aim {
    /// Its type and its style, or else the cell that makes it text.
    Type,
    /// The style that all its cells fit.
    Style,
    /// The style that its first cells prove, unless they are plain.
    Glance,
    /// The same, but it goes on for as long as a decimal comma could still be proved.
    Comma,
    /// None: a glance has found them plain.
    Met,
}

/// What the cells so far say about one column.
#[derive(Clone)]
pub(super) struct Doubt {
    pub place: usize,
    aim: Aim,
    /// The type of all its cells in the plain spelling, or the one that it is declared to have.
    ty: Type,
    /// The style that the user gave it.
    given: Option<Style>,
    /// The styles that fit, each with the kinds of cell that it finds.
    styles: Vec<(Style, Kinds)>,
    plain: Kinds,
    /// The first cells that are not null, and those of them that are not text in some spelling.
    values: usize,
    typed: usize,
    /// Whether each of those first cells is like `10.100.100.100`, which also spells a number.
    are_addresses: bool,
    /// The first cell that made the column text, as a note.
    first_text: Option<String>,
}

/// How a column is read, and what its user should know about that.
pub(super) struct Verdict {
    pub ty: Type,
    pub style: Option<Style>,
    pub note: Option<String>,
}

fn is_typed(kinds: Kinds) -> bool {
    type_of(kinds) != Type::String
}

/// The kind of a trimmed cell in a style, if it has that style's form.
#[inline]
fn kind_in(style: Style, cell: &[u8], room: &mut [u8; ROOM]) -> Option<Kinds> {
    let len = style.respell(cell, room)?.len();
    Some(quick_kind(room, 0..len).unwrap_or_else(|| kind(&room[..len], &[])))
}

/// Why a cell that is text, but that its writer surely meant as a time, is not read as one.
fn near_miss(cell: &[u8]) -> Option<&'static str> {
    let is_digits = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    let date = || cell.split(|&byte| byte == b' ').take(1).flat_map(|it| it.split(|&b| b == b'/'));
    if date().all(|part| is_digits(part) && part.len() <= 2) && date().count() == 3 {
        return Some(", whose year has no century; `parse_date` reads it with a format");
    }
    let is_finer = cell.get(19) == Some(&b'.') && cell.get(20..27).is_some_and(is_digits);
    (is_finer && is_typed(kind(&cell[..26], &[]))).then_some(", which is finer than a microsecond")
}

impl Doubt {
    fn new(place: usize, aim: Aim, ty: Type, styles: &[Style]) -> Doubt {
        let styles = styles.iter().map(|&style| (style, 0)).collect();
        let (given, first_text) = (None, None);
        Doubt {
            place,
            aim,
            ty,
            given,
            styles,
            plain: 0,
            values: 0,
            typed: 0,
            are_addresses: true,
            first_text,
        }
    }

    /// The doubt about a column whose plain type is `ty`, if there is one.
    pub fn about(file: &RawCsv, place: usize, ty: Type, given: Option<Style>) -> Option<Doubt> {
        let styles = match (ty, &given) {
            (_, Some(given)) => std::slice::from_ref(given),
            (Type::String, None) => &Style::ALL,
            // Where semicolons divide fields, 1.234 often means more than a thousand.
            (Type::Double, None) if file.delimiter() == ';' => &[Style::DecimalComma],
            _ => return None,
        };
        Some(Doubt { given, ..Doubt::new(place, Aim::Type, ty, styles) })
    }

    /// The doubt about the style of a column that is declared to have `ty`.
    pub fn declared(place: usize, ty: Type, aim: Aim) -> Doubt {
        Doubt::new(place, aim, ty, Style::of(ty))
    }

    /// The one style that fits the cells so far, if they are not plain.
    pub fn proved(&self) -> Option<Style> {
        self.only().filter(|_| self.plain & TEXT != 0).map(|(style, _)| style)
    }

    /// Whether `style` fits the cells so far.
    pub fn allows(&self, style: Style) -> bool {
        self.styles.iter().any(|&(fitting, _)| fitting == style)
    }

    /// Whether a later decimal comma would change the value of a plain cell such as `1.234`.
    pub fn may_change(&self) -> bool {
        self.ty == Type::Double && self.allows(Style::DecimalComma)
    }

    /// Whether a cell such as `1.234` has been seen, whose value depends on the style.
    pub fn has_plain_fraction(&self) -> bool {
        self.plain & FRACTION != 0
    }

    fn only(&self) -> Option<(Style, Kinds)> {
        match self.styles[..] {
            [only] => Some(only),
            // These agree on whole numbers in groups that spaces divide.
            [(Style::DecimalComma, _), spaced @ (Style::ThousandsSpace, kinds)] => {
                (kinds & FRACTION == 0).then_some(spaced)
            }
            _ => None,
        }
    }

    fn is_glance(&self) -> bool {
        matches!(self.aim, Aim::Glance | Aim::Comma)
    }

    fn is_open(&self) -> bool {
        match self.aim {
            Aim::Type if self.styles.is_empty() => {
                self.ty == Type::String && self.first_text.is_none()
            }
            Aim::Glance | Aim::Comma if self.styles.len() == 1 => self.plain & TEXT == 0,
            Aim::Met => false,
            _ => !self.styles.is_empty(),
        }
    }

    #[inline]
    fn add(&mut self, file: &RawCsv, block: &Block, span: Range<usize>, room: &mut [u8; ROOM]) {
        let inside = inside_quotes(&block.bytes, span.clone());
        let (cell, markers) = (block.bytes[inside.clone()].trim_ascii(), &file.options.nulls);
        if cell.is_empty() || is_marker(markers, cell) {
            return;
        }
        let is_sampled = self.aim == Aim::Type && self.values < INDEXED_ROWS;
        // Once the plain spelling is ruled out, it matters only that a cell is not null.
        let is_moot = self.aim == Aim::Type && !is_sampled && self.plain & TEXT != 0;
        let plain = match is_moot && (cell[0].is_ascii_digit() | (cell[0] == b'-')) {
            true => TEXT,
            false => quick_kind(&block.bytes, inside).unwrap_or_else(|| kind(cell, &[])),
        };
        if plain == 0 {
            return;
        }
        self.plain |= plain;
        // The first rows are enough to tell a column of values from one of text.
        if is_sampled {
            let fits = |style| kind_in(style, cell, room).is_some_and(is_typed);
            self.values += 1;
            self.are_addresses &=
                str::from_utf8(cell).is_ok_and(|cell| cell.parse::<Ipv4Addr>().is_ok());
            let is_value = is_typed(plain) || Style::ALL.into_iter().any(fits);
            self.typed += usize::from(is_value || near_miss(cell).is_some());
        }
        self.styles.retain_mut(|(style, kinds)| {
            let found = match plain {
                INTEGER => Style::of(Type::Int64).contains(style).then_some(INTEGER),
                _ => kind_in(*style, cell, room),
            };
            found.is_some_and(|found| {
                let before = std::mem::replace(kinds, *kinds | found);
                before == *kinds || is_typed(*kinds)
            })
        });
        if self.styles.is_empty() && self.first_text.is_none() && !is_typed(self.plain) {
            let why = near_miss(cell).unwrap_or_default();
            let reason = format!("the column is read as text because of this cell{why}");
            let fault = Fault { span, field: Some(self.place), reason };
            self.first_text =
                Some(fault.into_error(file.input.path(), file.names(), block).to_string());
        }
    }

    /// This doubt after some more rows, given what a copy of an earlier state made of those.
    ///
    /// It is `None` if the outcome depends on the order of their cells.
    fn joined(&self, later: &Doubt) -> Option<Doubt> {
        let join = |&(style, kinds): &(Style, Kinds)| {
            let kinds = kinds | later.styles.iter().find(|(other, _)| *other == style)?.1;
            is_typed(kinds).then_some((style, kinds))
        };
        let styles = self.styles.iter().filter_map(join).collect();
        let joined = Doubt { styles, plain: self.plain | later.plain, ..self.clone() };
        let is_sampled = self.values >= INDEXED_ROWS || later.values == self.values;
        (is_sampled && (!joined.styles.is_empty() || is_typed(joined.plain))).then_some(joined)
    }

    pub fn verdict(self, file: &RawCsv, name: &str) -> Verdict {
        let about =
            |what: &str| format!("{}, column {name:?}: {what}", file.input.path().display());
        let option = |style| file.options.interface.style(name, style);
        let plain = |note| Verdict { ty: self.ty, style: self.given, note };
        match (self.only(), &self.styles[..]) {
            (Some((_, kinds)), _) if self.given.is_some() => {
                Verdict { ty: type_of(kinds), ..plain(None) }
            }
            // A whole number or an infinity is the same in either spelling.
            (Some((_, kinds)), _) if self.ty == Type::Double && kinds == self.plain => plain(None),
            (Some((style, _)), _) if self.ty == Type::Double => plain(Some(about(&format!(
                "a point is read as a decimal point; if it divides thousands, use {}",
                option(style)
            )))),
            // Cells that are each plain prove no style, even if no one type holds them all.
            (Some(_), _) if self.plain & TEXT == 0 || self.are_addresses => plain(None),
            (Some((style, kinds)), _) => {
                let ty = type_of(kinds);
                let note = about(&format!("read as {ty} in the style {}", style.name()));
                Verdict { ty, style: Some(style), note: Some(note) }
            }
            (None, &[(one, _), (other, _), ..]) => plain(Some(about(&format!(
                "read as text, since it may be {} or {}; choose one, as in {}",
                one.name(),
                other.name(),
                option(one)
            )))),
            _ => plain(self.first_text.clone().filter(|_| 2 * self.typed >= self.values)),
        }
    }
}

/// Shows the rows of `file` to the `doubts` until no more can change their outcome.
///
/// After the first chunk, each thread shows one chunk at a time to a copy of the doubts.
pub(super) fn examine(file: &RawCsv, ctx: &ExecutionContext, doubts: &mut [Doubt]) -> Result<()> {
    let is_glance = doubts.iter().all(Doubt::is_glance);
    let chunk_bytes = if is_glance { GLANCE_BYTES } else { CHUNK_BYTES };
    let splitter = Splitter::new(file.input.clone(), &file.header, chunk_bytes)?;
    let (next_chunk, mut blocks) = (AtomicUsize::new(0), vec![Block::new(file.header.dialect)]);
    while doubts.iter().any(Doubt::is_open) {
        ctx.check()?;
        let is_alone = blocks.len() == 1;
        let mut looks = ctx.map(blocks.iter_mut().collect(), |block| {
            let chunk = next_chunk.fetch_add(1, Relaxed);
            let is_read = splitter.read(chunk, block);
            let copies = (!is_alone).then(|| doubts.to_vec());
            let copies =
                copies.and_then(|mut them| show(file, block, &mut them).ok().and(Some(them)));
            (chunk, is_read, &*block, copies)
        });
        looks.sort_by_key(|(chunk, ..)| *chunk);
        for (_, is_read, block, copies) in looks {
            if !is_read? {
                return Ok(());
            }
            let join = |(doubt, copy): (&Doubt, &Doubt)| match doubt.is_open() {
                true => doubt.joined(copy),
                false => Some(doubt.clone()),
            };
            match copies.and_then(|them| doubts.iter().zip(&them).map(join).collect()) {
                Some::<Vec<_>>(joined) => doubts.clone_from_slice(&joined),
                None => show(file, block, doubts)?,
            }
        }
        for doubt in doubts.iter_mut().filter(|it| it.is_glance() && it.plain & TEXT == 0) {
            if !(doubt.may_change() && (doubt.aim == Aim::Comma || doubt.has_plain_fraction())) {
                doubt.aim = Aim::Met;
            }
        }
        if !is_glance {
            blocks.resize_with(ctx.threads(), || Block::new(file.header.dialect));
        }
    }
    Ok(())
}

fn show(file: &RawCsv, block: &Block, doubts: &mut [Doubt]) -> Result<()> {
    let (mut index, mut next, mut room) = (Index::default(), block.rows.start, [0; ROOM]);
    while next < block.rows.end && doubts.iter().any(Doubt::is_open) {
        let (_, fault) = index.read(block, next, file.names().len(), INDEXED_ROWS);
        for doubt in doubts.iter_mut().filter(|doubt| doubt.is_open()) {
            for span in index.spans(doubt.place) {
                if !doubt.is_open() && (doubt.aim != Aim::Type || doubt.values >= INDEXED_ROWS) {
                    break;
                }
                doubt.add(file, block, span, &mut room);
            }
        }
        if let Some(fault) = fault {
            return Err(fault.into_error(file.input.path(), file.names(), block));
        }
        next = index.next();
    }
    Ok(())
}

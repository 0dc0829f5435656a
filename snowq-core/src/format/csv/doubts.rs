//! A second look at the columns whose plain spelling may not be the one that their writer meant.
//!
//! A column takes a [`Style`] only if every cell fits that one and no other. Ordinary text fits
//! none from its first cell, so this pass usually ends within the first rows.

use snowq_plan::Type;

use super::cells::inside_quotes;
use super::fault::Fault;
use super::index::Index;
use super::kinds::{Kinds, kind, type_of};
use super::split::{Block, Splitter};
use super::survey::INDEXED_ROWS;
use super::{RawCsv, Style};
use crate::Result;

const CHUNK_BYTES: usize = 64 << 10;

/// What the cells so far say about one column.
pub(super) struct Doubt {
    pub place: usize,
    /// The type of all its cells in the plain spelling.
    plain_type: Type,
    /// The style that the user gave it.
    given: Option<Style>,
    /// The styles that fit, each with the kinds of cell that it finds.
    styles: Vec<(Style, Kinds)>,
    plain: Kinds,
    /// The first cells that are not null, and those of them that are not text in some spelling.
    values: usize,
    typed: usize,
    /// The first cell that made the column text, as the start of a note.
    first_text: Option<String>,
}

/// How a column is read, and what its user should know about that.
pub(super) struct Verdict {
    pub ty: Type,
    pub style: Option<Style>,
    pub note: Option<String>,
}

impl Doubt {
    /// The doubt about a column whose plain type is `ty`, if there is one.
    pub fn about(file: &RawCsv, place: usize, ty: Type, given: Option<Style>) -> Option<Doubt> {
        let styles = match (ty, &given) {
            (_, Some(given)) => std::slice::from_ref(given),
            (Type::String, None) => &Style::ALL,
            // Where semicolons divide fields, 1.234 often means more than a thousand.
            (Type::Double, None) if file.delimiter() == ';' => &[Style::DecimalComma],
            _ => return None,
        };
        let styles = styles.iter().map(|&style| (style, 0)).collect();
        let (plain, values, typed, first_text) = (0, 0, 0, None);
        Some(Doubt { place, plain_type: ty, given, styles, plain, values, typed, first_text })
    }

    fn is_open(&self) -> bool {
        !self.styles.is_empty() || self.plain_type == Type::String && self.first_text.is_none()
    }

    fn add(&mut self, file: &RawCsv, block: &Block, span: std::ops::Range<usize>) {
        let cell = block.bytes[inside_quotes(&block.bytes, span.clone())].trim_ascii();
        let plain = kind(cell, &file.options.nulls);
        if plain == 0 {
            return;
        }
        self.plain |= plain;
        let is_typed = |kinds| type_of(kinds) != Type::String;
        let fits = |style: Style| {
            style.plain(cell).is_some_and(|cell| is_typed(kind(cell.as_bytes(), &[])))
        };
        // The first rows are enough to tell a column of values from one of text.
        if self.values < INDEXED_ROWS {
            self.values += 1;
            self.typed += usize::from(is_typed(plain) || Style::ALL.into_iter().any(fits));
        }
        self.styles.retain_mut(|(style, kinds)| {
            style.plain(cell).is_some_and(|cell| {
                *kinds |= kind(cell.as_bytes(), &[]);
                is_typed(*kinds)
            })
        });
        if self.first_text.is_none() && self.styles.is_empty() && !is_typed(self.plain) {
            let reason = "the column is read as text because of this cell".to_owned();
            let fault = Fault { span, field: Some(self.place), reason };
            self.first_text =
                Some(fault.into_error(file.input.path(), file.names(), block).to_string());
        }
    }

    pub fn verdict(self, file: &RawCsv, name: &str) -> Verdict {
        let about =
            |what: &str| format!("{}, column {name:?}: {what}", file.input.path().display());
        let plain = |note| Verdict { ty: self.plain_type, style: self.given, note };
        match self.styles[..] {
            [(_, kinds)] if self.given.is_some() => Verdict { ty: type_of(kinds), ..plain(None) },
            [(style, _)] if self.plain_type == Type::Double => plain(Some(about(&format!(
                "a point is read as a decimal point; if it divides thousands, add --style '{name}:{}'",
                style.name()
            )))),
            [(style, kinds)] => {
                let ty = type_of(kinds);
                let note = about(&format!("read as {ty} in the style {}", style.name()));
                Verdict { ty, style: Some(style), note: Some(note) }
            }
            [(one, _), (other, _), ..] => plain(Some(about(&format!(
                "read as text, since it may be {0} or {1}; choose one, as in --style '{name}:{0}'",
                one.name(),
                other.name()
            )))),
            [] => plain(self.first_text.clone().filter(|_| 2 * self.typed >= self.values)),
        }
    }
}

/// Shows the rows of `file` to the `doubts` until no more can change a verdict.
pub(super) fn examine(file: &RawCsv, doubts: &mut [Doubt]) -> Result<()> {
    let splitter = Splitter::new(file.input.clone(), &file.header, CHUNK_BYTES)?;
    let (mut block, mut index) = (Block::new(file.header.dialect), Index::default());
    let mut chunk = 0;
    while doubts.iter().any(Doubt::is_open) && splitter.read(chunk, &mut block)? {
        let mut next = block.rows.start;
        while next < block.rows.end && doubts.iter().any(Doubt::is_open) {
            if let (_, Some(fault)) = index.read(&block, next, file.names().len(), INDEXED_ROWS) {
                return Err(fault.into_error(file.input.path(), file.names(), &block));
            }
            for doubt in doubts.iter_mut().filter(|doubt| doubt.is_open()) {
                index.spans(doubt.place).for_each(|span| doubt.add(file, &block, span));
            }
            next = index.next();
        }
        chunk += 1;
    }
    Ok(())
}

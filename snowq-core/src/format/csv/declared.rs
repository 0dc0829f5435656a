//! The style of each column of a scan: the one that is given, or one that its cells prove.
//!
//! A scan starts with a glance at the first rows, where a style nearly always shows. If one shows
//! only later, the worker that meets it reads the whole column once while any other that does waits.
//! That style counts only if every cell fits it and those already read keep their values, so the
//! outcome does not depend on which rows were read first.
//!
//! A decimal comma changes the value of `1.234`. So if a Double column starts with whole numbers, the
//! worker that meets any other cell looks ahead for a comma before that cell is read.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use snowq_plan::{Field, Type};

use super::doubts::{Aim, Doubt, examine};
use super::kinds::{kind, type_of};
use super::style::{ROOM, without_zeros};
use super::values::Spelling;
use super::{CsvFile, RawCsv, Style};
use crate::exec::ExecutionContext;

pub(super) struct Styles {
    file: RawCsv,
    /// The columns that can have a style and whose types are not guessed, by name.
    declared: BTreeMap<String, OnceLock<Option<Style>>>,
    /// The places of the columns that may yet prove a decimal comma. Each is set once it has been
    /// searched for one.
    doubtful: BTreeMap<usize, OnceLock<()>>,
    /// Once the scan has started, a context of one thread that stops when it does.
    pub ctx: OnceLock<ExecutionContext>,
}

/// How the cells of one column are read.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub style: Option<Style>,
    /// The column's type, unless that is a guess, which a cell such as `5.0` must contradict.
    declared: Option<Type>,
}

impl Reading {
    /// The value of a cell that has no quotes or spaces around it.
    #[inline]
    pub fn parse<S: Spelling>(self, cell: &[u8]) -> Option<S::Value> {
        let mut room = [0; ROOM];
        let cell = self.style.map_or(Some(cell), |style| style.respell(cell, &mut room))?;
        S::parse(cell).or_else(|| S::parse(without_zeros(self.declared?, cell)?))
    }
}

impl Styles {
    /// The styles of these `columns` in each of a table's `files`. A file that proves no style takes
    /// one that the others prove, if its cells allow just one of those.
    pub fn of_files(files: &[CsvFile], columns: &[usize]) -> Vec<Styles> {
        let table = &files[0];
        let can_have =
            |&at: &usize| !table.guesses(at) && !Style::of(table.schema[at].ty).is_empty();
        let columns = Vec::from_iter(columns.iter().copied().filter(can_have));
        let name = |at: usize| table.schema[at].name.clone();
        let is_unknown = |&at: &usize| !table.options().styles.contains_key(&name(at));
        let glanced = Vec::from_iter(columns.iter().copied().filter(is_unknown));
        let glance = |file: &CsvFile| {
            let doubt =
                |&at: &usize| Doubt::declared(file.positions[at], file.schema[at].ty, Aim::Glance);
            let mut doubts = Vec::from_iter(glanced.iter().map(doubt));
            look(&file.raw, None, &mut doubts);
            doubts
        };
        let doubts = Vec::from_iter(files.iter().map(glance));
        let proofs = |at: usize| {
            let is_proved =
                |&style: &Style| doubts.iter().any(|file| file[at].proved() == Some(style));
            Vec::from_iter(Style::ALL.into_iter().filter(is_proved))
        };
        let proofs = Vec::from_iter((0..glanced.len()).map(proofs));
        let of_file = |(file, doubts): (&CsvFile, &Vec<Doubt>)| {
            let mut declared =
                BTreeMap::from_iter(columns.iter().map(|&at| (name(at), OnceLock::new())));
            let mut doubtful = BTreeMap::new();
            for ((&at, doubt), proofs) in glanced.iter().zip(doubts).zip(&proofs) {
                let allowed =
                    Vec::from_iter(proofs.iter().copied().filter(|&style| doubt.allows(style)));
                match (doubt.proved(), &allowed[..]) {
                    (Some(style), _) | (None, &[style]) => {
                        _ = declared.insert(name(at), Some(style).into())
                    }
                    _ if doubt.may_change() => {
                        let is_searched = doubt.has_plain_fraction();
                        let search = if is_searched { ().into() } else { OnceLock::new() };
                        doubtful.insert(doubt.place, search);
                    }
                    _ => {}
                }
            }
            Styles { file: file.raw.clone(), declared, doubtful, ctx: OnceLock::new() }
        };
        files.iter().zip(&doubts).map(of_file).collect()
    }

    /// Whether a cell at `place`, even in a row that is not wanted, could show that others are misread.
    pub fn is_doubtful(&self, place: usize) -> bool {
        self.doubtful.contains_key(&place)
    }

    /// Whether a cell with a point at `place` must wait for [`seek_comma`](Self::seek_comma).
    pub fn is_unsearched(&self, place: usize) -> bool {
        self.doubtful.get(&place).is_some_and(|search| search.get().is_none())
    }

    /// Gives `field` a decimal comma if it is doubtful and its cells prove one.
    pub fn seek_comma(&self, field: &Field, place: usize) {
        let Some(search) = self.doubtful.get(&place) else { return };
        search.get_or_init(|| {
            let mut doubts = [Doubt::declared(place, field.ty, Aim::Comma)];
            look(&self.file, self.ctx.get(), &mut doubts);
            if let proved @ Some(Style::DecimalComma) = doubts[0].proved() {
                _ = self.declared[&field.name].set(proved);
            }
        });
    }

    /// How `field` is read, as far as is known now.
    pub fn reading(&self, field: &Field) -> Reading {
        let proof = self.declared.get(&field.name);
        let given = self.file.options.styles.get(&field.name).copied();
        Reading { style: given.or_else(|| *proof?.get()?), declared: proof.map(|_| field.ty) }
    }

    /// Whether `field`, which is at `place` and has a `cell` that is not plain, proves a style.
    pub fn prove(&self, field: &Field, place: usize, cell: &[u8]) -> bool {
        let prove = || {
            let mut doubts = [Doubt::declared(place, field.ty, Aim::Style)];
            look(&self.file, self.ctx.get(), &mut doubts);
            let changes_values = field.ty == Type::Double && doubts[0].has_plain_fraction();
            doubts[0].proved().filter(|&style| style != Style::DecimalComma || !changes_values)
        };
        let Some(proof) = self.declared.get(&field.name) else { return false };
        if fitting(field.ty, cell).is_empty() {
            return false;
        }
        self.seek_comma(field, place);
        proof.get_or_init(prove).is_some()
    }

    /// What to add to the error for a `cell` of `field` that is not plain.
    pub fn advice(&self, field: &Field, cell: &[u8]) -> String {
        let styles = fitting(field.ty, cell);
        let Some(&first) = styles.first() else { return String::new() };
        let names = Vec::from_iter(styles.into_iter().map(Style::name)).join(" or ");
        let option = self.file.options.interface.style(&field.name, first);
        format!("; the column may be {names} but does not prove it, so say so, as in {option}")
    }
}

fn look(file: &RawCsv, ctx: Option<&ExecutionContext>, doubts: &mut [Doubt]) {
    // The scan meets any fault itself, and then the rows after it do not matter.
    _ = examine(file, ctx.unwrap_or(&ExecutionContext::new().with_threads(1)), doubts);
}

/// The styles in which `cell` is a value of `ty`.
fn fitting(ty: Type, cell: &[u8]) -> Vec<Style> {
    let fits = |style: &Style| {
        let (cell, mut room) = (cell.trim_ascii(), [0; ROOM]);
        style.respell(cell, &mut room).is_some_and(|plain| {
            let plain = without_zeros(ty, plain).unwrap_or(plain);
            match (ty, type_of(kind(plain, &[]))) {
                (Type::Double, Type::Int64) | (Type::Timestamp, Type::Date) => true,
                (_, found) => found == ty,
            }
        })
    };
    Style::of(ty).iter().copied().filter(fits).collect()
}

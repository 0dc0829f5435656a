//! Gives a table's columns names of their own, and types that lose nothing of any cell.

use std::collections::HashSet;
use std::sync::Arc;

use snowq_plan::{Field, Schema, Type};

use super::doubts::{self, Doubt};
use super::kinds::{Kinds, TEXT, type_of};
use super::survey::Survey;
use super::{CsvFile, RawCsv};
use crate::exec::ExecutionContext;
use crate::format::names;
use crate::{Error, Result};

impl RawCsv {
    /// A name of its own for each column.
    ///
    /// A blank third name becomes `column_3`, and the second `price` becomes `price_2`.
    pub fn distinct_names(&self) -> Vec<String> {
        names::distinct(self.names())
    }

    /// Each name that the header repeats, with the distinct name of a repeat: `price` and `price_2`.
    pub fn repeats(&self) -> Vec<(String, String)> {
        names::repeats(self.names())
    }

    /// As [`with_schema`](Self::with_schema), but a repeated name is always its first column.
    pub fn with_distinct_schema(self, schema: Schema) -> Result<CsvFile> {
        let names = Vec::from_iter(schema.iter().map(|field| field.name.clone()));
        let places = self.parts().map(|part| part.places(&names)).collect::<Result<_>>()?;
        Ok(CsvFile::new(self, schema, places))
    }

    fn places(&self, names: &[String]) -> Result<Arc<[usize]>> {
        self.header.places(&self.input, names, &HashSet::new())
    }

    /// Takes every column, under its [distinct name](Self::distinct_names) and as nullable.
    ///
    /// A column has the type that `given` says for its name, or else one that loses nothing of any
    /// cell in the table. It takes a [`Style`](super::Style) that its cells prove, with a note.
    /// Columns at the end that have no name and no value are left out.
    pub fn infer(
        self,
        ctx: &ExecutionContext,
        given: impl Fn(&str) -> Option<Type>,
    ) -> Result<CsvFile> {
        let mut inference = Inference::new(self, given)?;
        inference.survey(ctx, usize::MAX, |_, _| true)?;
        inference.conclude(ctx)
    }
}

/// What is known so far of a table's columns.
#[derive(Clone, Debug)]
pub(super) struct Inference {
    table: RawCsv,
    names: Vec<String>,
    /// For each file, the place of each column.
    places: Vec<Arc<[usize]>>,
    given: Vec<Option<Type>>,
    /// A column with a given type counts as text, which needs no looking at, unless it may be
    /// only a trailing delimiter: one at the end with no name and no value so far.
    pub kinds: Vec<Kinds>,
}

impl Inference {
    pub fn new(table: RawCsv, given: impl Fn(&str) -> Option<Type>) -> Result<Self> {
        let mut names = table.distinct_names();
        let is_trimmed = differ_in_trailing_delimiters(&table)?;
        let width =
            |part: &RawCsv| if is_trimmed { part.header.named_width() } else { part.names().len() };
        names.truncate(width(&table));
        let every_place = |part: RawCsv| {
            let places = part.places(&names)?;
            let uneven = |having: &RawCsv, name: &str, lacking: &RawCsv| {
                Err(Error::Schema(format!(
                    "{} has a column {name:?} that {} lacks; the files of one table need the same columns",
                    having.input.path().display(),
                    lacking.input.path().display(),
                )))
            };
            // Names that differ only in letter case can both find one column.
            let mut taken = HashSet::new();
            if let Some(second) = places.iter().position(|&place| !taken.insert(place)) {
                let own = &part.names()[places[second]];
                let lacked =
                    (0..=second).find(|&at| places[at] == places[second] && names[at] != *own);
                return uneven(&table, &names[lacked.unwrap_or(second)], &part);
            }
            match (0..width(&part)).find(|place| !taken.contains(place)) {
                None => Ok(places),
                Some(extra) => uneven(&part, &part.names()[extra], &table),
            }
        };
        let places = table.parts().map(every_place).collect::<Result<_>>()?;
        let given = Vec::from_iter(names.iter().map(|name| given(name)));
        let mut kinds = Vec::from_iter(given.iter().map(|ty| ty.map_or(0, |_| TEXT)));
        kinds[table.header.named_width()..].fill(0);
        Ok(Inference { table, names, places, given, kinds })
    }

    /// Adds the kinds in the first `chunks` of each file, for each file and column that is `wanted`.
    pub fn survey(
        &mut self,
        ctx: &ExecutionContext,
        chunks: usize,
        wanted: impl Fn(usize, usize) -> bool,
    ) -> Result<()> {
        for (file, (part, places)) in self.table.parts().zip(&self.places).enumerate() {
            let columns = || places.iter().enumerate().filter(|(column, _)| wanted(file, *column));
            let mut kinds = vec![TEXT; part.names().len()];
            columns().for_each(|(column, &place)| kinds[place] = self.kinds[column]);
            let kinds = Survey::run(&part, ctx, &kinds, chunks)?;
            columns().for_each(|(column, &place)| self.kinds[column] |= kinds[place]);
        }
        let typed = self.kinds.iter_mut().zip(&self.given).filter(|(_, ty)| ty.is_some());
        typed.filter(|(kinds, _)| **kinds != 0).for_each(|(kinds, _)| *kinds = TEXT);
        Ok(())
    }

    /// The table with the types of the kinds so far, and the styles that all its cells prove.
    pub fn conclude(self, ctx: &ExecutionContext) -> Result<CsvFile> {
        let Inference { mut table, mut names, places, given, kinds } = self;
        let valued_width = kinds.iter().rposition(|&kinds| kinds != 0).map_or(0, |last| last + 1);
        names.truncate(valued_width.max(table.header.named_width()));
        let mut types =
            Vec::from_iter(given.iter().zip(kinds).map(|(ty, kinds)| ty.unwrap_or(type_of(kinds))));
        let inferred = (0..names.len()).filter(|&column| given[column].is_none());
        let doubt = |column: usize| {
            let style = table.options.styles.get(&names[column]).copied();
            Some((column, Doubt::about(&table, column, types[column], style)?))
        };
        let (columns, mut doubts): (Vec<_>, Vec<_>) = inferred.filter_map(doubt).unzip();
        for (part, places) in table.parts().zip(&places) {
            doubts.iter_mut().zip(&columns).for_each(|(doubt, &at)| doubt.place = places[at]);
            doubts::examine(&part, ctx, &mut doubts)?;
        }
        for (column, doubt) in columns.into_iter().zip(doubts) {
            let verdict = doubt.verdict(&table, &names[column]);
            types[column] = verdict.ty;
            table.options.styles.extend(verdict.style.map(|style| (names[column].clone(), style)));
            if verdict.ty == Type::String && verdict.note.is_some() {
                table.text_causes.insert(names[column].clone(), table.notes.len());
            }
            table.notes.extend(verdict.note);
        }
        let fields = names.into_iter().zip(types).map(|(name, ty)| Field::nullable(name, ty));
        Ok(CsvFile::new(table, Schema::new(fields), places))
    }
}

/// Whether the files of `table` end in different numbers of columns that have no name and no value.
fn differ_in_trailing_delimiters(table: &RawCsv) -> Result<bool> {
    let unnamed = |part: &RawCsv| part.names().len() - part.header.named_width();
    if table.parts().all(|part| unnamed(&part) == unnamed(table)) {
        return Ok(false);
    }
    for part in table.parts() {
        let (named, mut kinds) = (part.header.named_width(), vec![0; part.names().len()]);
        kinds[..named].fill(TEXT);
        if Survey::run(&part, &ExecutionContext::new(), &kinds, usize::MAX)? != kinds {
            return Ok(false);
        }
    }
    Ok(true)
}

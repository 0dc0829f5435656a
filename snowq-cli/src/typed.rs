//! A command's tables, with types that are first guessed and then settled.

use std::path::Path;

use snowq::format::csv::{CsvFile, RawCsv};
use snowq::format::{AnyFile, DataFile, FileFormat};
use snowq::plan::{Field, Schema, Type};
use snowq::{DynSource, ExecutionContext, Result, Scannable};

use crate::census::Census;
use crate::progress::watch;
use crate::report::{Failure, print_notes};

pub struct Table {
    pub name: String,
    pub file: File,
    /// A CSV file before it had types.
    header: Option<RawCsv>,
    /// The notes that have been printed.
    told: usize,
}

pub enum File {
    Csv(Box<CsvFile>),
    Data(DataFile),
}

impl Table {
    /// Guesses the type of each column that has none `given`. A column of a CSV file that is not
    /// `wanted` is left as text, and costs no time.
    pub fn guess(
        ctx: &ExecutionContext,
        name: String,
        file: AnyFile,
        given: impl Fn(&str) -> Option<Type>,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Table> {
        let (header, file) = match file {
            AnyFile::Csv(file) => {
                print_notes(file.notes());
                let given = |name: &str| given(name).or((!wanted(name)).then_some(Type::String));
                (Some(file.clone()), File::Csv(file.guess(ctx, given)?.into()))
            }
            AnyFile::Data(file) => {
                (None, File::Data(watch(ctx, "checking types", |ctx| file.infer(ctx, given))?))
            }
        };
        let told = header.as_ref().map_or(0, |header| header.notes().len());
        Ok(Table { name, file, header, told })
    }

    pub fn is_guessed(&self) -> bool {
        self.csv().is_some_and(CsvFile::is_guessed)
    }

    /// Makes the types those of the whole file, prints the notes on them, and says whether the
    /// guess was right.
    pub fn settle(&mut self, ctx: &ExecutionContext) -> Result<bool> {
        let File::Csv(file) = &mut self.file else { return Ok(true) };
        let sure = watch(ctx, "checking types", |ctx| file.corrected(ctx))?;
        let was_right = (sure.schema(), sure.options()) == (file.schema(), file.options());
        print_notes(&sure.notes()[self.told..]);
        (self.told, **file) = (sure.notes().len(), sure);
        Ok(was_right)
    }

    pub fn format(&self) -> FileFormat {
        if let File::Data(file) = &self.file { file.format() } else { FileFormat::Csv }
    }

    pub fn is_text(&self) -> bool {
        matches!(self.format(), FileFormat::Csv | FileFormat::Jsonl)
    }

    pub fn header(&self) -> Option<&RawCsv> {
        self.header.as_ref()
    }

    pub fn schema(&self) -> &Schema {
        match &self.file {
            File::Csv(file) => file.schema(),
            File::Data(file) => file.schema(),
        }
    }

    pub fn path(&self) -> &Path {
        match &self.file {
            File::Csv(file) => file.path(),
            File::Data(file) => file.path(),
        }
    }

    pub fn source(&self) -> DynSource {
        match &self.file {
            File::Csv(file) => CsvFile::clone(file).into(),
            File::Data(file) => file.clone().into(),
        }
    }

    pub fn csv(&self) -> Option<&CsvFile> {
        if let File::Csv(file) = &self.file { Some(file) } else { None }
    }

    /// What a column is, if SnowQ cannot read it: `a list`.
    pub fn unreadable(&self, column: &str) -> Option<&str> {
        if let File::Data(file) = &self.file { file.unreadable(column) } else { None }
    }

    /// The columns that SnowQ can read.
    pub fn readable(&self) -> impl Iterator<Item = &Field> {
        self.schema().iter().filter(|field| self.unreadable(&field.name).is_none())
    }

    /// A note on each of the others.
    pub fn omissions(&self) -> impl Iterator<Item = String> {
        self.schema().iter().filter_map(|Field { name, .. }| {
            Some(format!(
                "{name:?} is left out: it is {}, which SnowQ cannot read",
                self.unreadable(name)?
            ))
        })
    }

    /// Refuses a table that has nothing to summarize, or to make a field of.
    pub fn require_a_column(&self) -> Result<(), Failure> {
        let source = std::io::Error::other("the file has no column that SnowQ can read");
        let refusal = snowq::Error::Io { path: self.path().to_owned(), source };
        self.readable().next().map(drop).ok_or(refusal.into())
    }

    /// The columns with no values that would have none as text either, where `NA` is a value.
    pub fn blank_as_text(&self, ctx: &ExecutionContext) -> Result<Vec<String>> {
        let untyped = self.schema().iter().filter(|field| field.ty == Type::Null);
        let mut texts =
            Vec::from_iter(untyped.map(|field| Field::nullable(&field.name, Type::String)));
        if let Some(header) = self.header.clone() {
            let file = header.with_distinct_schema(Schema::new(texts.clone()))?;
            let Census { rows, columns } = Census::of(ctx, &file.into(), &texts)?;
            texts = columns
                .into_iter()
                .filter(|(_, nulls)| *nulls == rows)
                .map(|(field, _)| field)
                .collect();
        }
        Ok(texts.into_iter().map(|field| field.name).collect())
    }
}

/// Settles each of `tables`, and says whether all the guesses were right.
pub fn settle(ctx: &ExecutionContext, tables: &mut [Table]) -> Result<bool> {
    tables.iter_mut().try_fold(true, |were_right, table| Ok(table.settle(ctx)? && were_right))
}

//! A command's tables, with types that are first guessed and then settled.

use std::path::Path;

use snowq::format::csv::CsvFile;
use snowq::format::{AnyFile, DataFile};
use snowq::plan::{Field, Schema, Type};
use snowq::{DynSource, ExecutionContext, Result, Scannable};

use crate::progress::watch;
use crate::report::print_notes;

pub struct Typed(Vec<Table>);

pub struct Table {
    pub name: String,
    pub file: File,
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
        let (told, file) = match file {
            AnyFile::Csv(file) => {
                print_notes(file.notes());
                let given = |name: &str| given(name).or((!wanted(name)).then_some(Type::String));
                (file.notes().len(), File::Csv(file.guess(ctx, given)?.into()))
            }
            AnyFile::Data(file) => {
                (0, File::Data(watch(ctx, "checking types", |ctx| file.infer(ctx, given))?))
            }
        };
        Ok(Table { name, file, told })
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
}

impl FromIterator<Table> for Typed {
    fn from_iter<I: IntoIterator<Item = Table>>(tables: I) -> Self {
        Typed(Vec::from_iter(tables))
    }
}

impl Typed {
    pub fn tables(&self) -> &[Table] {
        &self.0
    }

    pub fn is_guessed(&self) -> bool {
        self.0.iter().filter_map(Table::csv).any(CsvFile::is_guessed)
    }

    /// Makes the types those of the whole files, prints the notes on them, and says whether the
    /// guesses were right.
    pub fn settle(&mut self, ctx: &ExecutionContext) -> Result<bool> {
        let mut were_right = true;
        for Table { file, told, .. } in &mut self.0 {
            let File::Csv(file) = file else { continue };
            let sure = watch(ctx, "checking types", |ctx| file.corrected(ctx))?;
            were_right &= (sure.schema(), sure.options()) == (file.schema(), file.options());
            print_notes(&sure.notes()[*told..]);
            (*told, **file) = (sure.notes().len(), sure);
        }
        Ok(were_right)
    }
}

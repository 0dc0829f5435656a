//! A command's tables, with types that are first guessed and then settled.

use snowq::format::csv::{CsvFile, RawCsv};
use snowq::plan::Type;
use snowq::{ExecutionContext, Result, Scannable};

use crate::progress::watch;
use crate::tables::print_notes;

pub struct Typed(Vec<Table>);

struct Table {
    name: String,
    file: CsvFile,
    /// The notes that have been printed.
    told: usize,
}

impl Typed {
    /// Guesses the type of each column that has none `given` for its table's name and its own.
    pub fn guess(
        ctx: &ExecutionContext,
        files: Vec<(String, RawCsv)>,
        given: impl Fn(&str, &str) -> Option<Type>,
    ) -> Result<Typed> {
        let guess = |(name, file): (String, RawCsv)| {
            let told = file.notes().len();
            Ok(Table { file: file.guess(ctx, |column| given(&name, column))?, name, told })
        };
        files.into_iter().map(guess).collect::<Result<_>>().map(Typed)
    }

    pub fn files(&self) -> impl Iterator<Item = (&String, &CsvFile)> {
        self.0.iter().map(|table| (&table.name, &table.file))
    }

    pub fn is_guessed(&self) -> bool {
        self.files().any(|(_, file)| file.is_guessed())
    }

    /// Makes the types those of the whole files, prints the notes on them, and says whether the
    /// guesses were right.
    pub fn settle(&mut self, ctx: &ExecutionContext) -> Result<bool> {
        let mut were_right = true;
        for Table { file, told, .. } in &mut self.0 {
            let sure = watch(ctx, "checking types", |ctx| file.corrected(ctx))?;
            were_right &= (sure.schema(), sure.options()) == (file.schema(), file.options());
            print_notes(&sure.notes()[*told..]);
            (*told, *file) = (sure.notes().len(), sure);
        }
        Ok(were_right)
    }
}

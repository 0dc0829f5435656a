//! `snowq schema`: the struct for a file's rows, and a function that opens the file.

use std::path::PathBuf;

use clap::Args;
use snowq::ExecutionContext;
use snowq::format::escape;
use snowq::plan::{Field, Type};

use super::names;
use super::row::{Needs, Row};
use crate::census::Census;
use crate::output::write_to;
use crate::report::Failure;
use crate::tables::OneFile;

#[derive(Args)]
pub struct PrintSchema {
    /// Write to this file, which is replaced once the new one is whole
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    file: OneFile,
}

impl PrintSchema {
    pub fn run(self, ctx: ExecutionContext) -> Result<(), Failure> {
        let mut table = self.file.open(&ctx)?;
        let census = Census::take(&ctx, &mut table, |_| true)?;
        let mut columns = Vec::from_iter(census.columns.into_iter().map(|(field, _)| field));
        table.require_a_column()?;
        let blank = table.blank_as_text(&ctx)?;
        for column in columns.iter_mut().filter(|column| column.ty == Type::Null) {
            let ty = if blank.contains(&column.name) { Type::String } else { Type::Double };
            *column = Field::nullable(&column.name, ty);
        }

        let row = Row::new(&table, names::structs(&[&table.name]).remove(0), &columns);
        let mut needs = Needs::default();
        let (definition, opening) =
            (row.definition("pub ", &mut needs), row.opening("", "", &mut needs)?);
        let function = names::snake_case(&[&format!("open {}", table.name)], "", &[]).remove(0);
        let text = format!(
            "{}{}\n{}{definition}\npub fn {function}() -> snowq::Result<{}> {{\n{opening}}}\n",
            if needs.features.is_empty() { String::new() } else { needs.comment() },
            needs.imports(),
            String::from_iter(table.omissions().map(|note| format!("// {}.\n", escape(&note)))),
            row.source_type(),
        );
        Ok(write_to(self.output.as_deref(), |out| out.write_all(text.as_bytes()))?)
    }
}

//! `snowq query`, `snowq plan` and `snowq run`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{fs, io};

use clap::{Args, ValueEnum, ValueHint};
use snowq::exec::Slot;
use snowq::plan::{Schema, Usage, definition, json, parse};
use snowq::{DynQuery, Error, ExecutionContext, stored};

use crate::causes::with_text_cause;
use crate::output::{Output, print_profile, write_to};
use crate::report::Failure;
use crate::rust;
use crate::settings::Settings;
use crate::tables::{self, NamedPath, Tables, is_standard_input, named_path, read_once};
use crate::typed::{File, Table, settle};

/// A query in text, and its tables.
#[derive(Args)]
pub struct Written {
    /// The query, unless --file gives it. Then files, each a table named after it; `-` is `stdin`
    #[arg(value_name = "QUERY FILE", required_unless_present = "file")]
    #[arg(value_hint = ValueHint::FilePath)]
    arguments: Vec<OsString>,
    /// Read the query from a file
    #[arg(long, value_name = "QUERY.snowq")]
    file: Option<PathBuf>,
    /// Read a file, or all those of a glob in quotes, as a table with this name
    #[arg(long, value_name = "NAME=PATH", value_parser = named_path, help_heading = "Tables")]
    table: Vec<NamedPath>,
    #[command(flatten)]
    tables: Tables,
    #[command(flatten)]
    settings: Settings,
}

/// A query that has been parsed.
struct Source {
    text: String,
    /// The name of its file.
    origin: String,
    parsed: parse::Parsed,
    /// Where planning is charged.
    slot: Slot,
}

impl Source {
    fn definition(&self) -> Result<&definition::Query, Failure> {
        self.parsed.query.as_ref().map_err(|mistake| self.underlined(mistake.clone().into()))
    }

    fn underlined(&self, error: Error) -> Failure {
        let Error::Query { diagnostic, .. } = error else { return error.into() };
        let (text, origin) = (self.text.as_str().into(), self.origin.as_str().into());
        Failure::InText { bytes: self.parsed.range(diagnostic.location), diagnostic, text, origin }
    }

    fn check(&self, ctx: &ExecutionContext, tables: &[Table]) -> Result<DynQuery, Failure> {
        let _timer = ctx.timer(self.slot);
        let sources = tables.iter().map(|table| (&table.name, table.source()));
        DynQuery::new(self.definition()?, sources)
            .map_err(|error| with_text_cause(self.underlined(error), tables))
    }

    /// Finds, without running the query, any mistake for the types of the whole files.
    fn check_surely(&self, ctx: &ExecutionContext, tables: &mut [Table]) -> Result<(), Failure> {
        settle(ctx, tables)?;
        // Building the operators refuses a column that cannot be read.
        Ok(self.check(ctx, tables)?.build(ctx).map(drop)?)
    }

    fn record(&self, table: &Table) -> snowq::Result<json::Table> {
        let mut record = match &table.file {
            File::Csv(file) => return stored::record(&table.name, file),
            File::Data(file) => stored::record_data(&table.name, file)?,
        };
        // A query may name a column that it does not read, as `drop` does.
        if record.columns.len() < table.schema().len() {
            let is_kept = |name: &str| table.unreadable(name).is_none() || self.text.contains(name);
            let fields = table.schema().iter().filter(|field| is_kept(&field.name));
            record.columns = Schema::new(Vec::from_iter(fields.cloned()));
        }
        Ok(record)
    }
}

impl Written {
    /// Parses the query and names its tables.
    fn parse(&self, ctx: &ExecutionContext) -> Result<(Source, Vec<NamedPath>), Failure> {
        let slot = ctx.register("Plan");
        let _timer = ctx.timer(slot);
        let (inline, files) = self.arguments.split_at(usize::from(self.file.is_none()));
        let is_file = |text: &&Path| text.extension().is_some() && text.is_file();
        if let Some(path) = inline.first().map(Path::new).filter(is_file) {
            return Err(Failure::Usage(format!(
                "{} is a file, but the query comes first; to read a query from a file, use --file",
                path.display()
            )));
        }
        let paths = tables::paths(files, &self.table)?;
        read_once(paths.iter().map(|table| &*table.path).chain(self.file.as_deref()))?;
        let (text, origin) = match &self.file {
            Some(path) => (read_text(path)?, path.to_string_lossy()),
            None => match inline.first().and_then(|text| text.to_str()) {
                Some(text) => (text.to_owned(), "query".into()),
                None => return Err(Failure::Usage("the query is not UTF-8".to_owned())),
            },
        };

        let names = Vec::from_iter(paths.iter().map(|table| table.name.as_str()));
        let parsed = parse::text(&text, &names);
        let source = Source { text, origin: origin.into_owned(), parsed, slot };
        source.definition()?;
        Ok((source, paths))
    }

    pub fn print_plan(self, ctx: ExecutionContext) -> Result<(), Failure> {
        let (ctx, start) = (self.settings.apply(ctx), Instant::now());
        let (source, paths) = self.parse(&ctx)?;
        let mut typed = self.tables.open(&ctx, &paths, |_, _| true)?;
        source.check_surely(&ctx, &mut typed)?;
        let tables = typed.iter().map(|table| source.record(table));
        let plan = json::write(source.definition()?, &tables.collect::<Result<Vec<_>, _>>()?);
        write_to(None, |out| out.write_all(plan.as_bytes()))?;
        print_profile(&ctx, start);
        Ok(())
    }
}

#[derive(Args)]
pub struct Query {
    #[command(flatten)]
    written: Written,
    #[command(flatten)]
    output: Output,
    /// Print a program that answers the query, instead of running it
    #[arg(long, value_name = "LANGUAGE", conflicts_with_all = ["format", "explain"])]
    #[arg(help_heading = "Result")]
    emit: Option<Language>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Rust,
}

impl Query {
    pub fn run(self, ctx: ExecutionContext) -> Result<(), Failure> {
        let Query { written, output, emit } = self;
        let (ctx, start) = (written.settings.apply(ctx), Instant::now());
        match emit {
            Some(Language::Rust) => output.destination.print(&written.program(&ctx)?)?,
            None => written.answer(&ctx, &output)?,
        }
        print_profile(&ctx, start);
        Ok(())
    }
}

impl Written {
    /// Parses the query, and guesses the types of the columns that it could read.
    fn open(&self, ctx: &ExecutionContext) -> Result<(Source, Vec<Table>), Failure> {
        let (source, paths) = self.parse(ctx)?;
        let usage = Usage::of(source.definition()?);
        let typed = self.tables.open(ctx, &paths, |table, column| usage.may_read(table, column))?;
        Ok((source, typed))
    }

    fn program(&self, ctx: &ExecutionContext) -> Result<String, Failure> {
        let (source, paths) = self.parse(ctx)?;
        let mut typed = self.tables.open(ctx, &paths, |_, _| true)?;
        source.check_surely(ctx, &mut typed)?;
        rust::program(ctx, &source.text, source.definition()?, &mut typed)
    }

    fn answer(&self, ctx: &ExecutionContext, output: &Output) -> Result<(), Failure> {
        let format = output.destination.format()?;
        let (source, mut typed) = self.open(ctx)?;
        let may_try = typed.iter().any(Table::is_guessed) && !output.explain;
        let is_answered = match may_try.then(|| source.check(ctx, &typed)) {
            Some(Ok(query)) => {
                output.destination.answer_if(ctx, format, &query, || settle(ctx, &mut typed))?
            }
            _ => settle(ctx, &mut typed).map(|_| false)?,
        };
        if !is_answered {
            output.answer(ctx, format, &source.check(ctx, &typed)?)?;
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Run {
    /// A plan from `snowq plan`, or `-` for standard input
    #[arg(value_name = "PLAN.json")]
    plan: PathBuf,
    /// Read a table of the plan from another file, with the same options and types
    #[arg(long, value_name = "NAME=PATH", value_parser = named_path)]
    table: Vec<NamedPath>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    output: Output,
}

impl Run {
    pub fn run(self, ctx: ExecutionContext) -> Result<(), Failure> {
        let (ctx, start, format) =
            (self.settings.apply(ctx), Instant::now(), self.output.destination.format()?);
        let timer = ctx.timer(ctx.register("Plan"));
        let text = read_text(&self.plan)?;
        // `from_json` reports a plan that cannot be read, with the place of its mistake.
        let mut sources = Vec::new();
        if let Ok(document) = json::read(&text).document {
            for table in self.redirect(document.tables)? {
                sources.push((table.name.text.clone(), stored::open(&table)?));
            }
        }
        let query = DynQuery::from_json(&text, sources)?;
        drop(timer);
        self.output.answer(&ctx, format, &query)?;
        print_profile(&ctx, start);
        Ok(())
    }

    /// `tables`, with the paths of `--table`.
    fn redirect(&self, mut tables: Vec<json::Table>) -> Result<Vec<json::Table>, Failure> {
        for NamedPath { name, path } in &self.table {
            tables::refuse_folder(path)?;
            let table = tables.iter_mut().find(|table| table.name.text == *name);
            let unknown = || Failure::Usage(format!("the plan has no table named `{name}`"));
            table.ok_or_else(unknown)?.path = path.to_string_lossy().into_owned();
        }
        read_once(tables.iter().map(|table| Path::new(&table.path)).chain([&*self.plan]))?;
        Ok(tables)
    }
}

fn read_text(path: &Path) -> snowq::Result<String> {
    let text = if is_standard_input(path) {
        io::read_to_string(io::stdin())
    } else {
        fs::read_to_string(path)
    };
    text.map_err(|source| Error::Io { path: path.to_owned(), source })
}

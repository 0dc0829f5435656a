//! `snowq query`, `snowq plan` and `snowq run`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{fs, io};

use clap::Args;
use snowq::format::csv::CsvFile;
use snowq::plan::{Usage, definition, json, parse};
use snowq::{DynQuery, Error, ExecutionContext, stored};

use crate::output::{Output, print_profile, write_to};
use crate::progress::watch;
use crate::report::Failure;
use crate::settings::Settings;
use crate::tables::{NamedPath, Tables, is_standard_input, named_path, read_once};

/// A query in text, and its tables.
#[derive(Args)]
pub struct Written {
    /// The query, unless --file gives it. Then CSV files, each a table named after it; `-` is `stdin`
    #[arg(value_name = "QUERY FILE", required_unless_present = "file")]
    arguments: Vec<OsString>,
    /// Read the query from a file
    #[arg(long, value_name = "QUERY.snowq")]
    file: Option<PathBuf>,
    #[command(flatten)]
    tables: Tables,
    #[command(flatten)]
    settings: Settings,
}

/// A query that has passed the checker.
struct Prepared {
    definition: definition::Query,
    files: Vec<(String, CsvFile)>,
    query: DynQuery,
}

/// The columns whose types are inferred.
#[derive(PartialEq)]
enum Infer {
    All,
    Used,
}

impl Written {
    fn prepare(&self, ctx: &ExecutionContext, infer: Infer) -> Result<Prepared, Failure> {
        let slot = ctx.register("Plan");
        let timer = ctx.timer(slot);
        let (inline, files) = self.arguments.split_at(usize::from(self.file.is_none()));
        let paths = self.tables.paths(files)?;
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
        let underlined = |error| match error {
            Error::Query { diagnostic, .. } => {
                let (text, origin) = (text.as_str().into(), origin.as_ref().into());
                Failure::InText {
                    bytes: parsed.range(diagnostic.location),
                    diagnostic,
                    text,
                    origin,
                }
            }
            other => other.into(),
        };
        let definition = parsed.query.clone().map_err(|mistake| underlined(mistake.into()))?;
        let (files, usage) = (self.tables.open(&paths)?, Usage::of(&definition));
        drop(timer);

        let needed =
            |table: &str, column: &str| infer == Infer::All || usage.may_read(table, column);
        let files = watch(ctx, "finding types", |ctx| self.tables.typed(ctx, files, needed))?;

        let _timer = ctx.timer(slot);
        let sources = files.iter().map(|(name, file)| (name, file.clone().into()));
        let query = DynQuery::new(&definition, sources).map_err(underlined)?;
        Ok(Prepared { definition, files, query })
    }

    pub fn print_plan(self) -> Result<(), Failure> {
        let (ctx, start) = (self.settings.context(), Instant::now());
        let Prepared { definition, files, .. } = self.prepare(&ctx, Infer::All)?;
        let tables = files.iter().map(|(name, file)| stored::record(name, file));
        let plan = json::write(&definition, &tables.collect::<Result<Vec<_>, _>>()?);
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
}

impl Query {
    pub fn run(self) -> Result<(), Failure> {
        let ctx = self.written.settings.context();
        self.output.answer(&ctx, || Ok(self.written.prepare(&ctx, Infer::Used)?.query))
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
    pub fn run(self) -> Result<(), Failure> {
        let ctx = self.settings.context();
        self.output.answer(&ctx, || {
            let _timer = ctx.timer(ctx.register("Plan"));
            let text = read_text(&self.plan)?;
            // `from_json` reports a plan that cannot be read, with the place of its mistake.
            let mut sources = Vec::new();
            if let Ok(document) = json::read(&text).document {
                for table in self.redirect(document.tables)? {
                    sources.push((table.name.text.clone(), stored::open(&table)?));
                }
            }
            Ok(DynQuery::from_json(&text, sources)?)
        })
    }

    /// `tables`, with the paths of `--table`.
    fn redirect(&self, mut tables: Vec<json::Table>) -> Result<Vec<json::Table>, Failure> {
        for NamedPath { name, path } in &self.table {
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

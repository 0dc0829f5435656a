//! The files that a command reads: their names, options and types.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use snowq::ExecutionContext;
use snowq::format::AnyFile;
use snowq::format::csv::{CsvOptions, Interface, Style};
use snowq::plan::Type;
use snowq::stored::STANDARD_INPUT;

use crate::report::Failure;
use crate::typed::Table;

/// The one table of a command that describes a file.
#[derive(Args)]
pub struct OneFile {
    /// A file, a glob in quotes, or `-` for standard input
    #[arg(value_hint = ValueHint::FilePath)]
    file: OsString,
    #[command(flatten)]
    tables: Tables,
}

impl OneFile {
    pub fn open(&self, ctx: &ExecutionContext) -> Result<Table, Failure> {
        let paths = paths(std::slice::from_ref(&self.file), &[])?;
        Ok(self.tables.open(ctx, &paths, |_, _| true)?.remove(0))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Tables")]
pub struct Tables {
    /// Types, as in 'zip:string,trades.size:int64' or '*:string'. The rest are inferred
    #[arg(long, value_name = "COLUMN:TYPE", value_delimiter = ',', value_parser = declaration)]
    schema: Vec<Declaration>,
    #[command(flatten)]
    csv: CsvFlags,
}

#[derive(Args)]
#[command(next_help_heading = "CSV files")]
struct CsvFlags {
    /// The character between fields, or 'tab' [default: found from the first line]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<char>,
    /// Text that means null in every column. May be repeated
    #[arg(long, value_name = "TEXT", allow_negative_numbers = true)]
    null: Vec<String>,
    /// The first row is data. Columns are named column_1, column_2 and so on
    #[arg(long)]
    no_header: bool,
    /// Lines to pass over at the start of each file [default: any titles above the header]
    #[arg(long, value_name = "LINES")]
    skip_rows: Option<usize>,
    /// The encoding of files that have no BOM, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "LABEL")]
    encoding: Option<String>,
    /// How columns write numbers or dates, as in 'due:day-first,price:decimal-comma'
    #[arg(long, value_name = "COLUMN:STYLE", value_delimiter = ',', value_parser = styled)]
    style: Vec<(String, Style)>,
}

impl CsvFlags {
    fn options(&self) -> CsvOptions {
        CsvOptions {
            delimiter: self.delimiter,
            nulls: self.null.clone(),
            no_header: self.no_header,
            skip_rows: self.skip_rows,
            encoding: self.encoding.clone(),
            styles: self.style.iter().cloned().collect(),
            interface: Interface::Flags,
        }
    }

    /// The name of the first flag that is given.
    fn first_given(&self) -> Option<&'static str> {
        let CsvFlags { delimiter, null, no_header, skip_rows, encoding, style } = self;
        let flags = [
            ("delimiter", delimiter.is_some()),
            ("null", !null.is_empty()),
            ("no-header", *no_header),
            ("skip-rows", skip_rows.is_some()),
            ("encoding", encoding.is_some()),
            ("style", !style.is_empty()),
        ];
        flags.into_iter().find_map(|(name, is_given)| is_given.then_some(name))
    }
}

#[derive(Clone)]
pub struct NamedPath {
    pub name: String,
    pub path: PathBuf,
}

pub fn named_path(text: &str) -> Result<NamedPath, String> {
    match text.split_once('=') {
        Some((name, path)) if identifier(name) == name && !path.is_empty() => {
            Ok(NamedPath { name: name.to_owned(), path: path.into() })
        }
        _ => Err("write a name of letters, digits and `_`, then `=` and a path".to_owned()),
    }
}

impl NamedPath {
    /// A file under its own name, up to the first dot. A glob such as `sales/*.csv` has its folder's.
    fn of(path: &Path) -> NamedPath {
        let stems = path.iter().rev().filter_map(|part| {
            part.to_string_lossy().split('.').find(|part| !part.is_empty()).map(str::to_owned)
        });
        let stem = &stems.take(2).find(|stem| stem != "*").unwrap_or("files".to_owned());
        let name = if is_standard_input(path) { "stdin".to_owned() } else { identifier(stem) };
        NamedPath { name, path: path.to_owned() }
    }
}

/// `text` as a name that a query can spell.
fn identifier(text: &str) -> String {
    let name = text.replace(|c: char| !unicode_ident::is_xid_continue(c), "_");
    let starts_well = name.starts_with(|c: char| c == '_' || unicode_ident::is_xid_start(c));
    if starts_well { name } else { format!("_{name}") }
}

pub fn is_standard_input(path: &Path) -> bool {
    path == Path::new(STANDARD_INPUT)
}

/// Refuses `paths` that name standard input twice.
pub fn read_once<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Result<(), Failure> {
    match paths.into_iter().filter(|path| is_standard_input(path)).nth(1) {
        Some(_) => Err(Failure::Usage("standard input (`-`) can be read only once".to_owned())),
        None => Ok(()),
    }
}

fn delimiter(text: &str) -> Result<char, &'static str> {
    if matches!(text, "tab" | "\\t") {
        Ok('\t')
    } else {
        text.parse().or(Err("give one character"))
    }
}

fn styled(text: &str) -> Result<(String, Style), String> {
    let (column, style) = text.rsplit_once(':').ok_or("write a column, then `:` and a style")?;
    match Style::ALL.into_iter().find(|known| known.name() == style.trim()) {
        Some(style) => Ok((column.to_owned(), style)),
        None => Err(format!("the styles are {}", Style::ALL.map(Style::name).join(", "))),
    }
}

/// One entry of `--schema`.
#[derive(Clone)]
struct Declaration {
    columns: String,
    ty: Type,
}

fn declaration(text: &str) -> Result<Declaration, String> {
    let (columns, ty) = text.rsplit_once(':').ok_or("write a column, then `:` and a type")?;
    let ty = Type::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(ty.trim()));
    let ty = ty.ok_or_else(|| format!("the types are {}", Type::ALL.map(Type::name).join(", ")))?;
    Ok(Declaration { columns: columns.trim().to_owned(), ty })
}

impl Declaration {
    /// How closely this names a column, if at all: exactly, in another letter case or by `*`, and
    /// then with its table.
    fn closeness(&self, table: &str, column: &str) -> Option<(u8, bool)> {
        let unqualified = self.columns.strip_prefix(table).and_then(|rest| rest.strip_prefix('.'));
        let readings = [(Some(self.columns.as_str()), false), (unqualified, true)];
        let closeness = |(name, has_table)| match name? {
            name if name == column.trim() => Some((2, has_table)),
            name if name.to_lowercase() == column.trim().to_lowercase() => Some((1, has_table)),
            "*" => Some((0, has_table)),
            _ => None,
        };
        readings.into_iter().filter_map(closeness).max()
    }
}

/// Each table: `files` under their own names, then those that are `named`.
pub fn paths(files: &[OsString], named: &[NamedPath]) -> Result<Vec<NamedPath>, Failure> {
    let files = files.iter().map(|file| NamedPath::of(file.as_ref()));
    let all = Vec::from_iter(files.chain(named.iter().cloned()));
    for (at, NamedPath { name, path }) in all.iter().enumerate() {
        refuse_folder(path)?;
        if all[..at].iter().any(|earlier| earlier.name == *name) {
            let hint = "name one of them with --table NAME=PATH";
            return Err(Failure::Usage(format!("two tables are named `{name}`; {hint}")));
        }
    }
    if all.is_empty() {
        let message = "there is no table; give a file, or `-` for standard input";
        return Err(Failure::Usage(message.to_owned()));
    }
    Ok(all)
}

impl Tables {
    /// Opens each table and guesses its types, at least for the columns that are `wanted` by its
    /// name and theirs.
    pub fn open(
        &self,
        ctx: &ExecutionContext,
        paths: &[NamedPath],
        wanted: impl Fn(&str, &str) -> bool,
    ) -> Result<Vec<Table>, Failure> {
        // A glob keeps all its files open. If the limit stays, opening one says so.
        _ = rlimit::increase_nofile_limit(u64::MAX);
        let open = |NamedPath { name, path }: &NamedPath| {
            let file = match is_standard_input(path) {
                true => AnyFile::spool(path, io::stdin(), self.csv.options())?,
                false => AnyFile::open(path, self.csv.options())?,
            };
            let given = |column: &str| self.given(name, column);
            Ok(Table::guess(ctx, name.clone(), file, given, |column| wanted(name, column))?)
        };
        let tables = paths.iter().map(open).collect::<Result<Vec<_>, Failure>>()?;
        self.check_flags(&tables).map(|()| tables)
    }

    /// Refuses a flag that would have no effect on `tables`.
    fn check_flags(&self, tables: &[Table]) -> Result<(), Failure> {
        let texts = Vec::from_iter(tables.iter().filter(|table| table.csv().is_some()));
        if let Some(flag) = self.csv.first_given().filter(|_| texts.is_empty()) {
            return Err(Failure::Usage(format!("--{flag} is for CSV files, and no table is one")));
        }
        let is_used = |entry: &&Declaration| {
            tables.iter().any(|table| {
                table
                    .schema()
                    .iter()
                    .any(|field| entry.closeness(&table.name, &field.name).is_some())
            })
        };
        let exists = |column: &str| {
            texts.iter().any(|table| table.schema().iter().any(|field| field.name == column))
        };
        let typed = self.schema.iter().find(|entry| !is_used(entry));
        let styled = self.csv.style.iter().find(|(column, _)| !exists(column));
        let (flag, column, kind) = match (typed, styled) {
            (Some(entry), _) => ("schema", &entry.columns, ""),
            (_, Some((column, _))) => {
                ("style", column, if texts.len() < tables.len() { "CSV " } else { "" })
            }
            (None, None) => return Ok(()),
        };
        Err(Failure::Usage(format!(
            "--{flag} names {column:?}, but no {kind}table has that column"
        )))
    }

    /// The type that `--schema` gives a column.
    fn given(&self, table: &str, column: &str) -> Option<Type> {
        let fits = self.schema.iter().filter_map(|e| Some((e.closeness(table, column)?, e.ty)));
        fits.max_by_key(|(closeness, _)| *closeness).map(|(_, ty)| ty)
    }
}

/// The commonest extension in `folder` or else in its last folder, as in a partitioned table, and
/// whether it lies deeper.
fn commonest_extension(folder: &Path) -> Option<(OsString, bool)> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let (folders, files): (Vec<_>, Vec<_>) = entries
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .partition(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut counts = BTreeMap::<_, usize>::new();
    for extension in files.iter().filter_map(|file| Some(file.path().extension()?.to_owned())) {
        *counts.entry(extension).or_default() += 1;
    }
    let commonest = counts.into_iter().max_by_key(|(_, count)| *count);
    commonest.map(|(extension, _)| (extension, false)).or_else(|| {
        let last = folders.iter().map(|folder| folder.path()).max()?;
        Some((commonest_extension(&last)?.0, true))
    })
}

/// Refuses a folder, and suggests the glob for the commonest kind of file in it.
pub fn refuse_folder(path: &Path) -> Result<(), Failure> {
    if is_standard_input(path) || !path.is_dir() {
        return Ok(());
    }
    let glob = match commonest_extension(path) {
        Some((extension, false)) => path.join("*").with_extension(extension),
        Some((extension, true)) => path.join("**/*").with_extension(extension),
        None => path.join("*"),
    };
    Err(Failure::Usage(format!(
        "{} is a folder; to read its files as one table, give a glob in quotes, as in '{}'",
        path.display(),
        glob.display()
    )))
}

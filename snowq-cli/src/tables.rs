//! The files that a command reads: their names, options and types.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use clap::Args;
use snowq::Result;
use snowq::format::csv::{CsvOptions, Interface, RawCsv, Style};
use snowq::format::escape;
use snowq::plan::Type;
use snowq::stored::STANDARD_INPUT;

use crate::report::{Failure, note};

#[derive(Args)]
#[command(next_help_heading = "Tables")]
pub struct Tables {
    /// Read a file, or all those of a glob in quotes, as a table with this name
    #[arg(long, value_name = "NAME=PATH", value_parser = named_path)]
    table: Vec<NamedPath>,
    /// Types, as in 'zip:string,trades.size:int64' or '*:string'. The rest are inferred
    #[arg(long, value_name = "COLUMN:TYPE", value_delimiter = ',', value_parser = declaration)]
    schema: Vec<Declaration>,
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
    /// A file under its own name, up to the first dot.
    fn of(path: &Path) -> NamedPath {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = file.split('.').find(|part| !part.is_empty()).unwrap_or_default();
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

impl Tables {
    /// Each table: `files` under their own names, then those of `--table`.
    pub fn paths(&self, files: &[OsString]) -> Result<Vec<NamedPath>, Failure> {
        let all = Vec::from_iter(
            files.iter().map(|file| NamedPath::of(file.as_ref())).chain(self.table.clone()),
        );
        for (at, NamedPath { name, .. }) in all.iter().enumerate() {
            if all[..at].iter().any(|earlier| earlier.name == *name) {
                let hint = "name one of them with --table NAME=PATH";
                return Err(Failure::Usage(format!("two tables are named `{name}`; {hint}")));
            }
        }
        if all.is_empty() {
            return Err(Failure::Usage(
                "there is no table; give a file, or `-` for standard input".to_owned(),
            ));
        }
        Ok(all)
    }

    /// Reads the header of each file, and checks that the flags name only columns that exist.
    pub fn open(&self, paths: &[NamedPath]) -> Result<Vec<(String, RawCsv)>, Failure> {
        // A glob keeps all its files open. If the limit stays, opening one says so.
        _ = rlimit::increase_nofile_limit(u64::MAX);
        let open = |NamedPath { name, path }: &NamedPath| {
            let options = CsvOptions {
                delimiter: self.delimiter,
                nulls: self.null.clone(),
                no_header: self.no_header,
                skip_rows: self.skip_rows,
                encoding: self.encoding.clone(),
                styles: self.style.iter().cloned().collect(),
                interface: Interface::Flags,
            };
            let file = match is_standard_input(path) {
                true => RawCsv::spool(path, io::stdin(), options)?,
                false => RawCsv::open(path, options)?,
            };
            print_notes(file.notes());
            Ok((name.clone(), file))
        };
        let files: Vec<_> = paths.iter().map(open).collect::<Result<_>>()?;
        let is_used = |entry: &&Declaration| {
            files.iter().any(|(table, file)| {
                file.distinct_names().iter().any(|column| entry.closeness(table, column).is_some())
            })
        };
        let exists = |column| files.iter().any(|(_, file)| file.distinct_names().contains(column));
        let typed = self.schema.iter().find(|entry| !is_used(entry));
        let styled = self.style.iter().find(|(column, _)| !exists(column));
        match typed.map(|entry| ("schema", &entry.columns)).or(styled.map(|(c, _)| ("style", c))) {
            Some((flag, column)) => Err(Failure::Usage(format!(
                "--{flag} names {column:?}, but no table has that column"
            ))),
            None => Ok(files),
        }
    }

    /// The type that `--schema` gives a column.
    pub fn given(&self, table: &str, column: &str) -> Option<Type> {
        let fits = self.schema.iter().filter_map(|e| Some((e.closeness(table, column)?, e.ty)));
        fits.max_by_key(|(closeness, _)| *closeness).map(|(_, ty)| ty)
    }
}

pub fn print_notes(notes: &[String]) {
    notes.iter().for_each(|text| note(&format!("note: {}", escape(text))));
}

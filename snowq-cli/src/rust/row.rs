//! The struct for a table's rows, and the code that opens its file.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;

use snowq::format::FileFormat;
use snowq::format::csv::CsvFile;
use snowq::plan::{Field, Type};

use super::{layout, names};
use crate::report::Failure;
use crate::tables::is_standard_input;
use crate::typed::Table;

/// What some generated code needs of the `snowq` crate.
#[derive(Default)]
pub struct Needs {
    pub items: BTreeSet<&'static str>,
    pub features: BTreeSet<&'static str>,
}

impl Needs {
    /// The comment that says how to depend on the crate.
    pub fn comment(&self) -> String {
        let features = Vec::from_iter(self.features.iter().copied()).join(",");
        let flag = if features.is_empty() { "" } else { " --features " };
        format!("// cargo add snowq --path PATH/TO/SNOWQ{flag}{features}\n")
    }

    pub fn imports(&self) -> String {
        let items = Vec::from_iter(self.items.iter().copied()).join(", ");
        format!("use snowq::{{{items}}};\n")
    }
}

pub struct Row<'a> {
    pub table: &'a Table,
    pub name: String,
    pub members: Vec<Member>,
}

pub struct Member {
    /// The field's name, with no `r#`.
    pub name: String,
    /// The column as the command line knows it, with the field's type.
    pub column: Field,
}

impl<'a> Row<'a> {
    /// The struct `name`, with a field for each of `columns`.
    pub fn new(table: &'a Table, name: String, columns: &[Field]) -> Row<'a> {
        let known = Vec::from_iter(columns.iter().map(|column| column.name.as_str()));
        let member = |(column, name): (&Field, String)| Member { name, column: column.clone() };
        let fields = names::snake_case(&known, "column", &[]);
        Row { table, name, members: columns.iter().zip(fields).map(member).collect() }
    }

    /// The field's second name, which a query may use.
    pub fn alias(member: &Member) -> Option<&str> {
        (member.column.name != member.name).then_some(&member.column.name)
    }

    /// The struct, with `visibility` before it and its fields.
    pub fn definition(&self, visibility: &str, needs: &mut Needs) -> String {
        needs.items.insert("Schema");
        let name = &self.name;
        let mut text = format!("#[derive(Schema)]\n{visibility}struct {name} {{\n");
        for member in &self.members {
            let Field { name: column, ty, nullable } = &member.column;
            let mut own = self.table.schema().iter().filter(|field| field.ty == Type::Null);
            if own.any(|field| field.name == *column) {
                text += "    // The file has no value here, so any type would do.\n";
            }
            text.extend(
                Row::alias(member).map(|name| format!("    #[snowq(rename = {name:?})]\n")),
            );
            let ty = ty.rust_name();
            needs.items.extend(["Date", "Timestamp"].into_iter().find(|item| *item == ty));
            let ty = if *nullable { format!("Option<{ty}>") } else { ty.to_owned() };
            text += &format!("    {visibility}{}: {ty},\n", names::ident(&member.name));
        }
        text + "}\n"
    }

    /// The type of the open file.
    pub fn source_type(&self) -> String {
        format!("{}<{}>", self.source().0, self.name)
    }

    /// The source for the file's format, and its feature.
    fn source(&self) -> (&'static str, Option<&'static str>) {
        match self.table.format() {
            FileFormat::Parquet => ("Parquet", Some("parquet")),
            FileFormat::Arrow => ("Ipc", Some("arrow")),
            FileFormat::Jsonl => ("Jsonl", Some("json")),
            _ => ("Csv", None),
        }
    }

    /// Statements of a function, the last of which has the open file between `head` and `tail`.
    pub fn opening(&self, head: &str, tail: &str, needs: &mut Needs) -> Result<String, Failure> {
        let (path, (source, feature)) = (self.table.path(), self.source());
        // The program will be run in its own crate's folder, and not in this one.
        let whole = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let path = if is_standard_input(path) { Some("/dev/stdin") } else { whole.to_str() };
        let refusal = || Failure::Usage("a program needs a path that is UTF-8".to_owned());
        let (path, row) = (format!("{:?}", path.ok_or_else(refusal)?), &self.name);
        needs.features.extend(feature.into_iter().chain(self.may_be_encoded().then_some("decode")));

        let options = self.table.csv().map(|file| self.options(file, needs)).unwrap_or_default();
        let mut lines = Vec::new();
        let (mut method, mut arguments) = ("open", vec![&*path]);
        if !options.is_empty() {
            needs.items.insert("CsvOptions");
            lines.extend(layout::broken(&format!("let options = CsvOptions::new(){options};")));
            method = "open_with";
            arguments.push("options");
        }
        needs.items.insert(source);
        lines.push(layout::call(
            &format!("{head}{source}::<{row}>::{method}"),
            &arguments,
            tail,
            1,
        ));
        Ok(lines.iter().map(|line| format!("    {line}\n")).collect())
    }

    /// The calls that set each option that is not the default.
    fn options(&self, file: &CsvFile, needs: &mut Needs) -> String {
        let (given, fixed) = (file.options(), file.fixed_options());
        let delimiter = given.delimiter.or(fixed.delimiter.filter(|&found| found != ','));
        let skipped = given.skip_rows.or(fixed.skip_rows.filter(|&found| found > 0));
        let mut calls = String::new();
        calls.extend(delimiter.map(|delimiter| format!(".delimiter({delimiter:?})")));
        calls.extend(skipped.map(|lines| format!(".skip_rows({lines})")));
        calls.extend(given.no_header.then_some(".no_header()"));
        calls.extend(given.encoding.iter().map(|label| format!(".encoding({label:?})")));
        calls.extend(given.nulls.iter().map(|marker| format!(".null({marker:?})")));
        for member in &self.members {
            if let Some(style) = given.styles.get(&member.column.name) {
                needs.items.insert("Style");
                calls += &format!(".style({:?}, Style::{style:?})", member.column.name);
            }
        }
        calls
    }

    /// Whether a file of text could be compressed, or other than UTF-8. A glob or a pipe could.
    fn may_be_encoded(&self) -> bool {
        let (path, mut start) = (self.table.path(), Vec::new());
        let is_read = path.is_file()
            && File::open(path).and_then(|file| file.take(4).read_to_end(&mut start)).is_ok();
        // Each mark of a compressor or of UTF-16 has a byte that text does not.
        let is_text = start.utf8_chunks().next().is_none_or(|chunk| {
            let is_cut = chunk.valid().len() + chunk.invalid().len() == start.len();
            is_cut && !chunk.valid().contains(|c: char| c.is_control() && !c.is_whitespace())
        });
        let has_label = self.table.csv().is_some_and(|file| file.options().encoding.is_some());
        self.table.is_text() && (has_label || !is_read || !is_text)
    }
}

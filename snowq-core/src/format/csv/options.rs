//! Sets the options of a CSV file, and tells a user how to set one.

use super::{CsvOptions, Style};

impl CsvOptions {
    /// The defaults: UTF-8, with the header and the delimiter found from the file.
    pub fn new() -> Self {
        CsvOptions::default()
    }

    /// Divides fields at this ASCII character.
    #[must_use]
    pub fn delimiter(self, delimiter: char) -> Self {
        CsvOptions { delimiter: Some(delimiter), ..self }
    }

    /// Takes `marker` as a null in every column, text included.
    #[must_use]
    pub fn null(mut self, marker: &str) -> Self {
        self.nulls.push(marker.to_owned());
        self
    }

    /// Takes the first row as data.
    #[must_use]
    pub fn no_header(self) -> Self {
        CsvOptions { no_header: true, ..self }
    }

    /// Passes over exactly this many lines, instead of any titles.
    #[must_use]
    pub fn skip_rows(self, lines: usize) -> Self {
        CsvOptions { skip_rows: Some(lines), ..self }
    }

    /// Decodes a file with no BOM by a label such as `windows-1252`. It needs the `decode` feature.
    #[must_use]
    pub fn encoding(self, label: &str) -> Self {
        CsvOptions { encoding: Some(label.to_owned()), ..self }
    }

    /// Reads the numbers or the dates of `column` in a style that its cells need not prove.
    #[must_use]
    pub fn style(mut self, column: &str, style: Style) -> Self {
        self.styles.insert(column.to_owned(), style);
        self
    }
}

/// Where a user sets [`CsvOptions`], which decides how a message names one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Interface {
    /// The methods of [`CsvOptions`].
    #[default]
    Methods,
    /// The flags of `snowq`.
    Flags,
    /// The options of a table in a stored plan.
    Plan,
}

impl Interface {
    /// The option whose field is `name`.
    pub(super) fn option(self, name: &str) -> String {
        match self {
            Interface::Methods => format!("`CsvOptions::{name}`"),
            Interface::Flags => format!("--{}", name.replace('_', "-")),
            Interface::Plan => format!("the table's option `{name}`"),
        }
    }

    /// What gives `column` a style.
    pub(super) fn style(self, column: &str, style: Style) -> String {
        match self {
            Interface::Methods => {
                format!("`CsvOptions::new().style({column:?}, Style::{style:?})`")
            }
            Interface::Flags => format!("--style '{column}:{}'", style.name()),
            Interface::Plan => {
                format!("the table's option `\"styles\": {{{column:?}: {:?}}}`", style.name())
            }
        }
    }
}

//! The one error type.

use std::ops::Range;
use std::path::PathBuf;
use std::{fmt, io};

use snowq_plan::Diagnostic;

/// The result of anything in SnowQ that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a query or a file could not be read, run or written.
///
/// `Debug` gives the same message as `Display`, since that is what a `main` that fails prints.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be opened, read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        source: io::Error,
    },
    /// A CSV file does not have the form or the values that its schema calls for.
    #[error(
        "{}, line {line}{}: {reason}{}",
        path.display(),
        column.as_ref().map(|name| format!(", column {name:?}")).unwrap_or_default(),
        if text.is_empty() { String::new() } else { format!(": `{text}`") }
    )]
    Csv {
        /// The file.
        path: PathBuf,
        /// The physical line, counted from 1.
        line: u64,
        /// The name of the column, or `#3` for a third column that has none.
        column: Option<String>,
        /// The offending text, shortened and with control characters escaped.
        text: String,
        /// What is wrong with it.
        reason: String,
    },
    /// A Parquet, Arrow or JSON Lines file is damaged, or lacks the columns or the values that its
    /// schema calls for.
    #[error(
        "{}{position}{}: {reason}",
        path.display(),
        column.as_ref().map(|name| format!(", column {name:?}")).unwrap_or_default()
    )]
    Data {
        /// The file.
        path: PathBuf,
        /// Where in it.
        position: Position,
        /// The name of the column.
        column: Option<String>,
        /// What is wrong.
        reason: String,
    },
    /// A query that was given at run time has a mistake in it.
    #[error("{place}{diagnostic}")]
    Query {
        /// What is wrong, and how to fix it.
        diagnostic: Diagnostic,
        /// Where it is.
        place: Place,
    },
    /// Data cannot be taken from Arrow, or given to it.
    #[cfg(feature = "arrow")]
    #[error("{0}")]
    Arrow(String),
    /// A value has no result, such as an integer that overflows.
    #[error("{0}")]
    Arithmetic(String),
    /// Columns do not fit the schema that they were given with.
    #[error("{0}")]
    Schema(String),
    /// An operator that cannot spill needs more memory than the context has left.
    #[error("{operator} needs more memory than the limit of {} allows, and cannot spill to disk", Size(*limit))]
    Memory {
        /// Its name, as a profile gives it. `Collect` is the table that holds a result.
        operator: &'static str,
        /// The limit, in bytes.
        limit: usize,
    },
    /// The query's [`CancelToken`](crate::CancelToken) was cancelled.
    #[error("the query was cancelled")]
    Cancelled,
    /// The query had not ended by its context's deadline.
    #[error("the query ran past its deadline")]
    DeadlineExceeded,
    /// The engine cannot run as it was set up.
    #[error("{0}")]
    Execution(String),
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Bytes, in the largest unit that shows them well.
struct Size(usize);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
        let shows =
            |&(bits, _): &(u32, &str)| self.0 >> bits >= 10 || self.0.trailing_zeros() >= bits;
        let (bits, unit) = units.into_iter().find(shows).unwrap_or((0, "bytes"));
        write!(f, "{} {unit}", self.0 >> bits)
    }
}

/// Where a fault is in a file. `Display` gives what follows the path in a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Position {
    /// In no one row.
    Whole,
    /// In this row, counted from 1.
    Row(u64),
    /// On this line, counted from 1.
    Line(u64),
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Position::Whole => Ok(()),
            Position::Row(row) => write!(f, ", row {row}"),
            Position::Line(line) => write!(f, ", line {line}"),
        }
    }
}

/// Where a mistake is in a query. `Display` gives the start of a message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// In a definition, whose maker knows what the diagnostic's location stands for.
    Definition,
    /// In the text of a query.
    Text {
        /// The offending bytes.
        bytes: Range<usize>,
        /// The line that they start on, counted from 1.
        line: usize,
        /// The character of that line that they start at, counted from 1.
        column: usize,
    },
    /// In a stored plan, at a JSON path such as `$.steps[0].filter`.
    Json(String),
}

impl Place {
    /// The place of these `bytes` of `text`.
    pub fn in_text(text: &str, bytes: Range<usize>) -> Place {
        let lines = text.get(..bytes.start).unwrap_or_default().rsplit('\n');
        let column = lines.clone().next().map_or(0, |line| line.chars().count()) + 1;
        Place::Text { bytes, line: lines.count(), column }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::Definition => Ok(()),
            Place::Text { line, column, .. } => write!(f, "line {line}, column {column}: "),
            Place::Json(path) => write!(f, "{path}: "),
        }
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Error::Query { diagnostic, place: Place::Definition }
    }
}

impl Error {
    /// Gives a mistake in a definition the place that its location stands for.
    #[must_use]
    pub fn placed(self, place_of: impl FnOnce(snowq_plan::Location) -> Place) -> Error {
        match self {
            Error::Query { diagnostic, place: Place::Definition } => {
                Error::Query { place: place_of(diagnostic.location), diagnostic }
            }
            other => other,
        }
    }
}

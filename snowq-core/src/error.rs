//! The one error type.

use std::io;
use std::path::PathBuf;

/// The result of anything in SnowQ that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a query or a file could not be read, run or written.
#[derive(Debug, thiserror::Error)]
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
    /// A value has no result, such as an integer that overflows.
    #[error("{0}")]
    Arithmetic(String),
    /// Columns do not fit the schema that they were given with.
    #[error("{0}")]
    Schema(String),
    /// The engine cannot run as it was set up.
    #[error("{0}")]
    Execution(String),
}

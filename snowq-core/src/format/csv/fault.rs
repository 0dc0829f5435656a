//! Turns a place in the text into an error that a user can act on.

use std::ops::Range;
use std::path::Path;

use super::split::Block;
use crate::Error;

/// The most characters of a file that an error quotes.
const SHOWN_CHARS: usize = 60;

/// Something wrong in a [`Block`].
#[derive(Clone, Debug)]
pub(super) struct Fault {
    /// The offending bytes.
    pub span: Range<usize>,
    /// The place of their field in its row.
    pub field: Option<usize>,
    pub reason: String,
}

impl Fault {
    /// The error for this fault of `block`, in a file whose columns have these `names`.
    pub fn into_error(self, path: &Path, names: &[String], block: &Block) -> Error {
        let name = |field: usize| match names.get(field) {
            Some(name) if !name.is_empty() => name.clone(),
            _ => format!("#{}", field + 1),
        };
        Error::Csv {
            path: path.to_owned(),
            line: block.line_at(self.span.start),
            column: self.field.map(name),
            text: excerpt(&block.bytes[self.span]),
            reason: self.reason,
        }
    }
}

/// The start of `bytes`, fit to print: control characters and invalid bytes are escaped.
pub(crate) fn excerpt(bytes: &[u8]) -> String {
    let bytes = &bytes[..bytes.len().min(4 * (SHOWN_CHARS + 1))];
    let mut pieces = bytes.utf8_chunks().flat_map(|chunk| {
        let valid = chunk.valid().split_inclusive(|_| true).map(crate::format::escape);
        valid.chain(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")))
    });
    let shown: String = pieces.by_ref().take(SHOWN_CHARS).collect();
    if pieces.next().is_some() { shown + "…" } else { shown }
}

//! Turns rows into text on every thread, for any format that has a line for each row.
//!
//! `rounds` shares the rows among the threads. `tile` spells a few rows column by column, in a
//! tight loop for each, and then joins the cells. `digits` spells one number or time.

mod digits;
mod page;
mod rounds;
mod tile;

pub(super) use page::Page;
#[cfg(any(feature = "arrow", feature = "parquet"))]
pub(super) use rounds::lock;
pub(super) use rounds::{Incoming, format_in_order};

/// How a format spells a row.
pub(super) trait Syntax: Sync {
    /// A null cell.
    const NULL: &str;
    /// Whether all but Bools and finite numbers have quotes. Otherwise only text has, if it is
    /// empty or has a special byte.
    const QUOTES_WORDS: bool;

    /// What comes before the cell of this column.
    fn before(&self, column: usize) -> &[u8];

    /// What comes after the last cell.
    fn end(&self) -> &[u8];

    /// Whether text with this byte has to be written by [`quote`](Self::quote). A space is never
    /// special. With no branches here, many bytes are tested at once.
    fn is_special(&self, byte: u8) -> bool;

    /// Appends `text` in quotes, with any escapes.
    fn quote(text: &str, out: &mut Page);
}

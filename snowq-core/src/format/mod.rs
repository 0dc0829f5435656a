//! Files and text: how tables are read, written and shown.

#[cfg(feature = "arrow")]
pub mod arrow;
mod cell_text;
pub mod csv;
mod display;
mod glob;
#[cfg(feature = "json")]
pub mod json;
mod output;
mod text;
mod writer;

pub use display::{escape, preview};
pub(crate) use glob::matching_files;
pub use output::{blame, replace_file};
pub use text::{Text, write};

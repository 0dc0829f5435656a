//! Files and text: how tables are read, written and shown.

#[cfg(feature = "arrow")]
pub mod arrow;
mod cell_text;
pub mod csv;
mod display;
#[cfg(feature = "json")]
pub mod json;
mod output;
mod rows;
mod text;

pub use display::{escape, preview};
pub use output::{blame, replace_file};
pub use text::{Text, write};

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

pub use display::escape;
pub use output::replace_file;

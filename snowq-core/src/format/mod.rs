//! Files and text: how tables are read, written and shown.

mod cell_text;
pub mod csv;
mod display;
mod output;

pub use display::escape;
pub use output::replace_file;

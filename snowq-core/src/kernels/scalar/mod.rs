//! The meaning of each scalar function. `snowq_plan::signature` lists their types.
//!
//! Each is called for every row, null ones too, so none may panic on any value.

#![expect(
    missing_docs,
    reason = "each function is documented by its line in the language reference"
)]

mod compare;
mod like;
mod logic;
mod math;
mod numbers;
mod parse;
mod text;
mod time;

pub use compare::*;
pub use like::{CheckedLike, Like};
pub use logic::*;
pub use math::*;
pub use numbers::*;
pub use parse::*;
pub use text::*;
pub use time::*;

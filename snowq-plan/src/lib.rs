//! The query language.

pub mod check;
pub mod definition;
mod diagnostic;
mod expr;
#[cfg(feature = "parse")]
pub mod parse;
mod plan;
pub mod signature;
pub mod time;
mod types;

pub use diagnostic::{Diagnostic, Location};
pub use expr::{Expr, ExprKind};
pub use plan::{Aggregate, AggregateFunction, Node, Plan, encoding};
pub use signature::{Function, Signature};
pub use types::{Field, Schema, Type, Value};

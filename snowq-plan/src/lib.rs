//! The query language.

mod expr;
mod plan;
pub mod signature;
pub mod time;
mod types;

pub use expr::{Expr, ExprKind};
pub use plan::{Aggregate, AggregateFunction, Node, Plan, encoding};
pub use signature::{Function, Signature};
pub use types::{Field, Schema, Type, Value};

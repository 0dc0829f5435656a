//! The query language.

mod aggregate;
pub mod build;
pub mod calendar;
pub mod check;
pub mod definition;
mod diagnostic;
mod explain;
mod expr;
pub mod field_name;
mod folding;
pub mod fuse;
pub mod host;
#[cfg(feature = "json")]
pub mod json;
mod options;
#[cfg(feature = "parse")]
pub mod parse;
mod plan;
mod rewrite;
mod show;
pub mod signature;
pub mod template;
pub mod time;
mod types;
mod usage;
pub mod window;

pub use aggregate::{Aggregate, AggregateFunction};
pub use diagnostic::{Diagnostic, Location};
pub use expr::{Expr, ExprKind};
pub use options::{Options, Setting};
pub use plan::{JoinKind, Node, Plan, SortKey, encoding};
pub use rewrite::{inline_single_uses, rewrite};
pub use signature::{Function, Signature};
pub use types::{Field, Schema, Type, Value};
pub use usage::Usage;

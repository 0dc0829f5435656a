//! Evaluates expressions over batches, by binding them to kernels.

mod binder;
mod bounds;
mod failure;
mod guard;
pub(crate) mod interval;
mod list;
mod members;
mod predicate;
mod program;
mod sieve;
mod spares;
mod stored_test;
#[cfg(feature = "parquet")]
mod summary;

pub(crate) use binder::{Binder, Form, constant_value};
pub use list::List;
pub(crate) use members::Members;
pub use members::Restriction;
pub(crate) use predicate::Predicate;
pub(crate) use program::{Failure, Program};
pub(crate) use sieve::Sieve;
pub(crate) use stored_test::StoredTest;
#[cfg(feature = "parquet")]
pub(crate) use summary::{Summary, may_pass};

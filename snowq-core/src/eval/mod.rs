//! Evaluates expressions over batches, by binding them to kernels.

mod binder;
mod failure;
pub(crate) mod interval;
mod program;

pub(crate) use binder::{Binder, Form, constant_value};
pub(crate) use program::{Failure, Program};

//! Tables and queries to and from Apache Arrow, by copying.
//!
//! The functions here convert arrow-rs's record batches. [`ffi`] carries those across the C Data
//! Interface and the C Stream Interface.

mod convert;
mod dictionary;
mod export;
pub mod ffi;
mod import;
mod ipc;
mod scan;

pub(super) use export::write_file;
pub use export::{RecordBatches, to_record_batch, to_schema};
pub(crate) use import::by_name;
pub use import::{from_record_batch, from_record_batches, from_schema};
pub(super) use ipc::IpcFile;
pub use {arrow_array, arrow_schema};

use crate::Error;

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        match error {
            arrow_schema::ArrowError::ExternalError(cause) => match cause.downcast() {
                Ok(own) => *own,
                Err(cause) => Error::Arrow(format!("External error: {cause}")),
            },
            other => Error::Arrow(other.to_string()),
        }
    }
}

fn in_column(name: &str, fault: impl std::fmt::Display) -> Error {
    Error::Arrow(format!("column {name:?}: {fault}"))
}

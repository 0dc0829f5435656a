//! SnowQ's runtime.

mod batches;
pub mod data;
mod error;
mod eval;
pub mod exec;
pub mod format;
mod hash;
pub mod kernels;
mod keys;
mod operators;
mod query;
pub mod registry;
pub mod simd;
mod source;
mod spill;
mod stop;
#[cfg(feature = "json")]
pub mod stored;
pub mod typed;

pub use batches::Batches;
pub use error::{Error, Place, Position, Result};
#[doc(hidden)]
pub use eval::List;
pub use query::{DynQuery, DynSource};
pub use source::Scannable;
pub use stop::CancelToken;

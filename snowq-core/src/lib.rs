//! SnowQ's runtime.

pub mod data;
mod error;
pub mod exec;
pub mod kernels;
pub mod simd;
mod source;

pub use error::{Error, Result};
pub use source::Scannable;

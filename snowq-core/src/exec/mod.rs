//! How operators are run: the context, the operator interface, threads and the profiler.

mod collect;
mod context;
mod operator;
mod pipeline;
mod profile;
mod progress;
mod source;
mod stream;

pub use collect::collect;
pub use context::ExecutionContext;
pub use operator::{BoxedOperator, Extent, Operator};
pub use pipeline::{Pipeline, Task};
pub use profile::{OperatorProfile, Profile, Slot, Timer};
pub use progress::Progress;
pub use source::{MorselReader, SourceOperator};
pub(crate) use stream::{StreamOperator, Transform};

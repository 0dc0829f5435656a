//! How operators are run: the context, the operator interface, threads and the profiler.

mod collect;
mod context;
mod deferred;
mod fork_join;
mod memory;
mod operator;
mod pipeline;
mod profile;
mod progress;
mod read_ahead;
mod run;
mod sample;
mod source;
mod stream;
#[cfg_attr(not(feature = "tracing"), path = "no_trace.rs")]
mod trace;

pub use collect::collect;
pub(crate) use collect::{Cost, Gather, Piece, contiguous};
pub use context::ExecutionContext;
pub(crate) use deferred::Deferred;
pub use memory::Reservation;
pub use operator::{BoxedOperator, Extent, Operator};
pub use pipeline::{Pipeline, Share, Task};
pub use profile::{OperatorProfile, Profile, Slot, Timer};
pub use progress::Progress;
pub(crate) use read_ahead::ReadAhead;
pub(crate) use run::Run;
pub(crate) use sample::Sample;
pub use source::{MorselReader, RowFilter, SourceOperator};
pub(crate) use stream::{StreamOperator, Transform};

pub use crate::eval::Restriction;

//! The loops that touch values, and the one definition of each operation that they apply.
//!
//! [`scalar`] and [`fold`] say what operations mean. `#[query]` inlines them into fused kernels, and
//! [`matrix`] holds each alone, for plans that arrive at run time.

pub mod fold;
mod lane;
mod operands;
mod pattern;
pub(crate) mod prepared;
pub mod scalar;
mod states;
pub mod user;

pub use fold::FoldKernel;
pub use lane::{Fault, Lane};
pub use operands::{
    Marking, Operand, Operands, Output, Written, compute, compute_apart, compute_once,
};
pub use pattern::{Pattern, match_pattern};
pub use scalar::{from_order_key, order_key};
pub use states::{States, fold_rows};

use snowq_plan::encoding;
use snowq_plan::fuse::Shape;

use crate::data::Array;
pub use crate::simd::vectorize;

/// Overwrites an array with a value for each row of the operands, and says whether a row failed.
pub type Kernel = fn(&Operands<'_>, &mut Array) -> bool;

/// Folds each row of the operands into the state of its group.
pub type FoldsKernel = fn(&mut States, &[u32], &Operands<'_>);

/// A kernel that `#[query]` emitted.
#[derive(Clone, Copy, Debug)]
pub enum FusedKernel {
    /// For [`Shape::Expr`].
    Expr(Kernel),
    /// For [`Shape::Folds`].
    Folds(FoldsKernel),
}

/// A fused kernel and the work that it does.
#[derive(Clone, Copy, Debug)]
pub struct Fused {
    /// The encoded [`Shape`].
    pub shape: &'static [u8],
    /// The kernel.
    pub kernel: FusedKernel,
}

/// The fused kernels of one query. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct FusedKernels(std::sync::Arc<[Fused]>);

impl FusedKernels {
    /// These kernels and `more`.
    pub fn with(&self, more: &[Fused]) -> Self {
        FusedKernels(self.0.iter().chain(more).copied().collect())
    }

    /// The kernel for `shape`, if the query has one.
    pub fn find(&self, shape: &Shape) -> Option<FusedKernel> {
        find(&self.0, shape)
    }
}

fn find(kernels: &[Fused], shape: &Shape) -> Option<FusedKernel> {
    let shape = encoding::encode(shape);
    kernels.iter().find(|fused| fused.shape == shape).map(|fused| fused.kernel)
}

impl std::ops::Deref for FusedKernels {
    type Target = [Fused];

    fn deref(&self) -> &[Fused] {
        &self.0
    }
}

/// A kernel for each operation and type.
pub mod matrix {
    use snowq_plan::fuse::FoldKind;
    use snowq_plan::{Function, Type};

    use crate::kernels as k;

    snowq_macros::kernel_matrix!();
}

//! Turns definitions into operators.

use std::sync::{Arc, LazyLock};

use snowq_plan::Plan;

use crate::exec::{BoxedOperator, ExecutionContext};
use crate::kernels::FusedKernels;
use crate::{Error, Result, Scannable, operators};

/// What a creator may need besides its definition and its inputs.
pub struct BuildContext<'a> {
    /// The context that the operator will run under.
    pub execution: &'a ExecutionContext,
    pub(crate) sources: &'a [Arc<dyn Scannable>],
    pub(crate) kernels: &'a FusedKernels,
}

/// Makes an operator from its definition and the operators of its inputs.
pub(crate) type Creator = fn(&BuildContext<'_>, &Plan, Vec<BoxedOperator>) -> Result<BoxedOperator>;

/// The creator of each kind of operator.
#[derive(Clone)]
pub struct Registry {
    creators: Vec<(&'static str, Creator)>,
}

impl Registry {
    /// The registry of SnowQ's own operators.
    pub fn standard() -> &'static Registry {
        static STANDARD: LazyLock<Registry> =
            LazyLock::new(|| Registry { creators: operators::CREATORS.to_vec() });
        &STANDARD
    }

    /// The operators of `plan`, not yet open.
    pub fn build(&self, context: &BuildContext<'_>, plan: &Plan) -> Result<BoxedOperator> {
        let kind = plan.node.kind();
        let Some((_, create)) = self.creators.iter().find(|(name, _)| *name == kind) else {
            return Err(Error::Execution(format!("no operator is registered as {kind:?}")));
        };
        let inputs = plan.inputs.iter().map(|input| self.build(context, input));
        create(context, plan, inputs.collect::<Result<_>>()?)
    }
}

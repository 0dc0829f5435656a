//! Turns definitions into operators.

use std::sync::{Arc, LazyLock};

use snowq_plan::{Options, Plan, Schema, check, definition};

use crate::exec::{BoxedOperator, ExecutionContext};
use crate::kernels::FusedKernels;
use crate::{DynQuery, DynSource, Error, Result, Scannable, operators};

/// What a creator may need besides its definition and its inputs.
pub struct BuildContext<'a> {
    /// The context that the operator will run under.
    pub execution: &'a ExecutionContext,
    pub(crate) sources: &'a [Arc<dyn Scannable>],
    pub(crate) extensions: &'a [Arc<dyn Extension>],
    pub(crate) kernels: &'a FusedKernels,
}

/// Makes an operator from its definition and the operators of its inputs.
pub(crate) type Creator = fn(&BuildContext<'_>, &Plan, Vec<BoxedOperator>) -> Result<BoxedOperator>;

/// The creator of a user's own operator, which a JSON or hand-built plan can have as a step.
///
/// The operator gets every column of its input, and one thread pulls its batches, in order. A batch
/// that does not fit the schema or the batch size is an error.
pub trait Extension: Send + Sync {
    /// The name by which a plan asks for it.
    fn name(&self) -> &str;

    /// The columns that it gives for this input, or why it cannot take the input or the options.
    fn schema(&self, options: &Options, input: &Schema) -> Result<Schema, String>;

    /// The operator, not yet open, for options and an input that `schema` has accepted.
    fn create(
        &self,
        context: &BuildContext<'_>,
        options: &Options,
        input: BoxedOperator,
    ) -> Result<BoxedOperator>;
}

/// An extension as the checker sees it.
pub(crate) struct Declared<'a>(pub &'a dyn Extension);

impl check::Extension for Declared<'_> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema(&self, options: &Options, input: &Schema) -> Result<Schema, String> {
        self.0.schema(options, input)
    }
}

/// The creator of each kind of operator.
#[derive(Clone)]
pub struct Registry {
    creators: Vec<(&'static str, Creator)>,
    pub(crate) extensions: Vec<Arc<dyn Extension>>,
}

impl Registry {
    /// The registry of SnowQ's own operators.
    pub fn standard() -> &'static Registry {
        static STANDARD: LazyLock<Registry> = LazyLock::new(|| Registry {
            creators: operators::CREATORS.to_vec(),
            extensions: Vec::new(),
        });
        &STANDARD
    }

    /// A registry of these operators and `extension`, which hides any other of its name.
    #[must_use]
    pub fn with(&self, extension: impl Extension + 'static) -> Registry {
        let mut registry = self.clone();
        registry.extensions.push(Arc::new(extension));
        registry
    }

    /// As [`DynQuery::new`], for a query that may use this registry's extensions.
    pub fn query(
        &self,
        query: &definition::Query,
        tables: impl IntoIterator<Item = (impl Into<String>, DynSource)>,
    ) -> Result<DynQuery> {
        DynQuery::checked(self, query, tables).map(DynQuery::rewritten)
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

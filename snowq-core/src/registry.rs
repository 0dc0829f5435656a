//! Turns definitions into operators.

use std::sync::{Arc, LazyLock};

use snowq_plan::{Node, Options, Plan, Schema, check, definition};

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
    pub(crate) shared: operators::SharedChains,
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

    /// `rest`, with the values of a scalar sub-query in it. Running that first lets kernels and
    /// scans treat them as the constants that they are.
    fn with_scalars(
        &self,
        context: &BuildContext<'_>,
        first: usize,
        row: &Plan,
        mut rest: Plan,
    ) -> Result<Plan> {
        let table =
            crate::exec::collect(context.execution, &mut *self.build(context, row)?, false)?;
        let values = table.rows().next().unwrap_or_default();
        rest.edit_parameters(|position, value| {
            if let Some(found) = position.checked_sub(first).and_then(|column| values.get(column)) {
                value.clone_from(found);
            }
        });
        Ok(rest)
    }

    /// The operators of `plan`, not yet open.
    pub fn build(&self, context: &BuildContext<'_>, plan: &Plan) -> Result<BoxedOperator> {
        if let (Node::Scalars { first }, [row, rest]) = (&plan.node, &plan.inputs[..]) {
            return self.build(context, &self.with_scalars(context, *first, row, rest.clone())?);
        }
        let kind = plan.node.kind();
        let Some((_, create)) = self.creators.iter().find(|(name, _)| *name == kind) else {
            return Err(Error::Execution(format!("no operator is registered as {kind:?}")));
        };
        let inputs = plan.inputs.iter().map(|input| self.build(context, input));
        create(context, plan, inputs.collect::<Result<_>>()?)
    }
}

//! A query whose schema is known at run time.

use std::sync::Arc;

use snowq_plan::{Expr, ExprKind, Node, Plan, Schema, Value, encoding, rewrite};

use crate::data::DynTable;
use crate::exec::{self, BoxedOperator, ExecutionContext};
use crate::kernels::{Fused, FusedKernels};
use crate::registry::{BuildContext, Registry};
use crate::{Result, Scannable};

/// What a query can read.
#[derive(Clone)]
pub enum DynSource {
    /// A table or a file.
    Scannable(Arc<dyn Scannable>),
    /// Another query, whose plan becomes part of this one's.
    Query(DynQuery),
}

impl From<DynTable> for DynSource {
    fn from(table: DynTable) -> Self {
        DynSource::Scannable(Arc::new(table))
    }
}

impl From<DynQuery> for DynSource {
    fn from(query: DynQuery) -> Self {
        DynSource::Query(query)
    }
}

/// A checked plan with its sources, ready to run any number of times.
#[derive(Clone)]
pub struct DynQuery {
    plan: Plan,
    sources: Vec<Arc<dyn Scannable>>,
    kernels: FusedKernels,
}

impl DynQuery {
    /// The query that `#[query]` encoded, with the arguments of one call.
    #[doc(hidden)]
    pub fn compiled(
        plan: &'static [u8],
        kernels: &'static [Fused],
        sources: Vec<DynSource>,
        parameters: Vec<Value>,
    ) -> DynQuery {
        let mut plan: Plan = encoding::decode(plan).expect("a plan from this version's macro");
        let mut fill = |leaf: &mut Expr| {
            if let ExprKind::Parameter(position, value) = &mut leaf.kind {
                *value = parameters[*position].clone();
            }
        };
        plan.edit(&mut |plan| {
            plan.node.expressions_mut().into_iter().for_each(|e| e.edit_leaves(&mut fill))
        });
        let has_subqueries = sources.iter().any(|source| matches!(source, DynSource::Query(_)));
        let query = DynQuery::link(plan, FusedKernels::default().with(kernels), sources);
        if has_subqueries { DynQuery { plan: rewrite(query.plan), ..query } } else { query }
    }

    /// Points each scan at a table or a file, or replaces it with the plan of the query that it reads.
    fn link(mut plan: Plan, mut kernels: FusedKernels, given: Vec<DynSource>) -> DynQuery {
        let mut sources = Vec::new();
        let mut firsts = Vec::new();
        for source in &given {
            firsts.push(sources.len());
            match source {
                DynSource::Scannable(scannable) => sources.push(Arc::clone(scannable)),
                DynSource::Query(query) => {
                    sources.extend(query.sources.iter().cloned());
                    kernels = kernels.with(&query.kernels);
                }
            }
        }
        plan.edit(&mut |plan| {
            let Node::Scan { source, columns, .. } = &mut plan.node else { return };
            let first = firsts[*source];
            let DynSource::Query(query) = &given[*source] else { return *source = first };
            let mut input = query.plan.clone();
            input.edit(&mut |plan| {
                if let Node::Scan { source, .. } = &mut plan.node {
                    *source += first;
                }
            });
            let columns = columns.iter().map(|&at| Expr::column(at, &input.schema[at])).collect();
            (plan.node, plan.inputs) = (Node::Project { columns }, vec![input]);
        });
        DynQuery { plan, sources, kernels }
    }

    /// The columns of the result.
    pub fn schema(&self) -> &Schema {
        &self.plan.schema
    }

    /// The tree of operators, drawn.
    pub fn explain(&self) -> String {
        self.plan.to_string()
    }

    /// The same query on the matrix alone, to test fused kernels and to measure what they buy.
    #[must_use]
    pub fn without_fusion(&self) -> DynQuery {
        DynQuery { kernels: FusedKernels::default(), ..self.clone() }
    }

    /// The query's operators, not yet open.
    pub fn build(&self, ctx: &ExecutionContext) -> Result<BoxedOperator> {
        let context =
            BuildContext { execution: ctx, sources: &self.sources, kernels: &self.kernels };
        Registry::standard().build(&context, &self.plan)
    }

    /// Runs the query.
    pub fn collect(&self, ctx: &ExecutionContext) -> Result<DynTable> {
        exec::collect(ctx, &mut *self.build(ctx)?, false)
    }
}

impl std::fmt::Debug for DynQuery {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(&self.plan, f)
    }
}

//! A query whose schema is known at run time.

use std::sync::Arc;

use snowq_plan::host::Given;
use snowq_plan::{Expr, Node, Plan, Schema, Value, check, definition, encoding, rewrite};

use crate::data::DynTable;
use crate::exec::{self, BoxedOperator, ExecutionContext, Run};
use crate::kernels::{Fused, FusedKernels};
use crate::registry::{BuildContext, Declared, Registry};
use crate::{Batches, Error, Result, Scannable};

/// What a query can read.
#[derive(Clone)]
pub enum DynSource {
    /// A table or a file.
    Scannable(Arc<dyn Scannable>),
    /// Another query, whose plan becomes part of this one's.
    Query(Box<DynQuery>),
}

impl DynSource {
    /// All the columns.
    pub fn schema(&self) -> &Schema {
        match self {
            DynSource::Scannable(scannable) => scannable.schema(),
            DynSource::Query(query) => query.schema(),
        }
    }
}

impl From<crate::format::csv::CsvFile> for DynSource {
    fn from(file: crate::format::csv::CsvFile) -> Self {
        DynSource::Scannable(Arc::new(file))
    }
}

impl From<crate::format::DataFile> for DynSource {
    fn from(file: crate::format::DataFile) -> Self {
        DynSource::Scannable(Arc::new(file))
    }
}

impl From<DynTable> for DynSource {
    fn from(table: DynTable) -> Self {
        DynSource::Scannable(Arc::new(table))
    }
}

impl From<DynQuery> for DynSource {
    fn from(query: DynQuery) -> Self {
        DynSource::Query(Box::new(query))
    }
}

/// A checked plan with its sources, ready to run any number of times.
#[derive(Clone)]
pub struct DynQuery {
    plan: Plan,
    sources: Vec<Arc<dyn Scannable>>,
    kernels: FusedKernels,
    registry: Registry,
}

impl DynQuery {
    /// Checks `query` against `tables`, each of which has a name, and rewrites it to do less work.
    pub fn new(
        query: &definition::Query,
        tables: impl IntoIterator<Item = (impl Into<String>, DynSource)>,
    ) -> Result<DynQuery> {
        Registry::standard().query(query, tables)
    }

    /// As [`new`](Self::new) with no rewrites, to test that they change no result.
    pub fn without_rewrites(
        query: &definition::Query,
        tables: impl IntoIterator<Item = (impl Into<String>, DynSource)>,
    ) -> Result<DynQuery> {
        DynQuery::checked(Registry::standard(), query, tables)
    }

    /// As [`new`](Self::new), for the text of a query.
    #[cfg(feature = "text")]
    pub fn parse(
        text: &str,
        tables: impl IntoIterator<Item = (impl Into<String>, DynSource)>,
    ) -> Result<DynQuery> {
        let tables: Vec<(String, _)> =
            tables.into_iter().map(|(name, t)| (name.into(), t)).collect();
        let names = Vec::from_iter(tables.iter().map(|(name, _)| name.as_str()));
        let parsed = snowq_plan::parse::text(text, &names);
        let query = parsed.query.as_ref().map_err(|mistake| Error::from(mistake.clone()));
        query
            .and_then(|query| DynQuery::new(query, tables))
            .map_err(|error| error.placed(|at| crate::Place::in_text(text, parsed.range(at))))
    }

    pub(crate) fn checked(
        registry: &Registry,
        query: &definition::Query,
        given: impl IntoIterator<Item = (impl Into<String>, DynSource)>,
    ) -> Result<DynQuery> {
        let (mut tables, mut sources) = (Vec::<check::Table>::new(), Vec::new());
        for (name, source) in given {
            let table = check::Table::new(name, source.schema().clone());
            if tables.iter().any(|other| other.name == table.name) {
                return Err(Error::Schema(format!("two tables are named {:?}", table.name)));
            }
            tables.push(table);
            sources.push(source);
        }
        let declared = Vec::from_iter(registry.extensions.iter().map(|e| Declared(&**e)));
        let extensions = Vec::from_iter(declared.iter().map(|e| e as &dyn check::Extension));
        let plan = check::check_extended(query, &tables, &[], &extensions)?.plan;
        Ok(DynQuery::link(plan, FusedKernels::default(), registry.clone(), sources))
    }

    pub(crate) fn rewritten(self) -> DynQuery {
        DynQuery { plan: rewrite(self.plan), ..self }
    }

    /// The query that `#[query]` encoded, with the arguments of one call.
    #[doc(hidden)]
    pub fn compiled(
        plan: &'static [u8],
        kernels: &'static [Fused],
        sources: Vec<DynSource>,
        parameters: Vec<Value>,
        given: &[Option<Given>],
    ) -> DynQuery {
        let mut plan: Plan = encoding::decode(plan).expect("a plan from this version's macro");
        plan.edit_parameters(|position, value| {
            if let Some(given) = parameters.get(*position) {
                value.clone_from(given);
            }
        });
        plan.give(given);
        let has_subqueries = sources.iter().any(|source| matches!(source, DynSource::Query(_)));
        let kernels = FusedKernels::default().with(kernels);
        let query = DynQuery::link(plan, kernels, Registry::standard().clone(), sources);
        if has_subqueries { query.rewritten() } else { query }
    }

    /// Points each scan at a table or a file, or replaces it with the plan of the query that it reads.
    fn link(
        mut plan: Plan,
        mut kernels: FusedKernels,
        mut registry: Registry,
        given: Vec<DynSource>,
    ) -> DynQuery {
        let mut sources = Vec::new();
        let mut firsts = Vec::new();
        for source in &given {
            firsts.push((sources.len(), registry.extensions.len()));
            match source {
                DynSource::Scannable(scannable) => sources.push(Arc::clone(scannable)),
                DynSource::Query(query) => {
                    sources.extend(query.sources.iter().cloned());
                    registry.extensions.extend(query.registry.extensions.iter().cloned());
                    kernels = kernels.with(&query.kernels);
                }
            }
        }
        // The ids and positions of a spliced plan move past all those that are in use.
        let has_queries = given.iter().any(|source| matches!(source, DynSource::Query(_)));
        let mut unused = if has_queries { plan.number_limit() } else { 0 };
        plan.edit(&mut |plan| {
            let Node::Scan { source, columns, .. } = &mut plan.node else { return };
            let (first, first_extension) = firsts[*source];
            let DynSource::Query(query) = &given[*source] else { return *source = first };
            let mut input = query.plan.clone();
            let shift = unused;
            unused += input.number_limit();
            input.edit_parameters(|position, _| *position += shift);
            input.edit(&mut |plan| match &mut plan.node {
                Node::Scan { source, .. } => *source += first,
                Node::Extension { index, .. } => *index += first_extension,
                Node::Shared { id: number, .. } | Node::Scalars { first: number } => {
                    *number += shift
                }
                _ => {}
            });
            let columns = columns.iter().map(|&at| Expr::column(at, &input.schema[at])).collect();
            (plan.node, plan.inputs) = (Node::Project { columns }, vec![input]);
        });
        DynQuery { plan, sources, kernels, registry }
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
        let context = BuildContext {
            execution: ctx,
            sources: &self.sources,
            extensions: &self.registry.extensions,
            kernels: &self.kernels,
            shared: Default::default(),
        };
        self.registry.build(&context, &self.plan)
    }

    /// Starts the query, whose batches are then computed as they are asked for.
    pub fn batches(&self, ctx: &ExecutionContext) -> Result<Batches> {
        Batches::open(ctx, |ctx| self.build(ctx))
    }

    /// Runs the query.
    pub fn collect(&self, ctx: &ExecutionContext) -> Result<DynTable> {
        Run::table(ctx, |ctx| exec::collect(ctx, &mut *self.build(ctx)?, false))
            .map(DynTable::trimmed)
    }
}

impl std::fmt::Debug for DynQuery {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(&self.plan, f)
    }
}

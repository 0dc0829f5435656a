//! Chooses columns and computes new ones.

use snowq_plan::{Expr, Node, Plan};

use crate::Result;
use crate::data::{Batch, Facts};
use crate::eval::{Binder, Program, Restriction};
use crate::exec::{BoxedOperator, ExecutionContext, Extent, Operator, StreamOperator, Transform};
use crate::kernels::FusedKernels;
use crate::registry::BuildContext;

pub(super) fn create(
    context: &BuildContext<'_>,
    plan: &Plan,
    inputs: Vec<BoxedOperator>,
) -> Result<BoxedOperator> {
    let Node::Project { columns } = &plan.node else { return Err(super::misfit(plan)) };
    let [input] = super::exactly(plan, inputs)?;
    let mut computed = Vec::new();
    let reads = columns.iter().enumerate().filter_map(|(at, expr)| Some((expr.as_column()?, at)));
    let last_reads = std::collections::BTreeMap::from_iter(reads);
    let origin = |(at, expr): (usize, &Expr)| match expr.as_column() {
        Some(column) if at < last_reads[&column] => Origin::Copied(column),
        Some(column) => Origin::Moved(column),
        None => {
            computed.push(expr.clone());
            Origin::Computed(computed.len() - 1)
        }
    };
    let origins = columns.iter().enumerate().map(origin).collect();
    let kernels = context.kernels.clone();
    let project = Project { origins, computed, kernels, program: None, input: Batch::default() };
    Ok(StreamOperator::boxed(input, project, plan.schema.clone()))
}

/// Where an output column comes from.
#[derive(Clone, Copy)]
enum Origin {
    /// This input column, which no later output needs.
    Moved(usize),
    /// This input column, which a later output needs too.
    Copied(usize),
    /// This output of the program.
    Computed(usize),
}

#[derive(Clone)]
struct Project {
    origins: Vec<Origin>,
    computed: Vec<Expr>,
    kernels: FusedKernels,
    /// Absent when columns are only chosen, which keeps the input's selection.
    program: Option<Program>,
    input: Batch,
}

impl Transform for Project {
    const NAME: &'static str = "Project";
    const KEEPS_EVERY_ROW: bool = true;

    fn bind(&mut self, _: &ExecutionContext, input: &mut dyn Operator, extent: Extent) -> Extent {
        let binder = Binder::new(input, extent, &self.kernels);
        self.program = (!self.computed.is_empty()).then(|| binder.bind(&self.computed));
        extent
    }

    fn passes(&self, column: usize) -> Option<usize> {
        match self.origins[column] {
            Origin::Moved(column) | Origin::Copied(column) => Some(column),
            Origin::Computed(_) => None,
        }
    }

    fn restrict(&mut self, restriction: Restriction) -> Option<Restriction> {
        Some(Restriction { column: self.passes(restriction.column)?, ..restriction })
    }

    fn facts(&self, input: &dyn Operator, column: usize) -> Facts {
        match (self.origins[column], &self.program) {
            (Origin::Computed(output), Some(program)) => program.facts(output).clone(),
            (Origin::Computed(_), None) => unreachable!("facts are asked for after binding"),
            (Origin::Moved(column) | Origin::Copied(column), _) => input.facts(column),
        }
    }

    fn input_batch(&mut self) -> Option<&mut Batch> {
        Some(&mut self.input)
    }

    fn apply(&mut self, batch: &mut Batch) -> Result<()> {
        let Project { origins, program, input, .. } = self;
        let mut outcome = Ok(());
        let mut packs = false;
        if let Some(program) = program {
            // A fault may be in a row that is not selected, so then only those are computed.
            let is_nearly_all = input.selection().nearly_all(input.physical_len()).is_some();
            if !is_nearly_all || input.unselected(|all| program.compute(all)) {
                outcome = program.run(input);
                // Computed columns are dense, so those beside them are packed to match.
                packs = input.rows().is_some();
            }
        }
        let len = if packs { input.len() } else { input.physical_len() };
        for (column, origin) in batch.start(origins.len(), len).iter_mut().zip(origins) {
            match (*origin, &mut *program) {
                (Origin::Computed(output), Some(program)) => {
                    program.take_output(output, len, column)
                }
                (Origin::Computed(_), None) => unreachable!("batches come after binding"),
                (Origin::Moved(from), _) if !packs => {
                    std::mem::swap(column, &mut input.columns_mut()[from])
                }
                (Origin::Copied(from), _) if !packs => {
                    column.overwrite().gather(&input.columns()[from], None)
                }
                (Origin::Moved(from) | Origin::Copied(from), _) => {
                    input.selection().pack(&input.columns()[from], column.overwrite())
                }
            }
        }
        if !packs {
            std::mem::swap(batch.selection_mut(), input.selection_mut());
        }
        outcome.map_err(|failure| {
            batch.truncate(failure.row);
            failure.error
        })
    }
}

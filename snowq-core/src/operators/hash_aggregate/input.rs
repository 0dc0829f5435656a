//! Computes the keys and the folds' operands for each batch of the input.

use smallvec::SmallVec;
use snowq_plan::fuse::Folding;
use snowq_plan::{Aggregate, Expr, Type};

use super::{Accumulator, Grouping};
use crate::Result;
use crate::data::{Batch, Column};
use crate::eval::Binder;
use crate::eval::Program;
use crate::exec::Pipeline;
use crate::kernels::FusedKernels;
use crate::keys::{KeyLayout, KeyReader, Keys};

/// One worker's reader of the input.
#[derive(Clone)]
pub(super) struct Input {
    /// Its first outputs are the operands, and the rest are keys.
    program: Program,
    keys: KeyReader,
    pub operand_types: Vec<Type>,
}

impl Input {
    pub fn bind(
        pipeline: &Pipeline<'_>,
        keys: &[Expr],
        aggregates: &[Aggregate],
        kernels: &FusedKernels,
    ) -> (Input, Grouping) {
        let (input, folding) = (pipeline.root(), Folding::new(aggregates));
        let mut outputs = folding.operands.clone();
        let reader = KeyReader::new(keys, &mut outputs);
        let program = Binder::new(input, pipeline.extent(), kernels).bind(outputs);
        let key_facts = reader.facts(input, &program);
        let grouping = Grouping {
            layout: KeyLayout::new(keys.iter().map(|key| key.ty).zip(key_facts.iter().cloned())),
            accumulator: Accumulator::new(
                aggregates,
                &folding,
                !keys.is_empty(),
                input.schema(),
                kernels,
            ),
            key_facts,
        };
        let operand_types = folding.operands.iter().map(|operand| operand.ty).collect();
        (Input { program, keys: reader, operand_types }, grouping)
    }

    /// Appends the key of each selected row of `batch` to `keys`, and gives the operands.
    pub fn read<'a>(
        &'a mut self,
        batch: &'a Batch,
        layout: &KeyLayout,
        keys: &mut impl Keys,
    ) -> Result<SmallVec<[&'a Column; 8]>> {
        self.program.run(batch).map_err(|failure| failure.error)?;
        self.keys.encode(batch, &self.program, layout, keys);
        Ok((0..self.operand_types.len())
            .map(|operand| self.program.output(operand, batch))
            .collect())
    }
}

//! Computes the keys and the folds' operands for each batch of the input.

use smallvec::SmallVec;
use snowq_plan::{Expr, Type};

use crate::Result;
use crate::data::{Batch, Column, Facts};
use crate::eval::{Binder, Program};
use crate::exec::Operator;
use crate::keys::{KeyLayout, KeyReader, Keys};

/// One worker's reader of the input.
#[derive(Clone)]
pub(super) struct Input {
    /// Its first outputs are the operands, and the rest serve the two readers.
    program: Program,
    keys: KeyReader,
    /// Reads the fields of a tally, which it packs as one more operand.
    tally: Option<(KeyReader, KeyLayout, Column)>,
    pub operand_types: Vec<Type>,
}

impl Input {
    pub fn bind(
        binder: &Binder<'_>,
        keys: &[Expr],
        operands: &[&Expr],
        tally: Option<(&[Expr], &KeyLayout)>,
    ) -> Input {
        let mut outputs = operands.to_vec();
        let keys = KeyReader::new(keys, &mut outputs);
        let tally = tally.map(|(fields, layout)| {
            (KeyReader::new(fields, &mut outputs), layout.clone(), Column::default())
        });
        let operand_types = operands.iter().map(|operand| operand.ty).collect();
        Input { program: binder.bind(outputs), keys, tally, operand_types }
    }

    /// What is known of each key.
    pub fn key_facts(&self, input: &dyn Operator) -> Vec<Facts> {
        self.keys.facts(input, &self.program)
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
        let mut operands = SmallVec::new();
        (0..self.operand_types.len()).for_each(|at| operands.push(self.program.output(at, batch)));
        if let Some((fields, layout, words)) = &mut self.tally {
            fields.encode(
                batch,
                &self.program,
                layout,
                &mut words.overwrite().reset::<i64>(Type::Int64).values,
            );
            operands.push(&*words);
        }
        Ok(operands)
    }
}

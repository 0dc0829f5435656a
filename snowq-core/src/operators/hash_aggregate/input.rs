//! Computes the keys and the folds' operands for each batch of the input.

use std::ops::Range;

use smallvec::SmallVec;
use snowq_plan::fuse::{Fold, Folding};
use snowq_plan::{Expr, Type};

use crate::Result;
use crate::data::{Batch, Column, Facts};
use crate::eval::{Binder, Form, Program};
use crate::keys::{KeyLayout, Keys};

/// One worker's reader of the input.
#[derive(Clone)]
pub(super) struct Input {
    /// Its outputs are the operands, the keys, and the fields of a tally.
    program: Program,
    pub operand_types: Vec<Type>,
    /// The operand that holds each expression that is read beside the folds'.
    pub extras: Vec<usize>,
    keys: Range<usize>,
    /// The tally's fields are packed into one more operand.
    tally: Option<(Range<usize>, KeyLayout, Column)>,
}

impl Input {
    /// `form` is that of the folds' operands. The `extras` are operands too, in stored form.
    pub fn bind(
        binder: &Binder<'_>,
        keys: &[Expr],
        folding: &Folding<'_>,
        extras: &[&Expr],
        form: Form,
        tally: Option<(&[Expr], &KeyLayout)>,
    ) -> Input {
        let reads_stored =
            |fold: &Fold| fold.ty == Type::Null || keys.is_empty() && fold.reduces_stored();
        let form = |operand| {
            let mut readers = folding.folds.iter().filter(|f| f.operands().contains(&operand));
            if readers.all(reads_stored) { Form::Stored } else { form }
        };
        let mut operands =
            Vec::from_iter(folding.operands.iter().enumerate().map(|(at, &expr)| (expr, form(at))));
        let extras = Vec::from_iter(extras.iter().map(|&extra| {
            operands.iter().position(|&known| known == (extra, Form::Stored)).unwrap_or_else(|| {
                operands.push((extra, Form::Stored));
                operands.len() - 1
            })
        }));
        let operand_types = Vec::from_iter(operands.iter().map(|(operand, _)| operand.ty));
        let digits = keys.iter().chain(tally.iter().flat_map(|(fields, _)| *fields));
        let digits = digits.map(|expr| (expr, Form::of_key(expr)));
        let program = binder.bind_forms(operands.into_iter().chain(digits));
        let keys = operand_types.len()..operand_types.len() + keys.len();
        let tally = tally.map(|(fields, layout)| {
            (keys.end..keys.end + fields.len(), layout.clone(), Column::default())
        });
        Input { program, operand_types, extras, keys, tally }
    }

    /// What is known of an operand.
    pub fn facts(&self, operand: usize) -> Facts {
        self.program.facts(operand).clone()
    }

    /// What is known of each key.
    pub fn key_facts(&self) -> Vec<Facts> {
        self.keys.clone().map(|key| self.program.facts(key).clone()).collect()
    }

    /// Appends the key of each selected row of `batch` to `keys`, and gives the operands.
    pub fn read<'a>(
        &'a mut self,
        batch: &'a Batch,
        layout: &KeyLayout,
        keys: &mut impl Keys,
    ) -> Result<SmallVec<[&'a Column; 8]>> {
        self.program.run(batch).map_err(|failure| failure.error)?;
        Ok(self.outputs(batch, layout, keys))
    }

    /// As [`read`](Self::read), but gives nothing if a row might have failed.
    pub fn try_read<'a>(
        &'a mut self,
        batch: &'a Batch,
        layout: &KeyLayout,
        keys: &mut impl Keys,
    ) -> Option<SmallVec<[&'a Column; 8]>> {
        (!self.program.compute(batch)).then(|| self.outputs(batch, layout, keys))
    }

    fn outputs<'a>(
        &'a mut self,
        batch: &'a Batch,
        layout: &KeyLayout,
        keys: &mut impl Keys,
    ) -> SmallVec<[&'a Column; 8]> {
        if !self.keys.is_empty() {
            keys.encode(layout, &self.program.outputs(self.keys.clone(), batch), batch.len());
        }
        let mut operands = self.program.outputs(0..self.keys.start, batch);
        if let Some((fields, layout, words)) = &mut self.tally {
            let packed = &mut words.overwrite().reset::<i64>(Type::Int64).values;
            packed.encode(layout, &self.program.outputs(fields.clone(), batch), batch.len());
            operands.push(words);
        }
        operands
    }
}

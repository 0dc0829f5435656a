//! Finds the key columns of a batch.

use smallvec::SmallVec;
use snowq_plan::{Expr, Type};

use super::{KeyColumn, KeyLayout, Keys};
use crate::data::{Batch, Column, Facts};
use crate::eval::Program;
use crate::exec::Operator;

#[derive(Clone, Copy)]
enum Origin {
    /// This column of the batch, read as it is stored.
    Stored(usize),
    /// This output of the program.
    Computed(usize),
}

/// One worker's encoder of some key expressions.
#[derive(Clone)]
pub(crate) struct KeyReader {
    origins: Vec<Origin>,
    scratch: Vec<Column>,
}

impl KeyReader {
    /// Adds those of `keys` that must be computed to `outputs`, of which the caller makes a program.
    pub fn new<'a>(keys: &'a [Expr], outputs: &mut Vec<&'a Expr>) -> Self {
        let origin = |key: &'a Expr| match key.as_column() {
            Some(column) if key.ty != Type::Double => Origin::Stored(column),
            _ => {
                outputs.push(key);
                Origin::Computed(outputs.len() - 1)
            }
        };
        KeyReader { origins: keys.iter().map(origin).collect(), scratch: Vec::new() }
    }

    /// What is known of each key.
    pub fn facts(&self, input: &dyn Operator, program: &Program) -> Vec<Facts> {
        let facts = |origin: &Origin| match *origin {
            Origin::Stored(column) => input.facts(column),
            Origin::Computed(output) => program.facts(output).clone(),
        };
        self.origins.iter().map(facts).collect()
    }

    /// Appends the key of each selected row of `batch`, over which `program` has run.
    pub fn encode(
        &mut self,
        batch: &Batch,
        program: &Program,
        layout: &KeyLayout,
        keys: &mut impl Keys,
    ) {
        let column = |origin: &Origin| match *origin {
            Origin::Stored(column) => {
                KeyColumn { column: &batch.columns()[column], rows: batch.rows() }
            }
            Origin::Computed(output) => {
                KeyColumn { column: program.output(output, batch), rows: None }
            }
        };
        let mut columns = SmallVec::<[KeyColumn<'_>; 8]>::new();
        self.origins.iter().for_each(|origin| columns.push(column(origin)));
        if !columns.is_empty() {
            keys.encode(layout, &columns, batch.len(), &mut self.scratch);
        }
    }
}

//! Bound expressions, and one worker's memory for running them.

use std::sync::Arc;

use smallvec::SmallVec;
use snowq_plan::{Expr, Function, Schema, Type, Value};

use super::failure;
use super::spares::Spares;
use crate::Error;
use crate::data::{Batch, Buffer, Column, Facts, IntCell, Strings, each_int};
use crate::kernels::prepared::Prepared;
use crate::kernels::{Fault, Kernel, Operands, matrix};

/// How one register gets a value for each selected row.
pub(super) enum Step {
    /// From a column of the batch, in working form.
    Load(usize),
    /// From a column of the batch, stored as it is there.
    Pack(usize),
    /// By repeating this one row.
    Constant(Column),
    /// From a kernel over earlier registers.
    Call { kernel: Code, operands: Vec<usize>, result: Type },
    /// From a table with a row for each code of a column's dictionary, then one for null.
    Lookup { column: usize, table: Column },
    /// From an earlier register that holds codes of this dictionary.
    Label { codes: usize, dictionary: Arc<Strings> },
}

impl Step {
    /// A call of the matrix.
    pub fn of(function: Function, operands: Vec<usize>) -> Step {
        let kernel = Code::Plain(matrix::scalar_kernel(function));
        Step::Call { kernel, operands, result: function.result }
    }
}

/// What computes a call.
pub(super) enum Code {
    Plain(Kernel),
    /// A fused kernel that calls the user.
    Calling {
        kernel: Kernel,
        /// Whether its Int64 operands are known to fit 32 bits.
        is_narrow: bool,
        /// Whether its operands go through [`Spares`], and so may be in any form.
        takes_spares: bool,
    },
    /// Each worker runs a fork of it.
    Prepared(Box<dyn Prepared>),
}

pub(super) struct Bound {
    pub steps: Vec<Step>,
    /// For each output: its register, its expression and what is known of it.
    pub outputs: Vec<(usize, Expr, Facts)>,
    pub input: Schema,
    /// Whether some step calls a function of the user's.
    pub calls_user: bool,
}

/// The first row of a batch that has no result, counted among the selected rows.
pub(crate) struct Failure {
    pub row: usize,
    pub error: Error,
}

/// Computes some expressions for the selected rows of a batch, packed densely and in working form.
pub(crate) struct Program {
    bound: Arc<Bound>,
    registers: Vec<Column>,
    /// For each register, the batch's column if that serves as it is.
    borrowed: Vec<Option<usize>>,
    /// This worker's forks of the prepared kernels, each with its step, made when first needed.
    forks: Vec<(usize, Box<dyn Prepared>)>,
    zeros: Buffer<u8>,
    codes: Buffer<u32>,
    packed: Column,
    spares: Spares,
}

impl Clone for Program {
    fn clone(&self) -> Self {
        Program::new(Arc::clone(&self.bound))
    }
}

impl Program {
    pub(super) fn new(bound: Arc<Bound>) -> Self {
        Program {
            registers: bound.steps.iter().map(|_| Column::default()).collect(),
            borrowed: vec![None; bound.steps.len()],
            forks: Vec::new(),
            zeros: Buffer::new(),
            codes: Buffer::new(),
            packed: Column::default(),
            spares: Spares::default(),
            bound,
        }
    }

    /// Computes every output. Those of the rows before a failure are still good.
    pub fn run(&mut self, batch: &Batch) -> Result<(), Failure> {
        if !self.compute_reached(batch) {
            return Ok(());
        }
        let first_fault = |output| {
            let marks = &self.output(output, batch).nulls()?[..batch.len()];
            Some((marks.iter().position(|&mark| mark > 1)?, output))
        };
        let Some((row, output)) = (0..self.bound.outputs.len()).filter_map(first_fault).min()
        else {
            return Ok(());
        };
        // A source that applies a filter itself has not yet produced the other columns.
        let (expr, mut values) =
            (&self.bound.outputs[output].1, vec![Value::Null; batch.columns().len()]);
        expr.each_column(&mut |at| values[at] = batch.columns()[at].value(batch.physical_row(row)));
        let fault = self.output(output, batch).nulls().and_then(|marks| Fault::in_mark(marks[row]));
        let error = failure::error(fault, expr, &self.bound.input, &values);
        Err(Failure { row, error })
    }

    /// Computes every output for rows that may not all be wanted. True means that the outputs are
    /// of no use: a row has failed, or a user's function would have been called for it.
    pub fn compute(&mut self, batch: &Batch) -> bool {
        self.bound.calls_user || self.compute_reached(batch)
    }

    /// Computes every output, leaving faults in their marks. False means that there are none.
    pub(super) fn compute_reached(&mut self, batch: &Batch) -> bool {
        let (rows, selected) = (batch.len(), batch.rows());
        let mut faulty = false;
        for (at, step) in self.bound.steps.iter().enumerate() {
            let (earlier, [register, ..]) = self.registers.split_at_mut(at) else { break };
            match step {
                Step::Load(position) | Step::Pack(position) => {
                    let column = &batch.columns()[*position];
                    let keeps_form = matches!(step, Step::Pack(_)) || column.is_working_form();
                    self.borrowed[at] = (keeps_form && selected.is_none()).then_some(*position);
                    if self.borrowed[at].is_some() {
                        continue;
                    }
                    if keeps_form {
                        batch.selection().pack(column, register.overwrite());
                    } else if batch.selection().packs_quickly(column) {
                        batch.selection().pack(column, self.packed.overwrite());
                        register.overwrite().decode(&self.packed, None);
                    } else {
                        register.overwrite().decode(column, selected);
                    }
                }
                Step::Constant(row) if register.len() < rows => {
                    register.overwrite().decode(row, Some(&vec![0; rows]));
                }
                Step::Constant(_) => {}
                Step::Call { kernel, operands, result } => {
                    let column = |&at: &usize| {
                        self.borrowed[at].map_or(&earlier[at], |c| &batch.columns()[c])
                    };
                    let mut columns = SmallVec::<[&Column; 8]>::new();
                    operands.iter().for_each(|at| columns.push(column(at)));
                    if let Code::Calling { takes_spares: true, .. } = kernel {
                        self.spares.fill(&mut columns, rows);
                    }
                    let operands = Operands::new(&columns, rows, &mut self.zeros);
                    let is_narrow = matches!(kernel, Code::Calling { is_narrow: true, .. });
                    let operands = Operands { faulty, is_narrow, result: *result, ..operands };
                    faulty |= match kernel {
                        Code::Plain(kernel) | Code::Calling { kernel, .. } => {
                            kernel(&operands, register.overwrite())
                        }
                        Code::Prepared(kernel) => {
                            let fork = self.forks.partition_point(|(step, _)| *step < at);
                            if fork == self.forks.len() {
                                self.forks.push((at, kernel.fork()));
                            }
                            self.forks[fork].1.run(&operands, register.overwrite())
                        }
                    };
                }
                Step::Label { codes, dictionary } => {
                    register.overwrite().label(&earlier[*codes], dictionary);
                }
                Step::Lookup { column, table } => {
                    let mut column = &batch.columns()[*column];
                    if selected.is_some() {
                        batch.selection().pack(column, self.packed.overwrite());
                        column = &self.packed;
                    }
                    lookup_rows(column, table.len() - 1, &mut self.codes);
                    register.overwrite().decode(table, Some(&self.codes));
                }
            }
        }
        faulty
    }

    /// One output of the last run, over `batch`. It may have more rows than were selected.
    #[inline]
    pub fn output<'a>(&'a self, output: usize, batch: &'a Batch) -> &'a Column {
        let register = self.bound.outputs[output].0;
        self.borrowed[register].map_or(&self.registers[register], |column| &batch.columns()[column])
    }

    /// Several outputs.
    #[inline]
    pub fn outputs<'a>(
        &'a self,
        range: std::ops::Range<usize>,
        batch: &'a Batch,
    ) -> SmallVec<[&'a Column; 8]> {
        let mut columns = SmallVec::new();
        range.for_each(|output| columns.push(self.output(output, batch)));
        columns
    }

    /// Moves an output that is not just a column into `into`, and takes that one's memory in return.
    pub fn take_output(&mut self, output: usize, rows: usize, into: &mut Column) {
        let register = self.bound.outputs[output].0;
        let is_needed_again =
            self.bound.outputs[output + 1..].iter().any(|other| other.0 == register);
        if is_needed_again || matches!(self.bound.steps[register], Step::Constant(_)) {
            into.overwrite().gather(&self.registers[register].slice(0..rows), None);
        } else {
            std::mem::swap(into, &mut self.registers[register]);
        }
    }

    /// What is known of an output.
    pub fn facts(&self, output: usize) -> &Facts {
        &self.bound.outputs[output].2
    }
}

/// Sets `rows` to the code of each row of `column`, or to `null_row`.
fn lookup_rows(column: &Column, null_row: usize, rows: &mut Buffer<u32>) {
    rows.clear();
    each_int!(column.cells(), codes => rows.extend_mapped(codes, None, |code| code.wide() as u32));
    for (row, &null) in rows.iter_mut().zip(column.nulls().unwrap_or_default()) {
        *row = if null == 0 { *row } else { null_row as u32 };
    }
}

//! The part that every operator at the foot of a pipeline has in common.

use snowq_plan::{Expr, Schema};

use super::{BoxedOperator, ExecutionContext, Extent, Operator, Slot};
use crate::Result;
use crate::data::{Batch, Bounds, DynTable, Facts};
use crate::eval::{Predicate, Restriction, Sieve};

/// A filter that a source may apply itself, so as to produce its other columns for fewer rows.
#[derive(Clone)]
pub struct RowFilter {
    pub(crate) predicate: Predicate,
    #[cfg_attr(
        not(feature = "parquet"),
        expect(dead_code, reason = "only Parquet has statistics")
    )]
    pub(crate) definition: Expr,
    /// For each column, whether the predicate reads it.
    pub(crate) is_read: Vec<bool>,
}

impl RowFilter {
    /// Whether [`apply`](Self::apply) needs this column.
    pub fn reads(&self, column: usize) -> bool {
        self.is_read[column]
    }

    /// Whether rows with this `summary` of each column have to be read.
    #[cfg(feature = "parquet")]
    pub(crate) fn may_pass(&self, summary: &dyn Fn(usize) -> crate::eval::Summary) -> bool {
        crate::eval::may_pass(&self.definition, summary)
    }

    /// Narrows the selection of `batch`. After an error, it holds the rows that passed before it.
    pub fn apply(&mut self, batch: &mut Batch) -> Result<()> {
        self.predicate.apply(batch)
    }
}

/// One worker's reader of rows that come in morsels: a table, a file, or a blocking operator's
/// result. [`SourceOperator`] makes an [`Operator`] of it, whose methods these are.
pub trait MorselReader: Send + Sized + 'static {
    /// The operator's name in a profile.
    const NAME: &'static str;

    /// The columns of each batch.
    fn schema(&self) -> &Schema;

    /// Opens the inputs, if there are any.
    fn open(&mut self, _ctx: &ExecutionContext) -> Result<()> {
        Ok(())
    }

    /// Called once, before the methods below. The reader charges its own work here to `slot`.
    fn prepare(&mut self, ctx: &ExecutionContext, slot: Slot) -> Result<Extent>;

    /// What holds for this column in every batch.
    fn facts(&self, column: usize) -> Facts {
        let field = &self.schema()[column];
        Facts::of_type(field.ty, field.nullable)
    }

    /// See [`Operator::is_rising`].
    fn is_rising(&self, _column: usize) -> bool {
        false
    }

    /// See [`Operator::table`].
    fn table(&self) -> Option<DynTable> {
        None
    }

    /// See [`Operator::stored_column`].
    fn stored_column(&self, _column: usize) -> Option<DynTable> {
        None
    }

    /// Allows the reader to skip rows whose value in `column` is null or outside `bounds`.
    fn skip_outside(&mut self, _column: usize, _bounds: Bounds) {}

    /// Asks the reader to drop the rows that fail `restriction` itself, and says whether it will.
    fn take_restriction(&mut self, _restriction: &Restriction) -> bool {
        false
    }

    /// See [`Operator::take_filter`].
    fn take_filter(&mut self, _filter: &RowFilter) -> bool {
        false
    }

    /// See [`Operator::widen`].
    fn widen(&mut self) -> bool {
        false
    }

    /// A reader of the same rows for another worker.
    fn fork(&self) -> Self;

    /// Moves to the start of a morsel, or gives false if it is past the last.
    fn seek(&mut self, ctx: &ExecutionContext, morsel: usize) -> Result<bool>;

    /// Overwrites `batch` with the morsel's next rows, at least one, or gives false at its end.
    fn read(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool>;

    /// Closes the inputs, if there are any.
    fn close(&mut self, _ctx: &ExecutionContext) {}
}

#[derive(Clone, Copy)]
enum Position {
    /// Nobody has called `seek`, so `next` goes through every morsel; this one comes next.
    Before(usize),
    /// As `Before`, but inside this morsel.
    Inside(usize),
    /// In the morsel that `seek` chose.
    Confined,
    End,
}

/// A [`MorselReader`] as an operator.
pub struct SourceOperator<R> {
    reader: R,
    slot: Slot,
    extent: Option<Extent>,
    position: Position,
    /// Drops the rows that joins have no use for.
    sieve: Option<Sieve>,
    /// The rows read since `seek`.
    morsel_rows: usize,
}

impl<R: MorselReader> SourceOperator<R> {
    /// The operator that reads from `reader`.
    pub fn boxed(reader: R) -> BoxedOperator {
        Self::opened(reader, Slot::default())
    }

    /// As [`boxed`](Self::boxed), for a reader that needs no opening and is charged to `slot`.
    pub(crate) fn opened(reader: R, slot: Slot) -> BoxedOperator {
        Box::new(SourceOperator {
            reader,
            slot,
            extent: None,
            position: Position::Before(0),
            sieve: None,
            morsel_rows: 0,
        })
    }

    /// Overwrites `batch` with the morsel's next rows, or gives false at its end.
    #[inline]
    fn read(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        loop {
            ctx.check()?;
            if self.sieve.as_ref().is_none_or(Sieve::is_drained) {
                let read = self.sieve.as_mut().map_or(&mut *batch, |sieve| &mut sieve.stretch);
                let has_enough = ctx.sampled_rows().is_some_and(|most| self.morsel_rows >= most);
                if has_enough || !self.reader.read(ctx, read)? {
                    return Ok(false);
                }
                self.morsel_rows += read.physical_len();
                ctx.count_sampled(read.physical_len());
            }
            if let Some(sieve) = &mut self.sieve {
                sieve.next(batch);
            }
            if !batch.is_empty() {
                return Ok(true);
            }
        }
    }
}

impl<R: MorselReader> Operator for SourceOperator<R> {
    fn schema(&self) -> &Schema {
        self.reader.schema()
    }

    fn open(&mut self, ctx: &ExecutionContext) -> Result<()> {
        self.reader.open(ctx)?;
        self.slot = ctx.register(R::NAME);
        Ok(())
    }

    fn next(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        self.prepare(ctx)?;
        let mut timer = ctx.timer(self.slot);
        loop {
            let position = self.position;
            self.position = match position {
                Position::Before(morsel) if self.reader.seek(ctx, morsel)? => {
                    Position::Inside(morsel)
                }
                Position::Inside(_) | Position::Confined if self.read(ctx, batch)? => {
                    timer.count(0, batch.len());
                    return Ok(true);
                }
                Position::Inside(morsel) => Position::Before(morsel + 1),
                Position::Before(_) | Position::Confined => Position::End,
                Position::End => return Ok(false),
            };
        }
    }

    fn close(&mut self, ctx: &ExecutionContext) {
        self.position = Position::End;
        self.reader.close(ctx);
    }

    #[inline]
    fn prepare(&mut self, ctx: &ExecutionContext) -> Result<Extent> {
        match self.extent {
            Some(extent) => Ok(extent),
            None => Ok(*self.extent.insert(self.reader.prepare(ctx, self.slot)?)),
        }
    }

    fn facts(&self, column: usize) -> Facts {
        self.reader.facts(column)
    }

    fn is_rising(&self, column: usize) -> bool {
        self.reader.is_rising(column)
    }

    fn table(&self) -> Option<DynTable> {
        self.reader.table()
    }

    fn stored_column(&self, column: usize) -> Option<DynTable> {
        self.reader.stored_column(column).filter(|_| self.sieve.is_none())
    }

    fn widen(&mut self) -> bool {
        self.sieve.is_none() && self.reader.widen()
    }

    fn take_filter(&mut self, filter: &RowFilter) -> bool {
        self.reader.take_filter(filter)
    }

    fn restrict(&mut self, ctx: &ExecutionContext, mut restriction: Restriction) {
        self.reader.skip_outside(restriction.column, restriction.bounds);
        if self.reader.take_restriction(&restriction) {
            return;
        }
        if restriction.members.is_some() && self.sieve.is_none() {
            self.sieve = Sieve::new(ctx).filter(|_| self.reader.widen());
        }
        if let Some(sieve) = &mut self.sieve {
            sieve.take_members(&mut restriction);
        }
    }

    fn fork(&self) -> Option<BoxedOperator> {
        Some(Box::new(SourceOperator {
            reader: self.reader.fork(),
            sieve: self.sieve.clone(),
            ..*self
        }))
    }

    fn seek(&mut self, ctx: &ExecutionContext, morsel: usize) -> Result<bool> {
        let _timer = ctx.timer(self.slot);
        self.sieve.iter_mut().for_each(Sieve::reset);
        self.morsel_rows = 0;
        let found = self.reader.seek(ctx, morsel)?;
        self.position = if found { Position::Confined } else { Position::End };
        Ok(found)
    }
}

//! The part that every operator at the foot of a pipeline has in common.

use snowq_plan::Schema;

use super::{BoxedOperator, ExecutionContext, Extent, Operator, Slot};
use crate::Result;
use crate::data::{Batch, Facts};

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
}

impl<R: MorselReader> SourceOperator<R> {
    /// The operator that reads from `reader`.
    pub fn boxed(reader: R) -> BoxedOperator {
        let position = Position::Before(0);
        Box::new(SourceOperator { reader, slot: Slot::default(), extent: None, position })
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
            self.position = match self.position {
                Position::Before(morsel) if self.reader.seek(ctx, morsel)? => {
                    Position::Inside(morsel)
                }
                Position::Inside(_) | Position::Confined if self.reader.read(ctx, batch)? => {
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

    fn widen(&mut self) -> bool {
        self.reader.widen()
    }

    fn fork(&self) -> Option<BoxedOperator> {
        Some(Box::new(SourceOperator { reader: self.reader.fork(), ..*self }))
    }

    fn seek(&mut self, ctx: &ExecutionContext, morsel: usize) -> Result<bool> {
        let _timer = ctx.timer(self.slot);
        let found = self.reader.seek(ctx, morsel)?;
        self.position = if found { Position::Confined } else { Position::End };
        Ok(found)
    }
}

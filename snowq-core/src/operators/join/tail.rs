//! Gives the build rows that are wanted by themselves, once every probe row has been seen.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use snowq_plan::{Schema, Type};

use super::build::Build;
use super::{Alone, Origin, Roles};
use crate::Result;
use crate::data::{Array, Batch, Buffer, Coding, Column, Facts, Strings};
use crate::exec::{ExecutionContext, Extent, MorselReader, Operator, Slot};

const MORSEL_ROWS: usize = 1 << 14;

/// Columns of nothing but nulls, to stand for the side that a row has no match on.
#[derive(Clone, Default)]
pub(super) struct Nulls(Vec<Column>);

impl Nulls {
    /// Makes `out` the `len` nulls of output number `at`. Text points into `strings`, if given.
    pub fn lend(
        &mut self,
        at: usize,
        ty: Type,
        strings: Option<&Arc<Strings>>,
        len: usize,
        out: &mut Column,
    ) {
        if self.0.len() <= at {
            self.0.resize_with(at + 1, Column::default);
        }
        if self.0[at].len() < len {
            let mut array = Array::default();
            match ty {
                Type::Double => array.reset::<f64>(ty).values.resize(len, 0.0),
                Type::String => {
                    let coding = Coding::Text(strings.cloned().unwrap_or_default());
                    array.reset_coded::<i8>(ty, &coding).values.resize(len, 0);
                }
                _ => array.reset::<i8>(ty).values.resize(len, 0),
            }
            array.nulls_mut().resize(len, 1);
            self.0[at] = array.into();
        }
        out.lend(&self.0[at], 0..len);
    }
}

#[derive(Clone)]
pub(super) struct Tail {
    build: Arc<Build>,
    roles: Roles,
    schema: Schema,
    /// For each output that comes from the probe side, what is known of it there.
    probe_facts: Vec<Option<Facts>>,
    nulls: Nulls,
    rows: Range<usize>,
    mask: Buffer<u64>,
}

impl Tail {
    /// The tail of `probing`, which is prepared.
    pub fn new(build: Arc<Build>, roles: &Roles, schema: Schema, probing: &dyn Operator) -> Tail {
        let facts = |(at, origin): (usize, &Origin)| {
            matches!(origin, Origin::Probe(_))
                .then(|| Facts { may_be_null: true, ..probing.facts(at) })
        };
        let probe_facts = roles.outputs.iter().enumerate().map(facts).collect();
        Tail {
            build,
            roles: roles.clone(),
            schema,
            probe_facts,
            nulls: Nulls::default(),
            rows: 0..0,
            mask: Buffer::new(),
        }
    }
}

impl MorselReader for Tail {
    const NAME: &'static str = "HashJoin";

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn prepare(&mut self, _: &ExecutionContext, _: Slot) -> Result<Extent> {
        let rows = self.build.batch.len();
        Ok(Extent::new(Some(rows.div_ceil(MORSEL_ROWS)), rows))
    }

    fn facts(&self, column: usize) -> Facts {
        let (Origin::Build(from) | Origin::Probe(from)) = self.roles.outputs[column];
        self.probe_facts[column].clone().unwrap_or_else(|| self.build.table.facts(from).clone())
    }

    fn fork(&self) -> Self {
        self.clone()
    }

    fn seek(&mut self, _: &ExecutionContext, morsel: usize) -> Result<bool> {
        self.rows = morsel * MORSEL_ROWS..self.build.batch.len().min((morsel + 1) * MORSEL_ROWS);
        Ok(!self.rows.is_empty())
    }

    fn read(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        while !self.rows.is_empty() {
            let rows = self.rows.start..self.rows.end.min(self.rows.start + ctx.batch_size());
            self.rows.start = rows.end;
            let wanted = self.roles.build == Alone::Matched;
            self.mask.clear();
            for marks in self.build.matched[rows.clone()].chunks(64) {
                self.mask.push(
                    marks
                        .iter()
                        .rfold(0, |word, mark| 2 * word + u64::from(mark.load(Relaxed) == wanted)),
                );
            }
            for (at, column) in batch.start(self.schema.len(), rows.len()).iter_mut().enumerate() {
                match (self.roles.outputs[at], &self.probe_facts[at]) {
                    (Origin::Build(from), _) => {
                        column.lend(&self.build.batch.columns()[from], rows.clone())
                    }
                    (_, facts) => {
                        let strings = facts.as_ref().and_then(|facts| facts.dictionary.as_ref());
                        self.nulls.lend(at, self.schema[at].ty, strings, rows.len(), column);
                    }
                }
            }
            batch.selection_mut().retain(&self.mask, rows.len());
            if !batch.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

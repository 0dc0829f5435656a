//! One column of a scan: what it must be, and the checks that its values are that.

use std::sync::Arc;

use parquet::schema::types::ColumnDescPtr;
use snowq_plan::Type;

use super::dictionary::Merged;
use super::meaning::{Meaning, Plain, Rows};
use super::pages::PageStore;
use super::{Damage, ParquetFile};
use crate::data::{Bounds, Buffer, Coding, Column, Facts};
use crate::eval::interval::IntervalTest;
use crate::format::data_file::{Misfit, Wanted};
use crate::simd;
use crate::stop::Stop;

/// Operators rely on the facts, so a footer that is wrong must not reach them.
const WRONG_FACTS: &str = "its statistics do not fit its values";

#[derive(Clone)]
pub(super) struct Scanned {
    pub wanted: Wanted,
    /// Its place among the chunks of a row group.
    pub leaf: usize,
    pub descriptor: ColumnDescPtr,
    pub meaning: Meaning,
    pub merged: Option<Arc<Merged>>,
    pub facts: Facts,
}

impl Scanned {
    pub fn new(file: &ParquetFile, wanted: Wanted) -> Self {
        let (leaf, meaning) = file.leaves[wanted.place].expect("a wanted column can be read");
        let descriptor = file.metadata.file_metadata().schema_descr().column(leaf);
        let facts = Facts::of_type(wanted.field.ty, wanted.field.nullable);
        let meaning = meaning.read_as(wanted.field.ty);
        Scanned { wanted, leaf, descriptor, meaning, merged: None, facts }
    }

    /// The column with all that the footer and the dictionaries tell of it.
    pub fn prepared(
        &self,
        file: &Arc<ParquetFile>,
        store: &Arc<PageStore>,
        stop: &Stop,
    ) -> Scanned {
        let mut facts = self.stated_facts(file);
        let merged =
            (self.meaning.ty() == Type::String).then(|| Merged::of(file, self, store, stop));
        let merged = merged.flatten().map(Arc::new);
        if let Some(Merged { strings, .. }) = merged.as_deref() {
            facts.bounds = Bounds { min: 0, max: strings.count() as i64 - 1 };
            facts.dictionary = Some(Arc::clone(strings));
        }
        Scanned { facts, merged, ..self.clone() }
    }

    /// Overwrites `out` with `rows`. After a misfit, the rows before it are right.
    pub fn decode(
        &self,
        plain: Plain<'_>,
        rows: Rows<'_>,
        out: &mut Column,
    ) -> Result<Result<(), Misfit>, Damage> {
        let misfits = [self.meaning.decode(plain, rows, out.overwrite()), self.wanted.conform(out)];
        let misfit = misfits.into_iter().filter_map(Result::err).min_by_key(|misfit| misfit.row);
        let (bounds, fitting) =
            (self.facts.bounds, misfit.as_ref().map_or(rows.len, |misfit| misfit.row));
        if out.strings().is_none() && !is_inside(bounds, out, fitting) {
            return Err(WRONG_FACTS.into());
        }
        self.check_nulls(out).map(|()| misfit.map_or(Ok(()), Err))
    }

    /// Overwrites `out` with `rows`, which have no value to stand on.
    pub fn all_null(&self, rows: Rows<'_>, out: &mut Column) -> Result<Result<(), Misfit>, Damage> {
        let Some(merged) = &self.merged else {
            return self.decode(Plain { bytes: &[0; 8], starts: &[] }, rows, out);
        };
        let coding = Coding::Text(Arc::clone(&merged.strings));
        out.overwrite().reset_coded::<i32>(Type::String, &coding).values.resize(rows.len, 0);
        self.mark_nulls(rows.nulls, out)
    }

    /// Gives `nulls` to `out`, whose values are known to fit.
    pub fn mark_nulls(
        &self,
        nulls: Option<&[u8]>,
        out: &mut Column,
    ) -> Result<Result<(), Misfit>, Damage> {
        let Some(nulls) = nulls else { return Ok(Ok(())) };
        out.overwrite().nulls_mut().extend_from_slice(nulls);
        let outcome = self.wanted.conform(out);
        self.check_nulls(out).map(|()| outcome)
    }

    fn check_nulls(&self, column: &Column) -> Result<(), Damage> {
        if column.nulls().is_some() && !self.facts.may_be_null {
            Err(WRONG_FACTS.into())
        } else {
            Ok(())
        }
    }
}

/// Whether the first `rows` of `column` are null or inside `bounds`. It is quicker than finding their bounds.
fn is_inside(bounds: Bounds, column: &Column, rows: usize) -> bool {
    if bounds == Bounds::ALL {
        return true;
    }
    let (column, mut inside) = (column.slice(0..rows), Buffer::new());
    simd::fill(&mut inside, rows);
    IntervalTest::new(0, bounds).apply(&column, &mut inside);
    let nulls = column.nulls().map_or(0, |nulls| nulls.iter().filter(|&&null| null != 0).count());
    simd::count_ones(&inside) + nulls == rows
}

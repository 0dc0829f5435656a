//! What a file's footer says of a column's values.

use parquet::basic::ColumnOrder;
use snowq_plan::Type;

use super::ParquetFile;
use super::meaning::{Plain, Rows};
use super::scanned::Scanned;
use crate::data::{Bounds, Column, Facts};
use crate::eval::Summary;
use crate::kernels::scalar::NAN_KEY;

impl Scanned {
    /// What this column may hold in one row group.
    pub fn summary(&self, file: &ParquetFile, group: usize) -> Summary {
        let (stats, ty) = (file.chunk(group, self.leaf).statistics(), self.wanted.field.ty);
        let (nulls, rows) =
            (stats.and_then(|stats| stats.null_count_opt()), file.group_rows(group));
        let is_all_null = nulls == Some(rows as u64) || self.meaning.ty() == Type::Null;
        let mut summary = Summary {
            keys: if is_all_null { Bounds::EMPTY } else { Bounds::ALL },
            text: None,
            // The least and greatest values leave NaN out, and few writers count it.
            may_be_nan: ty == Type::Double
                && stats.and_then(|stats| stats.nan_count_opt()) != Some(0),
            may_be_null: is_all_null || self.meaning.is_optional && nulls != Some(0),
        };
        let has_order =
            file.metadata.file_metadata().column_order(self.leaf) != ColumnOrder::UNKNOWN;
        let stats = stats.filter(|stats| {
            has_order && !is_all_null && self.meaning.has_order(stats.is_min_max_deprecated())
        });
        let Some((min, max)) =
            stats.and_then(|stats| stats.min_bytes_opt().zip(stats.max_bytes_opt()))
        else {
            return summary;
        };
        if ty == Type::String {
            summary.text = Some([min.to_vec(), max.to_vec()]).filter(|_| min <= max);
        } else if let (Some(min), Some(max)) = (self.order_key(min), self.order_key(max)) {
            summary.keys = if min <= max { Bounds { min, max } } else { Bounds::ALL };
        }
        summary
    }

    /// The order key of a least or greatest value, unless that is NaN or cannot be read.
    fn order_key(&self, bytes: &[u8]) -> Option<i64> {
        if self.meaning.width.is_some_and(|width| width != bytes.len()) {
            return None;
        }
        let counted = [&[0; 4], bytes].concat();
        let bytes = if self.meaning.width.is_some() { bytes } else { &counted };
        let (plain, mut column) =
            (Plain { bytes, starts: &[0, bytes.len() as u32] }, Column::default());
        self.meaning
            .decode(plain, Rows { len: 1, slots: None, nulls: None }, column.overwrite())
            .ok()?;
        self.wanted.conform(&mut column).ok()?;
        let key = Bounds::of_column(&column).min;
        (column.ty() != Type::Double || key != NAN_KEY).then_some(key)
    }

    /// What the footer says of the whole column. The scan checks it against each value that it reads.
    pub fn stated_facts(&self, file: &ParquetFile) -> Facts {
        let field = &self.wanted.field;
        let groups =
            (0..file.metadata.num_row_groups()).filter(|&group| file.group_rows(group) > 0);
        let (mut bounds, mut may_be_null) = (Bounds::EMPTY, false);
        for summary in groups.map(|group| self.summary(file, group)) {
            (bounds, may_be_null) =
                (bounds.union(summary.keys), may_be_null || summary.may_be_null);
        }
        let facts = Facts::of_type(field.ty, field.nullable && may_be_null);
        let is_counted = matches!(field.ty, Type::Int64 | Type::Date | Type::Timestamp);
        if is_counted { Facts { bounds, ..facts } } else { facts }
    }
}

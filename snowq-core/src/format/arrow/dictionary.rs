//! The values of Arrow dictionaries, as a column that keys are looked up in.

use std::sync::Arc;

use arrow_array::ArrayRef;
use snowq_plan::Type;

use super::convert::Convert;
use crate::data::{Array, Column, Strings};

/// The values of `dictionaries` end to end, or why one of them has no equal. All of their text
/// shares one sorted list.
pub fn entries(ty: Type, convert: Convert, dictionaries: &[ArrayRef]) -> Result<Column, String> {
    let (mut all, mut part) = (Array::new(ty), Column::default());
    for values in dictionaries {
        convert(values, part.overwrite()).map_err(|misfit| {
            format!("at index {} of its dictionary, {}", misfit.row, misfit.reason)
        })?;
        all.append_decoded(&part, None);
    }
    all.zero_nulls();
    let all = Column::from(all);
    let Some(strings) = all.strings() else { return Ok(all) };
    let codes = all.values::<i64>();
    let mut order = Vec::from_iter(codes.iter().map(|&code| strings.get(code)).zip(0..));
    order.sort_unstable();
    order.retain(|(text, _)| !text.is_empty());
    let equals = || order.chunk_by(|a, b| a.0 == b.0);
    let mut ranks = Array::default();
    let column = ranks.reset::<i64>(Type::Int64);
    column.extend(codes, all.nulls(), None, |_| 0);
    for (equal, rank) in equals().zip(1..) {
        equal.iter().for_each(|&(_, at): &(_, usize)| column.values[at] = rank);
    }
    let (sorted, mut entries) = (Strings::dictionary(equals().map(|e| e[0].0)), Array::default());
    entries.label(&ranks.into(), &Arc::new(sorted));
    Ok(entries.into())
}

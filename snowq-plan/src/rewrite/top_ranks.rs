//! Tells a window of ranks that a filter wants only the first few rows of each partition.

use crate::window::{Window, WindowFunction};
use crate::{Expr, Type, fuse};

/// Bounds `window`, whose input has `width` columns, by one of the `terms` that filter its rows.
/// They are still applied afterwards.
pub(super) fn bound(window: &mut Window, width: usize, terms: &[Expr]) {
    let rank = |function: &WindowFunction| match function {
        WindowFunction::Rank(rank) => Some(*rank),
        _ => None,
    };
    // Any other function needs the rows that would be left out.
    let Some(ranks) = window.functions.iter().map(rank).collect::<Option<Vec<_>>>() else { return };
    let top = terms.iter().filter_map(fuse::comparison).find_map(|term| {
        let is_limit = !term.passes[2] && term.constant.ty == Type::Int64;
        Some((ranks[term.column.checked_sub(width)?], term.constant)).filter(|_| is_limit)
    });
    window.top = window.top.take().or(top);
}

//! Gives a loaded String column one list of strings, shared by all of its blocks.

use std::sync::Arc;

use super::column_builder::OwnText;
use super::{Column, ColumnBuilder, Strings};

/// The blocks of each worker's builder for one column, recoded to share their strings.
///
/// They share a dictionary if the column has at most `limit` distinct strings. A worker stops
/// interning only past that number, so the outcome does not depend on how rows were dealt out.
pub(super) fn unify(mut builders: Vec<ColumnBuilder>, limit: usize) -> Vec<Vec<Column>> {
    let take_text = |builder: &mut ColumnBuilder| builder.text.take().unwrap_or_default();
    let texts: Vec<OwnText> = builders.iter_mut().map(take_text).collect();
    let all_interned = texts.iter().all(|text| text.interner.is_some());
    let parts: Vec<Strings> = texts.into_iter().map(|text| text.strings).collect();

    if all_interned && let Some((dictionary, recodings)) = merge(&parts, limit) {
        let dictionary = Arc::new(dictionary);
        let recode = |(builder, recoding): (ColumnBuilder, Vec<u32>)| {
            builder.into_recoded_blocks(&dictionary, |code| recoding[code as usize].into())
        };
        return builders.into_iter().zip(recodings).map(recode).collect();
    }

    let counts: Vec<usize> = parts.iter().map(Strings::count).collect();
    let strings = Arc::new(Strings::concat(parts));
    let mut next = 0;
    let shift = |(builder, count): (ColumnBuilder, usize)| {
        let first = next;
        next += count as i64;
        builder.into_recoded_blocks(&strings, |code| first + code)
    };
    builders.into_iter().zip(counts).map(shift).collect()
}

/// The sorted distinct strings of `parts`, and for each part the new code of each old one.
fn merge(parts: &[Strings], limit: usize) -> Option<(Strings, Vec<Vec<u32>>)> {
    let mut entries: Vec<(&str, u32, u32)> = Vec::new();
    for (strings, part) in parts.iter().zip(0..) {
        entries.extend(strings.iter().zip(0..).skip(1).map(|(text, code)| (text, part, code)));
    }
    entries.sort_unstable_by_key(|entry| entry.0);
    let runs = || entries.chunk_by(|a, b| a.0 == b.0);
    if runs().count() >= limit {
        return None;
    }
    let mut recodings: Vec<Vec<u32>> = parts.iter().map(|part| vec![0; part.count()]).collect();
    for (run, new) in runs().zip(1..) {
        for &(_, part, old) in run {
            recodings[part as usize][old as usize] = new;
        }
    }
    Some((Strings::dictionary(runs().map(|run| run[0].0)), recodings))
}

//! Gives a loaded String column one list of strings, shared by all of its blocks.

use std::mem;
use std::sync::Arc;

use super::{Buffer, Column, ColumnBuilder, Interner, Strings};

/// The room in a large part of [`OwnText`]. Allocators give back a block of this size when it is
/// freed, so joining the parts takes little more memory than they hold.
const PART_ROOM: usize = 32 << 20;
/// The size at which the first part, which grows by doubling, makes way for large ones.
const FIRST_PART_SIZE: usize = 2 << 20;

/// Text that a builder has copied, in parts. Its codes are those of the parts end to end.
#[derive(Default)]
pub(super) struct OwnText {
    full: Vec<Strings>,
    /// The number of codes in `full`.
    first_code: i64,
    open: Strings,
    /// Present while `open` is the only part, and has no repeats.
    interner: Option<Interner>,
}

impl OwnText {
    /// Text in which equal strings get one code.
    pub fn interning() -> Self {
        OwnText { interner: Some(Interner::default()), ..OwnText::default() }
    }

    /// Copies the text of a String column in working form, and sets `codes` to its rows' new codes.
    ///
    /// Interning stops once there are more than `limit` strings.
    pub fn add(&mut self, from: &Column, limit: usize, codes: &mut Buffer<i64>) {
        let (given, source) = (from.values::<i64>(), &**from.strings().expect("a String column"));
        let (open, first_code, nulls) = (&mut self.open, self.first_code, from.nulls());
        let code =
            |row: usize| if nulls.is_some_and(|nulls| nulls[row] != 0) { 0 } else { given[row] };
        codes.clear();
        if let Some(interner) = &mut self.interner {
            codes.extend_with(given.len(), code);
            interner.intern_all(open, source, codes);
            self.interner.take_if(|_| open.count() > limit);
            return;
        }
        // A reader's batch has its strings in the order of its rows, so most runs are long.
        let mut row = 0;
        while row < given.len() {
            let start = code(row);
            let len = (row..given.len()).zip(start..).take_while(|&(row, next)| code(row) == next);
            let len = len.count();
            let first = first_code + open.push_run(source, start as usize..start as usize + len);
            codes.extend_with(len, |at| first + at as i64);
            row += len;
        }
        if open.size() >= if self.full.is_empty() { FIRST_PART_SIZE } else { PART_ROOM / 4 * 3 } {
            self.first_code += open.count() as i64;
            self.full.push(mem::replace(open, Strings::with_room(PART_ROOM)));
        }
    }

    pub fn into_parts(mut self) -> Vec<Strings> {
        self.full.push(self.open);
        self.full
    }
}

/// The blocks of each worker's builder for one column, recoded to share their strings.
///
/// They share a dictionary if the column has at most `limit` distinct strings. A worker stops
/// interning only past that number, so the outcome does not depend on how rows were dealt out.
pub(super) fn unify(mut builders: Vec<ColumnBuilder>, limit: usize) -> Vec<Vec<Column>> {
    let take_text = |builder: &mut ColumnBuilder| builder.text.take().unwrap_or_default();
    let texts: Vec<OwnText> = builders.iter_mut().map(take_text).collect();
    let all_interned = texts.iter().all(|text| text.interner.is_some());
    let counts: Vec<i64> =
        texts.iter().map(|text| text.first_code + text.open.count() as i64).collect();
    let parts: Vec<Strings> = texts.into_iter().flat_map(OwnText::into_parts).collect();

    if all_interned && let Some((dictionary, recodings)) = merge(&parts, limit) {
        let dictionary = Arc::new(dictionary);
        let recode = |(builder, recoding): (ColumnBuilder, Vec<u32>)| {
            builder.into_recoded_blocks(&dictionary, |code| recoding[code as usize].into())
        };
        return builders.into_iter().zip(recodings).map(recode).collect();
    }

    let strings = Arc::new(Strings::concat(parts));
    let mut next = 0;
    let shift = |(builder, count): (ColumnBuilder, i64)| {
        let first = next;
        next += count;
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
    // Most comparisons end at the first bytes, without a look at the strings.
    entries.sort_by_cached_key(|&(text, ..)| {
        let mut front = [0; 16];
        front.iter_mut().zip(text.bytes()).for_each(|(slot, byte)| *slot = byte);
        (u128::from_be_bytes(front), text)
    });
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

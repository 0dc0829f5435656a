//! The kernel of a test whose second argument is worth preparing.

use memchr::memmem::Finder;

use super::operands::write_marks;
use super::{Fault, Marking, Operand, Operands};
use crate::data::{Array, Strings};

/// One search through a stretch of text beats a search in each row, until the stretch has this
/// many strings for each that is wanted.
const SPARSE: usize = 4;

/// A test of text, prepared from other text.
pub trait Pattern<'a> {
    /// A pattern with more bytes than this is a fault.
    const LONGEST: usize = usize::MAX;

    /// Prepares the test. It is called for a null too, with arbitrary text.
    fn new(pattern: &'a str) -> Self;

    /// Whether `text` passes.
    fn matches(&self, text: &str) -> bool;

    /// A search for something that all passing text contains.
    fn required(&self) -> Option<&Finder<'a>>;

    /// Whether `text` passes, given that it contains what is [`required`](Self::required).
    #[inline]
    fn matches_with_required(&self, text: &str) -> bool {
        self.matches(text)
    }
}

/// The kernel that tests operand 0 by the pattern in operand 1, which is prepared once for each run
/// of rows that share it.
pub fn match_pattern<'a, P: Pattern<'a>>(operands: &Operands<'a>, out: &mut Array) -> bool {
    let (codes, strings) = <&str>::values(operands, 0);
    let (pattern_codes, patterns) = <&str>::values(operands, 1);
    let results = &mut out.reset::<i8>(operands.result).values;
    results.resize(operands.rows, 0);
    let is_long = |code: i64| patterns.span(code).len() > P::LONGEST;
    let (mut done, mut has_long) = (0, false);
    for run in pattern_codes.chunk_by(|a, b| a == b) {
        let rows = done..done + run.len();
        done = rows.end;
        if is_long(run[0]) {
            has_long = true;
            continue;
        }
        match_all(&P::new(patterns.get(run[0])), strings, &codes[rows.clone()], &mut results[rows]);
    }
    let [text, pattern] = [0, 1].map(|operand| operands.marked::<()>(operand));
    let mark = |row| text.at(row).zip(pattern.at(row)).mark;
    if !has_long {
        return write_marks(operands, out, Marking::Inherited, mark);
    }
    write_marks(operands, out, Marking::Always, |row| match mark(row) {
        0 if is_long(pattern_codes[row]) => Fault::TooLong as u8,
        inherited => inherited,
    })
}

/// Sets those of `results` whose strings pass. The others stay 0.
fn match_all<'a>(pattern: &impl Pattern<'a>, strings: &Strings, codes: &[i64], results: &mut [i8]) {
    let required = pattern.required().filter(|finder| !finder.needle().is_empty());
    let Some((finder, (first, last))) = required.and_then(|finder| Some((finder, stretch(codes)?)))
    else {
        let test =
            |(result, &code): (&mut i8, _)| *result = pattern.matches(strings.get(code)).into();
        return results.iter_mut().zip(codes).for_each(test);
    };
    let bytes = &strings.bytes()[..strings.span(last).end];
    let find = |from: usize| finder.find(&bytes[from..]).map(|at| from + at);
    // The first occurrence that does not start before the current row.
    let Some(mut found) = find(strings.span(first).start) else { return };
    for (result, &code) in results.iter_mut().zip(codes) {
        let span = strings.span(code);
        if found < span.start {
            let Some(next) = find(span.start) else { return };
            found = next;
        }
        if found + finder.needle().len() <= span.end {
            *result = pattern.matches_with_required(strings.get(code)).into();
        }
    }
}

/// The first and last of `codes`, if they never fall and are close together. Code 0 may be anywhere
/// and is left out, since nulls have it and nothing is found in it.
fn stretch(codes: &[i64]) -> Option<(i64, i64)> {
    let first = *codes.iter().find(|&&code| code != 0)?;
    let step = |(last, falls): (i64, bool), &code: &i64| {
        (last.max(code), falls | (code != 0) & (code < last))
    };
    let (last, falls) = codes.iter().fold((first, false), step);
    (!falls && ((last - first) as usize) < codes.len() * SPARSE).then_some((first, last))
}

//! Sorts the row numbers of a batch.
//!
//! The keys of a row make one string of bits that compares as the row does. A *word* is as many of
//! those bits as fit above the row's number, so sorting words sorts rows, and stably. Rows whose
//! words tie are sorted again on the next bits. Only text outside a dictionary is ever compared.

use std::cmp::Ordering;

use snowq_plan::SortKey;

use crate::Result;
use crate::data::{Batch, Bounds, Buffer, Column, IntCell, each_int};
use crate::kernels::order_key;
use crate::stop::Stop;

#[derive(Clone, Copy)]
enum Digits {
    /// 1 for a null.
    IsNull,
    /// The stored number or the Double's order key, less the least or taken from the greatest.
    Number(Bounds),
    /// Eight bytes of the text, after this many that all rows share.
    Prefix(usize),
}

/// Some bits of the string.
struct Part {
    column: Column,
    descending: bool,
    digits: Digits,
    bits: u32,
}

pub(in crate::operators) struct Order {
    parts: Vec<Part>,
    /// The keys from the first whose bits are only a prefix.
    inexact: Vec<(Column, bool)>,
    row_bits: u32,
    /// The bits before any text's prefix.
    exact_bits: u32,
    stop: Stop,
}

impl Order {
    /// The order of `batch`, which has every row selected and fewer than 2^32 of them.
    pub fn new(batch: &Batch, keys: &[SortKey], stop: &Stop) -> Result<Order> {
        let (mut parts, mut inexact) = (Vec::new(), Vec::new());
        for &SortKey { column, descending } in keys {
            stop.check()?;
            let column = &batch.columns()[column];
            let mut add = |digits, bits| {
                parts.push(Part { column: column.clone(), descending, digits, bits })
            };
            let text = column.strings().filter(|strings| !strings.is_dictionary());
            if inexact.is_empty() {
                // The bits decide where a sort's morsels fall, so they follow the values alone.
                if column.nulls().is_some_and(|nulls| nulls.contains(&1)) {
                    add(Digits::IsNull, 1);
                }
                if let Some(strings) = text {
                    let code = |row: usize| each_int!(column.cells(), codes => codes[row].wide());
                    let text =
                        |row| (!column.is_null(row)).then(|| strings.get(code(row)).as_bytes());
                    add(Digits::Prefix(shared_prefix(column.len(), text, stop)?), 64);
                } else {
                    let bounds = Bounds::in_steps(
                        column,
                        stop,
                        |part| each_int!(part.cells(), v => Bounds::of(v, part.nulls()), _v => Bounds::of_column(part)),
                    )?;
                    add(Digits::Number(bounds), u64::BITS - bounds.span().leading_zeros());
                }
            }
            if text.is_some() || !inexact.is_empty() {
                inexact.push((column.clone(), descending));
            }
        }
        let exact_bits = parts
            .iter()
            .filter(|part| !matches!(part.digits, Digits::Prefix(_)))
            .map(|part| part.bits)
            .sum();
        let row_bits = usize::BITS - batch.len().leading_zeros();
        Ok(Order { parts, inexact, row_bits, exact_bits, stop: stop.clone() })
    }

    /// The row of a word.
    #[inline(always)]
    pub fn row(&self, word: u64) -> u32 {
        (word & ((1 << self.row_bits) - 1)) as u32
    }

    /// The first `limit` rows in order, of `len`.
    pub fn first_rows(&self, len: usize, limit: usize) -> Result<Buffer<u32>> {
        let (mut words, mut rows) = (Buffer::new(), Buffer::new());
        self.stop.extend(&mut words, len, |row| row as u64)?;
        self.sort_from(&mut words, 0)?;
        self.stop.extend(&mut rows, len.min(limit), |at| self.row(words[at]))?;
        Ok(rows)
    }

    /// Sorts the rows of `words` by their bits from `first` on.
    fn sort_from(&self, words: &mut [u64], first: u32) -> Result<()> {
        self.stop.in_steps(words.len(), |step| {
            words[step.clone()].iter_mut().for_each(|word| *word = self.row(*word).into());
            self.fill(&mut words[step], first);
        })?;
        self.stop.sort(words)?;
        self.settle_ties(words, first)
    }

    /// Puts the bits from `first` on into `words`, which are just row numbers.
    pub fn fill(&self, words: &mut [u64], first: u32) {
        let (last, mut start) = (first + 64 - self.row_bits, 0);
        for part in &self.parts {
            let end = start + part.bits;
            if start.max(first) < end.min(last) {
                // Up drops the bits before `first`, and down puts the rest in place.
                let (up, down) = (64 - (end - start.max(first)), start.saturating_sub(first));
                let keys = !0 << self.row_bits;
                part.put(words, !keys, move |digits| digits << up >> down & keys);
            }
            start = end;
        }
    }

    /// Finishes the order of `words`, which are sorted and hold the bits from `first` on.
    pub fn settle_ties(&self, words: &mut [u64], first: u32) -> Result<()> {
        let next = first + 64 - self.row_bits;
        if next >= self.exact_bits && self.inexact.is_empty() {
            return Ok(());
        }
        let mut unchecked = 0;
        for tied in
            words.chunk_by_mut(|a, b| (a ^ b) >> self.row_bits == 0).filter(|tied| tied.len() > 1)
        {
            unchecked += tied.len();
            if unchecked >= Stop::STEP / 4 {
                unchecked = 0;
                self.stop.check()?;
            }
            if next < self.exact_bits {
                self.sort_from(tied, next)?;
            } else {
                self.sort_by_text(tied)?;
            }
        }
        Ok(())
    }

    /// Sorts words that tie on every exact key. Each row's text is fetched once, and most
    /// comparisons need only its first bytes past those that all of them share.
    fn sort_by_text(&self, words: &mut [u64]) -> Result<()> {
        let ((column, descending), stop) = (&self.inexact[0], &self.stop);
        let Some(strings) =
            column.strings().filter(|_| !column.is_null(self.row(words[0]) as usize))
        else {
            return stop
                .sort_by(words, &|&a, &b| self.compare(self.row(a), self.row(b)).then(a.cmp(&b)));
        };
        let mut rows = Buffer::new();
        rows.reserve(words.len());
        stop.in_steps(words.len(), |step| {
            each_int!(column.cells(), codes => rows.extend_with(step.len(), |at| {
                let row = self.row(words[step.start + at]);
                (0, &[][..], row, codes[row as usize].wide())
            }));
            rows[step.clone()].iter_mut().for_each(|row| row.1 = strings.get(row.3).as_bytes());
            rows[step].iter().for_each(|row| crate::simd::prefetch(row.1, 0));
        })?;
        let shared = shared_prefix(rows.len(), |at| Some(rows[at].1), stop)?;
        stop.in_steps(rows.len(), |step| {
            rows[step]
                .iter_mut()
                .for_each(|row| row.0 = u128::from_be_bytes(leading(&row.1[shared..])))
        })?;
        stop.sort_by(&mut rows, &|a, b| {
            let by_text = a.0.cmp(&b.0).then_with(|| a.1.cmp(b.1));
            let by_text = if *descending { by_text.reverse() } else { by_text };
            by_text.then_with(|| self.compare(a.2, b.2)).then(a.2.cmp(&b.2))
        })?;
        stop.in_steps(rows.len(), |step| step.for_each(|at| words[at] = rows[at].2.into()))
    }

    fn compare(&self, a: u32, b: u32) -> Ordering {
        let (a, b) = (a as usize, b as usize);
        let by_key = |(column, descending): &(Column, bool)| {
            if column.is_null(a) || column.is_null(b) {
                return column.is_null(a).cmp(&column.is_null(b));
            }
            let [a, b] = if *descending { [b, a] } else { [a, b] };
            let [a, b] = each_int!(column.cells(), v => [v[a].wide(), v[b].wide()], v => [v[a], v[b]].map(order_key));
            column.strings().map_or(a.cmp(&b), |strings| strings.get(a).cmp(strings.get(b)))
        };
        self.inexact.iter().map(by_key).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}

impl Part {
    /// Adds to each word its row's digits, as `place` moves them. Those of a null are 0.
    #[inline]
    fn put(&self, words: &mut [u64], row_mask: u64, place: impl Fn(u64) -> u64) {
        #[inline(always)]
        fn each(
            words: &mut [u64],
            row_mask: u64,
            nulls: Option<&[u8]>,
            bits: impl Fn(usize) -> u64,
        ) {
            for word in words {
                let row = (*word & row_mask) as usize;
                *word |= if nulls.is_some_and(|nulls| nulls[row] != 0) { 0 } else { bits(row) };
            }
        }
        let (column, flip) = (&self.column, if self.descending { u64::MAX } else { 0 });
        match (self.digits, column.strings()) {
            (Digits::Prefix(shared), Some(strings)) => each_int!(column.cells(), codes => {
                each(words, row_mask, column.nulls(), |row| {
                    let text = &strings.get(codes[row].wide()).as_bytes()[shared..];
                    place(u64::from_be_bytes(leading(text)) ^ flip)
                });
            }),
            (Digits::Number(bounds), _) => {
                // Flipping every bit reverses the order of integers.
                let base = if self.descending { !bounds.max } else { bounds.min };
                let bits = move |key: i64| place((key ^ flip as i64).wrapping_sub(base) as u64);
                each_int!(
                    column.cells(),
                    values => each(words, row_mask, column.nulls(), move |row| bits(values[row].wide())),
                    values => each(words, row_mask, column.nulls(), move |row| bits(order_key(values[row])))
                );
            }
            _ => each(words, row_mask, None, |row| place(column.is_null(row).into())),
        }
    }
}

/// The first bytes of `text`, padded with zeros.
#[inline(always)]
pub(in crate::operators) fn leading<const N: usize>(text: &[u8]) -> [u8; N] {
    text.first_chunk()
        .copied()
        .unwrap_or_else(|| std::array::from_fn(|at| text.get(at).copied().unwrap_or(0)))
}

/// The number of bytes that the `text` of all of `0..len` starts with, where they have any.
fn shared_prefix<'a>(
    len: usize,
    text: impl Fn(usize) -> Option<&'a [u8]>,
    stop: &Stop,
) -> Result<usize> {
    let mut shared = (0..len).find_map(&text).unwrap_or_default();
    stop.all(len, |step| {
        step.filter_map(&text).all(|text| {
            shared = &shared[..shared.iter().zip(text).take_while(|(a, b)| a == b).count()];
            !shared.is_empty()
        })
    })?;
    Ok(shared.len())
}

//! Collects a file's keys and the kinds of their values, on every thread.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hashbrown::HashMap;

use super::chunk::{self, Chunk};
use super::object::unescape;
use super::rows::Parser;
use super::{Fault, JsonlFile};
use crate::Result;
use crate::exec::ExecutionContext;
use crate::format::csv::spelling::{
    BOOL, FRACTION, Kinds, TEXT, TIMES, WIDE_INTEGER, kind, quick_kind, time_kind, type_of,
};
use crate::format::data_file::FileColumn;

/// The most keys that a survey holds.
pub(super) const MAX_KEYS: usize = snowq_plan::definition::MAX_COLUMNS;

/// The rows that are parsed before their UTF-8 is checked.
const ROWS: usize = 256;

/// What is known of one key.
#[derive(Clone, Copy)]
struct Seen {
    /// The offset of its first value.
    first: u64,
    kinds: Kinds,
    has_array: bool,
    has_object: bool,
}

impl Seen {
    const NEVER: Seen = Seen { first: u64::MAX, kinds: 0, has_array: false, has_object: false };

    #[inline(always)]
    fn add(&mut self, bytes: &[u8], value: Range<usize>) {
        match bytes[value.start] {
            b'"' if self.kinds & TEXT != 0 => {}
            b'"' => {
                let quick = quick_kind(bytes, value.start + 1..value.end - 1);
                let time = quick.filter(|kind| kind & TIMES != 0);
                self.kinds |= time.unwrap_or_else(|| string_kind(&bytes[value]));
            }
            b'n' => {}
            b't' | b'f' => self.kinds |= BOOL,
            b'[' => self.has_array = true,
            b'{' => self.has_object = true,
            _ => {
                let quick = quick_kind(bytes, value.clone());
                self.kinds |= quick.unwrap_or_else(|| number_kind(&bytes[value], self.kinds));
            }
        }
    }

    fn merge(&mut self, other: Seen) {
        self.first = self.first.min(other.first);
        self.kinds |= other.kinds;
        self.has_array |= other.has_array;
        self.has_object |= other.has_object;
    }
}

/// The kind of a number, or none if it is plain that it changes nothing of the `known` kinds.
#[inline(never)]
fn number_kind(token: &[u8], known: Kinds) -> Kinds {
    let unsigned = token.strip_prefix(b"-").unwrap_or(token);
    let has = |test: fn(u8) -> bool| unsigned.iter().fold(false, |any, &byte| any | test(byte));
    let is_plain = unsigned.len() < 32 && !has(|byte| byte > b'9');
    let is_known = match unsigned.iter().position(|&byte| byte == b'.') {
        Some(whole) => known & FRACTION != 0 && whole <= f64::DIGITS as usize,
        None => {
            known & WIDE_INTEGER != 0 && (unsigned.len(), unsigned) <= (19, b"9223372036854775807")
        }
    };
    if known & TEXT != 0 || is_plain && is_known { 0 } else { kind(token, &[]) }
}

/// A string is text unless it spells what JSON has no other way to write.
#[inline(never)]
fn string_kind(token: &[u8]) -> Kinds {
    match unescape(token).as_deref() {
        Ok("NaN" | "inf" | "-inf") => FRACTION,
        Ok(text) => time_kind(text.as_bytes()).unwrap_or(TEXT),
        Err(_) => TEXT,
    }
}

/// Every key, in the order of the file, with a type that loses nothing of any of its values.
pub(super) fn columns(file: &JsonlFile, ctx: &ExecutionContext) -> Result<Vec<FileColumn>> {
    let column = |(name, seen): (String, Seen)| {
        let ty = match seen {
            Seen { has_object: true, .. } => Err("a JSON object".to_owned()),
            Seen { has_array: true, .. } => Err("a JSON array".to_owned()),
            Seen { kinds, .. } => Ok(type_of(kinds)),
        };
        FileColumn { name, ty }
    };
    Ok(survey(file, ctx, None)?.in_order().map(column).collect())
}

/// See [`Part::keys`](crate::format::data_file::Part::keys).
pub(super) fn keys(
    file: &JsonlFile,
    ctx: &ExecutionContext,
    sought: &[&str],
) -> Result<Option<Vec<String>>> {
    let found = survey(file, ctx, Some(sought))?;
    Ok(found.has_rows.then(|| found.in_order().map(|(name, _)| name).collect()))
}

/// What the workers of one pass over a file share.
#[derive(Default)]
struct Findings {
    keys: HashMap<String, Seen, crate::hash::Fast>,
    has_rows: bool,
    /// The first, of the chunks that have been read.
    fault: Option<Fault>,
    next_chunk: usize,
}

impl Findings {
    /// Whether all that is `sought` comes before any fault, so that the rest makes no difference.
    fn has(&self, sought: Option<&[&str]>) -> bool {
        let end = self.fault.as_ref().map_or(u64::MAX, |fault| fault.offset);
        let has = |&name: &&str| self.keys.get(name).is_some_and(|seen| seen.first < end);
        sought.is_some_and(|names| names.iter().all(has))
    }

    fn is_enough(&self, sought: Option<&[&str]>) -> bool {
        self.fault.is_some() || self.keys.len() > MAX_KEYS || self.has(sought)
    }

    fn in_order(self) -> impl Iterator<Item = (String, Seen)> {
        let mut keys = Vec::from_iter(self.keys);
        keys.sort_unstable_by_key(|(_, seen)| seen.first);
        keys.into_iter()
    }
}

/// Reads the whole file, or enough of it to meet the keys that are `sought`.
fn survey(file: &JsonlFile, ctx: &ExecutionContext, sought: Option<&[&str]>) -> Result<Findings> {
    let (data, slot, findings) = (file.data()?, ctx.register("JsonlInfer"), Mutex::default());
    let lock =
        || -> MutexGuard<'_, Findings> { findings.lock().unwrap_or_else(PoisonError::into_inner) };
    let work = |chunks: usize| -> Result<()> {
        let (mut chunk, mut parser, mut seen) = (Chunk::default(), Parser::new(), Vec::new());
        let mut found = lock();
        while found.next_chunk < chunks && !found.is_enough(sought) {
            let (number, mut timer) = (found.next_chunk, ctx.timer(slot));
            found.next_chunk += 1;
            drop(found);
            ctx.check()?;
            chunk.read(file, &data, number)?;
            ctx.progress().advance(chunk.lines.len() as u64);
            let rows = look(&mut chunk, &mut parser, &mut seen);
            timer.count(rows, 0);
            found = lock();
            for (key, seen) in seen.iter().enumerate() {
                found.keys.entry_ref(parser.name(key)).or_insert(Seen::NEVER).merge(*seen);
            }
            found.has_rows |= rows > 0;
            let faults = found.fault.take().into_iter().chain(chunk.fault.take());
            found.fault = faults.min_by_key(|fault| fault.offset);
        }
        Ok(())
    };
    ctx.progress().expect(data.end - data.start);
    // The first chunk is often enough, and then no other thread is woken.
    let chunks = chunk::count(&data);
    work(chunks.min(1))?;
    if chunks > 1 && !lock().is_enough(sought) {
        ctx.map(vec![chunks; ctx.threads()], work).into_iter().collect::<Result<()>>()?;
    }
    let found = std::mem::take(&mut *lock());
    match found.has(sought) {
        false if let Some(fault) = found.fault => Err(file.error(fault)),
        false if found.keys.len() > MAX_KEYS => Err(file
            .input
            .fault(None, format!("the objects have more than {MAX_KEYS} different keys"))),
        _ => Ok(found),
    }
}

/// Adds to what has been `seen` of each of the parser's keys, and counts the rows before any fault.
fn look(chunk: &mut Chunk, parser: &mut Parser, seen: &mut Vec<Seen>) -> usize {
    let mut rows = 0;
    while !chunk.lines.is_empty() {
        let (lines, bytes) = (&*chunk, &chunk.bytes[..]);
        let (text, fault) = parser.read(
            lines,
            ROWS,
            #[inline(always)]
            |_, key, value| {
                // The parser numbers a key when it meets it, so a new one is the next.
                if key == seen.len() {
                    seen.push(Seen { first: lines.offset(value.start), ..Seen::NEVER });
                }
                seen[key].add(bytes, value);
            },
        );
        chunk.lines.start += text.len();
        rows += parser.starts.len();
        if fault.is_some() {
            chunk.fault = fault;
            break;
        }
    }
    rows
}

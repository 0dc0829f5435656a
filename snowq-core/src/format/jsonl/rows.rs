//! Finds the keys of each line, and where their values are.
//!
//! serde_json parses the first line. What it finds between two values, such as `,"price":`, is kept
//! as a [`Link`] from one key to the next. A later line that consists of known links and plain values
//! is followed by comparing bytes, and any other goes to serde_json and adds its own links.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use hashbrown::HashMap;

use super::chunk::Chunk;
use super::{Fault, object, tokens};
use crate::format::excerpt;

/// The most links that are kept from one key, and so the most that are tried.
const MAX_LINKS: usize = 32;

/// Where a link leads if it closes the object and ends the line.
const END: usize = usize::MAX;

/// The text from the end of a value, or the start of a line, to the next value or the next line.
struct Link {
    /// The first 16 bytes, and which of them the text has.
    head: u128,
    mask: u128,
    tail: Box<[u8]>,
    len: usize,
    /// The number of the next value's key, or [`END`].
    to: usize,
}

impl Link {
    fn new(text: &[u8], to: usize) -> Self {
        let (start, tail) = text.split_at(text.len().min(16));
        let (mut head, mut mask) = ([0; 16], [0; 16]);
        head[..start.len()].copy_from_slice(start);
        mask[..start.len()].fill(0xff);
        let [head, mask] = [head, mask].map(u128::from_le_bytes);
        Link { head, mask, tail: tail.into(), len: text.len(), to }
    }

    #[inline(always)]
    fn starts(&self, text: &[u8]) -> bool {
        text.split_first_chunk().is_some_and(|(head, rest)| {
            u128::from_le_bytes(*head) & self.mask == self.head
                && (self.len <= 16 || rest.starts_with(&self.tail))
        })
    }
}

struct Key {
    name: String,
    /// What has followed its value.
    links: Vec<Link>,
    /// The last [attempt](Parser::attempt) that met it.
    met: u64,
}

/// One worker's parser. It numbers keys from 0, in the order that it learns of them.
pub(super) struct Parser {
    keys: Vec<Key>,
    numbers: HashMap<String, usize, crate::hash::Fast>,
    /// What lines have started with.
    openings: Vec<Link>,
    /// Counts the passes over lines, so that a key which one meets twice is noticed.
    attempt: u64,
    /// Where each of the rows that were last read starts.
    pub starts: Vec<usize>,
}

impl Parser {
    pub fn new() -> Self {
        let (keys, numbers) = Default::default();
        Parser { keys, numbers, openings: Vec::new(), attempt: 0, starts: Vec::new() }
    }

    pub fn key_count(&self) -> usize {
        self.keys.len()
    }

    pub fn name(&self, number: usize) -> &str {
        &self.keys[number].name
    }

    /// The number of the key that has this `name`.
    pub fn number(&mut self, name: &str) -> usize {
        *self.numbers.entry_ref(name).or_insert_with(|| {
            self.keys.push(Key { name: name.to_owned(), links: Vec::new(), met: 0 });
            self.keys.len() - 1
        })
    }

    /// Reads up to `limit` rows from the start of `chunk.lines`, and gives their text. It stops before
    /// a line that is wrong, and gives the fault.
    ///
    /// `member` gets a row, the number of a key and the bytes of its value. It may get the same
    /// twice, and some of the rows from a fault on.
    pub fn read<'a>(
        &mut self,
        chunk: &'a Chunk,
        limit: usize,
        mut member: impl FnMut(usize, usize, Range<usize>),
    ) -> (&'a str, Option<Fault>) {
        let (bytes, mut at, mut fault) = (&chunk.bytes[..], chunk.lines.start, None);
        self.starts.clear();
        dispatch!(crate::simd::level(), simd => while at < chunk.lines.end && self.starts.len() < limit {
            let row = self.starts.len();
            if let Some(next) = self.follow(simd, bytes, at, row, &mut member) {
                self.starts.push(std::mem::replace(&mut at, next));
                continue;
            }
            match self.learn(chunk, at, &mut member) {
                Ok(next) => at = next,
                Err(wrong) => {
                    fault = Some(wrong);
                    break;
                }
            }
        });
        let mut text = &bytes[chunk.lines.start..at];
        loop {
            let wrong = match simdutf8::compat::from_utf8(text) {
                Ok(text) => return (text, fault),
                Err(error) => chunk.lines.start + error.valid_up_to(),
            };
            let row = self.starts.partition_point(|&start| start <= wrong) - 1;
            fault = Some(chunk.fault_at(self.starts[row], object::invalid_utf8(&bytes[wrong..at])));
            text = &bytes[chunk.lines.start..self.starts[row]];
            self.starts.truncate(row);
        }
    }

    /// Reads the line at `at` by the known links if it can, and gives the start of the next.
    #[inline(always)]
    fn follow<S: Simd>(
        &mut self,
        simd: S,
        bytes: &[u8],
        mut at: usize,
        row: usize,
        member: &mut impl FnMut(usize, usize, Range<usize>),
    ) -> Option<usize> {
        self.attempt += 1;
        let (attempt, keys, mut links) = (self.attempt, &mut self.keys[..], &self.openings[..]);
        loop {
            let text = bytes.get(at..)?;
            let &Link { len, to, .. } = links.iter().find(|link| link.starts(text))?;
            let start = at + len;
            let Some(key) = keys.get_mut(to) else { return Some(start) };
            if std::mem::replace(&mut key.met, attempt) == attempt {
                return None;
            }
            at = tokens::value_end(simd, bytes, start)?;
            member(row, to, start..at);
            links = &key.links;
        }
    }

    /// Reads the line at `start` in full, keeps its links, and gives the start of the next.
    #[inline(never)]
    fn learn(
        &mut self,
        chunk: &Chunk,
        start: usize,
        member: &mut impl FnMut(usize, usize, Range<usize>),
    ) -> Result<usize, Fault> {
        let rest = &chunk.bytes[start..chunk.lines.end];
        let line = &rest[..memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1)];
        if line.trim_ascii().is_empty() {
            return Ok(start + line.len());
        }
        self.attempt += 1;
        let (mut last, mut end, mut repeated) = (None, 0, None);
        let outcome = object::parse(line.trim_ascii_end(), |name, value| {
            let key = self.number(name);
            if std::mem::replace(&mut self.keys[key].met, self.attempt) == self.attempt {
                repeated.get_or_insert_with(|| excerpt(name.as_bytes()));
            }
            self.link(last, &line[end..value.start], key);
            (last, end) = (Some(key), value.end);
            member(self.starts.len(), key, start + value.start..start + value.end);
        });
        let twice = |name| Err(format!("the object has the key `{name}` twice"));
        outcome
            .and(repeated.map_or(Ok(()), twice))
            .map_err(|reason| chunk.fault_at(start, reason))?;
        self.link(last, &line[end..], END);
        self.starts.push(start);
        Ok(start + line.len())
    }

    /// Sees to it that `text` is the first link to match itself, of those from this key.
    fn link(&mut self, from: Option<usize>, text: &[u8], to: usize) {
        let links = from.map_or(&mut self.openings, |key| &mut self.keys[key].links);
        let link = Link::new(text, to);
        if links.iter().any(|old| old.to == to && old.head == link.head && old.tail == link.tail) {
            return;
        }
        links.truncate(MAX_LINKS - 1);
        // `"a": ` must be tried before `"a":`.
        let place = links.iter().position(|old| old.to == to && old.len < link.len);
        links.insert(place.unwrap_or(links.len()), link);
    }
}

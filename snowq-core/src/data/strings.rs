//! The text that the codes of a String column point into.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;

use super::Buffer;

/// A list of strings, found by code. Code 0 is always the empty string.
#[derive(Clone, Debug)]
pub struct Strings {
    /// Invariant: each range between two neighbouring `ends` was copied from one `&str`.
    bytes: Buffer<u8>,
    ends: Buffer<usize>,
    is_dictionary: bool,
}

impl Strings {
    /// A list that holds only the empty string.
    pub fn new() -> Self {
        Strings { bytes: Buffer::new(), ends: Buffer::filled(2, 0), is_dictionary: false }
    }

    /// A dictionary of `sorted`, which must rise strictly and leave out the empty string.
    pub(crate) fn dictionary<'a>(sorted: impl Iterator<Item = &'a str>) -> Self {
        let mut strings = Strings::new();
        for text in sorted {
            strings.push(text);
        }
        Strings { is_dictionary: true, ..strings }
    }

    /// Whether the strings are distinct and sorted, so that codes compare as their text does.
    pub fn is_dictionary(&self) -> bool {
        self.is_dictionary
    }

    /// How many codes there are, which is at least one.
    #[inline]
    pub fn count(&self) -> usize {
        self.ends.len() - 1
    }

    /// The length of all the strings together.
    pub fn byte_len(&self) -> usize {
        self.bytes.len()
    }

    /// All the strings end to end, in the order of their codes.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Where in [`bytes`](Self::bytes) the string with this code is.
    #[inline(always)]
    pub fn span(&self, code: i64) -> std::ops::Range<usize> {
        self.ends[code as usize]..self.ends[code as usize + 1]
    }

    /// The string with this code.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn get(&self, code: i64) -> &str {
        let bytes = &self.bytes[self.span(code)];
        // SAFETY: by the invariant on `bytes`, this range is a copy of one `&str`.
        unsafe { std::str::from_utf8_unchecked(bytes) }
    }

    /// The code of `text` in a dictionary.
    pub fn find(&self, text: &str) -> Option<i64> {
        let (mut low, mut high) = (0, self.count() as i64);
        while low + 1 < high {
            let middle = (low + high) / 2;
            (low, high) = if self.get(middle) <= text { (middle, high) } else { (low, middle) };
        }
        (self.get(low) == text).then_some(low)
    }

    /// Every string, in the order of the codes.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.count() as i64).map(|code| self.get(code))
    }

    /// Adds a string, whether or not it is already there, and returns its code.
    #[inline]
    pub fn push(&mut self, text: &str) -> i64 {
        self.is_dictionary = false;
        self.bytes.extend_from_slice(text.as_bytes());
        self.ends.push(self.bytes.len());
        self.count() as i64 - 1
    }

    /// Adds each of these `parts` of `text`, and returns the code of the first.
    ///
    /// # Panics
    /// If `text[part]` does.
    #[inline(never)]
    pub(crate) fn push_parts(
        &mut self,
        text: &str,
        parts: impl ExactSizeIterator<Item = Range<usize>> + Clone,
    ) -> i64 {
        const WINDOW: usize = 32;
        let (first, mut end) = (self.count(), self.bytes.len());
        let total: usize = parts.clone().map(|part| part.len()).sum();
        self.is_dictionary = false;
        self.bytes.resize(end + total + WINDOW, 0);
        let (bytes, count, mut parts) = (&mut self.bytes[..], parts.len(), parts);
        self.ends.extend_with(count, |_| {
            let part = parts.next().unwrap_or_default();
            let (rest, part) = (&text.as_bytes()[part.start..], text[part].as_bytes());
            // A copy of a fixed size needs neither a call nor a branch on the length.
            match rest.first_chunk::<WINDOW>() {
                Some(window) if part.len() <= WINDOW => {
                    bytes[end..end + WINDOW].copy_from_slice(window);
                }
                _ => bytes[end..end + part.len()].copy_from_slice(part),
            }
            end += part.len();
            end
        });
        self.bytes.truncate(end);
        first as i64
    }

    /// Adds the strings that have these `codes` in `from`, and returns the new code of the first.
    pub(super) fn push_run(&mut self, from: &Strings, codes: Range<usize>) -> i64 {
        let (first, start, old_start) = (self.count(), self.bytes.len(), from.ends[codes.start]);
        self.is_dictionary = false;
        self.bytes.extend_from_slice(&from.bytes[old_start..from.ends[codes.end]]);
        let ends = &from.ends[codes.start + 1..codes.end + 1];
        self.ends.extend_mapped(ends, None, |end| end - old_start + start);
        first as i64
    }

    /// A list that is not moved before its [`size`](Self::size) reaches `size`.
    pub(super) fn with_room(size: usize) -> Self {
        let mut strings = Strings::new();
        strings.bytes.reserve(size);
        strings.ends.reserve(size / size_of::<usize>());
        strings
    }

    /// The bytes of memory that are in use.
    pub(super) fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.ends)
    }

    /// Joins lists end to end. The codes of each rise by the [`count`](Self::count)s before it.
    pub(super) fn concat(mut parts: Vec<Strings>) -> Strings {
        if parts.len() <= 1 {
            return parts.pop().unwrap_or_default();
        }
        let mut all = Strings { ends: Buffer::filled(1, 0), ..Strings::new() };
        all.bytes.reserve(parts.iter().map(Strings::byte_len).sum());
        all.ends.reserve(parts.iter().map(Strings::count).sum());
        for part in parts {
            all.push_run(&part, 0..part.count());
        }
        all
    }

    /// Removes every string but the empty one, and keeps the memory.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.truncate(2);
        self.is_dictionary = false;
    }
}

impl Default for Strings {
    fn default() -> Self {
        Self::new()
    }
}

/// A short string and its length in three words, which are hashed and compared without a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Short(u64, u64, u64);

impl Short {
    const MAX_LEN: usize = 23;
    /// Equals no string.
    const TOO_LONG: Short = Short(0, 0, u64::MAX);

    /// The first `len` of `bytes`, where `len` is at most [`Self::MAX_LEN`].
    #[inline(always)]
    fn new(bytes: &[u8], len: usize) -> Self {
        static KEEP: [[u8; 24]; 2] = [[0xff; 24], [0; 24]];
        let mut padded = [0; 24];
        let window = bytes.first_chunk::<24>().unwrap_or_else(|| {
            padded[..len].copy_from_slice(&bytes[..len]);
            &padded
        });
        let (words, masks) = (window.as_chunks().0, KEEP.as_flattened()[24 - len..].as_chunks().0);
        let word = |at: usize| u64::from_le_bytes(words[at]) & u64::from_le_bytes(masks[at]);
        Short(word(0), word(1), word(2) | (len as u64) << 56)
    }
}

/// An index over [`Strings`] that gives equal text the same code.
#[derive(Clone, Debug, Default)]
pub struct Interner {
    short: HashTable<(Short, u32)>,
    /// The hash and the code of each longer string.
    long: HashTable<(u64, u32)>,
    hasher: foldhash::fast::RandomState,
}

impl Interner {
    /// Replaces each of `codes`, which point into `from`, by the code of its text in `strings`,
    /// which gains the text if it is new.
    ///
    /// `strings` must be the same list at each call, with fewer than 2^32 codes.
    pub fn intern_all(&mut self, strings: &mut Strings, from: &Strings, codes: &mut [i64]) {
        let (bytes, ends) = (&from.bytes[..], &from.ends[..]);
        let mut probes = [(Short::TOO_LONG, 0); 128];
        for codes in codes.chunks_mut(probes.len()) {
            for (probe, &code) in probes.iter_mut().zip(&*codes) {
                let (start, end) = (ends[code as usize], ends[code as usize + 1]);
                *probe = self.probe(&bytes[start..], end - start);
            }
            // With the hashing done, the loop is short enough for its cache misses to overlap.
            for (probe, code) in probes.iter().zip(codes) {
                let found = self.find(probe);
                *code = found.unwrap_or_else(|| self.intern_slowly(strings, from.get(*code)));
            }
        }
    }

    /// The key and the hash of the first `len` of `bytes`.
    #[inline(always)]
    fn probe(&self, bytes: &[u8], len: usize) -> (Short, u64) {
        let key = if len <= Short::MAX_LEN { Short::new(bytes, len) } else { Short::TOO_LONG };
        (key, self.hasher.hash_one(key))
    }

    /// The code of a short string that is known.
    #[inline(always)]
    fn find(&self, (key, hash): &(Short, u64)) -> Option<i64> {
        self.short.find(*hash, |entry| entry.0 == *key).map(|entry| entry.1.into())
    }

    #[inline(never)]
    fn intern_slowly(&mut self, strings: &mut Strings, text: &str) -> i64 {
        if text.len() <= Short::MAX_LEN {
            let code = if text.is_empty() { 0 } else { strings.push(text) };
            let entry = (Short::new(text.as_bytes(), text.len()), code as u32);
            let hash_of = |entry: &(Short, u32)| self.hasher.hash_one(entry.0);
            self.short.insert_unique(hash_of(&entry), entry, hash_of);
            return code;
        }
        let hash = self.hasher.hash_one(text);
        let is_same = |entry: &(u64, u32)| entry.0 == hash && strings.get(entry.1.into()) == text;
        let entry = self.long.entry(hash, is_same, |entry| entry.0);
        entry.or_insert_with(|| (hash, strings.push(text) as u32)).get().1.into()
    }
}

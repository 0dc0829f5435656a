//! The text that the codes of a String column point into.

use std::hash::BuildHasher;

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
    pub(super) fn dictionary<'a>(sorted: impl Iterator<Item = &'a str>) -> Self {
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

    /// The string with this code.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn get(&self, code: i64) -> &str {
        let code = code as usize;
        let bytes = &self.bytes[self.ends[code]..self.ends[code + 1]];
        // SAFETY: by the invariant on `bytes`, this range is a copy of one `&str`.
        unsafe { std::str::from_utf8_unchecked(bytes) }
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

    /// Joins lists end to end. The codes of each rise by the [`count`](Self::count)s before it.
    pub(super) fn concat(parts: Vec<Strings>) -> Strings {
        let mut all = Strings { ends: Buffer::filled(1, 0), ..Strings::new() };
        all.bytes.reserve(parts.iter().map(Strings::byte_len).sum());
        all.ends.reserve(parts.iter().map(Strings::count).sum());
        for part in parts {
            let start = all.bytes.len();
            all.bytes.extend_from_slice(&part.bytes);
            all.ends.extend_mapped(&part.ends[1..], None, |end| start + end);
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

/// An index over [`Strings`] that gives equal text the same code.
#[derive(Clone, Debug, Default)]
pub struct Interner {
    codes: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

impl Interner {
    /// The code of `text` in `strings`, which gains it if it is new.
    ///
    /// `strings` must be the same list at each call, with fewer than 2^32 codes.
    #[inline]
    pub fn intern(&mut self, strings: &mut Strings, text: &str) -> i64 {
        if text.is_empty() {
            return 0;
        }
        let hash_of = |text: &str| self.hasher.hash_one(text.as_bytes());
        let hash = hash_of(text);
        if let Some(&code) = self.codes.find(hash, |&code| strings.get(code.into()) == text) {
            return code.into();
        }
        let code = strings.push(text);
        self.codes.insert_unique(hash, code as u32, |&code| hash_of(strings.get(code.into())));
        code
    }

    /// Forgets every string, to go with [`Strings::clear`].
    pub fn clear(&mut self) {
        self.codes.clear();
    }
}

//! Text. Lengths and positions count characters.

use memchr::memmem::Finder;

use crate::kernels::Pattern;

#[inline(always)]
pub fn len(text: &str) -> i64 {
    (if text.is_ascii() { text.len() } else { text.chars().count() }) as i64
}

#[inline(always)]
pub fn starts_with(text: &str, prefix: &str) -> bool {
    // Most rows differ in the first byte, which spares them a call of `memcmp`.
    prefix.is_empty() || text.bytes().next() == prefix.bytes().next() && text.starts_with(prefix)
}

#[inline(always)]
pub fn ends_with(text: &str, suffix: &str) -> bool {
    suffix.is_empty()
        || text.as_bytes().last() == suffix.as_bytes().last() && text.ends_with(suffix)
}

#[inline(always)]
pub fn substring(text: &str, start: i64, length: i64) -> &str {
    let start = if start < 0 { len(text) + start } else { start };
    let end = start.saturating_add(length);
    let (from, to) = (start.min(end).max(0), start.max(end).max(0));
    let rest = &text[offset(text, from)..];
    &rest[..offset(rest, to - from)]
}

/// The bytes that the first `count` characters take, or all of them.
#[inline(always)]
fn offset(text: &str, count: i64) -> usize {
    let count = count.min(text.len() as i64) as usize;
    if text.as_bytes()[..count].is_ascii() {
        return count;
    }
    text.char_indices().nth(count).map_or(text.len(), |(at, _)| at)
}

pub struct Contains<'a>(Finder<'a>);

impl<'a> Pattern<'a> for Contains<'a> {
    fn new(needle: &'a str) -> Self {
        Contains(Finder::new(needle))
    }

    #[inline]
    fn matches(&self, text: &str) -> bool {
        self.0.find(text.as_bytes()).is_some()
    }

    fn required(&self) -> Option<&Finder<'a>> {
        Some(&self.0)
    }

    #[inline]
    fn matches_with_required(&self, _: &str) -> bool {
        true
    }
}

//! Parses a query that is given as text.

use std::convert::identity;
use std::ops::Range;
use std::thread;

use proc_macro2::{Span, TokenStream};

use super::syntax::count_tokens;
use super::{Result, Spans, tokens};
use crate::definition::Query;
use crate::{Diagnostic, Location};

/// `syn` can recurse once for each token, as in `a = a = a`. This is a few times what a level takes
/// in a debug build. Stack that is not reached costs address space only.
const STACK_PER_TOKEN: usize = 32 << 10;

const BASE_STACK: usize = 8 << 20;

/// What [`text`] made of its input.
#[derive(Debug)]
pub struct Parsed {
    /// The query, or the first mistake in it.
    pub query: Result<Query>,
    ranges: Vec<Range<usize>>,
}

impl Parsed {
    /// The bytes of the text that `location` stands for.
    pub fn range(&self, location: Location) -> Range<usize> {
        self.ranges.get(location.0).cloned().unwrap_or_default()
    }

    fn new(query: Result<Query>, spans: &Spans) -> Self {
        Parsed { query, ranges: spans.spans.iter().map(Span::byte_range).collect() }
    }
}

/// Parses the text of a query over the sources that `tables` names.
pub fn text(text: &str, tables: &[&str]) -> Parsed {
    let spans = &mut Spans::default();
    if let Some(bytes) = sql_keyword(text) {
        let mistake = Diagnostic::new(Location(0), "a query is a method chain, not SQL")
            .hint("write it as in `table.filter(a > 1).select(a, b)`");
        return Parsed { query: Err(mistake), ranges: vec![bytes] };
    }
    let count = match lex(text).map(|lexed| count_tokens(lexed, spans)) {
        Ok(Ok(count)) => count,
        Ok(Err(mistake)) => return Parsed::new(Err(mistake), spans),
        Err(refusal) => return refusal,
    };
    // Tokens cannot cross threads, so the thread with the larger stack reads the text again.
    let parse = || {
        let spans = &mut Spans::default();
        lex(text).map_or_else(identity, |lexed| Parsed::new(tokens(lexed, tables, spans), spans))
    };
    let builder = thread::Builder::new().stack_size(BASE_STACK + count * STACK_PER_TOKEN);
    thread::scope(|scope| match builder.spawn_scoped(scope, parse) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(cause) => {
            let message = format!("cannot start a thread to parse the query: {cause}");
            Parsed::new(Err(Diagnostic::new(Location::default(), message)), spans)
        }
    })
}

/// The `SELECT` that `text` starts with, unless it is the name of a table.
fn sql_keyword(text: &str) -> Option<Range<usize>> {
    let start = text.len() - text.trim_start().len();
    let (word, rest) = text[start..].split_once(char::is_whitespace)?;
    let goes_on = rest.trim_start().starts_with(|c: char| c == '*' || c.is_alphanumeric());
    (word.eq_ignore_ascii_case("select") && goes_on).then_some(start..start + word.len())
}

fn lex(text: &str) -> std::result::Result<TokenStream, Parsed> {
    text.parse().map_err(|error: proc_macro2::LexError| {
        let start = error.span().byte_range().start;
        let first = text.get(start..).and_then(|rest| rest.chars().next());
        let mistake = |message| Diagnostic::new(Location(0), message);
        let mistake = match first {
            Some('\'') => mistake("single quotes do not make text").hint("use double quotes"),
            Some('"') => mistake("this text has no closing quote, or a bad escape in it"),
            Some('(' | '[' | '{') => mistake("this bracket is never closed"),
            Some(')' | ']' | '}') => mistake("this bracket has no partner"),
            _ => mistake("this is not Rust syntax"),
        };
        let range = start..start + first.map_or(0, char::len_utf8);
        Parsed { query: Err(mistake), ranges: vec![range] }
    })
}

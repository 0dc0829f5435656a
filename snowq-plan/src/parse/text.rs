//! Parses a query that is given as text.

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

/// The most bytes in the text of a query.
const MAX_BYTES: usize = 1 << 20;

/// Text up to this length gets stack for a token in each byte, which saves counting them.
const SHORT_BYTES: usize = 512;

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

    fn refusal(mistake: Diagnostic, bytes: Range<usize>) -> Self {
        Parsed { query: Err(mistake), ranges: vec![bytes] }
    }

    fn new(query: Result<Query>, spans: &Spans) -> Self {
        Parsed { query, ranges: spans.spans.iter().map(Span::byte_range).collect() }
    }
}

/// Parses the text of a query over the sources that `tables` names.
pub fn text(text: &str, tables: &[&str]) -> Parsed {
    if text.len() > MAX_BYTES {
        let message = format!("the query is longer than {} MiB", MAX_BYTES >> 20);
        return Parsed::refusal(Diagnostic::new(Location(0), message), 0..0);
    }
    if let Some(bytes) = sql_keyword(text) {
        let mistake = Diagnostic::new(Location(0), "a query is a method chain, not SQL")
            .hint("write it as in `table.filter(a > 1).select(a, b)`");
        return Parsed::refusal(mistake, bytes);
    }
    let count = match text.len() {
        len @ ..=SHORT_BYTES => Ok(len),
        _ => with_tokens(text, BASE_STACK, |lexed, spans| {
            count_tokens(lexed, spans).map_err(|mistake| Parsed::new(Err(mistake), spans))
        }),
    };
    let parsed = count.and_then(|count| {
        with_tokens(text, BASE_STACK + count * STACK_PER_TOKEN, |lexed, spans| {
            Ok(Parsed::new(tokens(lexed, tables, spans), spans))
        })
    });
    parsed.unwrap_or_else(|refusal| refusal)
}

/// Gives `work` the tokens of `text`, on a new thread with this much stack.
///
/// The lexer keeps every text for as long as its thread lives, so the caller's must never run it.
fn with_tokens<T: Send>(
    text: &str,
    stack: usize,
    work: impl FnOnce(TokenStream, &mut Spans) -> std::result::Result<T, Parsed> + Send,
) -> std::result::Result<T, Parsed> {
    let work = || work(lex(text)?, &mut Spans::default());
    thread::scope(|scope| {
        match thread::Builder::new().stack_size(stack).spawn_scoped(scope, work) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(cause) => {
                let message = format!("cannot start a thread to parse the query: {cause}");
                Err(Parsed::refusal(Diagnostic::new(Location(0), message), 0..0))
            }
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
        Parsed::refusal(mistake, range)
    })
}

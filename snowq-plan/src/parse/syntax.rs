//! Guards what goes into `syn`, and explains what it refuses.

use proc_macro2::{TokenStream, TokenTree};

use super::unclosed::Unclosed;
use super::{Result, Spans};
use crate::Diagnostic;

/// The most brackets around a token, and the most operators in a row. `syn` recurses over both.
const MAX_NESTING: usize = 64;

/// The most tokens in a query.
const MAX_TOKENS: usize = 30_000;

/// The keywords that a query uses.
const KEYWORDS: [&str; 8] = ["_", "as", "else", "false", "if", "let", "match", "true"];

/// Words of SQL that break Rust's syntax, each with what to write.
const SQL: &[(&str, &str)] = &[
    ("where", "`table.filter(condition)`"),
    ("and", "`&&`"),
    ("or", "`||`"),
    ("not", "`!`"),
    ("in", "`matches!(x, 1 | 2)`"),
    ("is", "`x.is_none()` or `x.is_some()`"),
    ("between", "`(a..=b).contains(x)`"),
    ("case", "`if` or `match`"),
];

/// Each token in order, with the number of brackets around it. This does not recurse.
fn flatten(tokens: TokenStream) -> impl Iterator<Item = (TokenTree, usize)> {
    let mut open = vec![tokens.into_iter()];
    std::iter::from_fn(move || {
        loop {
            let Some(token) = open.last_mut()?.next() else {
                open.pop();
                continue;
            };
            let depth = open.len() - 1;
            if let TokenTree::Group(group) = &token {
                open.push(group.stream().into_iter());
            }
            return Some((token, depth));
        }
    })
}

/// Counts tokens, and refuses what is too long or too deep to hand to `syn`.
pub fn count_tokens(tokens: TokenStream, spans: &mut Spans) -> Result<usize> {
    let (mut count, mut operators, mut unclosed) = (0, 0, Unclosed::default());
    for (token, depth) in flatten(tokens) {
        count += 1;
        operators = if matches!(token, TokenTree::Punct(_)) { operators + 1 } else { 0 };
        let (message, hint) = if count > MAX_TOKENS {
            (format!("the query has more than {MAX_TOKENS} tokens"), "split it into several")
        } else if depth.max(operators) > MAX_NESTING
            || unclosed.after(&token, depth) > 2 * MAX_NESTING + 1
        {
            let message = format!("this is nested more than {MAX_NESTING} levels deep");
            (message, "compute part of it in a `derive` step")
        } else {
            continue;
        };
        return Err(Diagnostic::new(spans.add(token.span()), message).hint(hint));
    }
    Ok(count)
}

/// Runs `parser`. If it fails, a word that cannot be in a query is the likeliest cause.
pub fn parse<P: syn::parse::Parser>(
    parser: P,
    tokens: TokenStream,
    spans: &mut Spans,
) -> Result<P::Output> {
    parser.parse2(tokens.clone()).map_err(|error| {
        let (span, message, hint) = match foreign_word(tokens) {
            Some((word, message, hint)) => (word.span(), message, Some(hint)),
            None => (error.span(), error.to_string(), None),
        };
        Diagnostic { location: spans.add(span), message, hint }
    })
}

/// The first word of SQL or keyword of Rust that a query has no use for, with a message and a hint.
fn foreign_word(tokens: TokenStream) -> Option<(TokenTree, String, String)> {
    flatten(tokens).find_map(|(token, _)| {
        let TokenTree::Ident(word) = &token else { return None };
        let word = word.to_string();
        if let Some((_, fix)) = SQL.iter().find(|(sql, _)| sql.eq_ignore_ascii_case(&word)) {
            return Some((token, format!("a query has no `{word}`"), format!("write {fix}")));
        }
        let is_keyword = syn::parse2::<syn::Ident>(token.clone().into()).is_err();
        (is_keyword && !KEYWORDS.contains(&word.as_str())).then(|| {
            let hint = format!("a column of that name is written `col(\"{word}\")`");
            (token, format!("`{word}` is a keyword of Rust"), hint)
        })
    })
}

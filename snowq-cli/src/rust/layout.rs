//! Lays the text of a query out as the body of a function, near to how rustfmt would.
//!
//! A formatter that works on a syntax tree would lose the comments. So a query of several lines or
//! with comments keeps its author's layout, and one of a single line is broken between its steps.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use snowq::format::escape;

const INDENT: &str = "    ";
/// rustfmt's default widths for a line, and for a chain or the arguments of a call on one line.
const MAX_WIDTH: usize = 100;
const SHORT_WIDTH: usize = 60;

/// The lines of `text`, indented, after those of `before` and with `steps` added to its last chain.
pub fn body(before: &[String], text: &str, steps: &str) -> String {
    let mut text = harmless(text);
    let all = lex(&text);
    let last = all.iter().rfind(|token| !is_mark(token, ';'));
    let end = last.map_or(text.len(), |token| token.span().byte_range().end);
    for mark in all.iter().rev().take_while(|token| is_mark(token, ';')) {
        text.replace_range(mark.span().byte_range(), "");
    }
    text.insert_str(end, steps);

    let mut lines = Vec::from_iter(before.iter().flat_map(|statement| broken(statement)));
    if text.trim().contains('\n') || has_comment(&text) {
        lines.extend(dedented(&text));
    } else {
        let tokens = lex(&text);
        let statements = tokens.split_inclusive(|token| is_mark(token, ';'));
        lines.extend(statements.flat_map(|tokens| broken(source(&text, tokens))));
    }
    lines.iter().map(|line| format!("{INDENT}{line}").trim_end().to_owned() + "\n").collect()
}

/// A call that starts `indent` levels in, on one line if it is short.
pub fn call(head: &str, arguments: &[impl AsRef<str>], tail: &str, indent: usize) -> String {
    list(head, arguments, tail, indent, SHORT_WIDTH)
}

/// The signature of a function, on one line if it fits.
pub fn signature(head: &str, parameters: &[String], tail: &str) -> String {
    list(head, parameters, tail, 0, MAX_WIDTH)
}

fn list(
    head: &str,
    arguments: &[impl AsRef<str>],
    tail: &str,
    indent: usize,
    short: usize,
) -> String {
    let arguments = Vec::from_iter(arguments.iter().map(AsRef::as_ref));
    let (list, margin) = (arguments.join(", "), INDENT.repeat(indent));
    let line = format!("{head}({list}){tail}");
    let is_short = arguments.len() < 2 || width(&list) <= short;
    if is_short && margin.len() + width(&line) <= MAX_WIDTH {
        return line;
    }
    let lines =
        String::from_iter(arguments.iter().map(|text| format!("{margin}{INDENT}{text},\n")));
    format!("{head}(\n{lines}{margin}){tail}")
}

/// The lines of one statement of a function, less the function's indent.
pub fn broken(statement: &str) -> Vec<String> {
    let tokens = lex(statement);
    let is_step = |window: &[TokenTree]| {
        matches!(window, [dot, TokenTree::Ident(_), TokenTree::Group(arguments)]
            if is_mark(dot, '.') && arguments.delimiter() == Delimiter::Parenthesis)
    };
    let starts = Vec::from_iter(
        (0..tokens.len().saturating_sub(2)).filter(|&at| is_step(&tokens[at..at + 3])),
    );
    let (Some(&first), Some(&last)) = (starts.first(), starts.last()) else {
        return vec![statement.to_owned()];
    };
    // Anything between the calls, such as an operator, makes it more than a chain.
    if last - first != 3 * (starts.len() - 1) {
        return vec![statement.to_owned()];
    }
    let (head, tail) =
        (source(statement, &tokens[..first]), source(statement, &tokens[last + 3..]));
    let step = |at: usize, head: &str, indent: usize| {
        let TokenTree::Group(group) = &tokens[at + 2] else { return String::new() };
        let inside = Vec::from_iter(group.stream());
        let arguments =
            inside.split(|token| is_mark(token, ',')).filter(|tokens| !tokens.is_empty());
        let arguments = Vec::from_iter(arguments.map(|tokens| source(statement, tokens)));
        let tail = if at == last { tail } else { "" };
        call(&format!("{head}.{}", tokens[at + 1]), &arguments, tail, indent)
    };
    let root = head.rsplit_once('=').map_or(head, |(_, root)| root.trim());
    let chain = width(root) + width(source(statement, &tokens[first..last + 3]));
    let text = if starts.len() == 1 {
        step(first, head, 1)
    } else if chain <= SHORT_WIDTH && INDENT.len() + width(statement) <= MAX_WIDTH {
        statement.to_owned()
    } else {
        // A root no wider than an indent keeps its first call beside it.
        let joined = usize::from(head.len() <= INDENT.len());
        let top = if joined == 1 { step(first, head, 1) } else { head.to_owned() };
        let rest =
            starts[joined..].iter().map(|&at| format!("\n{INDENT}{INDENT}{}", step(at, "", 2)));
        top + &String::from_iter(rest)
    };
    let lines = text.lines().enumerate();
    lines.map(|(at, line)| line[if at == 0 { 0 } else { INDENT.len() }..].to_owned()).collect()
}

/// `text` with no character that rustc refuses or that a reader cannot see, and no line break
/// inside a literal.
fn harmless(text: &str) -> String {
    let mut safe = text.to_owned();
    for token in leaves(lex(text)).iter().rev() {
        let bytes = token.span().byte_range();
        match (token, &text[bytes.clone()]) {
            (TokenTree::Ident(_), "gen") => safe.replace_range(bytes, "r#gen"),
            (TokenTree::Literal(_), written) if escape(written) != written => {
                match syn::parse_str(written) {
                    Ok(syn::Lit::Str(it)) => {
                        safe.replace_range(bytes, &format!("{:?}", it.value()))
                    }
                    Ok(syn::Lit::Char(it)) => {
                        safe.replace_range(bytes, &format!("{:?}", it.value()))
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
    // Those that are left are white space, or in comments.
    let is_odd = |c: char| c != '\n' && !escape(c.encode_utf8(&mut [0; 4])).starts_with(c);
    safe.replace('\t', INDENT).replace(is_odd, " ")
}

fn dedented(text: &str) -> Vec<String> {
    let margin = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let least = text.lines().filter(|line| !line.trim().is_empty()).map(margin).min().unwrap_or(0);
    let lines = text.trim_end().lines().skip_while(|line| line.trim().is_empty());
    lines.map(|line| line.get(least..).unwrap_or_default().to_owned()).collect()
}

fn has_comment(text: &str) -> bool {
    let leaves = leaves(lex(text));
    let literals = leaves.iter().filter(|token| matches!(token, TokenTree::Literal(_)));
    let literals = Vec::from_iter(literals.map(|token| token.span().byte_range()));
    let mut openings = text.match_indices("//").chain(text.match_indices("/*"));
    openings.any(|(at, _)| !literals.iter().any(|bytes| bytes.start < at && at < bytes.end))
}

/// The tokens of `text`, which has been parsed before.
fn lex(text: &str) -> Vec<TokenTree> {
    text.parse::<TokenStream>().into_iter().flatten().collect()
}

fn leaves(tokens: Vec<TokenTree>) -> Vec<TokenTree> {
    let inside = |token| match token {
        TokenTree::Group(group) => leaves(group.stream().into_iter().collect()),
        leaf => vec![leaf],
    };
    tokens.into_iter().flat_map(inside).collect()
}

fn source<'a>(text: &'a str, tokens: &[TokenTree]) -> &'a str {
    let bytes = |token: &TokenTree| token.span().byte_range();
    tokens
        .first()
        .zip(tokens.last())
        .map_or("", |(first, last)| &text[bytes(first).start..bytes(last).end])
}

fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

fn width(text: &str) -> usize {
    text.chars().count()
}

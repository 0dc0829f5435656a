//! The text of a `format!`, read as Rust reads it.

use std::ops::Range;

/// The greatest width or precision.
const MAX_COUNT: usize = 10_000;

/// A part of a template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// Text that is written as it is.
    Text(String),
    /// The place of an argument.
    Hole(Argument, Spec),
}

/// The argument that a hole takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// By its position, counted from 0.
    At(usize),
    /// By the name that is in these bytes of the template.
    Named(Range<usize>),
}

/// How a value is written: what follows the `:` of a hole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spec {
    /// What makes up the width.
    pub fill: char,
    /// `<`, `^` or `>`.
    pub align: Option<char>,
    /// Whether a number that is not negative gets a `+`.
    pub plus: bool,
    /// Whether a number in another base gets its prefix, such as `0x`.
    pub prefix: bool,
    /// Whether zeros after the sign make up the width of a number.
    pub zeros: bool,
    /// The least number of characters.
    pub width: usize,
    /// The digits after the point of a Double, or the most characters of text.
    pub precision: Option<usize>,
    /// One of `?`, `e`, `E`, `x`, `X`, `o` and `b`.
    pub style: Option<char>,
}

/// The pieces of `template`, or what is wrong with it.
pub fn parse(template: &str) -> Result<Vec<Piece>, String> {
    let (mut pieces, mut text, mut rest, mut implied) = (Vec::new(), String::new(), template, 0);
    while let Some(at) = rest.find(['{', '}']) {
        text += &rest[..at];
        let (brace, after) = rest[at..].split_at(1);
        if let Some(after) = after.strip_prefix(brace) {
            text += brace;
            rest = after;
            continue;
        }
        let Some((hole, later)) = after.split_once('}').filter(|_| brace == "{") else {
            return Err(format!("a `{brace}` has no partner; write `{brace}{brace}` for a brace"));
        };
        let (name, written) = hole.split_once(':').unwrap_or((hole, ""));
        let unknown = || {
            let forms = "`{}`, `{0}`, `{name}`, `{:>8}`, `{:02}` or `{:.2}`";
            let limit = format!("with any width and precision in digits, up to {MAX_COUNT}");
            format!("`{{{}}}` is not a format; write {forms}, {limit}", hole.escape_debug())
        };
        let argument = if name.is_empty() {
            implied += 1;
            Argument::At(implied - 1)
        } else if !name.chars().all(|c| c == '_' || c.is_alphanumeric()) {
            return Err(unknown());
        } else if name.starts_with(char::is_numeric) {
            Argument::At(name.parse().map_err(|_| unknown())?)
        } else {
            let start = template.len() - after.len();
            Argument::Named(start..start + name.len())
        };
        pieces.extend((!text.is_empty()).then(|| Piece::Text(std::mem::take(&mut text))));
        pieces.push(Piece::Hole(argument, spec(written).ok_or_else(unknown)?));
        rest = later;
    }
    text += rest;
    pieces.extend((!text.is_empty()).then_some(Piece::Text(text)));
    Ok(pieces)
}

fn spec(mut rest: &str) -> Option<Spec> {
    const ALIGNS: &str = "<^>";
    let mut chars = rest.chars();
    let mut fill = ' ';
    if let (Some(first), after) = (chars.next(), chars.as_str())
        && after.starts_with(|c| ALIGNS.contains(c))
    {
        (fill, rest) = (first, after);
    }
    let rest = &mut rest;
    let spec = Spec {
        fill,
        align: take(rest, ALIGNS),
        plus: take(rest, "+").is_some(),
        prefix: take(rest, "#").is_some(),
        zeros: take(rest, "0").is_some(),
        width: count(rest).unwrap_or(0),
        precision: if take(rest, ".").is_some() { Some(count(rest)?) } else { None },
        style: take(rest, "?eExXob"),
    };
    rest.is_empty().then_some(spec)
}

/// Removes the first character of `rest`, if it is one of `wanted`.
fn take(rest: &mut &str, wanted: &str) -> Option<char> {
    let first = rest.chars().next().filter(|&first| wanted.contains(first))?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}

/// Removes the digits that start `rest`, if they are a width or a precision.
fn count(rest: &mut &str) -> Option<usize> {
    let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    let count = rest[..rest.len() - after.len()].parse().ok().filter(|&n| n <= MAX_COUNT)?;
    *rest = after;
    Some(count)
}

//! What can be known about patterns, templates and conversions of text before a query runs.

use super::Result;
use super::call::{a, convert};
use crate::definition::{self, MAX_PATTERN, Name};
use crate::signature::PARSED;
use crate::template::{self, Argument, Piece};
use crate::{Diagnostic, Expr, ExprKind, Function, Location, Type, Value};

fn quoted_text(argument: &Expr) -> Option<&str> {
    if let ExprKind::Literal(Value::String(text)) = &argument.kind { Some(text) } else { None }
}

/// Refuses a pattern, a template or a format in quotes that is too long.
pub fn within_limit(pattern: &Expr, location: Location) -> Result<()> {
    if quoted_text(pattern).is_some_and(|text| text.len() > MAX_PATTERN) {
        let message = format!("this pattern is longer than {} KiB", MAX_PATTERN >> 10);
        return Err(Diagnostic::new(location, message));
    }
    Ok(())
}

/// `like` of a pattern in quotes, as the overload that cannot fail.
pub fn like(call: Expr, pattern: Location) -> Result<Expr> {
    let Some(quoted) = call.arguments().get(1).filter(|it| quoted_text(it).is_some()) else {
        return Ok(call);
    };
    within_limit(quoted, pattern)?;
    Ok(Expr::call(Function::of_scalar("CheckedLike"), call.arguments().to_vec()))
}

/// `is_match` of a pattern in quotes, as the overload that cannot fail. Rewrites may then move it.
pub fn is_match(call: Expr, pattern: Location) -> Result<Expr> {
    let Some(text) = call.arguments().get(1).and_then(quoted_text) else { return Ok(call) };
    within_limit(&call.arguments()[1], pattern)?;
    if let Err(error) = regex::Regex::new(text) {
        // The lines before the last repeat the pattern.
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        return Err(Diagnostic::new(pattern, format!("this is not a regular expression: {cause}")));
    }
    Ok(Expr::call(Function::of_scalar("checked_regex"), call.arguments().to_vec()))
}

/// The type that the second argument of `parse` names.
pub fn target(argument: &Expr, location: Location) -> Result<&'static str> {
    let known = PARSED.into_iter().find(|ty| Some(ty.rust_name()) == quoted_text(argument));
    known.map(Type::rust_name).ok_or_else(|| {
        Diagnostic::new(location, "text cannot be parsed as this type")
            .hint("the types are `i64`, `f64`, `bool`, `Date` and `Timestamp`")
    })
}

/// The call of `format!` on a template and the values for its holes.
pub fn format(name: &Name, written: &[definition::Expr], arguments: Vec<Expr>) -> Result<Expr> {
    let Some(text) = arguments.first().and_then(quoted_text) else {
        return Err(Diagnostic::new(name.location, "`format!` starts with text in quotes")
            .hint("write `format!(\"{}-{}\", a, b)`"));
    };
    within_limit(&arguments[0], written[0].location())?;
    let mistake = |message: String| Diagnostic::new(written[0].location(), message);
    let (values, written) = (&arguments[1..], &written[1..]);
    let mut is_used = vec![false; values.len()];
    for piece in template::parse(text).map_err(mistake)? {
        let (at, spec) = match piece {
            Piece::Text(_) => continue,
            Piece::Hole(Argument::At(at), spec) => (at, spec),
            Piece::Hole(Argument::Named(name), _) => {
                return Err(mistake(format!("a plan has no argument named `{}`", &text[name]))
                    .hint("write `{}` or `{0}`, and give the value as an argument"));
            }
        };
        let Some(value) = values.get(at) else {
            return Err(mistake("this text has more `{}` than there are values".to_owned()));
        };
        is_used[at] = true;
        match (spec.style, value.ty) {
            (None | Some('?'), _) | (_, Type::Null | Type::Int64) => {}
            (Some('e' | 'E'), Type::Double) => {}
            (Some(style), ty) => {
                let message = format!("`{{:{style}}}` cannot write {}", a(ty));
                return Err(Diagnostic::new(written[at].location(), message));
            }
        }
    }
    if let Some(at) = is_used.iter().position(|is_used| !is_used) {
        return Err(Diagnostic::new(written[at].location(), "the text has no `{}` for this value"));
    }
    let typed =
        |value: Expr| if value.ty == Type::Null { convert(value, Type::Int64) } else { value };
    Ok(Expr::call(Function::of_scalar("format"), arguments.into_iter().map(typed).collect()))
}

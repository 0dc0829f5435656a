//! Values that are written out.

use syn::Lit;
use syn::spanned::Spanned;

use super::{Parser, Result};
use crate::Value;
use crate::definition::Expr;

/// The values that have a name instead of digits.
const NAMED: &[(&str, Value)] = &[
    ("None", Value::Null),
    ("i64::MIN", Value::Int64(i64::MIN)),
    ("i64::MAX", Value::Int64(i64::MAX)),
    ("f64::MIN", Value::Double(f64::MIN)),
    ("f64::MAX", Value::Double(f64::MAX)),
    ("f64::EPSILON", Value::Double(f64::EPSILON)),
    ("f64::NAN", Value::Double(f64::NAN)),
    ("f64::INFINITY", Value::Double(f64::INFINITY)),
    ("f64::NEG_INFINITY", Value::Double(f64::NEG_INFINITY)),
];

impl Parser<'_> {
    /// The sign is read with the digits, since those of `i64::MIN` do not fit alone.
    pub(super) fn literal(&mut self, literal: &Lit, negated: bool) -> Result<Expr> {
        let signed = |digits: &str| match digits.strip_prefix('-') {
            _ if !negated => digits.to_owned(),
            Some(positive) => positive.to_owned(),
            None => format!("-{digits}"),
        };
        let double = |digits| match signed(digits).parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(Value::Double(number)),
            _ => Err(("this number does not fit a Double", "write `f64::INFINITY`")),
        };
        let value = match (literal, literal.suffix()) {
            (Lit::Bool(flag), _) => Ok(Value::Bool(flag.value)),
            (Lit::Str(text), "") => Ok(Value::String(text.value())),
            (Lit::Int(number), "" | "i64") => signed(number.base10_digits())
                .parse()
                .map(Value::Int64)
                .or(Err(("this number does not fit an Int64", "add `.0` to make it a Double"))),
            (Lit::Int(number), "f64") => double(number.base10_digits()),
            (Lit::Float(number), "" | "f64") => double(number.base10_digits()),
            (Lit::Int(_) | Lit::Float(_), _) => {
                Err(("a number is an `i64` or an `f64`", "remove the suffix"))
            }
            // rustc reports `'text'` itself, and hands it on as a literal of no known kind.
            (Lit::Char(_) | Lit::Verbatim(_), _) => {
                Err(("single quotes do not make text", "use double quotes"))
            }
            _ => {
                Err(("a query has no such literal", "write a number, \"text\", `true` or `false`"))
            }
        };
        match value {
            Ok(value) => Ok(Expr::Literal(value, self.spans.add(literal.span()))),
            Err((message, hint)) => self.refuse(literal.span(), message, hint),
        }
    }

    pub(super) fn named_value(&mut self, path: &syn::Path) -> Result<Expr> {
        let segments = Vec::from_iter(path.segments.iter().map(|part| part.ident.to_string()));
        let name = segments.join("::");
        match NAMED.iter().find(|(known, _)| *known == name) {
            Some((_, value)) => Ok(Expr::Literal(value.clone(), self.spans.add(path.span()))),
            None => {
                let message = format!("a query cannot see `{name}`");
                self.refuse(path.span(), &message, "pass its value as a parameter")
            }
        }
    }
}

//! The functions of text, over lists of characters.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Display;

use regex::Regex;
use snowq::plan::Type;
use snowq::plan::Value::{self, Bool, Int64};

use super::Fault;
use super::function::Strict;
use super::time::{civil, store};

/// The type and the meaning of `name`, if it is one of these.
pub fn function(name: &str) -> Option<(Type, Strict)> {
    Some(match name {
        "len" => (Type::Int64, |a| Ok(Int64(chars(&a[0]).len() as i64))),
        "starts_with" => (Type::Bool, |a| Ok(Bool(chars(&a[0]).starts_with(&chars(&a[1]))))),
        "ends_with" => (Type::Bool, |a| Ok(Bool(chars(&a[0]).ends_with(&chars(&a[1]))))),
        "contains" => (Type::Bool, |a| {
            let (text, needle) = (chars(&a[0]), chars(&a[1]));
            Ok(Bool((0..=text.len()).any(|at| text[at..].starts_with(&needle))))
        }),
        "like" => (Type::Bool, |a| Ok(Bool(like(&chars(&a[0]), &chars(&a[1]))))),
        "substring" => (Type::String, |a| Ok(substring(a))),
        "is_match" => (Type::Bool, |a| is_match(text(&a[0]), text(&a[1])).map(Bool)),
        "split_part" => (Type::String, |a| Ok(split_part(a))),
        "to_lowercase" => (Type::String, |a| Ok(text(&a[0]).to_lowercase().into())),
        "to_uppercase" => (Type::String, |a| {
            Ok(String::from_iter(text(&a[0]).chars().flat_map(char::to_uppercase)).into())
        }),
        "trim" => (Type::String, |a| Ok(text(&a[0]).trim_matches(char::is_whitespace).into())),
        "replace" => (Type::String, |a| Ok(text(&a[0]).replace(text(&a[1]), text(&a[2])).into())),
        "format" => (Type::String, |a| Ok(format(text(&a[0]), &a[1..]).into())),
        _ => return None,
    })
}

fn is_match(text: &str, pattern: &str) -> Result<bool, Fault> {
    thread_local!(static COMPILED: RefCell<HashMap<String, Option<Regex>>> = RefCell::default());
    COMPILED.with_borrow_mut(|compiled| {
        let regex = compiled.entry(pattern.to_owned()).or_insert_with(|| Regex::new(pattern).ok());
        Ok(regex.as_ref().ok_or(Fault::BadPattern)?.find(text).is_some())
    })
}

/// The type and the meaning of `parse` or `try_parse` as `target`.
pub fn parser(name: &str, target: &Value) -> (Type, Strict) {
    let ty = Type::of_rust(text(target)).unwrap();
    if name == "parse" {
        (ty, |a| parse(a).ok_or(Fault::NotInFormat))
    } else {
        (ty, |a| Ok(parse(a).unwrap_or(Value::Null)))
    }
}

fn parse(arguments: &[Value]) -> Option<Value> {
    let (written, ty) = (text(&arguments[0]), Type::of_rust(text(&arguments[1]))?);
    match ty {
        Type::Int64 => written.parse().ok().map(Int64),
        Type::Double => written.parse().ok().map(Value::Double),
        Type::Bool => ["false", "true"].contains(&written).then(|| Bool(written == "true")),
        _ => store(written.parse().ok()?, ty).ok(),
    }
}

/// Fills holes that take their values in order, in the few styles that the queries here use.
fn format(template: &str, values: &[Value]) -> String {
    let Some((before, rest)) = template.split_once('{') else { return template.to_owned() };
    let (style, rest) = rest.split_once('}').unwrap();
    let value: &dyn Display = match &values[0] {
        Bool(flag) => flag,
        Int64(n) => n,
        Value::Double(x) => x,
        Value::String(text) => text,
        day @ Value::Date(_) => &civil(day).date(),
        instant => &civil(instant),
    };
    // Only a number is padded by its own rules.
    let value: &dyn Display = if values[0].ty().is_number() { value } else { &value.to_string() };
    let hole = match style.trim_start_matches(char::is_numeric) {
        "" => format!("{value}"),
        ":.2" => format!("{value:.2}"),
        ":03" => format!("{value:03}"),
        ":é^7" => format!("{value:é^7}"),
        _ => panic!("the row engine has no `{{{style}}}`"),
    };
    format!("{before}{hole}{}", format(rest, &values[1..]))
}

fn split_part(arguments: &[Value]) -> Value {
    let [text, separator, Int64(index)] = arguments else { panic!("{arguments:?}") };
    let (text, separator) = (chars(text), chars(separator));
    let (mut parts, mut rest) = (vec![String::new()], &text[..]);
    while let [first, after @ ..] = rest {
        if !separator.is_empty() && rest.starts_with(&separator) {
            parts.push(String::new());
            rest = &rest[separator.len()..];
        } else {
            parts.last_mut().unwrap().push(*first);
            parts.extend((separator.is_empty() && !after.is_empty()).then(String::new));
            rest = after;
        }
    }
    let index = if *index < 0 { parts.len() as i64 + index } else { *index };
    (0..).zip(parts).find(|(at, _)| *at == index).unwrap_or_default().1.into()
}

fn text(value: &Value) -> &str {
    let Value::String(text) = value else { panic!("{value:?} is not text") };
    text
}

fn chars(value: &Value) -> Vec<char> {
    text(value).chars().collect()
}

fn like(text: &[char], pattern: &[char]) -> bool {
    match (text, pattern) {
        (_, []) => text.is_empty(),
        (_, ['%', rest @ ..]) => (0..=text.len()).any(|at| like(&text[at..], rest)),
        ([found, text @ ..], [wanted, rest @ ..]) => {
            (*wanted == '_' || wanted == found) && like(text, rest)
        }
        ([], _) => false,
    }
}

fn substring(arguments: &[Value]) -> Value {
    let [text, Int64(start), Int64(length)] = arguments else { panic!("{arguments:?}") };
    let (text, start, length) = (chars(text), i128::from(*start), i128::from(*length));
    let count = text.len() as i128;
    let start = if start < 0 { count + start } else { start };
    let wanted = start.min(start + length)..start.max(start + length);
    Value::String((0..).zip(text).filter(|(at, _)| wanted.contains(at)).map(|(_, c)| c).collect())
}

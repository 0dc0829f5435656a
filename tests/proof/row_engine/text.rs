//! The functions of text, over lists of characters.

use snowq::plan::Type;
use snowq::plan::Value::{self, Bool, Int64};

use super::function::Strict;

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
        _ => return None,
    })
}

fn chars(value: &Value) -> Vec<char> {
    let Value::String(text) = value else { panic!("{value:?} is not text") };
    text.chars().collect()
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

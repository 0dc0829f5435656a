//! Parses any line with serde_json, which decides what is valid and says what is not.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::format::excerpt;

/// The text of a string, which is borrowed unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// The text of a string `token`, or why it has none.
pub(super) fn unescape(token: &[u8]) -> Result<Cow<'_, str>, &'static str> {
    // The rest of a token's form has been checked.
    let text = serde_json::from_slice(token).or(Err("text with no unpaired surrogate"));
    text.map(|Text(text)| text)
}

/// Calls `member` with each key of the object in `line` and the bytes of its value, or says what is
/// wrong. Nested values are checked in a loop, so no depth overflows the stack.
pub(super) fn parse(line: &[u8], member: impl FnMut(&str, Range<usize>)) -> Result<(), String> {
    let near = |at: usize| excerpt(line[at.min(line.len())..].trim_ascii_end());
    let text = simdutf8::compat::from_utf8(line)
        .map_err(|error| invalid_utf8(&line[error.valid_up_to()..]))?;
    let mut parser = serde_json::Deserializer::from_str(text);
    let outcome = parser.deserialize_map(Members { line: text, member });
    outcome.and_then(|()| parser.end()).map_err(|error| {
        let (trimmed, at) = (text.trim_ascii(), error.column().saturating_sub(1));
        if !trimmed.starts_with('{') {
            format!("expected a JSON object: `{}`", near(0))
        } else if error.is_eof() && trimmed.ends_with(['{', '[', ',']) {
            "the object does not end on this line; if the JSON is pretty-printed, put each object \
             on one line, as `jq -c` does, or all of them in one array"
                .to_owned()
        } else if error.is_eof() {
            format!("the line ends before its object does: `{}`", near(0))
        } else if ["NaN", "Infinity"].iter().any(|word| near(at).starts_with(word)) {
            format!("JSON has no NaN or Infinity; write null, \"NaN\" or \"inf\": `{}`", near(at))
        } else {
            format!("invalid JSON at byte {}, {}: `{}`", at + 1, cause(&error), near(at))
        }
    })
}

/// The reason for text that is not UTF-8 from the start of `rest`.
pub(super) fn invalid_utf8(rest: &[u8]) -> String {
    let rest = rest.split(|&byte| byte == b'\n').next().unwrap_or_default();
    format!("the text is not UTF-8, as JSON must be: `{}`", excerpt(rest))
}

/// What serde_json says, without its line and column.
pub(super) fn cause(error: &serde_json::Error) -> String {
    let (message, place) =
        (error.to_string(), format!(" at line {} column {}", error.line(), error.column()));
    message.strip_suffix(&place).unwrap_or(&message).to_owned()
}

struct Members<'a, F> {
    line: &'a str,
    member: F,
}

impl<'de, F: FnMut(&str, Range<usize>)> Visitor<'de> for Members<'de, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<(), A::Error> {
        while let Some((Text(key), value)) = object.next_entry::<Text<'_>, &RawValue>()? {
            let start = value.get().as_ptr().addr() - self.line.as_ptr().addr();
            (self.member)(&key, start..start + value.get().len());
        }
        Ok(())
    }
}

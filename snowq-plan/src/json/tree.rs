//! JSON values that keep the order of their keys and know their paths.

use std::collections::HashSet;
use std::fmt;

use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};
use serde_json::Value as Scalar;

use super::Result;
use crate::definition::MAX_DEPTH;
use crate::{Diagnostic, Location};

/// A call takes two levels, and an aggregate's `filter`s nest apart from the rest of an expression.
const MAX_NESTING: usize = 4 * MAX_DEPTH + 64;

/// The most bytes in a plan, and the most values. Each value takes about 100 bytes once it is read.
const MAX_BYTES: usize = 64 << 20;
const MAX_VALUES: usize = 1_000_000;

/// An array or an object that fits in a line of this length gets one line.
const LINE: usize = 100;

pub struct Json {
    pub kind: Kind,
    pub location: Location,
}

pub enum Kind {
    Scalar(Scalar),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
}

#[derive(Debug)]
enum Segment {
    Key(String),
    Index(usize),
}

/// The parent and the last segment of each location but the root, which is 0.
#[derive(Debug, Default)]
pub struct Paths(Vec<(Location, Segment)>);

impl Paths {
    fn add(&mut self, parent: Location, segment: Segment) -> Location {
        self.0.push((parent, segment));
        Location(self.0.len())
    }

    pub fn spell(&self, location: Location) -> String {
        let Some((parent, segment)) = location.0.checked_sub(1).and_then(|at| self.0.get(at))
        else {
            return "$".to_owned();
        };
        let parent = self.spell(*parent);
        match segment {
            Segment::Index(index) => format!("{parent}[{index}]"),
            Segment::Key(key) => path_to_field(&parent, key),
        }
    }
}

pub fn path_to_field(parent: &str, key: &str) -> String {
    let is_word = !key.is_empty() && key.bytes().all(|b| b == b'_' || b.is_ascii_alphanumeric());
    if is_word { format!("{parent}.{key}") } else { format!("{parent}[{key:?}]") }
}

pub fn parse(text: &str, paths: &mut Paths) -> Result<Json> {
    if text.len() > MAX_BYTES {
        let message = format!("the plan is longer than {} MiB", MAX_BYTES >> 20);
        return Err(Diagnostic::new(Location(0), message));
    }
    let mut json =
        serde_json::Deserializer::from_str(text.strip_prefix('\u{feff}').unwrap_or(text));
    json.disable_recursion_limit();
    let mut reader = Reader { paths, open: vec![Location(0)], values: 0 };
    let root = (&mut reader).deserialize(&mut json).and_then(|root| json.end().map(|()| root));
    root.map_err(|error| Diagnostic::new(reader.here(), error.to_string()))
}

struct Reader<'a> {
    paths: &'a mut Paths,
    /// The values that are being read, each inside the last. An error leaves them here.
    open: Vec<Location>,
    values: usize,
}

impl Reader<'_> {
    fn here(&self) -> Location {
        self.open.last().copied().unwrap_or_default()
    }

    fn made<E>(&self, kind: Kind) -> std::result::Result<Json, E> {
        Ok(Json { kind, location: self.here() })
    }

    fn enter(&mut self, segment: Segment) {
        self.open.push(self.paths.add(self.here(), segment));
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader<'_> {
    type Value = Json;

    fn deserialize<D: serde::Deserializer<'de>>(
        self,
        json: D,
    ) -> std::result::Result<Json, D::Error> {
        if self.open.len() > MAX_NESTING {
            return Err(Error::custom(format!("the plan is more than {MAX_NESTING} levels deep")));
        }
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(Error::custom(format!("the plan has more than {MAX_VALUES} values")));
        }
        json.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident($ty:ty)),*) => {$(
        fn $method<E>(self, value: $ty) -> std::result::Result<Json, E> {
            self.made(Kind::Scalar(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for &mut Reader<'_> {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    visit_scalars!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_unit<E>(self) -> std::result::Result<Json, E> {
        self.made(Kind::Scalar(Scalar::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> std::result::Result<Json, A::Error> {
        let mut items = Vec::new();
        loop {
            self.enter(Segment::Index(items.len()));
            let item = array.next_element_seed(&mut *self)?;
            self.open.pop();
            let Some(item) = item else { return self.made(Kind::Array(items)) };
            items.push(item);
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> std::result::Result<Json, A::Error> {
        let (mut fields, mut seen) = (Vec::new(), HashSet::new());
        while let Some(key) = object.next_key::<String>()? {
            self.enter(Segment::Key(key.clone()));
            if !seen.insert(key.clone()) {
                return Err(Error::custom("this key is given twice"));
            }
            fields.push((key, object.next_value_seed(&mut *self)?));
            self.open.pop();
        }
        self.made(Kind::Object(fields))
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        match &self.kind {
            Kind::Scalar(value) => value.serialize(to),
            Kind::Array(items) => to.collect_seq(items),
            Kind::Object(fields) => to.collect_map(fields.iter().map(|(key, value)| (key, value))),
        }
    }
}

impl Json {
    pub fn scalar(value: impl Into<Scalar>) -> Json {
        Json { kind: Kind::Scalar(value.into()), location: Location::default() }
    }

    pub fn array(items: impl IntoIterator<Item = Json>) -> Json {
        Json { kind: Kind::Array(items.into_iter().collect()), location: Location::default() }
    }

    pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Json)>) -> Json {
        let fields = fields.into_iter().map(|(key, value)| (key.to_owned(), value));
        Json { kind: Kind::Object(fields.collect()), location: Location::default() }
    }

    /// The text, with each part on one line if it fits there.
    pub fn lay_out(&self) -> String {
        let mut out = String::new();
        self.write(&mut out, Some(0), usize::MAX);
        out + "\n"
    }

    /// Appends the text, on one line if there is no `indent`. Gives up once `out` is past `end`.
    fn write(&self, out: &mut String, indent: Option<usize>, end: usize) {
        let (brackets, parts): (_, &mut dyn Iterator<Item = _>) = match &self.kind {
            Kind::Scalar(value) => return out.push_str(&value.to_string()),
            Kind::Array(items) => (['[', ']'], &mut items.iter().map(|item| (None, item))),
            Kind::Object(fields) => {
                (['{', '}'], &mut fields.iter().map(|(key, value)| (Some(key.as_str()), value)))
            }
        };
        if indent.is_some_and(|indent| indent > 0) {
            let (start, line_end) = (out.len(), out.rfind('\n').unwrap_or(0) + LINE);
            self.write(out, None, line_end);
            if out.len() <= line_end {
                return;
            }
            out.truncate(start);
        }
        let new_line = |indent: usize| format!("\n{:indent$}", "");
        let inner = indent.map(|indent| indent + 2);
        out.push(brackets[0]);
        for (at, (key, value)) in parts.enumerate() {
            if out.len() > end {
                return;
            }
            *out += if at == 0 { "" } else { inner.map_or(", ", |_| ",") };
            out.extend(inner.map(new_line));
            out.extend(key.map(|key| format!("{}: ", Scalar::from(key))));
            value.write(out, inner, end);
        }
        out.extend(indent.map(new_line));
        out.push(brackets[1]);
    }
}

//! Rewrites a file that is one array of objects with an object on each line.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use serde::Deserializer;
use serde::de::{self, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::chunk::{MAX_LINE_BYTES, too_long};
use super::object::cause;
use crate::format::excerpt;
use crate::format::input::Input;
use crate::{Error, Position, Result};

/// A temporary file of the elements of the array at `start`, if there is one there.
pub(super) fn as_lines(input: &Input, start: u64) -> Result<Option<Input>> {
    let (error, pending) = (|source| input.error(source), Cell::new(0));
    let mut reader = BufReader::new(Bounded { input, offset: start, pending: &pending });
    if !reader.fill_buf().map_err(error)?.trim_ascii_start().starts_with(b"[") {
        return Ok(None);
    }
    let mut out = BufWriter::new(tempfile::tempfile().map_err(error)?);
    let mut parser = serde_json::Deserializer::from_reader(reader);
    let outcome = parser.deserialize_seq(Elements { out: &mut out, pending: &pending });
    let written = outcome.and_then(|written| parser.end().map(|()| written)).map_err(|fault| {
        let (path, line) = (input.path().to_owned(), fault.line().max(1) as u64);
        let reason = match fault.is_syntax() || fault.is_eof() {
            true => format!("invalid JSON at byte {}, {}", fault.column(), cause(&fault)),
            false => {
                format!("the file starts an array, but is not one of objects: {}", cause(&fault))
            }
        };
        Error::Data { path, position: Position::Line(line), column: None, reason }
    })?;
    let file = written.and_then(|()| Ok(out.into_inner()?)).map_err(error)?;
    Ok(Some(input.replaced(file)))
}

/// Reads a file in order, and fails inside an element that is too long to hold.
struct Bounded<'a> {
    input: &'a Input,
    offset: u64,
    /// The bytes that have been read since an element ended.
    pending: &'a Cell<usize>,
}

impl Read for Bounded<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.pending.get() > MAX_LINE_BYTES {
            return Err(io::Error::other(too_long()));
        }
        let len = self.input.read(self.offset, out).map_err(io::Error::other)?;
        self.offset += len as u64;
        self.pending.set(self.pending.get() + len);
        Ok(len)
    }
}

struct Elements<'a, W> {
    out: W,
    pending: &'a Cell<usize>,
}

impl<'de, W: Write> Visitor<'de> for Elements<'_, W> {
    type Value = io::Result<()>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut array: A) -> Result<Self::Value, A::Error> {
        let mut written = Ok(());
        while let Some(element) = array.next_element::<Box<RawValue>>()? {
            let text = element.get();
            if !text.starts_with('{') {
                return Err(de::Error::custom(format!("it holds `{}`", excerpt(text.as_bytes()))));
            }
            // A line break in JSON is always between two tokens.
            let mut parts = text.lines().map(str::trim_ascii).chain(["\n"]);
            written =
                written.and_then(|()| parts.try_for_each(|it| self.out.write_all(it.as_bytes())));
            self.pending.set(0);
        }
        Ok(written)
    }
}

//! The first row of a file: its names, and the dialect that it sets.

use std::io;

use memchr::memchr_iter;

use super::CsvOptions;
use super::cells::unquote;
use super::fault::excerpt;
use super::index::Index;
use super::input::Input;
use super::masks::{Dialect, is_break};
use super::split::{Block, MAX_ROW_BYTES};
use crate::{Error, Result};

/// The delimiters that are found without being named. A tie goes to the earlier.
pub(super) const DELIMITERS: [u8; 4] = *b",;\t|";
pub(super) const BOM: &str = "\u{feff}";
/// The bytes that are read at first, which also give the usual length of a row.
const SAMPLE_BYTES: usize = 64 << 10;
/// The most names that an error lists.
const SHOWN_NAMES: usize = 100;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Header {
    pub names: Vec<String>,
    pub dialect: Dialect,
    /// The line that the header starts on.
    line: u64,
    /// The offset and the line at which the rows start.
    pub data_offset: u64,
    pub data_line: u64,
}

impl Header {
    /// Reads the header, and estimates the bytes in a row.
    pub fn read(input: &Input, options: &CsvOptions) -> Result<(Header, usize)> {
        let delimiter = options.delimiter.map(|given| check_delimiter(input, given)).transpose()?;
        let mut size = SAMPLE_BYTES;
        loop {
            let mut bytes = vec![0; size];
            let len = input.read(0, &mut bytes)?;
            bytes.truncate(len);
            let is_all = len < size || size >= MAX_ROW_BYTES;
            if let Some(found) = Header::parse(input, &bytes, is_all, delimiter, options)? {
                let rows = bytes.get(found.data_offset as usize..).unwrap_or_default();
                let lines = memchr_iter(found.dialect.newline, rows).count();
                return Ok((found, (rows.len() / lines.max(1)).max(1)));
            }
            size *= 2;
        }
    }

    /// The header at the start of `bytes`, or `None` if it may go on past them.
    fn parse(
        input: &Input,
        bytes: &[u8],
        is_all: bool,
        delimiter: Option<u8>,
        options: &CsvOptions,
    ) -> Result<Option<Header>> {
        let text = bytes.strip_prefix(BOM.as_bytes()).unwrap_or(bytes);
        let skipped = skip_lines(text, options.skip_rows);
        let Some(start) = (skipped..text.len()).find(|&at| !is_break(text[at])) else {
            let empty = io::Error::other(match skipped {
                0 => "the file is empty, so it has no header",
                _ => "the file is empty after the lines that are skipped",
            });
            return if is_all { Err(input.error(empty)) } else { Ok(None) };
        };
        let delimiter = delimiter.unwrap_or_else(|| commonest_delimiter(&text[start..]));
        let mut block = Block::of(text, Dialect { delimiter, newline: b'\n' });
        let first = block.rows.start;
        let mut index = Index::default();
        let fault = index.read_header(&block, first + start);
        let end = fault.as_ref().map_or(index.end(), |fault| fault.span.end) - first;
        let rest = text.get(end..).unwrap_or_default();
        let returns = rest.iter().take_while(|&&byte| byte == b'\r').count();
        let break_len = match rest.get(returns) {
            None if !is_all => return Ok(None),
            Some(b'\n') => returns + 1,
            _ if returns == 0 => 0,
            _ => {
                block.dialect.newline = b'\r';
                1
            }
        };
        if let Some(fault) = fault {
            return Err(fault.into_error(input.path(), &[], &block));
        }
        let data = if options.no_header { skipped } else { end + break_len };
        let name = |field| {
            if options.no_header {
                return numbered(field);
            }
            let mut name = String::new();
            let raw = String::from_utf8_lossy(&block.bytes[index.span(0, field)]);
            unquote(&raw, &mut name).to_owned()
        };
        Ok(Some(Header {
            names: (0..index.width()).map(name).collect(),
            dialect: block.dialect,
            line: block.line_at(first + start),
            data_offset: (bytes.len() - text.len() + data) as u64,
            data_line: block.line_at(first + data),
        }))
    }

    /// The place of the one column that `wanted` names.
    pub fn position(&self, input: &Input, wanted: &str) -> Result<usize> {
        let places = |matches: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..self.names.len()).filter(|&place| matches(&self.names[place])).collect()
        };
        let mut found = places(&|name| name == wanted);
        if found.is_empty() {
            let folded = wanted.trim().to_lowercase();
            found = places(&|name| name.trim().to_lowercase() == folded);
        }
        let reason = match found[..] {
            [place] => return Ok(place),
            [] => "the header has no such column".to_owned(),
            _ => format!("the header has {} columns of this name", found.len()),
        };
        let shown = self.names.iter().take(SHOWN_NAMES).map(|name| excerpt(name.as_bytes()));
        let more = (self.names.len() > SHOWN_NAMES).then(|| "…".to_owned());
        Err(Error::Csv {
            path: input.path().to_owned(),
            line: self.line,
            column: Some(wanted.to_owned()),
            text: shown.chain(more).collect::<Vec<_>>().join(", "),
            reason,
        })
    }
}

/// The name of the column at `place`, if the file gives it none.
pub(super) fn numbered(place: usize) -> String {
    format!("column_{}", place + 1)
}

/// The offset after the first `lines` lines of `text`, whatever quotes they hold.
fn skip_lines(text: &[u8], lines: usize) -> usize {
    let mut rest = text;
    for _ in 0..lines {
        let Some(end) = rest.iter().position(|&byte| is_break(byte)) else { return text.len() };
        let returns = rest[end..].iter().take_while(|&&byte| byte == b'\r').count();
        let has_newline = rest.get(end + returns) == Some(&b'\n');
        rest = &rest[end + 1 + if has_newline { returns } else { 0 }..];
    }
    text.len() - rest.len()
}

fn check_delimiter(input: &Input, given: char) -> Result<u8> {
    if given.is_ascii() && !"\0\"\r\n".contains(given) {
        return Ok(given as u8);
    }
    let reason = format!(
        "{given:?} cannot separate fields: use an ASCII character that is not a quote or a line break"
    );
    Err(input.error(io::Error::new(io::ErrorKind::InvalidInput, reason)))
}

/// The one of [`DELIMITERS`] that the first row of `text` has most often outside quotes.
fn commonest_delimiter(text: &[u8]) -> u8 {
    let mut counts = [0usize; DELIMITERS.len()];
    let (mut inside, mut may_open) = (false, true);
    for &byte in text {
        if byte == b'"' && (inside || may_open) {
            (inside, may_open) = (!inside, true);
        } else if !inside {
            if is_break(byte) {
                break;
            }
            let candidate = DELIMITERS.iter().position(|&delimiter| delimiter == byte);
            candidate.inspect(|&candidate| counts[candidate] += 1);
            may_open = candidate.is_some();
        }
    }
    let best = DELIMITERS.into_iter().zip(counts).rev().max_by_key(|&(_, count)| count);
    best.map_or(b',', |(delimiter, _)| delimiter)
}

//! The first row of a file: its names, and the dialect that it sets.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;

use memchr::memchr_iter;
use snowq_plan::Schema;

use super::CsvOptions;
use super::cells::unquote;
use super::fault::excerpt;
use super::index::Index;
use super::layout::{Shape, find_delimiter, shape, skip_lines, title_lines};
use super::masks::{Dialect, is_break};
use super::split::Block;
use crate::format::input::Input;
use crate::format::names;
use crate::{Error, Result};

pub(super) const BOM: &str = "\u{feff}";
/// The bytes that are read at first, which also give the usual length of a row.
const SAMPLE_BYTES: usize = 64 << 10;
/// The bytes in which the header must end.
const MAX_HEADER_BYTES: usize = 128 << 20;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Header {
    pub names: Vec<String>,
    pub dialect: Dialect,
    /// The lines that are passed over, whether given or found to be titles.
    pub skipped_lines: usize,
    /// What was decided about the file that its user may not expect.
    pub notes: Vec<String>,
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
            let is_all = len < size || size >= MAX_HEADER_BYTES;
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
        let mut notes = Vec::new();
        let mut note = |what: &str| notes.push(format!("{}: {what}", input.path().display()));
        let [delimiter_option, skip_option] =
            ["delimiter", "skip_rows"].map(|name| options.interface.option(name));
        let skipped_lines = match options.skip_rows {
            None if !options.no_header => title_lines(text, delimiter),
            given => given.unwrap_or(0),
        };
        if options.skip_rows.is_none() && skipped_lines > 0 {
            let line = skipped_lines + 1;
            note(&format!(
                "the header is on line {line}, and the titles above it are skipped; {skip_option} overrides that"
            ));
        }
        let skipped = skip_lines(text, skipped_lines);
        let Some(start) = (skipped..text.len()).find(|&at| !is_break(text[at])) else {
            let empty = io::Error::other(match skipped {
                0 => "the file is empty, so it has no header",
                _ => "the file is empty after the lines that are skipped",
            });
            return if is_all { Err(input.error(empty)) } else { Ok(None) };
        };
        let (delimiter, rival) =
            delimiter.map_or_else(|| find_delimiter(&text[start..]), |given| (given, None));
        if let Some(rival) = rival {
            let (chosen, rival) = (char::from(delimiter), char::from(rival));
            note(&format!(
                "fields are divided at {chosen:?}, but {rival:?} may be meant; see {delimiter_option} and {skip_option}"
            ));
        }
        let mut block = Block::of(text, Dialect { delimiter, newline: b'\n', has_trailer: false });
        let first = block.rows.start;
        let mut index = Index::default();
        let fault = index.read_header(&block, first + start);
        let line = block.line_at(first + start);
        let refuse = |reason| {
            let (path, text) = (input.path().to_owned(), excerpt(&text[start..]));
            Err(Error::Csv { path, line, column: None, text, reason })
        };
        if let Some(reason) = names::too_many(index.width()) {
            return refuse(reason);
        }
        let end = fault.as_ref().map_or(index.end(), |fault| fault.span.end) - first;
        let rest = text.get(end..).unwrap_or_default();
        let returns = rest.iter().take_while(|&&byte| byte == b'\r').count();
        let break_len = match rest.get(returns) {
            None if !is_all => return Ok(None),
            None if bytes.len() >= MAX_HEADER_BYTES => {
                let limit = MAX_HEADER_BYTES >> 20;
                return refuse(format!("the first row does not end within {limit} MiB"));
            }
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
                return names::numbered(field);
            }
            let mut name = String::new();
            let raw = String::from_utf8_lossy(&block.bytes[index.span(0, field)]);
            unquote(raw.trim(), &mut name).to_owned()
        };
        let mut names = Vec::from_iter((0..index.width()).map(name));
        let is_spaced = |field| block.bytes[index.span(0, field)].starts_with(b" ");
        if index.width() > 1 && (1..index.width()).all(is_spaced) {
            note("a space follows each delimiter, and text keeps it; `trim()` removes it");
        }
        let whole_lines = match is_all {
            true => text.len(),
            false => text.iter().rposition(|&byte| is_break(byte)).unwrap_or(start),
        };
        match shape(&text[start..whole_lines.max(start)], delimiter) {
            Shape::HeaderTrails if !options.no_header => _ = names.pop(),
            Shape::RowsTrail if !options.no_header => {
                note("the rows end in a delimiter that the header lacks, which is ignored");
                block.dialect.has_trailer = true;
                names.push(String::new());
            }
            Shape::RowsAreWider => note(&format!(
                "line {line} has fewer fields than the rows below it; if it is a title, see {skip_option}, and otherwise {delimiter_option}"
            )),
            _ => {}
        }
        Ok(Some(Header {
            names,
            dialect: block.dialect,
            skipped_lines,
            notes,
            line,
            data_offset: (bytes.len() - text.len() + data) as u64,
            data_line: block.line_at(first + data),
        }))
    }

    /// The number of columns before any at the end that have no name.
    pub fn named_width(&self) -> usize {
        self.names.iter().rposition(|name| !name.is_empty()).map_or(self.names.len(), |at| at + 1)
    }

    /// The place of each field of `schema`: by name or, in a file that has no names, in order.
    pub fn positions(
        &self,
        input: &Input,
        schema: &Schema,
        options: &CsvOptions,
    ) -> Result<Arc<[usize]>> {
        let wanted = Vec::from_iter(schema.iter().map(|field| field.name.clone()));
        let repeats = names::repeats(&self.names).into_iter();
        let doubtful = repeats.filter(|(_, repeat)| !wanted.contains(repeat)).map(|(name, _)| name);
        let by_name = self.places(input, &wanted, &doubtful.collect());
        match by_name {
            Err(_) if options.no_header && schema.len() <= self.names.len() => {
                Ok((0..schema.len()).collect())
            }
            by_name => by_name,
        }
    }

    /// The place of each of `wanted`, by its distinct name unless that is one of the `doubtful`.
    pub fn places(
        &self,
        input: &Input,
        wanted: &[String],
        doubtful: &HashSet<String>,
    ) -> Result<Arc<[usize]>> {
        let places: HashMap<_, _> = names::distinct(&self.names).into_iter().zip(0..).collect();
        let find = |name: &String| match places.get(name) {
            Some(&place) if !doubtful.contains(name) => Ok(place),
            _ => self.position(input, name),
        };
        wanted.iter().map(find).collect()
    }

    /// The place of the one column that `wanted` names.
    fn position(&self, input: &Input, wanted: &str) -> Result<usize> {
        names::find(&self.names, wanted).map_err(|count| Error::Csv {
            path: input.path().to_owned(),
            line: self.line,
            column: Some(wanted.to_owned()),
            text: names::list(&self.names),
            reason: names::mismatch("the header", count),
        })
    }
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

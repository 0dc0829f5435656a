//! What the first lines of a file say about its delimiter, and about where its header is.

use super::masks::is_break;

/// The delimiters that are found without being named. A tie goes to the earlier.
pub(super) const DELIMITERS: [u8; 4] = *b",;\t|";
/// The rows that a delimiter must divide alike to be taken over a commoner one.
const COMPARED_ROWS: usize = 10;
/// The most lines that are looked at for titles.
const TITLE_LINES: usize = 30;

/// The delimiter of the rows in `text`, and any other that could well be it.
pub(super) fn find_delimiter(text: &[u8]) -> (u8, Option<u8>) {
    let rows = count_delimiters(text);
    let Some(first) = rows.first() else { return (b',', None) };
    let is_even =
        |at: usize| first[at] > 0 && rows.len() > 1 && rows.iter().all(|row| row[at] == first[at]);
    let commonest = (0..DELIMITERS.len()).rev().max_by_key(|&at| first[at]).unwrap_or_default();
    // Commas turn up inside names and numbers far more often than tabs and semicolons do.
    // A pipe is likelier than those to be inside a cell, so it beats only commas that are uneven.
    let beats_commas = |at: usize| is_even(at) && (DELIMITERS[at] != b'|' || !is_even(0));
    let rarer = (1..DELIMITERS.len()).rfind(|&at| beats_commas(at));
    match rarer {
        Some(at) if DELIMITERS[commonest] == b',' => {
            (DELIMITERS[at], is_even(commonest).then_some(b','))
        }
        // Titles that are not known as such make a table look like one column.
        _ if first[commonest] == 0 => {
            let is_usual =
                |&at: &usize| 2 * rows.iter().filter(|row| row[at] > 0).count() >= rows.len();
            (b',', (1..DELIMITERS.len()).find(is_usual).map(|at| DELIMITERS[at]))
        }
        _ => (DELIMITERS[commonest], None),
    }
}

/// How often each of the first rows that are not blank has each of [`DELIMITERS`] outside quotes.
fn count_delimiters(text: &[u8]) -> Vec<[usize; DELIMITERS.len()]> {
    let mut rows = Vec::new();
    let (mut inside, mut may_open, mut is_row_start) = (false, true, true);
    for &byte in text {
        if !inside && is_break(byte) {
            (may_open, is_row_start) = (true, true);
            continue;
        }
        if std::mem::take(&mut is_row_start) {
            if rows.len() == COMPARED_ROWS {
                break;
            }
            rows.push([0; DELIMITERS.len()]);
        }
        if byte == b'"' && (inside || may_open) {
            (inside, may_open) = (!inside, true);
        } else if !inside {
            let candidate = DELIMITERS.iter().position(|&delimiter| delimiter == byte);
            if let (Some(candidate), Some(counts)) = (candidate, rows.last_mut()) {
                counts[candidate] += 1;
            }
            may_open = candidate.is_some();
        }
    }
    rows
}

/// The number of lines above the header, if they are titles, and otherwise 0.
///
/// A title has one cell, perhaps padded with delimiters. A header has more, and is followed by a
/// row of its width. It starts with a number only if the first line cannot be the header instead, as
/// it can above decimal commas or when it is padded.
pub(super) fn title_lines(text: &[u8], given: Option<u8>) -> usize {
    let mut start = 0;
    for lines in 0..=TITLE_LINES {
        let (above, rest) = text.split_at(start);
        start += skip_lines(rest, 1);
        if rest.first().is_none_or(|&byte| is_break(byte)) {
            continue;
        }
        let delimiter = given.unwrap_or_else(|| find_delimiter(rest).0);
        let mut below = records(rest, delimiter);
        let Some(header) = below.next().filter(has_later_cell) else { continue };
        if ends_in_quotes(above, delimiter) {
            continue;
        }
        let fits = |row: csv::ByteRecord| {
            row.len() == header.len() || trails(&row, &header) || trails(&header, &row)
        };
        if below.find(|row| !is_blank(row)).is_some_and(fits) {
            let may_be_header = delimiter == b',' || above.contains(&delimiter);
            let is_data =
                may_be_header && fast_float2::parse::<f64, _>(header[0].trim_ascii()).is_ok();
            let are_titles = !records(above, delimiter).any(|row| has_later_cell(&row));
            let has_text = above.iter().any(|&byte| !is_break(byte));
            return if has_text && are_titles && !is_data { lines } else { 0 };
        }
    }
    0
}

/// How the width of a header compares with that of the first rows.
pub(super) enum Shape {
    /// Only the header ends in a delimiter.
    HeaderTrails,
    /// Only the rows do.
    RowsTrail,
    /// The last of them agree on more fields than it has.
    RowsAreWider,
    /// They are alike, or some row is simply ragged.
    Other,
}

/// The shape of the table in `text`, which starts with its header.
pub(super) fn shape(text: &[u8], delimiter: u8) -> Shape {
    let mut rows = records(text, delimiter);
    let header = rows.next().unwrap_or_default();
    let rows = Vec::from_iter(rows.filter(|row| !is_blank(row)).take(COMPARED_ROWS));
    match &rows[..] {
        [] => Shape::Other,
        _ if rows.iter().all(|row| trails(&header, row)) => Shape::HeaderTrails,
        _ if rows.iter().all(|row| trails(row, &header)) => Shape::RowsTrail,
        [.., one, other] if one.len() == other.len() && one.len() > header.len() => {
            Shape::RowsAreWider
        }
        _ => Shape::Other,
    }
}

/// Whether `row` has the width of `other` and then a delimiter. One cell is no evidence of a width.
fn trails(row: &csv::ByteRecord, other: &csv::ByteRecord) -> bool {
    other.len() > 1 && row.len() == other.len() + 1 && row[other.len()].trim_ascii().is_empty()
}

/// Whether whole `lines` leave a quote open, which would swallow a further line.
fn ends_in_quotes(lines: &[u8], delimiter: u8) -> bool {
    records(&[lines, b"more"].concat(), delimiter).count() == records(lines, delimiter).count()
}

fn is_blank(row: &csv::ByteRecord) -> bool {
    row.len() == 1 && row[0].trim_ascii().is_empty()
}

fn records(text: &[u8], delimiter: u8) -> impl Iterator<Item = csv::ByteRecord> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true);
    reader.from_reader(text).into_byte_records().flatten()
}

fn has_later_cell(row: &csv::ByteRecord) -> bool {
    row.iter().skip(1).any(|cell| !cell.trim_ascii().is_empty())
}

/// The offset after the first `lines` lines of `text`, whatever quotes they hold.
pub(super) fn skip_lines(text: &[u8], lines: usize) -> usize {
    let mut rest = text;
    for _ in 0..lines {
        let Some(end) = rest.iter().position(|&byte| is_break(byte)) else { return text.len() };
        let returns = rest[end..].iter().take_while(|&&byte| byte == b'\r').count();
        let has_newline = rest.get(end + returns) == Some(&b'\n');
        rest = &rest[end + 1 + if has_newline { returns } else { 0 }..];
    }
    text.len() - rest.len()
}

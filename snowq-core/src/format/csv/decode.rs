//! Turns a compressed file, or text in another encoding, into plain UTF-8.

use std::io;

use super::input::Input;
use crate::Result;

const GZIP: &[u8] = b"\x1f\x8b";
const UTF_16: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];

/// How the files start that are often mistaken for CSV, and what to do with each.
const OTHER_FORMATS: [(&[u8], &str); 8] = [
    (b"\xff\xfe\0\0", "UTF-32; save it as UTF-8"),
    (b"PK\x03\x04", "a zip archive or a workbook; unpack it, or save it as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it"),
    (b"\xfd7zXZ", "compressed with xz; unpack it"),
    (b"BZh91AY", "compressed with bzip2; unpack it"),
    (b"PAR1\x15", "Parquet, and only CSV is read"),
    (b"ARROW1\0", "an Arrow file, and only CSV is read"),
];

/// `input`, or a temporary copy of it as plain UTF-8. A BOM overrides the `encoding`.
pub(super) fn plain(mut input: Input, encoding: Option<&str>) -> Result<Input> {
    if start(&input)?.starts_with(GZIP) {
        input = convert::unzip(input)?;
    }
    let start = start(&input)?;
    let refuse = |reason: String| Err(input.error(io::Error::other(reason)));
    if let Some((_, what)) = OTHER_FORMATS.iter().find(|(mark, _)| start.starts_with(mark)) {
        return refuse(format!("the file is {what}"));
    }
    match encoding.or(UTF_16.iter().any(|bom| start.starts_with(bom)).then_some("utf-16")) {
        Some(label) => convert::decode(input, label),
        // UTF-16 without a BOM can be valid UTF-8.
        None if matches!(start[..], [0, _, 0, ..] | [_, 0, _, 0, ..]) => refuse(
            "every other byte is zero; add --encoding utf-16le or --encoding utf-16be".to_owned(),
        ),
        None => Ok(input),
    }
}

fn start(input: &Input) -> Result<Vec<u8>> {
    let mut bytes = [0; 8];
    let len = input.read(0, &mut bytes)?;
    Ok(bytes[..len].to_vec())
}

#[cfg(feature = "decode")]
mod convert {
    use std::io::Write;

    use encoding_rs::{DecoderResult, Encoding};

    use super::*;
    use crate::Error;

    const BUFFER_BYTES: usize = 64 << 10;

    pub fn unzip(input: Input) -> Result<Input> {
        let path = input.path().to_owned();
        Input::spool(&path, flate2::read::MultiGzDecoder::new(input.into_reader()?)).map_err(
            |error| match error {
                Error::Io { path, source } => {
                    let reason = format!("the gzip archive cannot be unpacked: {source}");
                    Error::Io { path, source: io::Error::new(source.kind(), reason) }
                }
                other => other,
            },
        )
    }

    pub fn decode(input: Input, label: &str) -> Result<Input> {
        let Some(encoding) = Encoding::for_label_no_replacement(label.as_bytes()) else {
            let reason = format!("{label:?} is not an encoding, such as windows-1252 or utf-16le");
            return Err(input.error(io::Error::new(io::ErrorKind::InvalidInput, reason)));
        };
        let mut file = tempfile::tempfile().map_err(|source| input.error(source))?;
        let (mut bytes, mut text) = (vec![0; BUFFER_BYTES], vec![0; BUFFER_BYTES]);
        let (mut decoder, mut offset, mut line) = (encoding.new_decoder(), 0, 1);
        loop {
            let len = input.read(offset, &mut bytes)?;
            let (outcome, read, written) =
                decoder.decode_to_utf8_without_replacement(&bytes[..len], &mut text, len == 0);
            file.write_all(&text[..written]).map_err(|source| input.error(source))?;
            offset += read as u64;
            line += memchr::memchr_iter(b'\n', &text[..written]).count() as u64;
            if let DecoderResult::Malformed(..) = outcome {
                let reason = format!("the text is not {}", decoder.encoding().name());
                let path = input.path().to_owned();
                return Err(Error::Csv { path, line, column: None, text: String::new(), reason });
            }
            if len == 0 {
                return Ok(input.replaced_by(file));
            }
        }
    }
}

#[cfg(not(feature = "decode"))]
mod convert {
    use super::*;

    pub fn unzip(input: Input) -> Result<Input> {
        refuse(&input, "gzip")
    }

    pub fn decode(input: Input, label: &str) -> Result<Input> {
        refuse(&input, label)
    }

    fn refuse(input: &Input, what: &str) -> Result<Input> {
        let reason = format!("the file is {what}, which needs SnowQ's `decode` feature");
        Err(input.error(io::Error::new(io::ErrorKind::Unsupported, reason)))
    }
}

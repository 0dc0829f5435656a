//! Turns a compressed file, or text in another encoding, into plain UTF-8.

use std::io;

use super::CsvOptions;
use crate::Result;
use crate::format::input::Input;

const UTF_16: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];

/// How the files start that are often mistaken for CSV, and what to do with each.
const OTHER_FORMATS: [(&[u8], &str); 7] = [
    (b"\xff\xfe\0\0", "UTF-32; save it as UTF-8"),
    (b"PK\x03\x04", "a zip archive or a workbook; unpack it, or save it as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"),
    (b"\xfd7zXZ", "compressed with xz; unpack it"),
    (b"BZh91AY", "compressed with bzip2; unpack it"),
    (b"PAR1\x15", "Parquet, not CSV"),
    (b"ARROW1\0", "an Arrow file, not CSV"),
];

/// What lies between a file's bytes and UTF-8.
#[derive(Clone, Copy)]
enum Layer<'a> {
    Gzip,
    Zstd,
    Encoding(&'a str),
}

/// `input`, or a temporary copy of it as plain UTF-8. A BOM overrides the encoding in `options`.
pub(in crate::format) fn plain(input: Input, options: &CsvOptions) -> Result<Input> {
    let input = match input.start()?[..] {
        [0x1f, 0x8b, ..] => remove(input, Layer::Gzip)?,
        // A frame that is skipped comes first in the output of a parallel compressor.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            remove(input, Layer::Zstd)?
        }
        _ => input,
    };
    let start = input.start()?;
    let refuse = |reason: String| Err(input.error(io::Error::other(reason)));
    if let Some((_, what)) = OTHER_FORMATS.iter().find(|(mark, _)| start.starts_with(mark)) {
        return refuse(format!("the file is {what}"));
    }
    let by_bom = UTF_16.iter().any(|bom| start.starts_with(bom)).then_some("utf-16");
    match by_bom.or(options.encoding.as_deref()) {
        // UTF-16 without a BOM can be valid UTF-8.
        None if matches!(start[..], [0, _, 0, ..] | [_, 0, _, 0, ..]) => refuse(format!(
            "every other byte is zero; give utf-16le or utf-16be to {}",
            options.interface.option("encoding")
        )),
        Some(label) if !label.eq_ignore_ascii_case("utf-8") => {
            remove(input, Layer::Encoding(label))
        }
        _ => Ok(input),
    }
}

#[cfg(not(feature = "decode"))]
fn remove(input: Input, layer: Layer<'_>) -> Result<Input> {
    let what = match layer {
        Layer::Gzip => "gzip",
        Layer::Zstd => "zstd",
        Layer::Encoding(label) => label,
    };
    let reason = format!("the file is {what}, which needs SnowQ's `decode` feature");
    Err(input.error(io::Error::new(io::ErrorKind::Unsupported, reason)))
}

#[cfg(feature = "decode")]
fn remove(input: Input, layer: Layer<'_>) -> Result<Input> {
    let broken = |format: &str| format!("the {format} archive is cut short or damaged");
    match layer {
        Layer::Gzip => {
            input.through(&broken("gzip"), |file| Ok(flate2::read::MultiGzDecoder::new(file)))
        }
        Layer::Zstd => input.through(&broken("zstd"), |file| {
            let mut decoder = zstd::Decoder::new(file)?;
            // `zstd --long` needs more than the default.
            decoder.window_log_max(usize::BITS.min(62) / 2).map(|()| decoder)
        }),
        Layer::Encoding(label) => input.through("", |file| text::Decoded::new(file, label)),
    }
}

#[cfg(feature = "decode")]
mod text {
    use std::fs::File;
    use std::io::{self, BufRead, BufReader, ErrorKind, Read};

    use encoding_rs::{Decoder, DecoderResult, Encoding};

    /// A file as UTF-8. Unlike `encoding_rs_io`, it fails at malformed text instead of replacing it.
    pub struct Decoded {
        file: BufReader<File>,
        decoder: Decoder,
        /// How the text has ended, if it has.
        end: Option<DecoderResult>,
    }

    impl Decoded {
        pub fn new(file: File, label: &str) -> io::Result<Self> {
            let reason = format!("{label:?} is not an encoding, such as windows-1252 or utf-16le");
            let encoding = Encoding::for_label_no_replacement(label.as_bytes())
                .ok_or_else(|| io::Error::new(ErrorKind::InvalidInput, reason))?;
            Ok(Decoded { file: BufReader::new(file), decoder: encoding.new_decoder(), end: None })
        }
    }

    impl Read for Decoded {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            while self.end.is_none() {
                let bytes = self.file.fill_buf()?;
                let is_last = bytes.is_empty();
                let (outcome, read, written) =
                    self.decoder.decode_to_utf8_without_replacement(bytes, out, is_last);
                self.file.consume(read);
                self.end = Some(outcome)
                    .filter(|outcome| is_last || matches!(outcome, DecoderResult::Malformed(..)));
                if written > 0 {
                    return Ok(written);
                }
            }
            let Some(DecoderResult::Malformed(..)) = self.end else { return Ok(0) };
            Err(io::Error::other(format!("the text is not {}", self.decoder.encoding().name())))
        }
    }
}

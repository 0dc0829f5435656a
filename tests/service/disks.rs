//! Files that cannot be written or read to their end.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use snowq::exec::Progress;
use snowq::format::csv::RawCsv;
use snowq::format::{self, FileFormat, OutputFormat, RawDataFile, replace_file};
use snowq::{CsvOptions, DynQuery, DynSource, Error, ExecutionContext, Result};

use crate::query;

const FORMATS: [(FileFormat, OutputFormat); 4] = [
    (FileFormat::Csv, OutputFormat::Csv),
    (FileFormat::Jsonl, OutputFormat::Jsonl),
    (FileFormat::Parquet, OutputFormat::Parquet),
    (FileFormat::Arrow, OutputFormat::Arrow),
];

fn write(format: OutputFormat, out: &mut dyn Write) -> io::Result<()> {
    let (ctx, all) = (ExecutionContext::new(), query("t"));
    format::write(&ctx, format, all.schema(), all.batches(&ctx).unwrap(), out).map(drop)
}

/// The table as a file of each format.
pub fn files(folder: &Path) -> [(FileFormat, PathBuf); 4] {
    FORMATS.map(|(format, output)| {
        let path = folder.join(format!("{format:?}.2"));
        replace_file(&path, |file| write(output, file)).unwrap();
        (format, path)
    })
}

fn open(format: FileFormat, path: &Path) -> Result<DynSource> {
    let ctx = &ExecutionContext::new();
    Ok(match format {
        FileFormat::Csv => RawCsv::open(path, CsvOptions::default())?.infer(ctx, |_| None)?.into(),
        _ => RawDataFile::open(path, format)?.infer(ctx, |_| None)?.into(),
    })
}

/// A folder with one file, which `fail` is to leave as it is. Gives the error.
fn failure(fail: impl FnOnce(&Path) -> Result<()>) -> Error {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    fs::write(&path, "earlier").unwrap();
    let error = fail(&path).unwrap_err();
    assert_eq!(fs::read(&path).unwrap(), b"earlier");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    error
}

/// A file on a disk with room for this many bytes.
struct Cramped<'a>(&'a mut File, usize);

impl Write for Cramped<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.0.write(&bytes[..bytes.len().min(self.1)])?;
        self.1 -= count;
        if count == 0 && !bytes.is_empty() {
            Err(io::ErrorKind::StorageFull.into())
        } else {
            Ok(count)
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[test]
fn a_disk_that_fills_at_any_point_is_an_error() {
    let is_full = |error: &Error| matches!(error, Error::Io { source, .. } if source.kind() == io::ErrorKind::StorageFull);
    for (_, format) in FORMATS {
        let mut whole = Vec::new();
        write(format, &mut whole).unwrap();
        for room in [0, whole.len() / 2, whole.len() - 1] {
            let error =
                failure(|path| replace_file(path, |file| write(format, &mut Cramped(file, room))));
            assert!(is_full(&error), "{format:?}: {error:?}");
        }
        if cfg!(target_os = "linux") {
            let error = replace_file("/dev/full".as_ref(), |file| write(format, file)).unwrap_err();
            assert!(is_full(&error), "{format:?}: {error:?}");
        }
    }
}

/// Cuts a file to a length when a scan of it begins.
#[derive(Debug)]
struct Cut(File, u64);

impl Progress for Cut {
    fn expect(&self, _: u64) {
        self.0.set_len(self.1).unwrap();
    }

    fn advance(&self, _: u64) {}
}

#[test]
fn a_file_that_shrinks_under_a_scan_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    for (format, path) in files(folder.path()) {
        let whole = fs::read(&path).unwrap();
        fs::write(path.with_extension("1"), &whole).unwrap();
        // What is left of a text file ends with a whole row, so it looks sound.
        let half = whole[..whole.len() / 2].iter().rposition(|&byte| byte == b'\n').unwrap() + 1;
        for (pattern, len) in [("2", half), ("2", 0), ("*", half)] {
            fs::write(&path, &whole).unwrap();
            let all =
                DynQuery::parse("t", [("t", open(format, &path.with_extension(pattern)).unwrap())]);
            let cut = Cut(File::options().write(true).open(&path).unwrap(), len as u64);
            let ctx = ExecutionContext::new().with_progress(Arc::new(cut));
            let error = failure(|out| all?.write_csv(&ctx, out)).to_string();
            assert!(error.starts_with(path.to_str().unwrap()), "{error}");
            assert!(error.contains("became shorter") || format == FileFormat::Parquet, "{error}");
        }
    }
}

#[test]
fn a_file_that_cannot_be_read_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    // The last opens, but its first bytes cannot be read.
    let unreadable = [&folder.path().join("missing"), folder.path(), "/proc/self/mem".as_ref()];
    for (format, _) in FORMATS {
        for path in unreadable {
            let error = open(format, path).err();
            assert!(matches!(&error, Some(Error::Io { path: at, .. }) if at == path), "{error:?}");
        }
    }
}

//! Finds the files that a glob names.

use std::io;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// If `path` names nothing and is a glob, the first of its files by name, and the others.
pub(crate) fn matching_files(path: &Path) -> Result<Option<(PathBuf, Vec<PathBuf>)>> {
    let pattern = path.to_str().filter(|text| text.contains(['*', '?', '[']));
    let Some(pattern) = pattern.filter(|_| path.symlink_metadata().is_err()) else {
        return Ok(None);
    };
    let error = |source| Error::Io { path: path.to_owned(), source };
    // As in a shell, only a dot in the pattern matches that of a hidden file.
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found =
        glob::glob_with(pattern, options).map_err(|cause| error(io::Error::other(cause)))?;
    let found = found.collect::<std::result::Result<Vec<_>, _>>();
    let mut files = found
        .map_err(|cause| error(io::Error::other(cause)))?
        .into_iter()
        .filter(|path| !path.is_dir() && !is_marker(path));
    let none = || error(io::Error::new(io::ErrorKind::NotFound, "no file matches this glob"));
    Ok(Some((files.next().ok_or_else(none)?, files.collect())))
}

/// Whether `path` is the empty file that Spark and Hadoop leave beside a finished table's parts.
fn is_marker(path: &Path) -> bool {
    path.ends_with("_SUCCESS") && path.metadata().is_ok_and(|file| file.len() == 0)
}

//! A CSV file of rows.

use std::fmt;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use super::{Schema, Source, Table};
use crate::exec::ExecutionContext;
use crate::format::csv::{CsvFile, CsvOptions};
use crate::{DynSource, Result};

/// A CSV file of rows of `T`. A query streams it, and [`load`](Self::load) reads it into memory.
pub struct Csv<T> {
    file: CsvFile,
    row: PhantomData<fn() -> T>,
}

impl<T: Schema> Csv<T> {
    /// Reads the header, and finds each of `T`'s columns in it by name.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Csv::open_with(path, CsvOptions::new())
    }

    /// As [`open`](Self::open), with options such as `CsvOptions::new().delimiter(';').skip_rows(2)`.
    ///
    /// With [`no_header`](CsvOptions::no_header()), `T`'s fields are the first columns, in order.
    pub fn open_with(path: impl AsRef<Path>, options: CsvOptions) -> Result<Self> {
        let file = CsvFile::open_with(path, T::schema(), options)?.narrowed(T::NARROW);
        Ok(Csv { file, row: PhantomData })
    }

    /// Takes `marker` as a null in every column, text included.
    #[must_use]
    pub fn null(self, marker: &str) -> Self {
        Csv { file: self.file.null(marker), ..self }
    }

    /// What was decided about the file that its user may not expect, such as skipped titles.
    pub fn notes(&self) -> &[String] {
        self.file.notes()
    }

    /// Reads every row, on all cores.
    pub fn load(&self) -> Result<Table<T>> {
        self.load_with(&ExecutionContext::new())
    }

    /// Reads every row, within the limits of `context`.
    pub fn load_with(&self, context: &ExecutionContext) -> Result<Table<T>> {
        self.file.load(context).map(Table::new)
    }
}

impl<T> Source<T> for Csv<T> {
    fn into_dyn_source(self) -> DynSource {
        DynSource::Scannable(Arc::new(self.file))
    }
}

impl<T> Source<T> for &Csv<T> {
    fn into_dyn_source(self) -> DynSource {
        self.clone().into_dyn_source()
    }
}

impl<T> Clone for Csv<T> {
    fn clone(&self) -> Self {
        Csv { file: self.file.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Csv<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Csv").field(&self.file).finish()
    }
}

//! Parquet, Arrow IPC and JSON Lines files of rows.

/// Defines the source for files in one format.
macro_rules! data_file {
    ($(#[$doc:meta])* $name:ident, $format:ident) => {
        $(#[$doc])*
        ///
        /// A query streams it, and [`load`](Self::load) reads it into memory.
        pub struct $name<T> {
            file: crate::format::DataFile,
            row: std::marker::PhantomData<fn() -> T>,
        }

        impl<T: super::Schema> $name<T> {
            /// Opens a file, or all those of a glob. `T`'s columns are found by name.
            pub fn open(path: impl AsRef<std::path::Path>) -> crate::Result<Self> {
                let raw = crate::format::RawDataFile::open(path, crate::format::FileFormat::$format)?;
                let file = raw.with_schema(T::schema())?.narrowed(T::NARROW)?;
                Ok($name { file, row: std::marker::PhantomData })
            }

            /// Reads every row, on all cores.
            pub fn load(&self) -> crate::Result<super::Table<T>> {
                self.load_with(&crate::exec::ExecutionContext::new())
            }

            /// Reads every row, within the limits of `context`.
            pub fn load_with(
                &self,
                context: &crate::exec::ExecutionContext,
            ) -> crate::Result<super::Table<T>> {
                self.file.load(context).map(super::Table::new)
            }
        }

        impl<T> super::Source<T> for $name<T> {
            fn into_dyn_source(self) -> crate::DynSource {
                self.file.into()
            }
        }

        impl<T> super::Source<T> for &$name<T> {
            fn into_dyn_source(self) -> crate::DynSource {
                self.file.clone().into()
            }
        }

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                $name { file: self.file.clone(), ..*self }
            }
        }

        impl<T> std::fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.file.path()).finish()
            }
        }
    };
}

#[cfg(feature = "parquet")]
data_file!(
    /// A Parquet file of rows of `T`.
    Parquet,
    Parquet
);

#[cfg(feature = "arrow")]
data_file!(
    /// An Arrow IPC file or stream of rows of `T`.
    Ipc,
    Arrow
);

#[cfg(feature = "json")]
data_file!(
    /// A JSON Lines file of rows of `T`.
    Jsonl,
    Jsonl
);

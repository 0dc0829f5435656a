//! Contiguous values of one machine type, with their nulls.

use super::{Buffer, Cells};
use crate::simd::Ranged;

/// Contiguous values and, unless nothing is null, one null byte for each.
#[derive(Clone, Debug, Default)]
pub struct TypedColumn<T: Copy> {
    /// One value for each row. That of a null row is arbitrary.
    pub values: Buffer<T>,
    /// Empty, or 1 for each null row and 0 for each other.
    pub nulls: Buffer<u8>,
}

impl<T: Cell> TypedColumn<T> {
    /// Appends a value or a null.
    #[inline]
    pub fn push(&mut self, value: Option<T>) {
        if value.is_none() || !self.nulls.is_empty() {
            self.nulls.resize(self.values.len(), 0);
            self.nulls.push(u8::from(value.is_none()));
        }
        self.values.push(value.unwrap_or_default());
    }

    /// Appends `map` of each value of `from`, or of those at `rows`, and their `nulls`.
    #[inline]
    pub fn extend<A: Copy>(
        &mut self,
        from: &[A],
        nulls: Option<&[u8]>,
        rows: Option<&[u32]>,
        map: impl Fn(A) -> T,
    ) {
        let before = self.values.len();
        self.values.extend_mapped(from, rows, map);
        self.extend_nulls(before, nulls, rows);
    }

    fn extend_nulls(&mut self, before: usize, nulls: Option<&[u8]>, rows: Option<&[u32]>) {
        if let Some(nulls) = nulls {
            self.nulls.reserve(self.values.capacity() - self.nulls.len());
            self.nulls.resize(before, 0);
            self.nulls.extend_mapped(nulls, rows, |null| null);
        } else if !self.nulls.is_empty() {
            self.nulls.resize(self.values.len(), 0);
        }
    }

    /// Removes every row and keeps the memory.
    pub fn clear(&mut self) {
        self.values.clear();
        self.nulls.clear();
    }
}

/// A [`TypedColumn`] of any [`Cell`] type.
#[derive(Clone, Debug)]
pub enum Stored {
    I8(TypedColumn<i8>),
    I16(TypedColumn<i16>),
    I32(TypedColumn<i32>),
    I64(TypedColumn<i64>),
    F64(TypedColumn<f64>),
}

/// Evaluates `$body` with `$column` bound to the `TypedColumn` inside a [`Stored`].
macro_rules! each_stored {
    ($stored:expr, $column:ident => $body:expr) => {
        match $stored {
            Stored::I8($column) => $body,
            Stored::I16($column) => $body,
            Stored::I32($column) => $body,
            Stored::I64($column) => $body,
            Stored::F64($column) => $body,
        }
    };
}
pub(super) use each_stored;

/// A machine type that columns are stored in.
pub trait Cell: Ranged + Default + Send + Sync + 'static {
    #[doc(hidden)]
    fn store(column: TypedColumn<Self>) -> Stored;
    #[doc(hidden)]
    fn stored(stored: &mut Stored) -> Option<&mut TypedColumn<Self>>;
    /// The values of `cells`, if they are of this type.
    fn of(cells: Cells<'_>) -> Option<&[Self]>;
    /// `values` as cells.
    fn cells(values: &[Self]) -> Cells<'_>;
}

/// An integer [`Cell`].
pub trait IntCell: Cell + Ord + Into<i64> {
    /// The least value.
    const MIN: Self;
    /// The greatest value.
    const MAX: Self;
    /// The low bits of `value`.
    fn wrap(value: i64) -> Self;
    /// The same number as an `i64`.
    #[inline(always)]
    fn wide(self) -> i64 {
        self.into()
    }
}

macro_rules! cells {
    ($($variant:ident $ty:ty),*) => {$(
        impl Cell for $ty {
            fn store(column: TypedColumn<Self>) -> Stored {
                Stored::$variant(column)
            }

            #[inline]
            fn stored(stored: &mut Stored) -> Option<&mut TypedColumn<Self>> {
                if let Stored::$variant(column) = stored { Some(column) } else { None }
            }

            #[inline]
            fn of(cells: Cells<'_>) -> Option<&[Self]> {
                if let Cells::$variant(values) = cells { Some(values) } else { None }
            }

            #[inline]
            fn cells(values: &[Self]) -> Cells<'_> {
                Cells::$variant(values)
            }
        }
    )*};
}
cells!(I8 i8, I16 i16, I32 i32, I64 i64, F64 f64);

macro_rules! int_cells {
    ($($ty:ty),*) => {$(
        impl IntCell for $ty {
            const MIN: Self = <$ty>::MIN;
            const MAX: Self = <$ty>::MAX;

            #[inline(always)]
            fn wrap(value: i64) -> Self {
                value as $ty
            }
        }
    )*};
}
int_cells!(i8, i16, i32, i64);

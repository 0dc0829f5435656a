//! A shared window on an array.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use snowq_plan::{Type, Value};

use super::typed::{Stored, each_stored};
use super::{Array, Cell, Coding, IntCell, Strings};

/// The stored numbers of a [`Column`].
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each variant is its type")]
pub enum Cells<'a> {
    I8(&'a [i8]),
    I16(&'a [i16]),
    I32(&'a [i32]),
    I64(&'a [i64]),
    F64(&'a [f64]),
}

/// Evaluates `$body` with `$values` bound to the slice in [`Cells`] that are known to be integers,
/// or `$floats` if they may not be.
macro_rules! each_int {
    ($cells:expr, $values:ident => $body:expr) => {
        $crate::data::each_int!($cells, $values => $body, _floats => unreachable!("integer cells"))
    };
    ($cells:expr, $values:ident => $body:expr, $floats:ident => $otherwise:expr) => {
        match $cells {
            $crate::data::Cells::I8($values) => $body,
            $crate::data::Cells::I16($values) => $body,
            $crate::data::Cells::I32($values) => $body,
            $crate::data::Cells::I64($values) => $body,
            $crate::data::Cells::F64($floats) => $otherwise,
        }
    };
}

/// Evaluates `$body` with `$values` bound to the slice in any [`Cells`].
macro_rules! each_cells {
    ($cells:expr, $values:ident => $body:expr) => {
        $crate::data::each_int!($cells, $values => $body, $values => $body)
    };
}
pub(crate) use {each_cells, each_int};

/// Some consecutive rows of an [`Array`]. Cloning and slicing copy no values.
#[derive(Clone, Debug)]
pub struct Column {
    /// Absent until there is something to show, since most columns start as scratch.
    array: Option<Arc<Array>>,
    /// The rows in view. An end past the array's own follows the array as it is edited.
    window: Range<usize>,
}

impl From<Array> for Column {
    fn from(array: Array) -> Self {
        Column { array: Some(Arc::new(array)), window: 0..usize::MAX }
    }
}

impl Default for Column {
    fn default() -> Self {
        Column { array: None, window: 0..usize::MAX }
    }
}

impl Column {
    /// A column of `ty` with these values. One of another type is taken as null.
    pub fn from_values<'a>(ty: Type, values: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut array = Array::new(ty);
        values.into_iter().for_each(|value| array.push(value));
        array.into()
    }

    #[inline]
    fn array(&self) -> &Array {
        static NOTHING: Array = Array::NOTHING;
        self.array.as_deref().unwrap_or(&NOTHING)
    }

    /// The type of the values.
    #[inline]
    pub fn ty(&self) -> Type {
        self.array().ty
    }

    #[inline]
    fn cut<'a, T>(&self, all: &'a [T]) -> &'a [T] {
        &all[self.window.start..self.window.end.min(all.len())]
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.window.end.min(self.array().len()) - self.window.start
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The stored numbers, which [`coding`](Self::coding) explains.
    #[inline]
    pub fn cells(&self) -> Cells<'_> {
        match &self.array().stored {
            Stored::I8(column) => Cells::I8(self.cut(&column.values)),
            Stored::I16(column) => Cells::I16(self.cut(&column.values)),
            Stored::I32(column) => Cells::I32(self.cut(&column.values)),
            Stored::I64(column) => Cells::I64(self.cut(&column.values)),
            Stored::F64(column) => Cells::F64(self.cut(&column.values)),
        }
    }

    /// The bytes of the stored numbers and the nulls. Text is not counted, since columns share it.
    #[inline]
    pub(crate) fn cell_bytes(&self) -> usize {
        each_cells!(self.cells(), values => size_of_val(values))
            + self.nulls().map_or(0, <[u8]>::len)
    }

    /// The bytes of the whole array, for a column that is its owner.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.array().size()
    }

    /// What the stored numbers stand for.
    #[inline]
    pub fn coding(&self) -> &Coding {
        &self.array().coding
    }

    /// A byte for each row, not zero where it is null. `None` means that no row is.
    #[inline]
    pub fn nulls(&self) -> Option<&[u8]> {
        let nulls = each_stored!(&self.array().stored, column => &column.nulls);
        (!nulls.is_empty()).then(|| self.cut(nulls))
    }

    /// Whether this row is null.
    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls().is_some_and(|nulls| nulls[row] != 0)
    }

    /// Whether kernels can read the column as it is; see [`Array`].
    #[inline]
    pub fn is_working_form(&self) -> bool {
        self.array().is_working_form()
    }

    /// The stored numbers of a column that is known to be stored as `T`.
    ///
    /// # Panics
    /// If it is stored otherwise. [`Array::decode`] gives a known form.
    #[inline]
    pub fn values<T: Cell>(&self) -> &[T] {
        T::of(self.cells()).expect("a column in the form that the caller knows it to have")
    }

    /// The strings that the codes of a String column point into.
    #[inline]
    pub fn strings(&self) -> Option<&Arc<Strings>> {
        if let Coding::Text(strings) = self.coding() { Some(strings) } else { None }
    }

    /// The value of one row. For more than a few rows, [`Array::decode`] is much faster.
    pub fn value(&self, row: usize) -> Value {
        if self.is_null(row) {
            return Value::Null;
        }
        let cell = each_int!(self.cells(), v => v[row].wide(), v => return Value::Double(v[row]));
        match (self.coding(), self.ty()) {
            (Coding::Text(strings), _) => Value::String(strings.get(cell).to_owned()),
            (Coding::Decimal(scale), _) => Value::Double(scale.decode(cell as i32)),
            (Coding::Plain, Type::Bool) => Value::Bool(cell != 0),
            (Coding::Plain, Type::Date) => Value::Date(cell),
            (Coding::Plain, Type::Timestamp) => Value::Timestamp(cell),
            (Coding::Plain, _) => Value::Int64(cell),
        }
    }

    /// Whether the column is a window that was cut from another, and not its maker's own array.
    pub(crate) fn is_lent(&self) -> bool {
        self.window.end != usize::MAX
    }

    /// Becomes a window on these `rows` of `from`.
    #[inline]
    pub fn lend(&mut self, from: &Column, rows: Range<usize>) {
        // A scan lends the same array again and again, and threads would fight over its count.
        if !std::ptr::eq(self.array(), from.array()) {
            self.array.clone_from(&from.array);
        }
        self.window = from.window.start + rows.start..from.window.start + rows.end;
    }

    /// A window on these rows.
    pub fn slice(&self, rows: Range<usize>) -> Column {
        let mut slice = self.clone();
        slice.lend(self, rows);
        slice
    }

    /// An array to overwrite, which this column then shows whole. It is the old one, with its
    /// memory, unless that is shared.
    #[inline]
    #[allow(unsafe_code)]
    pub fn overwrite(&mut self) -> &mut Array {
        self.array.take_if(|array| Arc::strong_count(array) > 1);
        let array = self.array.get_or_insert_default();
        self.window = 0..usize::MAX;
        fence(Ordering::Acquire);
        // SAFETY: this is the only strong reference, it is borrowed exclusively, and no weak one is
        // ever made. The fence orders this after the reads of whoever dropped the others.
        // `Arc::get_mut` would check the same with a locked instruction, for each column of a batch.
        unsafe { &mut *Arc::as_ptr(array).cast_mut() }
    }
}

#[cfg(test)]
mod tests {
    use snowq_plan::{Type, Value};

    use super::Column;

    #[test]
    fn overwriting_leaves_a_shared_array_alone() {
        let mut column = Column::from_values(Type::Int64, [&Value::Int64(1)]);
        let shared = column.slice(0..1);
        column.overwrite().reset::<i64>(Type::Int64).values.push(2);
        let own = std::ptr::from_ref(column.overwrite());
        assert_eq!([shared.value(0), column.value(0)], [1, 2].map(Value::Int64));
        assert!(std::ptr::eq(own, column.overwrite()));
    }
}

//! Owned values of any type, in any of their stored forms.

use std::sync::Arc;

use snowq_plan::{Type, Value};

use super::decimal::Scale;
use super::typed::{Stored, each_stored};
use super::{Buffer, Cell, Cells, Column, IntCell, Strings, TypedColumn, each_cells, each_int};

/// What the stored numbers of an [`Array`] stand for.
#[derive(Clone, Debug, Default)]
pub enum Coding {
    /// Themselves. A Bool is 0 or 1; a Date or a Timestamp counts from 1970.
    #[default]
    Plain,
    /// Doubles, as integers of at most 32 bits.
    Decimal(Scale),
    /// Text, as codes into a list. A null row holds a valid code too.
    Text(Arc<Strings>),
}

impl PartialEq for Coding {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Coding::Plain, Coding::Plain) => true,
            (Coding::Decimal(a), Coding::Decimal(b)) => a == b,
            (Coding::Text(a), Coding::Text(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

/// The values of a column.
///
/// Storage is as narrow as the values allow. Kernels read the *working form* alone: `i8` for Bool,
/// `f64` for Double, and `i64` for the rest, text codes included.
#[derive(Clone, Debug)]
pub struct Array {
    pub(super) ty: Type,
    pub(super) stored: Stored,
    pub(super) coding: Coding,
}

impl Default for Array {
    fn default() -> Self {
        Array::NOTHING
    }
}

impl Array {
    /// No rows, of no type.
    pub(super) const NOTHING: Array = Array {
        ty: Type::Null,
        stored: Stored::I8(TypedColumn { values: Buffer::new(), nulls: Buffer::new() }),
        coding: Coding::Plain,
    };

    /// An array with no rows, in working form.
    pub fn new(ty: Type) -> Self {
        let mut array = Array::default();
        array.clear_as(ty);
        array
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        each_stored!(&self.stored, column => column.values.len())
    }

    /// The bytes in use. Text counts unless another array shares it.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        let text = match &self.coding {
            Coding::Text(strings) if Arc::strong_count(strings) == 1 => strings.size(),
            _ => 0,
        };
        each_stored!(&self.stored, column => size_of_val(&*column.values) + column.nulls.len())
            + text
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Empties the array and puts it in the working form of `ty`, keeping what memory it can.
    pub fn clear_as(&mut self, ty: Type) {
        match ty {
            Type::Bool => _ = self.reset::<i8>(ty),
            Type::Double => _ = self.reset::<f64>(ty),
            Type::String => _ = self.reset_text(),
            Type::Null | Type::Int64 | Type::Date | Type::Timestamp => _ = self.reset::<i64>(ty),
        }
    }

    /// Empties the array, to be filled with plain values of `ty` stored as `T`.
    #[inline]
    pub fn reset<T: Cell>(&mut self, ty: Type) -> &mut TypedColumn<T> {
        self.reset_coded(ty, &Coding::Plain)
    }

    /// Empties the array, to be filled with numbers that stand for values of `ty` by `coding`.
    #[inline]
    pub fn reset_coded<T: Cell>(&mut self, ty: Type, coding: &Coding) -> &mut TypedColumn<T> {
        // Threads that count references to one dictionary at every batch would fight over the count.
        if self.coding != *coding {
            self.coding = coding.clone();
        }
        self.ty = ty;
        cleared(&mut self.stored)
    }

    /// Empties the array, to be filled with codes and the strings that they point to.
    pub fn reset_text(&mut self) -> (&mut TypedColumn<i64>, &mut Strings) {
        let reusable = match &mut self.coding {
            Coding::Text(strings) => Arc::get_mut(strings).map(Strings::clear).is_some(),
            _ => false,
        };
        if !reusable {
            self.coding = Coding::Text(Arc::default());
        }
        self.ty = Type::String;
        let Coding::Text(strings) = &mut self.coding else { unreachable!("set just above") };
        (cleared(&mut self.stored), Arc::make_mut(strings))
    }

    /// The null bytes: none at all, or one for each row.
    #[inline]
    pub fn nulls_mut(&mut self) -> &mut Buffer<u8> {
        each_stored!(&mut self.stored, column => &mut column.nulls)
    }

    /// Makes zero the value of each null row.
    pub(crate) fn zero_nulls(&mut self) {
        each_stored!(&mut self.stored, column => {
            for (value, _) in column.values.iter_mut().zip(&*column.nulls).filter(|(_, null)| **null != 0) {
                *value = Default::default();
            }
        });
    }

    /// Appends a row to an array in working form. A value of another type is taken as null.
    pub fn push(&mut self, value: &Value) {
        let value = if value.ty() == self.ty { value } else { &Value::Null };
        match (&mut self.stored, value) {
            (Stored::I8(column), Value::Bool(value)) => column.push(Some(i8::from(*value))),
            (Stored::F64(column), Value::Double(value)) => column.push(Some(*value)),
            (Stored::I64(column), Value::Int64(n) | Value::Date(n) | Value::Timestamp(n)) => {
                column.push(Some(*n));
            }
            (_, Value::String(text)) => self.push_text(text),
            (stored, _) => each_stored!(stored, column => column.push(None)),
        }
    }

    /// Appends a row to a String array in working form.
    pub fn push_text(&mut self, text: &str) {
        let (Stored::I64(codes), Coding::Text(strings)) = (&mut self.stored, &mut self.coding)
        else {
            panic!("text pushed to an array of {}", self.ty)
        };
        codes.push(Some(Arc::make_mut(strings).push(text)));
    }

    /// Becomes the strings of `dictionary` that `codes`, in working form, point to.
    pub fn label(&mut self, codes: &Column, dictionary: &Arc<Strings>) {
        if !matches!(&self.coding, Coding::Text(own) if Arc::ptr_eq(own, dictionary)) {
            self.coding = Coding::Text(Arc::clone(dictionary));
        }
        self.ty = Type::String;
        cleared::<i64>(&mut self.stored).extend(codes.values(), codes.nulls(), None, |code| code);
    }

    /// Makes room for `more` rows.
    pub fn reserve(&mut self, more: usize) {
        each_stored!(&mut self.stored, column => column.values.reserve(more));
    }

    /// Removes every row, and keeps the memory and the form.
    pub fn clear(&mut self) {
        if matches!(&self.coding, Coding::Text(strings) if !strings.is_dictionary()) {
            return self.clear_as(Type::String);
        }
        each_stored!(&mut self.stored, column => column.clear());
    }

    /// Appends the first `len` rows of `from`, or these `rows` of it, and makes room for `room` more.
    ///
    /// The array is stored as its sources are for as long as they agree, and then in working form.
    /// Text keeps its codes for as long as they point into one list of strings.
    pub fn append(&mut self, from: &Column, len: usize, rows: Option<&[u32]>, room: usize) {
        let is_alike = |own: &mut Array| {
            own.coding == *from.coding()
                && each_cells!(from.cells(), v => stored_like(&mut own.stored, v).is_some())
        };
        if self.is_empty() && !is_alike(self) {
            self.gather(from, Some(&[]));
        }
        self.reserve(room);
        let nulls = from.nulls().map(|nulls| &nulls[..len]);
        if is_alike(self) {
            return each_cells!(from.cells(), values => if let Some(own) = stored_like(&mut self.stored, values) {
                own.extend(&values[..len], nulls, rows, |value| value);
            });
        }
        if self.ty == Type::String && self.coding == *from.coding() {
            if !self.is_working_form() {
                let narrow = Column::from(std::mem::take(self));
                self.decode(&narrow, None);
            }
            let own = i64::stored(&mut self.stored).expect("in working form just above");
            return each_int!(from.cells(), codes => own.extend(&codes[..len], nulls, rows, IntCell::wide));
        }
        let is_own_text = matches!(&self.coding, Coding::Text(s) if Arc::strong_count(s) == 1 && !s.is_dictionary());
        if !self.is_working_form() || self.ty == Type::String && !is_own_text {
            let old = Column::from(std::mem::replace(self, Array::new(from.ty())));
            self.reserve(old.len() + room);
            self.append_decoded(&old, None);
        }
        self.append_decoded(&from.slice(0..len), rows);
    }

    /// Fills an empty array in working form with `from`, or its `rows`. Unless it is a dictionary,
    /// text is copied, so that the rest of its strings can be freed.
    pub fn append_copy(&mut self, from: &Column, rows: Option<&[u32]>) {
        match from.strings() {
            Some(strings) if !strings.is_dictionary() => self.append_decoded(from, rows),
            _ => self.gather(from, rows),
        }
    }

    /// Appends to an array in working form, copying any text.
    pub(crate) fn append_decoded(&mut self, from: &Column, rows: Option<&[u32]>) {
        let (start, mut decoded) = (self.len(), Column::default());
        decoded.overwrite().decode(from, rows);
        each_stored!(&mut self.stored, own => own.extend(decoded.values(), decoded.nulls(), None, |v| v));
        if let (Stored::I64(own), Coding::Text(strings), Some(source)) =
            (&mut self.stored, &mut self.coding, from.strings())
        {
            let strings = Arc::make_mut(strings);
            own.values[start..].iter_mut().for_each(|code| *code = strings.push(source.get(*code)));
        }
    }

    /// Whether kernels can read the array as it is.
    #[inline]
    pub(super) fn is_working_form(&self) -> bool {
        match (self.ty, &self.stored) {
            (Type::Bool, stored) => matches!(stored, Stored::I8(_)),
            (Type::Double, stored) => matches!(stored, Stored::F64(_)),
            (_, stored) => matches!(stored, Stored::I64(_)),
        }
    }

    /// Becomes a copy of `from`, or of its `rows`, stored as `from` is.
    pub fn gather(&mut self, from: &Column, rows: Option<&[u32]>) {
        each_cells!(from.cells(), values => {
            self.reset_coded(from.ty(), from.coding()).extend(values, from.nulls(), rows, |v| v);
        });
    }

    /// Becomes a copy of `from`, or of its `rows`, in working form.
    pub fn decode(&mut self, from: &Column, rows: Option<&[u32]>) {
        self.decode_range(from, 0..from.len(), rows);
    }

    /// As [`decode`](Self::decode), of the rows of `from` in `range`.
    pub fn decode_range(
        &mut self,
        from: &Column,
        range: std::ops::Range<usize>,
        rows: Option<&[u32]>,
    ) {
        let (ty, nulls) = (from.ty(), from.nulls().map(|nulls| &nulls[range.clone()]));
        match (from.coding(), from.cells()) {
            (_, Cells::F64(values)) => {
                self.reset(ty).extend(&values[range], nulls, rows, |value| value)
            }
            (&Coding::Decimal(scale), cells) => each_int!(cells, codes => {
                let decode = move |code| scale.decode(IntCell::wide(code) as i32);
                self.reset(ty).extend(&codes[range], nulls, rows, decode);
            }),
            (_, cells) if ty == Type::Bool => each_int!(cells, flags => {
                self.reset(ty).extend(&flags[range], nulls, rows, |flag| i8::from(flag != 0));
            }),
            (coding, cells) => each_int!(cells, values => {
                self.reset_coded(ty, coding).extend(&values[range], nulls, rows, IntCell::wide);
            }),
        }
    }
}

#[inline]
fn cleared<T: Cell>(stored: &mut Stored) -> &mut TypedColumn<T> {
    if T::stored(stored).is_none() {
        *stored = T::store(TypedColumn::default());
    }
    let column = T::stored(stored).expect("stored as T just above");
    column.clear();
    column
}

#[inline]
fn stored_like<'a, T: Cell>(stored: &'a mut Stored, _: &[T]) -> Option<&'a mut TypedColumn<T>> {
    T::stored(stored)
}

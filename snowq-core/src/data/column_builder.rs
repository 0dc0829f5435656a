//! Appends rows to a column, in the narrowest form that holds them.

use std::mem;
use std::sync::Arc;

use snowq_plan::Type;

use super::decimal::{MAX_DIGITS, Scale};
use super::dictionary::OwnText;
use super::pool::Pool;
use super::typed::{Stored, each_stored};
use super::{
    Array, Bounds, Buffer, Cell, Cells, Coding, Column, IntCell, Storage, TypedColumn, each_int,
};
use crate::Result;
use crate::stop::Stop;

/// Collects the rows of one column into blocks, each of them one [`Array`].
pub struct ColumnBuilder {
    storage: Storage,
    sealed: Vec<Array>,
    /// The bytes in `sealed`.
    sealed_size: usize,
    block: Array,
    /// The rows that the open block is expected to reach.
    capacity: usize,
    /// Once present, the codes of every block point here, whatever their `coding` says.
    pub(super) text: Option<OwnText>,
    decoded: Column,
    codes: Buffer<i64>,
}

impl ColumnBuilder {
    /// A builder for values of `ty`, with room for `capacity` rows.
    pub fn new(ty: Type, storage: Storage, capacity: usize) -> Self {
        let interns = ty == Type::String && storage != Storage::AsGiven;
        ColumnBuilder {
            storage,
            sealed: Vec::new(),
            sealed_size: 0,
            block: Array { ty, ..Array::default() },
            capacity,
            text: interns.then(|| OwnText::interning(Pool::new(storage))),
            decoded: Column::default(),
            codes: Buffer::new(),
        }
    }

    /// An empty builder for another worker's rows of the same column.
    pub(super) fn sibling(&self) -> Self {
        let text = self.text.as_ref().and_then(OwnText::pool).cloned().map(OwnText::interning);
        ColumnBuilder { text, ..ColumnBuilder::new(self.block.ty, self.storage, 0) }
    }

    /// About the bytes that are held.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.sealed_size + self.block.size() + self.text.as_ref().map_or(0, OwnText::size)
    }

    /// Appends `from`, or its `rows`.
    pub fn append(&mut self, from: &Column, rows: Option<&[u32]>) {
        let is_first = self.block.is_empty() && self.sealed.is_empty();
        if is_first && self.text.is_none() {
            self.block.coding = from.coding().clone();
        }
        let compact = self.storage != Storage::AsGiven;
        match (from.ty(), from.cells()) {
            (Type::String, _) if self.text.is_some() || self.block.coding != *from.coding() => {
                self.append_text(from, rows);
            }
            (Type::Double, _) if compact || self.block.coding != *from.coding() => {
                self.append_doubles(from, rows, if is_first { Some(0) } else { self.digits() });
            }
            (_, Cells::F64(values)) => self.append_as(values, from.nulls(), rows),
            (_, Cells::I64(values)) if rows.is_none() => self.append_narrowed(values, from.nulls()),
            (_, cells) => each_int!(cells, values => self.append_ints(values, from.nulls(), rows)),
        }
    }

    /// Appends values that are stored as the block is, or to a block that is still empty.
    fn append_as<T: Cell>(&mut self, values: &[T], nulls: Option<&[u8]>, rows: Option<&[u32]>) {
        if T::stored(&mut self.block.stored).is_none() {
            self.block.stored = T::store(TypedColumn::default());
        }
        let column = T::stored(&mut self.block.stored).expect("stored as T just above");
        column.values.reserve(self.capacity.saturating_sub(column.values.len()));
        column.extend(values, nulls, rows, |value| value);
    }

    fn append_ints<T: IntCell>(
        &mut self,
        values: &[T],
        nulls: Option<&[u8]>,
        rows: Option<&[u32]>,
    ) {
        // Narrow values were narrowed for a reason. Only `i64`s are worth another look.
        let keeps_width = self.block.is_empty() && size_of::<T>() < 8;
        if keeps_width || T::stored(&mut self.block.stored).is_some() {
            return self.append_as(values, nulls, rows);
        }
        let mut wide = TypedColumn { values: mem::take(&mut self.codes), nulls: Buffer::new() };
        wide.clear();
        wide.extend(values, nulls, rows, T::wide);
        self.append_narrowed(&wide.values, (!wide.nulls.is_empty()).then_some(&wide.nulls));
        self.codes = wide.values;
    }

    fn append_narrowed(&mut self, values: &[i64], nulls: Option<&[u8]>) {
        let width = each_stored!(&self.block.stored, column => cell_size(column));
        match if width < 8 { Bounds::of(values, None).width().max(width) } else { width } {
            1 => self.widened::<i8>().extend(values, nulls, None, i8::wrap),
            2 => self.widened::<i16>().extend(values, nulls, None, i16::wrap),
            4 => self.widened::<i32>().extend(values, nulls, None, i32::wrap),
            _ => self.widened::<i64>().extend(values, nulls, None, i64::wrap),
        }
    }

    /// The open block, rewritten as `T` if it was narrower.
    fn widened<T: IntCell>(&mut self) -> &mut TypedColumn<T> {
        widened(&mut self.block, self.capacity)
    }

    /// The decimal digits of the open block, if it is stored that way.
    fn digits(&self) -> Option<u8> {
        if let Coding::Decimal(scale) = self.block.coding { Some(scale.digits()) } else { None }
    }

    /// Appends Doubles as decimals of at least `digits` digits if they allow it, else as they are.
    fn append_doubles(&mut self, from: &Column, rows: Option<&[u32]>, digits: Option<u8>) {
        let (mut decoded, mut codes) = (mem::take(&mut self.decoded), mem::take(&mut self.codes));
        let from = if rows.is_none() && from.is_working_form() {
            from
        } else {
            decoded.overwrite().decode(from, rows);
            &decoded
        };
        let values = from.values::<f64>();
        let mut scales = digits.into_iter().flat_map(|least| least..=MAX_DIGITS).map(Scale::new);
        let coding = scales.find(|scale| scale.encode(values, &mut codes));
        let coding = coding.map_or(Coding::Plain, Coding::Decimal);
        if coding != self.block.coding {
            let empty = Array { ty: Type::Double, coding: coding.clone(), ..Array::default() };
            let old = Column::from(mem::replace(&mut self.block, empty));
            if !old.is_empty() {
                // The earlier rows may not fit the new scale either, so both go round again.
                self.append_doubles(&old, None, self.digits());
                return self.append_doubles(from, None, self.digits());
            }
        }
        match coding {
            Coding::Plain => self.append_as(values, from.nulls(), None),
            _ => self.append_narrowed(&codes, from.nulls()),
        }
        (self.decoded, self.codes) = (decoded, codes);
    }

    fn append_text(&mut self, from: &Column, rows: Option<&[u32]>) {
        if self.text.is_none() {
            self.copy_borrowed_text();
        }
        let (mut decoded, mut codes) = (mem::take(&mut self.decoded), mem::take(&mut self.codes));
        let from = if rows.is_none() && from.is_working_form() {
            from
        } else {
            decoded.overwrite().decode(from, rows);
            &decoded
        };
        let text = self.text.get_or_insert_default();
        text.add(from, &mut codes);
        let distinct = text.distinct().map_or(0, |strings| strings.count());
        self.append_narrowed(&codes, from.nulls());
        if distinct > self.storage.dictionary_limit() {
            self.stop_interning();
        }
        // Holding on to the source's strings would keep their owner from reusing them.
        decoded.overwrite().coding = Coding::Plain;
        (self.decoded, self.codes) = (decoded, codes);
    }

    /// Gives up on a dictionary.
    pub(super) fn stop_interning(&mut self) {
        if let Some(codes) = self.text.as_mut().and_then(OwnText::stop_interning) {
            self.recode(codes.end, |code| codes.start + code);
        }
    }

    /// Passes each code so far through `recode`, which gives one below `count`.
    pub(super) fn recode(&mut self, count: i64, recode: impl Fn(i64) -> i64 + Copy) {
        let width = Bounds { min: 0, max: count - 1 }.width();
        for block in self.sealed.iter_mut().chain([&mut self.block]) {
            match width.max(each_stored!(&block.stored, column => cell_size(column))) {
                1 => recode_as::<i8>(block, recode),
                2 => recode_as::<i16>(block, recode),
                4 => recode_as::<i32>(block, recode),
                _ => recode_as::<i64>(block, recode),
            }
        }
    }

    /// Copies the text of the rows so far, which have pointed into their source's strings.
    fn copy_borrowed_text(&mut self) {
        let (mut blocks, capacity) = (mem::take(&mut self.sealed), self.capacity);
        blocks.push(mem::replace(&mut self.block, Array { ty: Type::String, ..Array::default() }));
        (self.text, self.sealed_size) = (Some(OwnText::default()), 0);
        for (index, block) in blocks.into_iter().enumerate() {
            if index > 0 {
                self.seal(capacity);
            }
            if !block.is_empty() {
                self.append_text(&block.into(), None);
            }
        }
    }

    /// Closes the open block, and opens one for about `capacity` rows.
    pub(super) fn seal(&mut self, capacity: usize) {
        let stored = each_stored!(&self.block.stored, column => empty_like(column));
        let next = Array { ty: self.block.ty, stored, coding: self.block.coding.clone() };
        self.sealed_size += self.block.size();
        self.sealed.push(mem::replace(&mut self.block, next));
        self.capacity = capacity;
    }

    /// Every block, the open one last.
    pub(super) fn into_blocks(mut self, stop: &Stop) -> Result<Vec<Column>> {
        let own = self.text.take().map(|text| text.into_strings(stop)).transpose()?;
        Ok(self.into_blocks_of(own.map(|own| Coding::Text(Arc::new(own))).as_ref()))
    }

    /// As [`into_blocks`](Self::into_blocks), with the strings that the codes now point into.
    pub(super) fn into_blocks_of(mut self, own: Option<&Coding>) -> Vec<Column> {
        self.sealed.push(self.block);
        let finish = |mut block: Array| {
            match own {
                _ if block.is_empty() => block.clear_as(block.ty),
                Some(coding) => block.coding = coding.clone(),
                None => {}
            }
            Column::from(block)
        };
        self.sealed.into_iter().map(finish).collect()
    }

    /// The rows as one column.
    pub fn finish(self) -> Column {
        Stop::never(|stop| self.into_blocks(stop)).pop().unwrap_or_default()
    }
}

impl Column {
    /// The `len` rows of `parts`, which are of type `ty`, in one array.
    pub(crate) fn joined(
        ty: Type,
        len: usize,
        parts: impl IntoIterator<Item = Column>,
        stop: &Stop,
    ) -> Result<Column> {
        let mut all = ColumnBuilder::new(ty, Storage::AsGiven, len);
        for part in parts {
            stop.check()?;
            stop.in_steps(part.len(), |rows| all.append(&part.slice(rows), None))?;
        }
        Ok(all.into_blocks(stop)?.pop().unwrap_or_default())
    }

    /// These `rows`, however many they are, in the same coding.
    pub(crate) fn gathered(&self, rows: &[u32], stop: &Stop) -> Result<Column> {
        self.gathered_with(rows, 0, stop)
    }

    fn gathered_with(&self, rows: &[u32], room: usize, stop: &Stop) -> Result<Column> {
        let mut all = Array::default();
        all.gather(self, Some(&rows[..rows.len().min(Stop::STEP)]));
        for step in stop.steps(Stop::STEP..rows.len()) {
            let step = step?;
            all.append(self, self.len(), Some(&rows[step.clone()]), rows.len() - step.start + room);
        }
        stop.check().map(|()| all.into())
    }

    /// As [`gathered`](Self::gathered), but text outside a dictionary is copied, so that the rest of it
    /// can be freed. A long column gets `room` for more rows.
    pub(crate) fn copied(&self, rows: &[u32], room: usize, stop: &Stop) -> Result<Column> {
        if self.strings().is_none_or(|strings| strings.is_dictionary()) {
            return self.gathered_with(rows, room, stop);
        }
        let mut all = Array::new(Type::String);
        all.reserve(rows.len() + room);
        stop.in_steps(rows.len(), |step| all.append_decoded(self, Some(&rows[step])))?;
        Ok(all.into())
    }
}

/// The cells of `block`, rewritten as `T` if they were narrower, with room for `capacity` rows.
fn widened<T: IntCell>(block: &mut Array, capacity: usize) -> &mut TypedColumn<T> {
    if T::stored(&mut block.stored).is_none() {
        let stored = T::store(TypedColumn::default());
        let old = Array { stored: mem::replace(&mut block.stored, stored), ..Array::default() };
        let old = Column::from(old);
        let column = T::stored(&mut block.stored).expect("stored as T just above");
        column.values.reserve(capacity);
        each_int!(old.cells(), values => {
            column.values.extend_with(values.len(), |row| T::wrap(values[row].wide()));
        });
        column.nulls.extend_from_slice(old.nulls().unwrap_or_default());
    }
    let column = T::stored(&mut block.stored).expect("stored as T just above");
    column.values.reserve(capacity.saturating_sub(column.values.len()));
    column
}

fn recode_as<T: IntCell>(block: &mut Array, recode: impl Fn(i64) -> i64) {
    widened::<T>(block, 0).values.iter_mut().for_each(|code| *code = T::wrap(recode(code.wide())));
}

fn cell_size<T: Cell>(_: &TypedColumn<T>) -> usize {
    size_of::<T>()
}

fn empty_like<T: Cell>(_: &TypedColumn<T>) -> Stored {
    T::store(TypedColumn::default())
}

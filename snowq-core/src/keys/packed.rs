//! Keys packed into one integer.

use std::hash::Hash;
use std::ops::{BitAnd, BitOr, Not, Range};

use snowq_plan::Type;

use super::layout::Part;
use super::{KeyLayout, Keys};
use crate::data::{Array, Buffer, Cell, Column, IntCell, each_int};
use crate::kernels::{from_order_key, order_key, vectorize};
use crate::spill::{Decoder, Encoder};

/// An integer whose bits hold a key.
pub(crate) trait Word:
    bytemuck::Pod
    + Default
    + Eq
    + Hash
    + Send
    + Sync
    + 'static
    + BitOr<Output = Self>
    + BitAnd<Output = Self>
    + Not<Output = Self>
{
    /// `value - base`, moved up by `shift`.
    fn digit(value: i64, base: i64, nullable: bool, shift: u32) -> Self;
    /// `bits` ones, moved up by `shift`.
    fn mask(bits: u32, shift: u32) -> Self;
    /// The low 64 bits, after moving down by `shift`.
    fn down(self, shift: u32) -> u64;
}

macro_rules! words {
    ($($ty:ty: $unsigned:ty),*) => {$(
        impl Word for $ty {
            #[inline(always)]
            fn digit(value: i64, base: i64, nullable: bool, shift: u32) -> Self {
                let offset = value.wrapping_sub(base) as u64 as $ty;
                offset.wrapping_add(nullable.into()).wrapping_shl(shift)
            }

            #[inline(always)]
            fn mask(bits: u32, shift: u32) -> Self {
                (!<$unsigned>::MAX.unbounded_shl(bits)).unbounded_shl(shift) as $ty
            }

            #[inline(always)]
            fn down(self, shift: u32) -> u64 {
                (self as $unsigned).wrapping_shr(shift) as u64
            }
        }
    )*};
}
// The 64-bit word is signed so that it can be a column too.
words!(u32: u32, i64: u64, u128: u128);

impl<W: Word> Keys for Buffer<W> {
    type Key<'a> = W;

    #[inline(always)]
    fn count(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn key(&self, at: usize) -> W {
        self[at]
    }

    #[inline(always)]
    fn is(&self, at: usize, key: W) -> bool {
        self[at] == key
    }

    #[inline(always)]
    fn add(&mut self, key: W) {
        self.push(key);
    }

    fn remove_all(&mut self) {
        self.clear();
    }

    fn size(&self) -> usize {
        size_of_val(&**self)
    }

    fn write(&self, rows: &[u32], out: &mut Encoder<'_>) {
        out.picked(self, rows);
    }

    fn read(&mut self, from: &mut Decoder<'_>) {
        self.clear();
        self.extend_from_slice(from.list());
    }

    fn make_room(&mut self, keys: usize, _: &Self) {
        self.reserve(keys);
    }

    #[inline(always)]
    fn prefetch(&self, place: u32, is_second_call: bool) {
        if !is_second_call {
            crate::simd::prefetch(self, self.len().min(place as usize));
        }
    }

    #[inline(always)]
    fn is_unless_absent(&self, place: u32, key: W) -> bool {
        let Some(last) = self.len().checked_sub(1) else { return true };
        (place as usize > last) | (self[last.min(place as usize)] == key)
    }

    fn add_from(&mut self, from: &Self, rows: &[u32]) {
        self.extend_mapped(from, Some(rows), |key| key);
    }

    #[inline(always)]
    fn offer(
        &mut self,
        from: &Self,
        range: Range<usize>,
        words: &mut [u32],
        mut decide: impl FnMut(u32, &dyn Fn(u32) -> bool) -> (u32, bool),
    ) {
        let mut count = self.len();
        self.extend_from_slice(&from[range.clone()]);
        let keys = &mut self[..];
        for (word, &key) in words.iter_mut().zip(&from[range]) {
            keys[count] = key;
            let is_new;
            (*word, is_new) = decide(*word, &|id| keys[id as usize] == key);
            count += usize::from(is_new);
        }
        self.truncate(count);
    }

    fn encode(&mut self, layout: &KeyLayout, columns: &[&Column], len: usize) {
        let start = self.len();
        for (part, column) in layout.parts.iter().zip(columns) {
            each_int!(
                column.cells(),
                values => pack(self, start, part, &values[..len], IntCell::wide),
                values => pack(self, start, part, &values[..len], order_key)
            );
            if let Some(nulls) = column.nulls().filter(|_| part.nullable) {
                let others = !W::mask(part.bits, part.shift);
                let keys = &mut self[start..];
                vectorize(
                    #[inline(always)]
                    move || {
                        for (key, &null) in keys.iter_mut().zip(nulls) {
                            *key = *key & if null == 0 { !W::default() } else { others };
                        }
                    },
                );
            }
        }
        self.resize(start + len, W::default());
    }

    fn decode(&self, layout: &KeyLayout, range: Range<usize>, out: &mut [Column]) {
        let keys = &self[range];
        for (part, out) in layout.parts.iter().zip(out) {
            let out = out.overwrite();
            match part.bounds.width() {
                _ if part.ty == Type::Double => unpack(keys, part, out, from_order_key),
                1 => unpack(keys, part, out, i8::wrap),
                2 => unpack(keys, part, out, i16::wrap),
                4 => unpack(keys, part, out, i32::wrap),
                _ => unpack(keys, part, out, i64::wrap),
            }
        }
    }
}

/// Puts the digits of `values` into the keys from `start` on, appending those if they are new.
fn pack<W: Word, T: Cell>(
    keys: &mut Buffer<W>,
    start: usize,
    part: &Part,
    values: &[T],
    key: impl Fn(T) -> i64,
) {
    let (base, nullable, shift, mask) =
        (part.bounds.min, part.nullable, part.shift, W::mask(part.bits, part.shift));
    // The mask keeps the arbitrary value of a null row out of the other parts.
    let digit = move |value| W::digit(key(value), base, nullable, shift) & mask;
    if keys.len() == start {
        return keys.extend_mapped(values, None, digit);
    }
    let keys = &mut keys[start..];
    vectorize(
        #[inline(always)]
        move || {
            for (key, &value) in keys.iter_mut().zip(values) {
                *key = *key | digit(value);
            }
        },
    );
}

fn unpack<W: Word, T: Cell>(keys: &[W], part: &Part, out: &mut Array, cell: impl Fn(i64) -> T) {
    let (base, shift, mask) = (part.bounds.min, part.shift, W::mask(part.bits, part.shift));
    let column = out.reset_coded::<T>(part.ty, &part.coding);
    if !part.nullable {
        let value = move |key: W| cell(base.wrapping_add_unsigned((key & mask).down(shift)));
        return column.values.extend_mapped(keys, None, value);
    }
    let is_null = move |key: W| key & mask == W::default();
    let offset =
        move |key: W| if is_null(key) { 0 } else { (key & mask).down(shift).wrapping_sub(1) };
    column.values.extend_with(keys.len(), |at| cell(base.wrapping_add_unsigned(offset(keys[at]))));
    column.nulls.extend_with(keys.len(), |at| is_null(keys[at]).into());
}

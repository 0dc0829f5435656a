//! The first and the last number or Bool.

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use snowq_plan::Value;

use super::{Fold, Word};
use crate::kernels::{Lane, Operands};

/// The earliest value.
pub type First<T> = End<T, false>;
/// The latest value.
pub type Last<T> = End<T, true>;

/// The earliest or the latest value. Its words are 1 if there is one, and its bits.
pub struct End<T, const LAST: bool>(PhantomData<T>);

impl<T: Word, const LAST: bool> Fold for End<T, LAST> {
    type Input = T;
    type Result = T;
    const INITIAL: &'static [u64] = &[0, 0];

    #[inline(always)]
    fn update(state: &mut [u64], lane: Lane<T>) {
        Self::merge(state, &[lane.is_value().into(), lane.value.word()]);
    }

    #[inline(always)]
    fn merge(state: &mut [u64], later: &[u64]) {
        let is_replaced = (later[0] != 0) & (LAST | (state[0] == 0));
        state[1] = select_unpredictable(is_replaced, later[1], state[1]);
        state[0] |= later[0];
    }

    #[inline(always)]
    fn result(state: &[u64]) -> T {
        T::from_word(state[1])
    }

    fn reduce(state: &mut [u64], operands: &Operands<'_>, operand: Option<usize>) {
        let Some(row) = end_row::<LAST>(operands, operand) else { return };
        let word = match operands.stored(operand.unwrap_or(0)).0.value(row) {
            Value::Bool(value) => value.word(),
            Value::Double(value) => value.word(),
            Value::Int64(value) | Value::Date(value) | Value::Timestamp(value) => value.word(),
            Value::Null | Value::String(_) => return,
        };
        Self::merge(state, &[1, word]);
    }
}

/// The first or the last row at which an operand is not null.
pub(super) fn end_row<const LAST: bool>(
    operands: &Operands<'_>,
    operand: Option<usize>,
) -> Option<usize> {
    let nulls = operands.stored(operand.unwrap_or(0)).1;
    let (mut rows, has_value) =
        (0..operands.rows, |&row: &usize| nulls.is_none_or(|n| n[row] == 0));
    if LAST { rows.rfind(has_value) } else { rows.find(has_value) }
}

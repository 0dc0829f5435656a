//! A slice parameter, as a set in which a row is found in constant time.

use std::collections::HashSet;
use std::sync::Arc;

use snowq_plan::host::Given;
use snowq_plan::{Expr, Type, Value};

use super::Members;
use crate::data::{Array, Bounds, Buffer, Column, IntCell, each_int};
use crate::kernels::prepared::Prepared;
use crate::kernels::{Marking, Operands, compute, order_key};
use crate::stop::Stop;
use crate::{Result, hash, simd};

/// The items of a slice, without its nulls.
#[derive(Default)]
pub struct List {
    /// The integers, or a superset that is quick to test.
    members: Option<Members>,
    /// The least and greatest of the integers.
    bounds: Option<Bounds>,
    /// The integers unless `members` is exact, or else the order keys of the Doubles.
    keys: HashSet<i64, hash::Fast>,
    texts: HashSet<String, hash::Fast>,
}

impl List {
    /// The list of `items`, which have one type, as a plan holds it.
    pub fn given(items: impl Iterator<Item = Result<Value>>) -> Result<Given> {
        /// The words of a bitmap that are worth their memory: this many, and four for each item.
        const FREE_WORDS: usize = 1024;
        let (mut list, mut column) = (List::default(), Column::default());
        let integers = &mut column.overwrite().reset::<i64>(Type::Int64).values;
        for item in items {
            match item? {
                Value::Null => {}
                Value::Bool(flag) => integers.push(flag.into()),
                Value::Int64(n) | Value::Date(n) | Value::Timestamp(n) => integers.push(n),
                Value::Double(x) => _ = list.keys.insert(order_key(x)),
                Value::String(text) => _ = list.texts.insert(text),
            }
        }
        if !column.is_empty() {
            let budget = FREE_WORDS + 4 * column.len();
            let members = Members::of(
                &column,
                *list.bounds.insert(Bounds::of_column(&column)),
                budget,
                &Stop::default(),
            )?;
            if !members.is_exact() {
                list.keys.extend(column.values::<i64>());
            }
            list.members = Some(members);
        }
        Ok(Arc::new(list))
    }

    /// The bounds of the items, if they are integers.
    #[cfg(feature = "parquet")]
    pub(super) fn bounds(&self) -> Option<Bounds> {
        self.bounds
    }

    /// The list and the value that is looked for, if `expr` is `contains` of a slice.
    pub(super) fn test(expr: &Expr) -> Option<(Arc<List>, &Expr)> {
        let [list, value] = expr.arguments() else { return None };
        let list = list.as_host().filter(|_| expr.user_function().is_none())?;
        // A query whose arguments were refused has none, and fails before it reads a row.
        Some((list.get().unwrap_or_default(), value))
    }

    /// Clears the bit in `mask` of each row of `column` that is not in the list. Doubles must be in
    /// working form.
    pub(super) fn apply(&self, column: &Column, mask: &mut [u64]) {
        match (&self.members, column.nulls()) {
            (Some(members), _) => members.apply(column, mask),
            (None, Some(nulls)) => simd::keep_zeros(nulls, mask),
            (None, None) => {}
        }
        if self.members.as_ref().is_some_and(Members::is_exact) {
            return;
        }
        if column.ty() == Type::Double {
            let values = column.values::<f64>();
            return keep(mask, |row| self.keys.contains(&order_key(values[row])));
        }
        each_int!(column.cells(), values => match column.strings() {
            Some(strings) => keep(mask, |row| self.texts.contains(strings.get(values[row].wide()))),
            None => keep(mask, |row| self.keys.contains(&values[row].wide())),
        });
    }
}

#[inline(always)]
fn keep(mask: &mut [u64], has: impl Fn(usize) -> bool) {
    for (at, word) in mask.iter_mut().enumerate() {
        simd::each_one(&[*word], |bit| *word &= !(u64::from(!has(64 * at + bit)) << bit));
    }
}

/// The kernel that looks its one operand up in a list, with memory for a mask.
pub(super) struct Lookup(pub Arc<List>, pub Buffer<u64>);

impl Prepared for Lookup {
    fn run(&mut self, operands: &Operands<'_>, out: &mut Array) -> bool {
        let Lookup(list, mask) = self;
        simd::fill(mask, operands.rows);
        list.apply(&operands.columns[0].slice(0..operands.rows), mask);
        let (marks, mask) = (operands.marked::<()>(0), &mask[..]);
        compute(operands, out, Marking::FaultsOnly, |row| {
            marks.at(row).test(|()| mask[row / 64] >> (row % 64) & 1 == 1)
        })
    }

    fn fork(&self) -> Box<dyn Prepared> {
        Box::new(Lookup(Arc::clone(&self.0), Buffer::new()))
    }
}

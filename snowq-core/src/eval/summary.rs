//! Tells from the statistics of some rows that none of them passes a filter.

use snowq_plan::fuse::{self, Comparison};
use snowq_plan::{Expr, Type, Value};

use super::failure::may_fail;
use super::{List, constant_value, interval};
use crate::data::Bounds;
use crate::kernels::scalar::NAN_KEY;

/// What one column may hold in some rows.
#[derive(Clone, Debug)]
pub(crate) struct Summary {
    /// The order keys of the numbers, NaN apart. It is empty if every row is null.
    pub keys: Bounds,
    /// No text is below the first or above the second.
    pub text: Option<[Vec<u8>; 2]>,
    pub may_be_nan: bool,
    pub may_be_null: bool,
}

impl Summary {
    /// Whether a value may have its order key in `keys`.
    pub fn meets(&self, keys: Bounds) -> bool {
        !self.keys.intersection(keys).is_empty()
            || self.may_be_nan && (keys.min..=keys.max).contains(&NAN_KEY)
    }

    /// Whether a value may lie below, at and above `constant`.
    fn sides(&self, ty: Type, constant: &Value) -> [bool; 3] {
        match (constant, &self.text) {
            (Value::String(constant), Some([min, max])) => {
                let (min, constant, max) = (&min[..], constant.as_bytes(), &max[..]);
                [min < constant, (min..=max).contains(&constant), constant < max]
            }
            (Value::String(_), None) => [!self.keys.is_empty(); 3],
            _ => std::array::from_fn(|side| {
                self.meets(interval::passing(ty, constant, [0, 1, 2].map(|at| at == side)))
            }),
        }
    }
}

/// Whether any row that fits the `summary` of each column may pass `predicate`, or fail in it.
pub(crate) fn may_pass(predicate: &Expr, summary: &dyn Fn(usize) -> Summary) -> bool {
    let terms = predicate.conjuncts().into_iter();
    terms.take_while(|term| !may_fail(term)).all(|term| may_be(true, term, summary))
}

/// Whether `test` may come out as `outcome`. A null counts as false.
fn may_be(outcome: bool, test: &Expr, summary: &dyn Fn(usize) -> Summary) -> bool {
    if let Some((Comparison { column, constant, passes }, ty)) = fuse::any_comparison(test) {
        let constant = constant_value(&constant).filter(|constant| *constant != Value::Null);
        let (Some(constant), summary) = (constant, summary(column)) else { return true };
        let sides = summary.sides(ty, &constant);
        return (0..3).any(|side| sides[side] && passes[side] == outcome)
            || !outcome && summary.may_be_null;
    }
    if let Some((list, value)) = List::test(test) {
        let keys =
            value.as_column().zip(list.bounds().filter(|_| value.ty.working() == Type::Int64));
        return !outcome || keys.is_none_or(|(column, keys)| summary(column).meets(keys));
    }
    let mut parts = test.arguments().iter();
    let name =
        ["not", "and", "or", "is_some", "is_none"].into_iter().find(|n| test.call_of(n).is_some());
    match (name, outcome) {
        (Some("not"), _) => parts.all(|part| may_be(!outcome, part, summary)),
        (Some("and"), true) | (Some("or"), false) => parts.all(|p| may_be(outcome, p, summary)),
        (Some("and" | "or"), _) => parts.any(|part| may_be(outcome, part, summary)),
        (Some(name), _) => parts.filter_map(Expr::as_column).map(summary).all(|summary| {
            if outcome == (name == "is_none") {
                summary.may_be_null
            } else {
                summary.meets(Bounds::ALL)
            }
        }),
        (None, _) => true,
    }
}

//! Logic, branches and tests for null, which see their arguments' marks.

use crate::kernels::Lane;

#[inline(always)]
pub fn and(a: Lane<bool>, b: Lane<bool>) -> Lane<bool> {
    let mark = a.faults() | if a.is_true() { b.faults() } else { 0 };
    Lane { value: a.is_true() & b.is_true(), mark }
}

#[inline(always)]
pub fn or(a: Lane<bool>, b: Lane<bool>) -> Lane<bool> {
    let mark = a.faults() | if a.is_true() { 0 } else { b.faults() };
    Lane { value: a.is_true() | b.is_true(), mark }
}

#[inline(always)]
pub fn not(a: Lane<bool>) -> Lane<bool> {
    Lane { value: !a.is_true(), mark: a.faults() }
}

#[inline(always)]
pub fn if_else<T: Copy>(test: Lane<bool>, then: Lane<T>, otherwise: Lane<T>) -> Lane<T> {
    let value = std::hint::select_unpredictable(test.is_true(), then.value, otherwise.value);
    let mark = std::hint::select_unpredictable(test.is_true(), then.mark, otherwise.mark);
    Lane { value, mark: mark | test.faults() }
}

#[inline(always)]
pub fn is_none<T: Copy>(a: Lane<T>) -> Lane<bool> {
    not(is_some(a))
}

#[inline(always)]
pub fn is_some<T: Copy>(a: Lane<T>) -> Lane<bool> {
    a.test(|_| true)
}

#[inline(always)]
pub fn unwrap_or<T: Copy>(a: Lane<T>, otherwise: Lane<T>) -> Lane<T> {
    if_else(is_some(a), a, otherwise)
}

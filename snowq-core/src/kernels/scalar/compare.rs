//! Comparisons, and the order that they share with sorting.

use super::numbers::TWO_TO_63;

/// The total order of values: NaN is above every number and equals itself, and the zeros are equal.
pub trait Compare<B>: Copy {
    fn is_below(self, other: B) -> bool;
    fn equals(self, other: B) -> bool;
}

macro_rules! compare_natively {
    ($($ty:ty),*) => {$(
        impl Compare<$ty> for $ty {
            #[inline(always)]
            fn is_below(self, other: $ty) -> bool {
                PartialOrd::lt(&self, &other)
            }

            #[inline(always)]
            fn equals(self, other: $ty) -> bool {
                self == other
            }
        }
    )*};
}
compare_natively!(i64, bool, &str);

impl Compare<f64> for f64 {
    #[inline(always)]
    fn is_below(self, other: f64) -> bool {
        (self < other) | (other.is_nan() & !self.is_nan())
    }

    #[inline(always)]
    fn equals(self, other: f64) -> bool {
        (self == other) | (self.is_nan() & other.is_nan())
    }
}

// Rounding the integer keeps the order unless it makes a tie. Then the Double is a whole number,
// and the two are compared as integers; 2^63 alone is not one.
impl Compare<f64> for i64 {
    #[inline(always)]
    fn is_below(self, other: f64) -> bool {
        let rounded = self as f64;
        if rounded == other {
            other == TWO_TO_63 || self < other as i64
        } else {
            rounded.is_below(other)
        }
    }

    #[inline(always)]
    fn equals(self, other: f64) -> bool {
        self as f64 == other && other != TWO_TO_63 && self == other as i64
    }
}

impl Compare<i64> for f64 {
    #[inline(always)]
    fn is_below(self, other: i64) -> bool {
        !le(other, self)
    }

    #[inline(always)]
    fn equals(self, other: i64) -> bool {
        other.equals(self)
    }
}

#[inline(always)]
pub fn eq<A: Compare<B>, B>(a: A, b: B) -> bool {
    a.equals(b)
}

#[inline(always)]
pub fn ne<A: Compare<B>, B>(a: A, b: B) -> bool {
    !a.equals(b)
}

#[inline(always)]
pub fn lt<A: Compare<B>, B>(a: A, b: B) -> bool {
    a.is_below(b)
}

#[inline(always)]
pub fn le<A: Compare<B>, B: Copy>(a: A, b: B) -> bool {
    a.is_below(b) | a.equals(b)
}

#[inline(always)]
pub fn gt<A, B: Compare<A>>(a: A, b: B) -> bool {
    b.is_below(a)
}

#[inline(always)]
pub fn ge<A: Compare<B>, B>(a: A, b: B) -> bool {
    !a.is_below(b)
}

/// An integer that is ordered as [`Compare`] orders the Double.
#[inline(always)]
pub fn order_key(value: f64) -> i64 {
    // Sign and magnitude become two's complement, which also joins the zeros.
    let bits = value.to_bits() as i64;
    let key = if bits < 0 { i64::MIN.wrapping_sub(bits) } else { bits };
    std::hint::select_unpredictable(value.is_nan(), NAN_KEY, key)
}

/// The order key of NaN, which is the greatest.
pub const NAN_KEY: i64 = f64::NAN.to_bits() as i64;

/// The Double whose [`order_key`] this is.
#[inline(always)]
pub fn from_order_key(key: i64) -> f64 {
    f64::from_bits(if key < 0 { i64::MIN.wrapping_sub(key) } else { key } as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_keys_agree_with_comparisons() {
        let values = [
            f64::NEG_INFINITY,
            -1.5,
            -5e-324,
            -0.0,
            0.0,
            5e-324,
            2.0,
            f64::INFINITY,
            f64::NAN,
            -f64::NAN,
        ];
        for a in values {
            assert!(eq(from_order_key(order_key(a)), a));
            for b in values {
                assert_eq!(
                    (lt(a, b), eq(a, b)),
                    (order_key(a) < order_key(b), order_key(a) == order_key(b))
                );
            }
        }
    }

    #[test]
    fn integers_and_doubles_compare_by_exact_value() {
        let big = 1i64 << 53;
        assert!(gt(big + 1, big as f64) && lt(big as f64, big + 1) && ne(big + 1, big as f64));
        assert!(lt(i64::MAX, TWO_TO_63) && eq(i64::MIN, -TWO_TO_63) && lt(i64::MAX, f64::NAN));
    }
}

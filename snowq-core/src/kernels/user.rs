//! The user's own functions: how a plan holds one, and how its result becomes a lane.

use std::borrow::Cow;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use snowq_plan::fuse::Shape;
use snowq_plan::host::Given;
use snowq_plan::time;
pub use snowq_plan::time::{date, timestamp};

use super::{Fault, Fused, FusedKernel, Kernel, Lane, scalar};

/// One function, for arguments of certain types.
pub struct UserFunction {
    /// Calls it on the operands after the first, for the rows in which the first is true.
    pub(crate) kernel: Kernel,
    /// The fused kernels of its query. A shape of another query may be equal, and yet call another
    /// function.
    fused: &'static [Fused],
}

impl UserFunction {
    /// The function as a plan holds it.
    pub fn given(kernel: Kernel, fused: &'static [Fused]) -> Given {
        Arc::new(UserFunction { kernel, fused })
    }

    /// The kernel for `shape`, which calls this function, if its query has one.
    pub(crate) fn find(&self, shape: &Shape) -> Option<FusedKernel> {
        super::find(self.fused, shape)
    }
}

/// `value`, which fits 32 bits, in a way that lets the compiler see that it does.
#[inline(always)]
pub fn low_32_bits(value: i64) -> i64 {
    (value as i32).into()
}

/// The lane of what a call that says `as T` has returned.
#[inline(always)]
pub fn lane<T, Output>(returned: impl Returns<T, Output = Output>) -> Lane<Output> {
    returned.into_lane()
}

/// What a function may return when its call says `as T`.
#[diagnostic::on_unimplemented(
    message = "this function returns `{Self}`, which a query cannot take as `{T}`",
    label = "the type after `as` must fit what this returns"
)]
pub trait Returns<T> {
    /// The type in which a kernel gives a `T`.
    type Output;

    /// The result for one row.
    fn into_lane(self) -> Lane<Self::Output>;
}

macro_rules! returns {
    ($($($rust:ty),* as $declared:ty: $output:ty = $lane:expr;)*) => {$($(
        #[allow(clippy::useless_conversion, reason = "one conversion serves several types")]
        #[diagnostic::do_not_recommend]
        impl Returns<$declared> for $rust {
            type Output = $output;

            #[inline(always)]
            fn into_lane(self) -> Lane<$output> {
                $lane(self)
            }
        }
    )*)*};
}

returns! {
    bool, i8, i16, i32, i64, u8, u16, u32 as i64: i64 = |n| Lane::of(i64::from(n));
    isize, usize, u64, i128, u128 as i64: i64 = |n| Lane::or_fault(i64::try_from(n).ok(), Fault::Overflow);
    f32, f64 as i64: i64 = |x| scalar::double_to_int(f64::from(x));
    i8, i16, i32, u8, u16, u32, f32, f64 as f64: f64 = |x| Lane::of(f64::from(x));
    i64, isize, usize, u64, i128, u128 as f64: f64 = |n| Lane::of(n as f64);
    bool as bool: bool = Lane::of;
    String, &str, Cow<'_, str>, char as String: String = |text| Lane { value: String::from(text), mark: 0 };
    Date as Date: i64 = |day| Lane::of(time::days(day));
    Timestamp as Timestamp: i64 = |at: Timestamp| scalar::in_range(at.as_microsecond());
}

#[diagnostic::do_not_recommend]
impl<T, R: Returns<T, Output: Default>> Returns<Option<T>> for Option<R> {
    type Output = R::Output;

    #[inline(always)]
    fn into_lane(self) -> Lane<R::Output> {
        self.map_or_else(|| Lane { value: Default::default(), mark: 1 }, R::into_lane)
    }
}

//! One row's value inside a kernel.

/// Why a row has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Fault {
    /// The result does not fit its type.
    Overflow = 2,
    /// An integer was divided by zero.
    DivisionByZero = 4,
    /// The result is before the first Date or Timestamp, or after the last.
    TimeOutOfRange = 8,
    /// No Date has this year, month and day.
    NoSuchDate = 16,
    /// Text does not spell a value of the type, or in the format, that it is read as.
    NotInFormat = 32,
    /// Text is not a regular expression.
    BadPattern = 64,
    /// A pattern, or the text that a function makes, is past its limit.
    TooLong = 128,
}

impl Fault {
    /// The first fault in a lane's mark.
    pub fn in_mark(mark: u8) -> Option<Fault> {
        use Fault::*;
        [Overflow, DivisionByZero, TimeOutOfRange, NoSuchDate, NotInFormat, BadPattern, TooLong]
            .into_iter()
            .find(|&fault| mark & fault as u8 != 0)
    }

    /// What went wrong, in a few words.
    pub fn describe(self) -> &'static str {
        match self {
            Fault::Overflow => "integer overflow",
            Fault::DivisionByZero => "integer division by zero",
            Fault::TimeOutOfRange => "date or timestamp out of range",
            Fault::NoSuchDate => "no such date",
            Fault::NotInFormat => "text that cannot be parsed",
            Fault::BadPattern => "invalid regular expression",
            Fault::TooLong => "text that is too long",
        }
    }
}

/// A value, a null or a fault.
///
/// A fault travels like a null, so kernels need no branches: one in a branch that is not taken is
/// dropped with that branch's value, and one that reaches an operator is an error.
#[derive(Clone, Copy, Debug)]
pub struct Lane<T> {
    /// Arbitrary unless `mark` is 0.
    pub value: T,
    /// Bit 0 for a null, and the bits of any [`Fault`]s.
    pub mark: u8,
}

/// The bits of a mark that are faults.
pub(super) const FAULTS: u8 = !1;

impl<T: Copy> Lane<T> {
    /// A value.
    #[inline(always)]
    pub fn of(value: T) -> Self {
        Lane { value, mark: 0 }
    }

    /// A null.
    #[inline(always)]
    pub fn null() -> Self
    where
        T: Default,
    {
        Lane { value: T::default(), mark: 1 }
    }

    /// `value`, or `fault` if it `failed`.
    #[inline(always)]
    pub fn checked((value, failed): (T, bool), fault: Fault) -> Self {
        Lane { value, mark: if failed { fault as u8 } else { 0 } }
    }

    /// `value`, or `fault` if there is none.
    #[inline(always)]
    pub fn or_fault(value: Option<T>, fault: Fault) -> Self
    where
        T: Default,
    {
        Lane::checked((value.unwrap_or_default(), value.is_none()), fault)
    }

    /// `value`, or null if there is none.
    #[inline(always)]
    pub fn or_null(value: Option<T>) -> Self
    where
        T: Default,
    {
        value.map_or_else(Lane::null, Lane::of)
    }

    /// Whether this is a value.
    #[inline(always)]
    pub fn is_value(self) -> bool {
        self.mark == 0
    }

    /// The value, or else `other`.
    #[inline(always)]
    pub fn or(self, other: T) -> T {
        std::hint::select_unpredictable(self.is_value(), self.value, other)
    }

    /// The mark without its null bit.
    #[inline(always)]
    pub fn faults(self) -> u8 {
        self.mark & FAULTS
    }

    /// Both values, if both are there.
    #[inline(always)]
    pub fn zip<U>(self, other: Lane<U>) -> Lane<(T, U)> {
        Lane { value: (self.value, other.value), mark: self.mark | other.mark }
    }

    /// Applies a function that cannot fail. It must accept any value, since it is always called.
    #[inline(always)]
    pub fn map<U>(self, function: impl FnOnce(T) -> U) -> Lane<U> {
        Lane { value: function(self.value), mark: self.mark }
    }

    /// Applies a function that may fail or give null, which counts only if this is a value.
    #[inline(always)]
    pub fn and_then<U>(self, function: impl FnOnce(T) -> Lane<U>) -> Lane<U> {
        let result = function(self.value);
        Lane { value: result.value, mark: if self.is_value() { result.mark } else { self.mark } }
    }

    /// As [`and_then`](Self::and_then), but `function` is called only for a value.
    #[inline(always)]
    pub fn call<U: Default>(self, function: impl FnOnce(T) -> Lane<U>) -> Lane<U> {
        if self.is_value() {
            function(self.value)
        } else {
            Lane { value: U::default(), mark: self.mark }
        }
    }

    /// Applies a test that is false for a null.
    #[inline(always)]
    pub fn test(self, test: impl FnOnce(T) -> bool) -> Lane<bool> {
        Lane { value: test(self.value) & self.is_value(), mark: self.faults() }
    }
}

impl Lane<bool> {
    /// A value if this is true, and else null.
    #[inline(always)]
    pub fn only_if_true(self) -> Lane<()> {
        Lane { value: (), mark: (!self.is_true()).into() }
    }

    /// Whether this is the value true.
    #[inline(always)]
    pub fn is_true(self) -> bool {
        self.value & self.is_value()
    }
}

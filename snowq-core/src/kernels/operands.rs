//! What a kernel reads, and the loop that writes its result.

use snowq_plan::Type;

use super::Lane;
use super::lane::FAULTS;
use crate::data::{Array, Buffer, Column, Strings};

/// The same rows of some columns in working form.
#[derive(Clone, Copy, Debug)]
pub struct Operands<'a> {
    pub(crate) columns: &'a [&'a Column],

    pub(crate) rows: usize,
    /// At least `rows` zeros: the marks of a column that has none.
    pub(crate) zeros: &'a [u8],
    /// Whether some mark may be a fault.
    pub(crate) faulty: bool,
    /// Whether every Int64 among them is known to fit 32 bits.
    pub(crate) is_narrow: bool,
    /// The type that the kernel gives.
    pub(crate) result: Type,
}

impl<'a> Operands<'a> {
    /// The first `rows` of `columns`, which have no faults. `zeros` is memory to reuse.
    #[inline]
    pub(crate) fn new(columns: &'a [&'a Column], rows: usize, zeros: &'a mut Buffer<u8>) -> Self {
        if zeros.len() < rows {
            zeros.resize(rows, 0);
        }
        Operands { columns, rows, zeros, faulty: false, is_narrow: false, result: Type::Null }
    }

    /// A reader of an operand that has no nulls.
    #[inline(always)]
    pub fn plain<T: Operand<'a>>(&self, operand: usize) -> Plain<'a, T> {
        Plain(T::values(self, operand))
    }

    /// A reader of an operand that may have nulls or faults.
    #[inline(always)]
    pub fn marked<T: Operand<'a>>(&self, operand: usize) -> Marked<'a, T> {
        let marks = self.columns[operand].nulls().unwrap_or(self.zeros);
        Marked(self.plain(operand), &marks[..self.rows])
    }

    /// Whether every value of an Int64 operand is also an `i32`.
    #[inline(always)]
    pub fn fits_32_bits(&self, operand: usize) -> bool {
        let values = i64::values(self, operand).iter();
        self.is_narrow
            || values.fold(0, |all, value| all | value.wrapping_sub(i32::MIN.into())) >> 32 == 0
    }

    /// Whether some row passes `test`.
    #[inline(always)]
    pub fn any_row(&self, test: impl Fn(usize) -> bool) -> bool {
        (0..self.rows).any(test)
    }

    /// An operand in any form, with the null bytes of its rows.
    pub(super) fn stored(&self, operand: usize) -> (&'a Column, Option<&'a [u8]>) {
        let column = self.columns[operand];
        (column, column.nulls().map(|nulls| &nulls[..self.rows]))
    }

    pub(super) fn has_marks(&self, operand: usize) -> bool {
        self.columns[operand].nulls().is_some()
    }
}

/// Reads values.
#[derive(Clone, Copy)]
pub struct Plain<'a, T: Operand<'a>>(T::Values);

impl<'a, T: Operand<'a>> Plain<'a, T> {
    /// The lane of one row.
    #[inline(always)]
    pub fn at(&self, row: usize) -> Lane<T> {
        Lane::of(T::get(self.0, row))
    }
}

/// Reads values and their marks.
#[derive(Clone, Copy)]
pub struct Marked<'a, T: Operand<'a>>(Plain<'a, T>, &'a [u8]);

impl<'a, T: Operand<'a>> Marked<'a, T> {
    /// The lane of one row.
    #[inline(always)]
    pub fn at(&self, row: usize) -> Lane<T> {
        Lane { value: self.0.at(row).value, mark: self.1[row] }
    }
}

/// A type in which kernels read values. `()` reads none, for those that need only the marks.
pub trait Operand<'a>: Copy {
    /// The values of some rows.
    type Values: Copy;
    /// The values of one operand.
    fn values(operands: &Operands<'a>, operand: usize) -> Self::Values;
    /// One of them.
    fn get(values: Self::Values, row: usize) -> Self;
}

/// A type in which kernels give values.
pub trait Output: Sized {
    /// Overwrites `out` with `rows` values of `ty`.
    fn write(out: &mut Array, ty: Type, rows: usize, value: impl FnMut(usize) -> Self);
}

macro_rules! stored_as {
    ($($ty:ty: $cell:ty, |$stored:ident| $read:expr;)*) => {$(
        impl<'a> Operand<'a> for $ty {
            type Values = &'a [$cell];

            #[inline(always)]
            fn values(operands: &Operands<'a>, operand: usize) -> &'a [$cell] {
                &operands.columns[operand].values()[..operands.rows]
            }

            #[inline(always)]
            fn get(values: &[$cell], row: usize) -> $ty {
                let $stored = values[row];
                $read
            }
        }

        impl Output for $ty {
            #[inline(always)]
            fn write(out: &mut Array, ty: Type, rows: usize, mut value: impl FnMut(usize) -> $ty) {
                out.reset::<$cell>(ty).values.extend_with(rows, #[inline(always)] |row| value(row).into());
            }
        }
    )*};
}
stored_as! {
    i64: i64, |cell| cell;
    f64: f64, |cell| cell;
    bool: i8, |cell| cell != 0;
}

impl<'a> Operand<'a> for &'a str {
    type Values = (&'a [i64], &'a Strings);

    #[inline(always)]
    fn values(operands: &Operands<'a>, operand: usize) -> Self::Values {
        let strings = operands.columns[operand].strings().expect("a String operand");
        (i64::values(operands, operand), strings)
    }

    #[inline(always)]
    fn get((codes, strings): Self::Values, row: usize) -> &'a str {
        strings.get(codes[row])
    }
}

macro_rules! copied_as_text {
    ($($ty:ty),*) => {$(
        impl Output for $ty {
            #[inline(always)]
            fn write(out: &mut Array, _: Type, rows: usize, mut value: impl FnMut(usize) -> Self) {
                let (codes, strings) = out.reset_text();
                codes.values.extend_with(rows, |row| strings.push(value(row).as_ref()));
            }
        }
    )*};
}
copied_as_text!(&str, String);

/// Text that is not there yet: a function that writes it into an empty `String`.
pub struct Written<F>(pub F);

impl<F: FnOnce(&mut String)> Output for Written<F> {
    #[inline(always)]
    fn write(out: &mut Array, _: Type, rows: usize, mut value: impl FnMut(usize) -> Self) {
        let ((codes, strings), mut text) = (out.reset_text(), String::new());
        codes.values.extend_with(rows, |row| {
            text.clear();
            value(row).0(&mut text);
            strings.push(&text)
        });
    }
}

impl Operand<'_> for () {
    type Values = ();

    #[inline(always)]
    fn values(_: &Operands<'_>, _: usize) {}

    #[inline(always)]
    fn get((): (), _: usize) {}
}

/// When a kernel's result can have marks.
#[derive(Clone, Copy, Debug)]
pub enum Marking {
    /// Not at all.
    Never,
    /// Only if an operand has faults.
    FaultsOnly,
    /// Only if an operand has marks.
    Inherited,
    /// The kernel makes its own.
    Always,
}

impl Marking {
    #[inline(always)]
    fn applies(self, operands: &Operands<'_>) -> bool {
        match self {
            Marking::Never => false,
            Marking::FaultsOnly => operands.faulty,
            Marking::Inherited => (0..operands.columns.len()).any(|at| operands.has_marks(at)),
            Marking::Always => true,
        }
    }
}

/// Overwrites `out` with the `lane` of each row, and says whether any is a fault.
///
/// Values and marks have a loop each. The compiler drops from each what it does not use, and a loop
/// of one width vectorises far better than a mixed one.
#[inline(always)]
#[allow(clippy::redundant_closure, reason = "a call through a reference may not be inlined")]
pub fn compute<T: Output>(
    operands: &Operands<'_>,
    out: &mut Array,
    marking: Marking,
    lane: impl Fn(usize) -> Lane<T>,
) -> bool {
    compute_apart(
        operands,
        out,
        marking,
        #[inline(always)]
        |row| lane(row),
        #[inline(always)]
        |row| lane(row),
    )
}

/// As [`compute`], with the values of one lane and the marks of another.
#[inline(always)]
pub fn compute_apart<T: Output>(
    operands: &Operands<'_>,
    out: &mut Array,
    marking: Marking,
    values: impl Fn(usize) -> Lane<T>,
    marks: impl Fn(usize) -> Lane<T>,
) -> bool {
    T::write(
        out,
        operands.result,
        operands.rows,
        #[inline(always)]
        |row| values(row).value,
    );
    write_marks(
        operands,
        out,
        marking,
        #[inline(always)]
        |row| marks(row).mark,
    )
}

/// As [`compute`] in one loop, for a `lane` that costs too much to work out twice.
#[inline(always)]
pub fn compute_once<T: Output>(
    operands: &Operands<'_>,
    out: &mut Array,
    marking: Marking,
    mut lane: impl FnMut(usize) -> Lane<T>,
) -> bool {
    let (rows, ty) = (operands.rows, operands.result);
    if !marking.applies(operands) {
        T::write(
            out,
            ty,
            rows,
            #[inline(always)]
            move |row| lane(row).value,
        );
        return false;
    }
    let mut marks = std::mem::take(out.nulls_mut());
    marks.resize(rows, 0);
    let slots = &mut marks[..rows];
    T::write(
        out,
        ty,
        rows,
        #[inline(always)]
        move |row| {
            let Lane { value, mark } = lane(row);
            slots[row] = mark;
            value
        },
    );
    *out.nulls_mut() = marks;
    has_faults(out.nulls_mut())
}

/// Gives `out`, which has no marks yet, the `mark` of each row, and says whether any is a fault.
#[inline(always)]
pub(super) fn write_marks(
    operands: &Operands<'_>,
    out: &mut Array,
    marking: Marking,
    mark: impl Fn(usize) -> u8,
) -> bool {
    if !marking.applies(operands) {
        return false;
    }
    let marks = out.nulls_mut();
    marks.extend_with(operands.rows, mark);
    has_faults(marks)
}

/// Whether any of `marks` is a fault. They are dropped if every row has a value.
#[inline(always)]
fn has_faults(marks: &mut Buffer<u8>) -> bool {
    let all = marks.iter().fold(0, |all, mark| all | mark);
    if all == 0 {
        marks.clear();
    }
    all & FAULTS != 0
}

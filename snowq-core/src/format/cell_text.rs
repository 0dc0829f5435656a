//! How each value is spelt in text formats.

use jiff::fmt::temporal::DateTimePrinter;
use snowq_plan::{Type, time};

use crate::data::{Column, Strings};

/// A column in working form, whose rows can be written as text.
#[derive(Clone, Copy)]
pub(super) enum CellText<'a> {
    Bool(&'a [i8]),
    Int64(&'a [i64]),
    Double(&'a [f64]),
    String(&'a [i64], &'a Strings),
    Date(&'a [i64]),
    Timestamp(&'a [i64]),
}

impl<'a> CellText<'a> {
    pub fn of(column: &'a Column) -> Self {
        match (column.ty(), column.strings()) {
            (_, Some(strings)) => CellText::String(column.values(), strings),
            (Type::Bool, _) => CellText::Bool(column.values()),
            (Type::Double, _) => CellText::Double(column.values()),
            (Type::Date, _) => CellText::Date(column.values()),
            (Type::Timestamp, _) => CellText::Timestamp(column.values()),
            _ => CellText::Int64(column.values()),
        }
    }

    /// Appends a row that is not null. A Double gets the fewest digits that read back as itself.
    #[inline(always)]
    pub fn write(self, row: usize, out: &mut Vec<u8>) {
        const PRINTER: DateTimePrinter = DateTimePrinter::new();
        let mut put = |text: &str| out.extend_from_slice(text.as_bytes());
        match self {
            CellText::Bool(values) => put(if values[row] != 0 { "true" } else { "false" }),
            CellText::Int64(values) => put(itoa::Buffer::new().format(values[row])),
            CellText::Double(values) => put(zmij::Buffer::new().format(values[row])),
            CellText::String(codes, strings) => put(strings.get(codes[row])),
            // Printing fails only if the writer does, and a `Vec` does not.
            CellText::Date(days) => _ = PRINTER.print_date(&time::date(days[row]), out),
            CellText::Timestamp(micros) => {
                _ = PRINTER.print_datetime(&time::datetime(micros[row]), out);
            }
        }
    }
}

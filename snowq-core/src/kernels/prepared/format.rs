//! `format!`. Rust takes its specifications at compile time only, so padding is done here.

use std::fmt::Write;
use std::iter::repeat_n;
use std::sync::Arc;

use snowq_plan::template::{self, Argument, Piece, Spec};
use snowq_plan::{Type, time};

use super::Prepared;
use super::growth::grow;
use crate::data::{Array, Column};
use crate::kernels::Operands;

/// Writes the operands after the first into the holes of a checked template.
#[derive(Clone)]
pub struct Format(Arc<[Piece]>);

impl Format {
    pub fn new(template: &str) -> Self {
        Format(template::parse(template).unwrap_or_default().into())
    }
}

impl Prepared for Format {
    fn run(&mut self, operands: &Operands<'_>, out: &mut Array) -> bool {
        let values = &operands.columns[1..];
        grow(operands, out, |row, most, text| {
            for piece in &*self.0 {
                match piece {
                    _ if text.len() > most => break,
                    Piece::Text(piece) => *text += piece,
                    Piece::Hole(Argument::At(at), spec) => write(values[*at], row, spec, text),
                    Piece::Hole(Argument::Named(_), _) => {
                        unreachable!("the checker allows no name")
                    }
                }
            }
        })
    }

    fn fork(&self) -> Box<dyn Prepared> {
        Box::new(self.clone())
    }
}

/// Appends one row of `column`. Writing to a `String` cannot fail.
fn write(column: &Column, row: usize, spec: &Spec, out: &mut String) {
    let (start, ty) = (out.len(), column.ty());
    let stored = || column.values::<i64>()[row];
    match (ty, column.strings()) {
        (_, Some(strings)) if spec.style.is_some() => {
            // Rust neither pads nor cuts quoted text.
            _ = write!(out, "{:?}", strings.get(stored()));
            return;
        }
        (_, Some(strings)) => *out += strings.get(stored()),
        (Type::Bool, _) => *out += if column.values::<i8>()[row] != 0 { "true" } else { "false" },
        (Type::Date, _) => _ = write!(out, "{}", time::date(stored())),
        (Type::Timestamp, _) => _ = write!(out, "{}", time::datetime(stored())),
        (Type::Double, _) => {
            let value = column.values::<f64>()[row];
            out.extend((spec.plus && value.is_sign_positive() && !value.is_nan()).then_some('+'));
            decimal(value, spec, out);
        }
        _ => integer(stored(), spec, out),
    }
    if let Some(most) = spec.precision.filter(|_| !ty.is_number())
        && let Some((end, _)) = out[start..].char_indices().nth(most)
    {
        out.truncate(start + end);
    }
    if spec.width > 0 {
        pad(start, ty.is_number(), spec, out);
    }
}

fn integer(value: i64, spec: &Spec, out: &mut String) {
    let is_bits = matches!(spec.style, Some('x' | 'X' | 'o' | 'b'));
    out.extend((spec.plus && (value >= 0 || is_bits)).then_some('+'));
    if let Some(style) = spec.style.filter(|_| spec.prefix && is_bits) {
        out.extend(['0', style.to_ascii_lowercase()]);
    }
    _ = match spec.style {
        Some('x') => write!(out, "{value:x}"),
        Some('X') => write!(out, "{value:X}"),
        Some('o') => write!(out, "{value:o}"),
        Some('b') => write!(out, "{value:b}"),
        Some('e' | 'E') => return decimal(value, spec, out),
        _ => out.write_str(itoa::Buffer::new().format(value)),
    };
}

fn decimal<T>(value: T, spec: &Spec, out: &mut String)
where
    T: std::fmt::Display + std::fmt::Debug + std::fmt::LowerExp + std::fmt::UpperExp,
{
    _ = match (spec.style, spec.precision) {
        (Some('e'), None) => write!(out, "{value:e}"),
        (Some('e'), Some(digits)) => write!(out, "{value:.digits$e}"),
        (Some('E'), None) => write!(out, "{value:E}"),
        (Some('E'), Some(digits)) => write!(out, "{value:.digits$E}"),
        (_, Some(digits)) => write!(out, "{value:.digits$}"),
        (Some(_), None) => write!(out, "{value:?}"),
        (None, None) => write!(out, "{value}"),
    };
}

/// Brings what `out` has from `start` on up to the width.
fn pad(start: usize, is_number: bool, spec: &Spec, out: &mut String) {
    let missing = spec.width.saturating_sub(out[start..].chars().count());
    let (fill, at, before) = match spec.align {
        _ if is_number && spec.zeros => {
            let sign = usize::from(out[start..].starts_with(['+', '-']));
            let has_prefix = spec.prefix && matches!(spec.style, Some('x' | 'X' | 'o' | 'b'));
            ('0', start + sign + 2 * usize::from(has_prefix), missing)
        }
        Some('^') => (spec.fill, start, missing / 2),
        Some('>') => (spec.fill, start, missing),
        None if is_number => (spec.fill, start, missing),
        _ => (spec.fill, start, 0),
    };
    (0..before).for_each(|done| out.insert(at + done * fill.len_utf8(), fill));
    out.extend(repeat_n(fill, missing - before));
}

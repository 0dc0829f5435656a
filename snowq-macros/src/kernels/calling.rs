//! The loops of a fused kernel that calls functions of the user's.
//!
//! Two things keep such a loop from vectorising as the same arithmetic in a query does:
//!
//! - The branch that spares a function the nulls. Where it can, the loop has none, and a row with a
//!   mark repeats the calls of a row without: see [`takes_spares`].
//! - An `as f64` of 64 bits, which needs AVX-512. A batch whose integers fit 32 bits has a loop in
//!   which the compiler can see that.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use snowq_plan::fuse::{makes_marks, takes_spares};
use snowq_plan::signature::Nulls;
use snowq_plan::{Expr, ExprKind, Type};

use super::expression::{Mode, Readers, lane};

/// The body of the kernel for `shape`.
pub fn loops(shape: &Expr, marking: &TokenStream, readers: &mut Readers) -> TokenStream {
    let mut operands = BTreeMap::new();
    shape.any(&mut |part| {
        operands.extend(part.as_column().map(|at| (at, (part.ty, part.nullable))));
        false
    });
    let integers = Vec::from_iter(operands.keys().filter(|at| operands[at].0 == Type::Int64));
    let marked = Vec::from_iter(operands.keys().filter(|at| operands[at].1));
    let (is_once, has_spares) = (needs_one_loop(shape), takes_spares(shape));
    let marks = lane(shape, Mode { is_marks_only: true, ..Mode::default() }, readers);
    let marks = quote!(#[inline(always)] move |__row| #marks);
    let marked = marked.iter().map(|at| format_ident!("__operand{at}"));
    let is_clean = quote!((0 #(| #marked.at(__row).mark)*) == 0);

    let mut of_width = |is_narrow| {
        let mut lane = lane(shape, Mode { is_narrow, has_spares, is_marks_only: false }, readers);
        if has_spares && nulls(shape) == Some(Nulls::AreFalse) {
            lane = quote!(#lane.map(|passes| passes & (#is_clean)));
        }
        let lane = quote!(#[inline(always)] move |__row| #lane);
        match is_once {
            true => quote!(k::compute_once(__operands, __out, #marking, #lane)),
            false => quote!(k::compute_apart(__operands, __out, #marking, #lane, #marks)),
        }
    };
    let mut body = of_width(false);
    if !integers.is_empty() {
        let narrow = of_width(true);
        body = quote!(if #(__operands.fits_32_bits(#integers))&&* { #narrow } else { #body });
    }
    if !has_spares {
        return body;
    }
    // If every row has a mark, there was no spare.
    quote!(match __operands.any_row(|__row| #is_clean) {
        true => #body,
        false => k::compute(__operands, __out, #marking, #marks),
    })
}

fn nulls(part: &Expr) -> Option<Nulls> {
    if let ExprKind::Call(function, _) = &part.kind { Some(function.nulls) } else { None }
}

/// Whether the marks of `shape` depend on what a function returns.
fn needs_one_loop(shape: &Expr) -> bool {
    shape.any(&mut |part| match nulls(part) {
        Some(Nulls::Handled(_)) => part.arguments()[0].calls_user(),
        _ => makes_marks(part) && (part.as_host().is_some() || part.calls_user()),
    })
}

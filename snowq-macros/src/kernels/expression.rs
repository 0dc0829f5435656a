//! The kernel of an expression.

use std::collections::BTreeMap;

use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use snowq_plan::signature::{Form, Nulls};
use snowq_plan::{Expr, ExprKind, Value};

use super::{reader, rust_type};

/// A closure of type `Kernel` for `shape`, whose columns are the operands.
pub fn kernel(shape: &Expr) -> TokenStream {
    // Text is never fused, so the arguments of such a call are the two operands.
    if let ExprKind::Call(function, _) = &shape.kind
        && function.form == Form::Pattern
    {
        let pattern = format_ident!("{}", function.scalar);
        return quote!(|__operands, __out| k::match_pattern::<k::scalar::#pattern>(__operands, __out));
    }
    let mut readers = BTreeMap::new();
    let lane = lane(shape, &mut readers);
    let readers = readers.values();
    let reads_text =
        matches!(&shape.kind, ExprKind::Call(function, _) if function.form == Form::Reader);
    let compute = if reads_text { quote!(compute_once) } else { quote!(compute) };
    let makes_marks = reads_text
        || shape.is_fallible()
        || shape.any(&mut |part| part.kind == ExprKind::Literal(Value::Null));
    let marking = match shape.any(&mut |part| part.nullable) {
        _ if makes_marks => quote!(Always),
        true if shape.nullable => quote!(Inherited),
        true => quote!(FaultsOnly),
        false => quote!(Never),
    };
    quote! {
        |__operands, __out| k::vectorize(#[inline(always)] || {
            #(#readers)*
            k::#compute(__operands, __out, k::Marking::#marking, #[inline(always)] move |__row| #lane)
        })
    }
}

/// The `Lane` of `expr` at `__row`. Adds the readers that it needs.
fn lane(expr: &Expr, readers: &mut BTreeMap<usize, TokenStream>) -> TokenStream {
    let ty = rust_type(expr.ty);
    match &expr.kind {
        ExprKind::Column(operand) => {
            let name = format_ident!("__operand{operand}");
            readers.insert(*operand, reader(&name, *operand, &ty, expr.nullable));
            quote!(#name.at(__row))
        }
        ExprKind::Literal(value) | ExprKind::Parameter(_, value) => {
            let value = match value {
                Value::Null => return quote!(k::Lane::<#ty>::null()),
                Value::Bool(value) => quote!(#value),
                Value::Int64(value) | Value::Date(value) | Value::Timestamp(value) => {
                    quote!(#value)
                }
                Value::String(value) => quote!(#value),
                Value::Double(value) => {
                    let bits = value.to_bits();
                    quote!(<#ty>::from_bits(#bits))
                }
            };
            quote!(k::Lane::of(#value))
        }
        ExprKind::Call(function, arguments) => {
            let name = format_ident!("{}", function.scalar);
            let constants = function.constants.iter().copied().map(Literal::i64_unsuffixed);
            let scalar = quote!(#name::<#({ #constants }),*>);
            let lanes: Vec<_> = arguments.iter().map(|argument| lane(argument, readers)).collect();
            let apply = match function.nulls {
                Nulls::Handled(_) => return quote!(k::scalar::#scalar(#(#lanes),*)),
                Nulls::AreFalse => quote!(test),
                _ if function.form == Form::Reader => quote!(call),
                _ if function.fallible => quote!(and_then),
                _ => quote!(map),
            };
            // Lanes and names nest alike: `a.zip(b).zip(c)` holds `((a, b), c)`.
            let names: Vec<_> = (0..lanes.len()).map(|at| format_ident!("__value{at}")).collect();
            let zipped = lanes.into_iter().reduce(|all, lane| quote!(#all.zip(#lane)));
            let pattern =
                names.iter().map(|name| quote!(#name)).reduce(|all, name| quote!((#all, #name)));
            let value = quote!(k::scalar::#scalar(#(#names),*));
            let value = match function.form {
                Form::Reader if function.fallible => {
                    quote!(k::Lane::or_fault(#value, k::Fault::NotInFormat))
                }
                Form::Reader => quote!(k::Lane::or_null(#value)),
                _ => value,
            };
            quote!(#zipped.#apply(#[inline(always)] |#pattern| #value))
        }
    }
}

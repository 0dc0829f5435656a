//! The kernel of an expression.

use std::collections::BTreeMap;

use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use snowq_plan::signature::{Form, Nulls, Reach};
use snowq_plan::{Expr, ExprKind, Function, Type, Value};

use super::{reader, rust_type, user};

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
    let is_costly = shape.any(&mut |part| {
        matches!(&part.kind, ExprKind::Call(function, _) if function.form != Form::Scalar)
    });
    let compute = if is_costly { quote!(compute_once) } else { quote!(compute) };
    let makes_marks = shape.any(&mut |part| makes_marks(part));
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

/// Whether `part` can give a null or a fault that none of its operands has.
fn makes_marks(part: &Expr) -> bool {
    match &part.kind {
        // What a function returns can be out of range for these types alone.
        ExprKind::Host(_) => part.nullable || matches!(part.ty, Type::Int64 | Type::Timestamp),
        ExprKind::Call(function, _) if function.form == Form::User => false,
        ExprKind::Call(function, _) => function.fallible || function.nulls == Nulls::Arise,
        kind => *kind == ExprKind::Literal(Value::Null),
    }
}

fn scalar(function: Function) -> TokenStream {
    let name = format_ident!("{}", function.scalar);
    let constants = function.constants.iter().copied().map(Literal::i64_unsuffixed);
    quote!(k::scalar::#name::<#({ #constants }),*>)
}

/// A call of `function` on the `lanes` of `arguments`, in which a later one that calls the user is
/// worked out only if the row reaches it.
fn branches(function: Function, arguments: &[Expr], lanes: &[TokenStream]) -> TokenStream {
    let later = lanes.iter().enumerate().skip(1).map(|(at, lane)| {
        let test = match function.reach(at) {
            _ if !arguments[at].calls_user() => return lane.clone(),
            Reach::Always => return lane.clone(),
            Reach::IfTrue => quote!(__first),
            Reach::If(test) => {
                let test = scalar(test);
                quote!(#test(__first))
            }
        };
        quote!(if #test.is_true() { #lane } else { k::Lane::null() })
    });
    let (first, scalar) = (&lanes[0], scalar(function));
    quote!({
        let __first = #first;
        #scalar(__first, #(#later),*)
    })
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
        ExprKind::Host(_) => quote!(k::Lane::of(())),
        ExprKind::Call(function, arguments) if function.form == Form::User => {
            let mut lanes =
                Vec::from_iter(arguments.iter().map(|argument| lane(argument, readers)));
            user::lane(&arguments[0], lanes.remove(0), lanes)
        }
        ExprKind::Call(function, arguments) => {
            let scalar = scalar(*function);
            let lanes: Vec<_> = arguments.iter().map(|argument| lane(argument, readers)).collect();
            let apply = match function.nulls {
                Nulls::Handled(_) if arguments[1..].iter().any(Expr::calls_user) => {
                    return branches(*function, arguments, &lanes);
                }
                Nulls::Handled(_) => return quote!(#scalar(#(#lanes),*)),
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
            let value = quote!(#scalar(#(#names),*));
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

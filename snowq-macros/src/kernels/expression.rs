//! The kernel of an expression.

use std::collections::BTreeMap;

use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use snowq_plan::fuse::makes_marks;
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
    let makes_marks = shape.any(&mut |part| makes_marks(part));
    let marking = match shape.any(&mut |part| part.nullable) {
        _ if makes_marks => quote!(k::Marking::Always),
        true if shape.nullable => quote!(k::Marking::Inherited),
        true => quote!(k::Marking::FaultsOnly),
        false => quote!(k::Marking::Never),
    };
    let mut readers = BTreeMap::new();
    let body = if shape.calls_user() {
        super::calling::loops(shape, &marking, &mut readers)
    } else {
        let is_reader =
            matches!(&shape.kind, ExprKind::Call(function, _) if function.form == Form::Reader);
        let compute = if is_reader { quote!(compute_once) } else { quote!(compute) };
        let lane = lane(shape, Mode::default(), &mut readers);
        quote!(k::#compute(__operands, __out, #marking, #[inline(always)] move |__row| #lane))
    };
    let readers = readers.values();
    quote! {
        |__operands, __out| k::vectorize(#[inline(always)] || {
            #(#readers)*
            #body
        })
    }
}

/// The statement that names the reader of each operand.
pub type Readers = BTreeMap<usize, TokenStream>;

/// What a lane may assume, or leave out.
#[derive(Clone, Copy, Default)]
pub struct Mode {
    /// Every Int64 operand fits 32 bits.
    pub is_narrow: bool,
    /// Every row holds the values of a row without marks, so the marks are not read.
    pub has_spares: bool,
    /// The value is not used, so the user's functions are not called.
    pub is_marks_only: bool,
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
pub fn lane(expr: &Expr, mode: Mode, readers: &mut Readers) -> TokenStream {
    let ty = rust_type(expr.ty);
    match &expr.kind {
        ExprKind::Column(operand) => {
            let name = format_ident!("__operand{operand}");
            readers.insert(*operand, reader(&name, *operand, &ty, expr.nullable));
            let is_narrow = mode.is_narrow && expr.ty == Type::Int64;
            let narrowed = is_narrow.then(|| quote!(.map(k::user::low_32_bits)));
            if mode.has_spares {
                return quote!(k::Lane::of(#name.at(__row).value) #narrowed);
            }
            quote!(#name.at(__row) #narrowed)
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
                Vec::from_iter(arguments.iter().map(|argument| lane(argument, mode, readers)));
            let reach = lanes.remove(0);
            if mode.is_marks_only {
                return quote!(#reach #(.zip(#lanes))* .map(|_| <#ty as ::core::default::Default>::default()));
            }
            user::lane(&arguments[0], reach, lanes)
        }
        ExprKind::Call(function, arguments) => {
            let scalar = scalar(*function);
            let lanes: Vec<_> =
                arguments.iter().map(|argument| lane(argument, mode, readers)).collect();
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

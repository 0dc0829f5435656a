//! What stands between a kernel and a function of the user's.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use snowq_plan::host::UserCall;
use snowq_plan::parse::Spans;
use snowq_plan::{Expr, Type};

use super::{reader, rust_type};
use crate::field::RustType;

/// The name of the adapter of `function`, which is a `Host`.
pub fn adapter_name(function: &Expr) -> Ident {
    format_ident!("__snowq_call{}", function.as_host().map_or(0, |host| host.index))
}

/// A function from the values of a kernel to a lane, by way of `call`. Its tokens have the spans of
/// that call, so rustc reports a wrong type there.
pub fn adapter(call: &UserCall, spans: &Spans) -> TokenStream {
    let (k, span) = (quote!(::snowq::__private::kernels), spans.get(call.location));
    let (mut parameters, mut conversions, mut names) = (Vec::new(), Vec::new(), Vec::new());
    for (at, &(ty, location)) in call.arguments.iter().enumerate() {
        let (name, stored) = (format_ident!("__value{at}"), rust_type(ty));
        let argument = format_ident!("__argument{at}", span = spans.get(location));
        parameters.push(quote!(#name: #stored));
        conversions.push(match ty {
            Type::Date => quote!(let #argument = #k::user::date(#name);),
            Type::Timestamp => quote!(let #argument = #k::user::timestamp(#name);),
            _ => quote!(let #argument = #name;),
        });
        names.push(argument);
    }
    let Expr { ty, nullable, .. } = call.function;
    let declared = RustType::new(ty, nullable).tokens(span);
    let output =
        if ty == Type::String { quote!(::snowq::__private::String) } else { rust_type(ty) };
    let (name, path) = (adapter_name(&call.function), spans.path(call.location));
    let result = quote_spanned!(span=> ::snowq::__private::kernels::user::lane::<#declared, #output>(#path(#(#names),*)));
    quote! {
        #[inline(always)]
        #[allow(clippy::all, clippy::pedantic)]
        fn #name(#(#parameters),*) -> #k::Lane<#output> {
            #(#conversions)*
            #result
        }
    }
}

/// The `Given` for `call`, with the kernel that does nothing else. `fused` are its query's kernels.
pub fn given(call: &UserCall, fused: &Ident) -> TokenStream {
    let (mut readers, mut lanes) = (Vec::new(), Vec::new());
    for (operand, (ty, _)) in (1..).zip(&call.arguments) {
        let name = format_ident!("__operand{operand}");
        readers.push(reader(&name, operand, &rust_type(*ty), true));
        lanes.push(quote!(#name.at(__row)));
    }
    let lane = lane(&call.function, quote!(__reach.at(__row).only_if_true()), lanes);
    quote!({
        use ::snowq::__private::kernels as k;
        #[allow(clippy::all, clippy::pedantic)]
        const KERNEL: k::Kernel = |__operands, __out| k::vectorize(#[inline(always)] || {
            let __reach = __operands.marked::<::core::primitive::bool>(0);
            #(#readers)*
            k::compute_once(__operands, __out, k::Marking::Always, #[inline(always)] move |__row| #lane)
        });
        k::user::UserFunction::given(KERNEL, #fused)
    })
}

/// The lane of a call of `function`, which is made only if `reach` and all `arguments` are values.
pub fn lane(function: &Expr, reach: TokenStream, arguments: Vec<TokenStream>) -> TokenStream {
    let names = Vec::from_iter((0..arguments.len()).map(|at| format_ident!("__value{at}")));
    let pattern = names.iter().fold(quote!(()), |all, name| quote!((#all, #name)));
    let adapter = adapter_name(function);
    quote!(#reach #(.zip(#arguments))* .call(#[inline(always)] |#pattern| #adapter(#(#names),*)))
}

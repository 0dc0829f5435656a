//! `#[query]`.
//!
//! The attribute calls the macro of the first source's struct (see [`crate::schema`]), which calls
//! [`resume`] with that struct's columns added. Once every source has had its turn, the query is
//! parsed, checked and emitted.

mod result;
mod signature;

use proc_macro2::{Literal, Span, TokenStream};
use quote::quote;
use snowq_plan::check::{self, Parameter, Table};
use snowq_plan::parse::{self, Spans};
use snowq_plan::{Diagnostic, Schema, encoding};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, LitByteStr};

use self::signature::{Function, Interface};
use crate::kernels::user;
use crate::mistake::error_type;
use crate::schema::{self, Description};

/// A query function, and the descriptions of its first few sources.
pub struct Progress {
    item: TokenStream,
    descriptions: Vec<LitByteStr>,
}

impl Parse for Progress {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let item;
        syn::braced!(item in input);
        let mut progress = Progress { item: item.parse()?, descriptions: Vec::new() };
        while !input.is_empty() {
            progress.descriptions.push(input.parse()?);
        }
        Ok(progress)
    }
}

pub fn start(options: &TokenStream, item: TokenStream) -> TokenStream {
    if !options.is_empty()
        && let Ok(function) = syn::parse2(item.clone())
    {
        let error = Error::new_spanned(options, "`#[query]` takes no options; remove them");
        return stub(&function, &error_type(&error));
    }
    resume(Progress { item, descriptions: Vec::new() })
}

pub fn resume(Progress { item, descriptions }: Progress) -> TokenStream {
    let function: Function = match syn::parse2(item.clone()) {
        Ok(function) => function,
        Err(error) => return TokenStream::from_iter([error.into_compile_error(), item]),
    };
    let interface = match function.interface() {
        Ok(interface) => interface,
        Err(error) => return stub(&function, &error_type(&error)),
    };
    if let Some((_, row)) = interface.sources.get(descriptions.len()) {
        return quote!(#row! { { #item } #(#descriptions)* });
    }
    let mut tables = Vec::new();
    for ((name, row), description) in interface.sources.iter().zip(&descriptions) {
        match encoding::decode(&description.value()) {
            Some(description) => tables.push(table(name, description)),
            None => {
                return stub(&function, &quote!(<#row as ::snowq::__private::Mistaken>::Unknown));
            }
        }
    }
    let spans = &mut Spans::default();
    expand(&function, &interface, &tables, spans).unwrap_or_else(|mistake| {
        stub(&function, &error_type(&Error::new(spans.get(mistake.location), mistake)))
    })
}

fn table(name: &Ident, description: Description) -> Table {
    let (fields, aliases): (Vec<_>, Vec<_>) = description.into_iter().unzip();
    let aliases = aliases.into_iter().enumerate().filter_map(|(at, alias)| Some((at, alias?)));
    Table {
        name: name.unraw().to_string(),
        schema: Schema::new(fields),
        aliases: aliases.collect(),
    }
}

fn expand(
    function: &Function,
    interface: &Interface,
    tables: &[Table],
    spans: &mut Spans,
) -> Result<TokenStream, Diagnostic> {
    if function.body.is_empty() {
        let location = spans.add(function.braces.span.join());
        let hint = format!("write a chain, such as `{}.filter(..)`", interface.sources[0].0);
        return Err(Diagnostic::new(location, "the query is empty").hint(hint));
    }
    let names = Vec::from_iter(tables.iter().map(|table| table.name.as_str()));
    let query = parse::tokens(function.body.clone(), &names, spans)?;
    let mut parameters = Vec::new();
    for (all, is_slice) in [(&interface.parameters, false), (&interface.slices, true)] {
        parameters.extend(all.iter().map(|(ident, ty)| Parameter {
            name: spans.name(ident),
            ty: ty.ty,
            nullable: ty.nullable,
            is_slice,
        }));
    }
    let checked = check::check_compiled(&query, tables, &parameters)?;
    let row = result::define(function, &interface.result, &result::columns(&checked)?);

    let plan = snowq_plan::rewrite(checked.plan);
    let (bytes, kernels) =
        (Literal::byte_string(&encoding::encode(&plan)), crate::kernels::fused(&plan));
    let sources = interface.sources.iter().enumerate().map(|(position, (name, row))| {
        let used = crate::columns::used(&plan, position);
        quote!(::snowq::__private::Source::<#row>::into_source_of(#name, &[#(#used),*]))
    });
    let values = interface.parameters.iter().map(|(name, ty)| {
        let (ty, text) = (ty.tokens(Span::call_site()), name.unraw().to_string());
        quote!(<#ty as ::snowq::__private::Parameter>::into_value(#name, #text))
    });
    let slices = interface.slices.iter().map(|(name, ty)| {
        let (ty, text) = (ty.tokens(Span::call_site()), name.unraw().to_string());
        quote!(::snowq::__private::List::given(#name.iter().map(|item| {
            <#ty as ::snowq::__private::Parameter>::into_value(::core::clone::Clone::clone(item), #text)
        })))
    });
    let [fused, hosts] = ["fused", "hosts"].map(|name| Ident::new(name, Span::mixed_site()));
    let adapters = checked.calls.iter().map(|call| user::adapter(call, spans));
    let functions = checked.calls.iter().map(|call| user::given(call, &fused));
    let Function { attributes, visibility, .. } = function;
    let signature = function.rust_signature();
    Ok(quote! {
        #row
        #(#attributes)*
        #visibility #signature {
            #(#adapters)*
            let #fused = #kernels;
            let #hosts = [#(#slices,)* #(::core::result::Result::Ok(#functions)),*];
            ::snowq::__private::compiled(#bytes, #fused, [#(#sources),*], [#(#values),*], #hosts)
        }
    })
}

/// The function with no body to speak of, and `unknown` for its rows. That is a type with an error
/// in it, of which rustc accepts any use, so the mistake is reported once.
fn stub(function: &Function, unknown: &TokenStream) -> TokenStream {
    let Function { attributes, visibility, .. } = function;
    let is_method = function.signature.receiver().is_some();
    let row = function.result().filter(|row| !function.reads(row) && !is_method);
    let definition = match row {
        Some(row) => {
            let callback = schema::callback(visibility, row, &[]);
            quote!(#[doc(hidden)] #visibility type #row = #unknown; #callback)
        }
        None => TokenStream::new(),
    };
    let mut signature = function.rust_signature();
    if row.is_none() {
        let query = function.query_path().unwrap_or_else(|| quote!(::snowq::Query));
        signature.output = syn::parse_quote!(-> #query<#unknown>);
    }
    quote! {
        #definition
        #(#attributes)*
        #[allow(unused)]
        #visibility #signature { ::core::unreachable!() }
    }
}

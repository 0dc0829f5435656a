//! The struct of a query's rows.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use snowq_plan::check::Checked;
use snowq_plan::{Diagnostic, Type};
use syn::Ident;
use syn::ext::IdentExt;

use super::signature::Function;
use crate::field::RustType;
use crate::schema::{self, Column};

/// A field for each column of the result.
pub fn columns(checked: &Checked) -> Result<Vec<Column>, Diagnostic> {
    let mut columns: Vec<Column> = Vec::new();
    for (field, &origin) in checked.plan.schema.iter().zip(&checked.origins) {
        let ident = identifier(&field.name).unwrap_or_else(|| sanitised(&field.name));
        if field.ty == Type::Null {
            return Err(Diagnostic::new(origin, "this column is always `None`, so it has no type")
                .hint("give it one, as in `None as f64`"));
        }
        if let Some(other) = columns.iter().find(|column| column.ident == ident) {
            let message = format!(
                "{:?} and {:?} would both be the field `{}`",
                other.name,
                field.name,
                ident.unraw()
            );
            return Err(Diagnostic::new(origin, message).hint("give one of them another name"));
        }
        let ty = RustType::new(field.ty, field.nullable);
        let visibility = syn::parse_quote!(pub);
        columns.push(Column {
            visibility,
            ident,
            name: field.name.clone(),
            ty,
            span: Span::call_site(),
        });
    }
    Ok(columns)
}

/// The identifier that spells exactly `name`, if Rust has one.
fn identifier(name: &str) -> Option<Ident> {
    // The lexer is rustc's, which reports an error of its own for text such as a lone quote.
    let mut characters = name.chars();
    let starts_well = characters.next().is_some_and(|c| c == '_' || unicode_ident::is_xid_start(c));
    let is_word = starts_well && characters.all(unicode_ident::is_xid_continue);
    if !is_word || ["_", "self", "Self", "super", "crate"].contains(&name) {
        return None;
    }
    // The raw form is the same identifier, and is right for the keywords of every edition.
    Some(Ident::new_raw(name, Span::call_site()))
}

/// The words of `name` in snake case: `unit_price` for `Unit Price ($)`.
fn sanitised(name: &str) -> Ident {
    let name = name.to_lowercase();
    let words = name.split(|c| !unicode_ident::is_xid_continue(c)).filter(|word| !word.is_empty());
    let snake = Vec::from_iter(words).join("_");
    let prefixed = || identifier(format!("column_{snake}").trim_end_matches('_'));
    identifier(&snake).or_else(prefixed).unwrap_or_else(|| Ident::new("column", Span::call_site()))
}

/// The struct `row`, which is a schema.
pub fn define(function: &Function, row: &Ident, columns: &[Column]) -> TokenStream {
    let visibility = &function.visibility;
    let summary =
        format!("A row of the result of the query `{}`.", function.signature.ident.unraw());
    let fields = columns.iter().map(|Column { ident, ty, span, .. }| {
        let (summary, ty) = (format!("The column `{}`.", ident.unraw()), ty.tokens(*span));
        quote!(#[doc = #summary] pub #ident: #ty)
    });
    let schema = schema::implement(visibility, row, columns);
    quote! {
        #[doc = #summary]
        #[derive(::core::fmt::Debug, ::core::clone::Clone, ::core::cmp::PartialEq)]
        #[allow(non_snake_case, clippy::derive_partial_eq_without_eq)]
        #visibility struct #row { #(#fields),* }
        #schema
    }
}

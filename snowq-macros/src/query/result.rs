//! The struct of a query's rows.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use snowq_plan::check::Checked;
use snowq_plan::{Diagnostic, Type, field_name};
use syn::Ident;
use syn::ext::IdentExt;

use super::signature::Function;
use crate::field::RustType;
use crate::schema::{self, Column};

/// A field for each column of the result.
pub fn columns(checked: &Checked) -> Result<Vec<Column>, Diagnostic> {
    let mut columns: Vec<Column> = Vec::new();
    for (field, &origin) in checked.plan.schema.iter().zip(&checked.origins) {
        // The raw form is the same identifier, and is right for the keywords of every edition.
        let ident = Ident::new_raw(&field_name::of(&field.name), Span::call_site());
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

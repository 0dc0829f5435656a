//! What a query function's signature says: its sources, its parameters and its result.

use proc_macro2::TokenStream;
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Attribute, Error, FnArg, Ident, Pat, Result, ReturnType, Visibility, token};

use crate::field::{RustType, argument_of, bare};

/// A function whose body is left as tokens, for the query's own parser.
pub struct Function {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub signature: syn::Signature,
    pub braces: token::Brace,
    pub body: TokenStream,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> Result<Self> {
        let (attributes, visibility) = (input.call(Attribute::parse_outer)?, input.parse()?);
        let misplaced = |error: Error| Error::new(error.span(), "`#[query]` goes on a function");
        let signature = input.parse().map_err(misplaced)?;
        let body;
        let braces = syn::braced!(body in input);
        Ok(Function { attributes, visibility, signature, braces, body: body.parse()? })
    }
}

/// A signature that a query can have.
pub struct Interface {
    /// Each source, with the struct of its rows.
    pub sources: Vec<(Ident, syn::Path)>,
    pub parameters: Vec<(Ident, RustType)>,
    /// Each parameter that is a slice, with the type of its items.
    pub slices: Vec<(Ident, RustType)>,
    /// The struct to define.
    pub result: Ident,
}

impl Function {
    pub fn interface(&self) -> Result<Interface> {
        let signature = &self.signature;
        if let Some(generic) = signature.generics.params.first() {
            let message = "a query cannot be generic; name the struct of each source's rows";
            return Err(Error::new_spanned(generic, message));
        }
        if let Some(span) =
            signature.asyncness.map(|t| t.span).or(signature.constness.map(|t| t.span))
        {
            return Err(Error::new(span, "a query is a plain `fn`; remove this word"));
        }
        let (mut sources, mut parameters, mut slices) = (Vec::new(), Vec::new(), Vec::new());
        for input in &signature.inputs {
            let FnArg::Typed(input) = input else {
                let message = "a query cannot be a method; move it out of the `impl`";
                return Err(Error::new_spanned(input, message));
            };
            let Pat::Ident(syn::PatIdent { ident, by_ref: None, subpat: None, .. }) = &*input.pat
            else {
                return Err(Error::new_spanned(&input.pat, "expected a name, not a pattern"));
            };
            match source_row(&input.ty) {
                Some(row) => sources.push((ident.clone(), row_path(&row)?)),
                None if let Some(item) = slice_item(&input.ty) => {
                    slices.push((ident.clone(), RustType::of_parameter(item)?));
                }
                None => parameters.push((ident.clone(), RustType::of_parameter(&input.ty)?)),
            }
        }
        let Some(result) = self.result() else {
            let message =
                "a query returns `Query<Name>`; the macro defines `Name`, so pick a new one";
            return Err(match &signature.output {
                ReturnType::Type(_, ty) => Error::new_spanned(ty, message),
                ReturnType::Default => Error::new(signature.ident.span(), message),
            });
        };
        if sources.is_empty() {
            let message = "a query needs a source; add a parameter such as `rows: Source<Row>`";
            return Err(Error::new(signature.paren_token.span.join(), message));
        }
        if self.reads(result) {
            let message = format!(
                "the macro defines the result's struct, and `{result}` exists; pick a new name"
            );
            return Err(Error::new(result.span(), message));
        }
        Ok(Interface { sources, parameters, slices, result: result.clone() })
    }

    /// The `Name` of `-> Query<Name>`.
    pub fn result(&self) -> Option<&Ident> {
        let ReturnType::Type(_, ty) = &self.signature.output else { return None };
        let syn::Type::Path(row) = argument_of("Query", ty)? else { return None };
        row.path.get_ident()
    }

    /// The `Query` of `-> Query<..>`, as it is written.
    pub fn query_path(&self) -> Option<TokenStream> {
        let ReturnType::Type(_, ty) = &self.signature.output else { return None };
        let (syn::Type::Path(query), _) = (bare(ty), argument_of("Query", ty)?) else {
            return None;
        };
        let (root, names) =
            (query.path.leading_colon, query.path.segments.iter().map(|s| &s.ident));
        Some(quote::quote!(#root #(#names)::*))
    }

    /// Whether some source has rows of the struct `name`.
    pub fn reads(&self, name: &Ident) -> bool {
        self.signature.inputs.iter().any(|input| {
            let FnArg::Typed(input) = input else { return false };
            matches!(source_row(&input.ty), Some(syn::Type::Path(row)) if row.path.is_ident(name))
        })
    }

    /// The signature as Rust needs it, with `impl` before each `Source<T>`.
    pub fn rust_signature(&self) -> syn::Signature {
        let mut signature = self.signature.clone();
        for input in &mut signature.inputs {
            if let FnArg::Typed(input) = input
                && argument_of("Source", &input.ty).is_some()
            {
                let source = bare(&input.ty);
                *input.ty =
                    syn::Type::Verbatim(quote::quote_spanned!(source.span()=> impl #source));
            }
        }
        signature
    }
}

/// The `T` of `Source<T>` or `impl Source<T>`.
fn source_row(ty: &syn::Type) -> Option<syn::Type> {
    match bare(ty) {
        syn::Type::ImplTrait(syn::TypeImplTrait { bounds, .. }) => {
            argument_of("Source", &syn::parse2(quote::quote!(#bounds)).ok()?).cloned()
        }
        ty => argument_of("Source", ty).cloned(),
    }
}

/// The `T` of `&[T]` or `Vec<T>`.
fn slice_item(ty: &syn::Type) -> Option<&syn::Type> {
    match bare(ty) {
        syn::Type::Reference(to) if let syn::Type::Slice(slice) = bare(&to.elem) => {
            Some(&slice.elem)
        }
        ty => argument_of("Vec", ty),
    }
}

fn row_path(row: &syn::Type) -> Result<syn::Path> {
    match row {
        syn::Type::Path(syn::TypePath { qself: None, path, .. })
            if path.segments.iter().all(|segment| segment.arguments.is_none()) =>
        {
            Ok(path.clone())
        }
        _ => Err(Error::new_spanned(row, "expected the name of a struct that derives `Schema`")),
    }
}

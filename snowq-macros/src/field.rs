//! The Rust types that stand for columns and parameters.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use snowq_plan::Type;
use syn::{Error, GenericArgument, PathArguments, PathSegment, Result};

/// The Rust types of each type, its own first. `snowq::__private` has all of them under these names.
const NAMES: [(&str, Type); 15] = [
    ("i64", Type::Int64),
    ("f64", Type::Double),
    ("String", Type::String),
    ("bool", Type::Bool),
    ("Date", Type::Date),
    ("Timestamp", Type::Timestamp),
    ("i8", Type::Int64),
    ("i16", Type::Int64),
    ("i32", Type::Int64),
    ("u8", Type::Int64),
    ("u16", Type::Int64),
    ("u32", Type::Int64),
    ("u64", Type::Int64),
    ("usize", Type::Int64),
    ("f32", Type::Double),
];

/// The name of the one type that is written behind a reference.
const STR: &str = "str";

/// The type of a field or a parameter, as far as its spelling tells.
#[derive(Clone, Copy)]
pub struct RustType {
    pub ty: Type,
    /// Whether it is in an `Option`.
    pub nullable: bool,
    /// One of [`NAMES`], or [`STR`].
    name: &'static str,
}

impl RustType {
    /// The Rust type that holds every value of `ty`.
    pub fn new(ty: Type, nullable: bool) -> Self {
        let name = NAMES.iter().find(|(_, other)| *other == ty).map_or("i64", |(name, _)| name);
        RustType { ty, nullable, name }
    }

    pub fn of_field(written: &syn::Type) -> Result<Self> {
        Self::read(written)
            .filter(|ty| ty.name != STR)
            .ok_or_else(|| unsupported(written, "a field"))
    }

    pub fn of_parameter(written: &syn::Type) -> Result<Self> {
        Self::read(written).ok_or_else(|| unsupported(written, "a parameter"))
    }

    fn read(written: &syn::Type) -> Option<Self> {
        let optional = argument_of("Option", written);
        let (name, ty) = match bare(optional.unwrap_or(written)) {
            syn::Type::Reference(text) if text.mutability.is_none() => {
                last_segment(&text.elem).filter(|s| s.ident == STR).map(|_| (STR, Type::String))?
            }
            owned => {
                let segment = last_segment(owned).filter(|s| s.arguments.is_none())?;
                *NAMES.iter().find(|(name, _)| segment.ident == name)?
            }
        };
        Some(RustType { ty, nullable: optional.is_some(), name })
    }

    /// The type by a path that nothing can shadow. If the user's name means some other type, rustc
    /// reports the mismatch at `span`.
    pub fn tokens(self, span: Span) -> TokenStream {
        let name = syn::Ident::new(self.name, span);
        let reference = (self.name == STR).then(|| syn::Token![&](span));
        let plain = quote_spanned!(span=> #reference ::snowq::__private::#name);
        if self.nullable { quote_spanned!(span=> ::core::option::Option<#plain>) } else { plain }
    }
}

fn unsupported(written: &syn::Type, role: &str) -> Error {
    let inner = argument_of("Option", written).unwrap_or(written);
    let name = last_segment(inner).map(|segment| segment.ident.to_string()).unwrap_or_default();
    let hint = match name.as_str() {
        "i128" | "isize" | "u128" => "use `i64`",
        "char" => "use `String`",
        "Table" | "Csv" | "Query" if role == "a parameter" => "take rows as a `Source<Row>`",
        "Source" if role == "a parameter" => "name the struct of its rows, as in `Source<Row>`",
        _ => {
            "use `i64`, `f64`, a narrower number, `String`, `bool`, `snowq::Date`, \
             `snowq::Timestamp` or an `Option` of one, by that name and not through an alias"
        }
    };
    Error::new_spanned(written.to_token_stream(), format!("{role} cannot have this type; {hint}"))
}

/// What is inside any parentheses, or the invisible ones around a `macro_rules!` argument.
pub fn bare(mut ty: &syn::Type) -> &syn::Type {
    while let syn::Type::Paren(syn::TypeParen { elem, .. })
    | syn::Type::Group(syn::TypeGroup { elem, .. }) = ty
    {
        ty = elem;
    }
    ty
}

fn last_segment(ty: &syn::Type) -> Option<&PathSegment> {
    match bare(ty) {
        syn::Type::Path(path) if path.qself.is_none() => path.path.segments.last(),
        _ => None,
    }
}

/// The `T` of a type that is written `wrapper<T>`, with any path in front.
pub fn argument_of<'a>(wrapper: &str, ty: &'a syn::Type) -> Option<&'a syn::Type> {
    let segment = last_segment(ty).filter(|segment| segment.ident == wrapper)?;
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return None };
    match Vec::from_iter(&arguments.args)[..] {
        [GenericArgument::Type(argument)] => Some(bare(argument)),
        _ => None,
    }
}

//! `derive(Schema)`, and the same items for the struct that a query defines.
//!
//! A procedural macro cannot see another item. So beside the trait's impl goes a `macro_rules!`
//! under the struct's own name, which hands the struct's columns to a query that calls it.

use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::{Literal, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use snowq_plan::{Field, encoding};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, Ident, LitStr, Result, Visibility};

use crate::field::RustType;
use crate::mistake::error_type;

/// What a struct tells a query about each column: its field, and its name in files if that differs.
pub type Description = Vec<(Field, Option<String>)>;

/// The most fields in a struct. Each costs build time, in every query that reads it.
const MAX_FIELDS: usize = 4096;

/// One field of a row struct.
pub struct Column {
    pub visibility: Visibility,
    pub ident: Ident,
    /// The name in files.
    pub name: String,
    pub ty: RustType,
    /// Where the type is written.
    pub span: Span,
}

pub fn derive(input: &DeriveInput) -> TokenStream {
    match columns(input) {
        Ok(columns) => implement(&input.vis, &input.ident, &columns),
        Err(error) => stub(input, &error),
    }
}

fn columns(input: &DeriveInput) -> Result<Vec<Column>> {
    let fields = match &input.data {
        Data::Struct(syn::DataStruct { fields: Fields::Named(fields), .. })
            if !fields.named.is_empty() =>
        {
            &fields.named
        }
        _ => {
            let message = "a schema is a struct with named fields; write `struct Row { id: i64 }`";
            return Err(Error::new(input.ident.span(), message));
        }
    };
    if let Some(parameter) = input.generics.params.first() {
        let message = "a schema cannot be generic; give each field an owned type, such as `String`";
        return Err(Error::new_spanned(parameter, message));
    }
    if let Some(attribute) = input.attrs.iter().find(|a| a.path().is_ident("snowq")) {
        return Err(Error::new_spanned(attribute, "`#[snowq(..)]` goes on a field"));
    }
    if fields.len() > MAX_FIELDS {
        let message = format!("a schema has at most {MAX_FIELDS} fields; name only those in use");
        return Err(Error::new(input.ident.span(), message));
    }
    let mut columns: Vec<Column> = Vec::new();
    for (field, ident) in fields.iter().filter_map(|field| Some((field, field.ident.clone()?))) {
        let (name, span) = match rename(field)? {
            Some(name) => (name.value(), name.span()),
            None => (ident.unraw().to_string(), ident.span()),
        };
        if columns.iter().any(|column| column.name == name) {
            let message = format!("two fields read the column {name:?}; rename or remove one");
            return Err(Error::new(span, message));
        }
        let ty = RustType::of_field(&field.ty)?;
        columns.push(Column {
            visibility: field.vis.clone(),
            ident,
            name,
            ty,
            span: field.ty.span(),
        });
    }
    Ok(columns)
}

fn rename(field: &syn::Field) -> Result<Option<LitStr>> {
    let mut name = None;
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("snowq")) {
        attribute.parse_nested_meta(|option| {
            if !option.path.is_ident("rename") {
                return Err(option.error("unknown option; the only one is `rename = \"Name\"`"));
            }
            match name.replace(option.value()?.parse()?) {
                Some(_) => Err(option.error("this field is renamed twice; remove one")),
                None => Ok(()),
            }
        })?;
    }
    Ok(name)
}

/// The impl of `Schema` for the struct `row`, and the macro that describes it.
pub fn implement(visibility: &Visibility, row: &Ident, columns: &[Column]) -> TokenStream {
    // The user's constants and statics would otherwise turn these bindings into patterns.
    let [arrays, at, rows, array, table] = ["__columns", "__row", "__rows", "__column", "__table"]
        .map(|name| Ident::new(name, Span::call_site()));
    let [mut fields, mut narrow, mut reads, mut writes, mut slices] = [const { Vec::new() }; 5];
    for (position, Column { visibility, ident, name, ty, span }) in columns.iter().enumerate() {
        let span = Span::call_site().located_at(*span);
        let ty = ty.tokens(span);
        let cell = quote_spanned!(span=> <#ty as ::snowq::__private::FieldType>);
        fields.push(quote!(#cell::field(#name)));
        narrow.push(quote!(#cell::NARROW));
        reads.push(quote_spanned!(span=> #ident: #cell::read(&#arrays[#position], #at)));
        writes.push(quote_spanned! {span=>
            #position => #cell::write(#rows, |#at| ::core::option::Option::Some(&#at.#ident), #array)
        });
        slices.push(quote! {
            /// This field of every row.
            #[inline]
            #visibility fn #ident(self) -> ::snowq::__private::Cow<'a, [#ty]> {
                ::snowq::__private::column(self.0, #position)
            }
        });
    }
    let slicer = format_ident!("{}Columns", row, span = Span::call_site());
    let describe = |column: &Column| {
        let (name, RustType { ty, nullable, .. }) = (column.ident.unraw().to_string(), column.ty);
        let alias = (name != column.name).then(|| column.name.clone());
        (Field { name, ty, nullable }, alias)
    };
    let description: Description = columns.iter().map(describe).collect();
    let callback = callback(visibility, row, &encoding::encode(&description));
    quote! {
        const _: () = {
            /// The columns of a table, each as a slice.
            #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
            pub struct #slicer<'a>(&'a ::snowq::DynTable);

            #[allow(dead_code, non_snake_case, clippy::all, clippy::pedantic)]
            impl<'a> #slicer<'a> {
                #(#slices)*
            }

            #[automatically_derived]
            impl ::snowq::__private::Schema for #row {
                type Columns<'a> = #slicer<'a>;

                const NARROW: &'static [::core::option::Option<::snowq::data::Narrow>] =
                    &[#(#narrow),*];

                fn schema() -> ::snowq::__private::plan::Schema {
                    ::snowq::__private::plan::Schema::new([#(#fields),*])
                }

                #[inline]
                fn read(
                    #arrays: &[::snowq::__private::Column],
                    #at: ::core::primitive::usize,
                ) -> Self {
                    Self { #(#reads),* }
                }

                #[inline]
                fn write(
                    #rows: &[Self],
                    #at: ::core::primitive::usize,
                    #array: &mut ::snowq::__private::Array,
                ) {
                    match #at {
                        #(#writes,)*
                        _ => {}
                    }
                }

                fn columns(#table: &::snowq::DynTable) -> #slicer<'_> {
                    #slicer(#table)
                }
            }
        };
        #callback
    }
}

/// The macro named `row` that appends `description` to its input and goes on with the query. An
/// empty description says that the struct has a mistake, which has been reported.
pub fn callback(visibility: &Visibility, row: &Ident, description: &[u8]) -> TokenStream {
    // Exported macros share the crate's root, so each needs a name of its own.
    let mut hasher = DefaultHasher::new();
    // A unit test has no places.
    let places = [row.span(), Span::call_site()].into_iter().filter(|_| proc_macro::is_available());
    for span in places.map(Span::unwrap) {
        (span.file(), span.line(), span.column(), description).hash(&mut hasher);
    }
    // A `macro_rules!` can write one struct many times from one place. The debug form of a span
    // names its expansion, which tells those apart.
    format!("{:?}", Span::call_site()).hash(&mut hasher);
    let hidden = format_ident!("__snowq_{}_{:x}", row, hasher.finish(), span = Span::call_site());
    let export = matches!(visibility, Visibility::Public(_)).then(|| quote!(#[macro_export]));
    let description = Literal::byte_string(description);
    quote! {
        #[doc(hidden)]
        #[allow(non_local_definitions, unused_macros)]
        #export
        macro_rules! #hidden {
            ($($input:tt)*) => { ::snowq::__private::resume_query! { $($input)* #description } };
        }
        #[doc(hidden)]
        #[allow(unused_imports)]
        #visibility use #hidden as #row;
    }
}

/// Reports `error`, and defines enough that no use of the struct gives a second one.
fn stub(input: &DeriveInput, error: &Error) -> TokenStream {
    let (row, error) = (&input.ident, error_type(error));
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    let callback = callback(&input.vis, row, &[]);
    quote! {
        impl #parameters ::snowq::__private::Mistaken for #row #arguments #bounds {
            type Unknown = #error;
        }
        impl #parameters ::snowq::__private::Schema for #row #arguments #bounds {
            type Columns<'__table> = <Self as ::snowq::__private::Mistaken>::Unknown;
            const NARROW: &'static [::core::option::Option<::snowq::data::Narrow>] = &[];
            fn schema() -> ::snowq::__private::plan::Schema {
                ::core::unreachable!()
            }
            fn read(_: &[::snowq::__private::Column], _: ::core::primitive::usize) -> Self {
                ::core::unreachable!()
            }
            fn write(_: &[Self], _: ::core::primitive::usize, _: &mut ::snowq::__private::Array) {}
            fn columns(_: &::snowq::DynTable) -> Self::Columns<'_> {
                ::core::unreachable!()
            }
        }
        #callback
    }
}

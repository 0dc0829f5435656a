//! SnowQ's procedural macros. Use them through the `snowq` crate.
//!
//! This file only converts tokens. `schema` and `query` are the user's two macros, and `kernels`
//! emits the calls that specialise the runtime's loops.

mod columns;
mod field;
mod kernels;
mod mistake;
mod query;
mod schema;

use proc_macro::TokenStream;
use syn::parse_macro_input;

/// Makes a struct's fields the columns of a table.
///
/// A field is an `i64`, `f64`, `String`, `bool`, `snowq::Date` or `snowq::Timestamp`, or an `Option`
/// of one if the column may hold nulls. `#[snowq(rename = "Lot Size")]` on a field gives the
/// column's name in files; queries use the field's name.
#[proc_macro_derive(Schema, attributes(snowq))]
pub fn derive_schema(input: TokenStream) -> TokenStream {
    schema::derive(&parse_macro_input!(input)).into()
}

/// Checks a function's body as a query, and compiles it.
///
/// Each parameter is a `Source<Row>` or a scalar, and the function returns `Query<Name>`. The macro
/// defines the struct `Name`, with a public field for each column of the result.
///
/// "cannot find macro `Row`" means that `Row` lacks `#[derive(Schema)]`, is not imported, or is a
/// `type` alias.
#[proc_macro_attribute]
pub fn query(options: TokenStream, item: TokenStream) -> TokenStream {
    query::start(&options.into(), item.into()).into()
}

/// Goes on with `#[query]` once a source has described its columns.
#[doc(hidden)]
#[proc_macro]
pub fn resume_query(input: TokenStream) -> TokenStream {
    query::resume(parse_macro_input!(input)).into()
}

/// Stamps out the kernel of every scalar function and every fold, over every type.
#[doc(hidden)]
#[proc_macro]
pub fn kernel_matrix(_: TokenStream) -> TokenStream {
    kernels::matrix().into()
}

#[cfg(test)]
mod limits;

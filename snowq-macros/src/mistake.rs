//! Reports a mistake once.

use proc_macro2::TokenStream;
use quote::quote;

/// A type that reports `error`. rustc says nothing more about a type that has an error in it, so
/// it can stand for a struct whose fields are unknown.
pub fn error_type(error: &syn::Error) -> TokenStream {
    // In the place of a type, `compile_error!` would leave a plain `()` behind.
    let report = error.to_compile_error();
    quote!([(); #report])
}

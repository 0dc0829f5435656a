//! Macros.

#[allow(dead_code)]
mod kernels;

/// Stamps out the kernel of every scalar function and every fold, over every type.
#[doc(hidden)]
#[proc_macro]
pub fn kernel_matrix(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    kernels::matrix().into()
}

//! Emits kernels: fused ones for a query, and the matrix for everything else.
//!
//! Both are only calls. The loops and the scalar functions are in `snowq_core::kernels`, which the
//! emitted code knows as `k`.

mod calling;
mod expression;
mod folds;
pub mod user;

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};
use snowq_plan::fuse::{self, FoldKind, Shape};
use snowq_plan::signature::Form;
use snowq_plan::{Expr, Field, Function, Plan, Type, encoding};

/// The fused kernels of `plan`, as a `&'static [Fused]`.
pub fn fused(plan: &Plan) -> TokenStream {
    let entries = fuse::shapes(plan).into_iter().map(|shape| {
        let key = Literal::byte_string(&encoding::encode(&shape));
        let kernel = match &shape {
            Shape::Expr(expr) => {
                let kernel = expression::kernel(expr);
                quote!(k::FusedKernel::Expr(#kernel))
            }
            Shape::Folds(folds, words) => {
                let kernel = folds::kernel(folds, *words);
                quote!(k::FusedKernel::Folds(#kernel))
            }
        };
        quote!(k::Fused { shape: #key, kernel: #kernel })
    });
    quote!({
        #[allow(unused_imports, unused_variables, clippy::all, clippy::pedantic)]
        const KERNELS: &[::snowq::__private::kernels::Fused] = {
            use ::snowq::__private::kernels as k;
            &[#(#entries),*]
        };
        KERNELS
    })
}

/// The functions `scalar_kernel` and `fold_kernel`, which hold a kernel for each signature and
/// each fold, over each type.
pub fn matrix() -> TokenStream {
    let mut distinct: Vec<(String, TokenStream, Vec<usize>)> = Vec::new();
    for function in
        Function::all().filter(|function| !matches!(function.form, Form::Prepared | Form::User))
    {
        let operand = |(at, &ty): (usize, &Type)| Expr::column(at, &Field::nullable("", ty));
        let call =
            Expr::call(function, function.parameters.iter().enumerate().map(operand).collect());
        let kernel = expression::kernel(&call);
        let text = kernel.to_string();
        match distinct.iter_mut().find(|(other, ..)| *other == text) {
            Some((.., users)) => users.push(function.index()),
            None => distinct.push((text, kernel, vec![function.index()])),
        }
    }
    let scalars = distinct.iter().map(|(_, kernel, users)| quote!(#(#users)|* => #kernel));
    let folds = FoldKind::matrix().map(|(kind, ty)| {
        let fold = folds::fold_type(kind, ty);
        let fold = if ty == Type::String { fold } else { quote!(k::fold::Batched::<#fold>) };
        let (kind, ty) = (format_ident!("{kind:?}"), format_ident!("{ty:?}"));
        quote!((FoldKind::#kind, Type::#ty) => &#fold::KERNEL)
    });
    quote! {
        /// The kernel of one scalar function that needs no state.
        pub fn scalar_kernel(function: Function) -> k::Kernel {
            match function.index() {
                #(#scalars,)*
                _ => unreachable!("the matrix is stamped from the table of signatures"),
            }
        }

        /// The kernel of one fold.
        pub fn fold_kernel(kind: FoldKind, ty: Type) -> &'static dyn k::FoldKernel {
            match (kind, ty) {
                #(#folds,)*
                _ => unreachable!("the checker allows no {kind:?} of {ty}"),
            }
        }
    }
}

/// The Rust type in which kernels see values of `ty`.
fn rust_type(ty: Type) -> TokenStream {
    match ty.working() {
        Type::Bool => quote!(::core::primitive::bool),
        Type::Double => quote!(::core::primitive::f64),
        Type::String => quote!(&::core::primitive::str),
        _ => quote!(::core::primitive::i64),
    }
}

/// A statement that names a reader of an operand.
fn reader(name: &Ident, operand: usize, ty: &TokenStream, nullable: bool) -> TokenStream {
    let method = if nullable { quote!(marked) } else { quote!(plain) };
    quote!(let #name = __operands.#method::<#ty>(#operand);)
}

//! The kernel that updates all of a group's state in one pass.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use snowq_plan::Type;
use snowq_plan::fuse::{Fold, FoldKind};

use super::{reader, rust_type};

/// The type in `k::fold` that defines this fold.
pub fn fold_type(kind: FoldKind, ty: Type) -> TokenStream {
    let (name, values) = (format_ident!("{kind:?}"), rust_type(ty));
    match ty {
        _ if ty == Type::Null || kind == FoldKind::Tally => quote!(k::fold::#name),
        Type::String => {
            let name = format_ident!("Text{kind:?}");
            quote!(k::fold::#name)
        }
        _ => quote!(k::fold::#name::<#values>),
    }
}

/// A closure of type `FoldsKernel` that updates every fusable one of `folds`.
pub fn kernel(folds: &[Fold], words: usize) -> TokenStream {
    let mut readers = Vec::new();
    let (mut lanes, mut updates) = (Vec::new(), Vec::new());
    for fold in folds.iter().filter(|fold| fold.is_fusable()) {
        let lane = fold.operand.map_or(quote!(k::Lane::of(())), |operand| {
            // Every lane is read before a state is written, so folds of one operand share a load.
            let (name, ty) = match fold.ty {
                Type::Null => (format_ident!("__marks{operand}"), quote!(())),
                ty if fold.kind == FoldKind::Comoments => {
                    let ty = rust_type(ty);
                    (format_ident!("__pair{operand}"), quote!(k::fold::Pair<#ty>))
                }
                ty => (format_ident!("__operand{operand}"), rust_type(ty)),
            };
            let lane = format_ident!("{name}_lane");
            readers.push(reader(&name, operand, &ty, fold.nullable));
            lanes.push(quote!(let #lane = #name.at(__row);));
            quote!(#lane)
        });
        let (ty, word) = (fold_type(fold.kind, fold.ty), fold.word);
        updates.push(quote!(<#ty as k::fold::Fold>::update(&mut __state[#word..], #lane);));
    }
    quote! {
        |__states, __groups, __operands| {
            #(#readers)*
            k::fold_rows::<#words>(__states, __groups, __operands, #[inline(always)] move |__state, __row| {
                #(#lanes)*
                #(#updates)*
            });
        }
    }
}

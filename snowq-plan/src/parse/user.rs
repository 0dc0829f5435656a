//! Calls of the user's own functions: `fee(price, size) as f64`.

use syn::spanned::Spanned;
use syn::{GenericArgument, PathArguments, UnOp};

use super::{Parser, Result, bare, type_name};
use crate::Type;
use crate::check::is_built_in;
use crate::definition::{Expr, Name, UserFunction};

impl Parser<'_> {
    /// `cast`, if it states the result of a function that is not built in.
    pub(super) fn user_call(&mut self, cast: &syn::ExprCast) -> Result<Option<Expr>> {
        // A prefix binds more tightly than `as`, but `!f(x) as bool` can only mean one thing.
        let (prefix, inner) = match bare(&cast.expr) {
            syn::Expr::Unary(unary) => (Some(unary.op), bare(&unary.expr)),
            inner => (None, inner),
        };
        let syn::Expr::Call(call) = inner else { return Ok(None) };
        let syn::Expr::Path(syn::ExprPath { qself: None, path, .. }) = bare(&call.func) else {
            return Ok(None);
        };
        if path.get_ident().is_some_and(|name| is_built_in(&name.to_string())) {
            return Ok(None);
        }
        if let Some(generic) = path.segments.iter().find(|part| !part.arguments.is_none()) {
            let hint = "call a function of your own that passes them";
            return self.refuse(generic.arguments.span(), "a call takes no types here", hint);
        }
        let Some((result, nullable)) = result(&cast.ty) else {
            let hint =
                "write `i64`, `f64`, `bool`, `String`, `Date`, `Timestamp` or an `Option` of one";
            return self.refuse(cast.ty.span(), "a column cannot have this type", hint);
        };
        let root = path.leading_colon.map(|_| String::new());
        let parts = root.into_iter().chain(path.segments.iter().map(|part| part.ident.to_string()));
        let text =
            UserFunction { path: &Vec::from_iter(parts).join("::"), result, nullable }.name();
        let location = self.spans.add(path.span());
        self.spans.paths.push((location, path.clone()));
        let call = Expr::Call(Name { text, location }, self.arguments(&call.args)?);
        Ok(Some(match prefix {
            None => call,
            Some(UnOp::Neg(minus)) => self.call("neg", minus.span, [call]),
            Some(UnOp::Not(not)) => self.call("not", not.span, [call]),
            Some(other) => {
                return self.refuse(other.span(), "a query has no pointers", "remove the `*`");
            }
        }))
    }
}

/// The type that is `written`, and whether it is in an `Option`.
fn result(written: &syn::Type) -> Option<(Type, bool)> {
    match written {
        syn::Type::Group(group) => result(&group.elem),
        syn::Type::Path(ty)
            if let Some(last) = ty.path.segments.last().filter(|last| last.ident == "Option")
                && let PathArguments::AngleBracketed(inner) = &last.arguments
                && let [GenericArgument::Type(inner)] = Vec::from_iter(&inner.args)[..] =>
        {
            Some((Type::of_rust(&type_name(inner)?.to_string())?, true))
        }
        _ => Some((Type::of_rust(&type_name(written)?.to_string())?, false)),
    }
}

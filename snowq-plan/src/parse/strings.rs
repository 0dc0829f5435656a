//! `format!` and `parse::<T>()`, which have syntax of their own.

use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{GenericArgument, Token};

use super::{Parser, Result, bare, ident, type_name};
use crate::Value;
use crate::definition::{Expr, Name};
use crate::template::{self, Argument, Piece};

impl Parser<'_> {
    /// A call of `format` in which every hole takes its argument by position.
    pub(super) fn format(&mut self, call: &syn::Macro) -> Result<Expr> {
        let list = Punctuated::<syn::Expr, Token![,]>::parse_terminated;
        let written = super::syntax::parse(list, call.tokens.clone(), self.spans)?;
        let (mut arguments, mut names) = (Vec::new(), Vec::new());
        for argument in &written {
            let (name, value) = match bare(argument) {
                syn::Expr::Assign(named) if let Some(name) = ident(&named.left) => {
                    (Some(self.spans.name(name).text), &*named.right)
                }
                value => (None, value),
            };
            arguments.push(self.expr(value)?);
            names.push(name);
        }
        if let Some(Expr::Literal(Value::String(text), location)) = arguments.first().cloned() {
            let (mut numbered, mut done) = (String::new(), 0);
            // The checker reports a template that cannot be read.
            for piece in template::parse(&text).unwrap_or_default() {
                let Piece::Hole(Argument::Named(bytes), _) = piece else { continue };
                let name = &text[bytes.clone()];
                let known = names[1..].iter().position(|known| known.as_deref() == Some(name));
                if known.is_none() {
                    arguments.push(self.bare_name(Name { text: name.to_owned(), location })?);
                    names.push(Some(name.to_owned()));
                }
                let position = known.unwrap_or_else(|| names.len() - 2);
                numbered += &format!("{}{position}", &text[done..bytes.start]);
                done = bytes.end;
            }
            arguments[0] = Expr::Literal(Value::String(numbered + &text[done..]), location);
        }
        Ok(self.call("format", call.path.span(), arguments))
    }

    /// `text.parse::<T>()`
    pub(super) fn conversion(&mut self, call: &syn::ExprMethodCall) -> Result<Expr> {
        let types = Vec::from_iter(call.turbofish.iter().flat_map(|types| &types.args));
        let ([GenericArgument::Type(ty)], true) = (&types[..], call.args.is_empty()) else {
            let hint = "write `x.parse::<i64>()`";
            return self.refuse(
                call.method.span(),
                "`parse` takes one type and no arguments",
                hint,
            );
        };
        let target = Value::String(type_name(ty).map(ToString::to_string).unwrap_or_default());
        let arguments =
            [self.expr(&call.receiver)?, Expr::Literal(target, self.spans.add(ty.span()))];
        Ok(self.call("parse", call.method.span(), arguments))
    }

    /// `call`, if it is a method of `Result` on a conversion of text. That then gives null where it
    /// would fail.
    pub(super) fn recovery(&mut self, call: &syn::ExprMethodCall) -> Result<Option<Expr>> {
        let syn::Expr::MethodCall(conversion) = bare(&call.receiver) else { return Ok(None) };
        let outer = match (call.method.to_string().as_str(), call.args.len()) {
            _ if conversion.method != "parse" && conversion.method != "parse_date" => {
                return Ok(None);
            }
            ("ok", 0) => None,
            ("is_ok", 0) => Some("is_some"),
            ("is_err", 0) => Some("is_none"),
            ("unwrap_or", 1) => Some("unwrap_or"),
            _ => return Ok(None),
        };
        self.no_turbofish(call)?;
        let mut tried = self.expr(&call.receiver)?;
        if let Expr::Call(name, _) = &mut tried {
            name.text.insert_str(0, "try_");
        }
        let Some(outer) = outer else { return Ok(Some(tried)) };
        let mut arguments = vec![tried];
        arguments.extend(self.arguments(&call.args)?);
        Ok(Some(self.call(outer, call.method.span(), arguments)))
    }
}

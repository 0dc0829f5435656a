//! From Rust syntax to a [`definition`](crate::definition).
//!
//! `syntax` has `syn` read the tokens. `chain` then reads statements and steps, `expr` expressions, `literal`
//! values, and `branch` turns `if`, `match` and patterns into calls.

mod branch;
mod chain;
mod expr;
mod frame;
mod literal;
mod strings;
mod syntax;
#[cfg(feature = "text")]
mod text;
mod unclosed;
mod user;

use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;

#[cfg(feature = "text")]
pub use text::{Parsed, text};

use crate::definition::{BYTES_PER_OPERATION, Expr, MAX_SIZE, Name, Query, weight};
use crate::{Diagnostic, Location};

type Result<T> = std::result::Result<T, Diagnostic>;

/// The span of each [`Location`] in a definition.
#[derive(Default)]
pub struct Spans {
    spans: Vec<Span>,
    /// The path in each call of a user's function.
    paths: Vec<(Location, syn::Path)>,
}

impl Spans {
    /// A new location for `span`.
    pub fn add(&mut self, span: Span) -> Location {
        self.spans.push(span);
        Location(self.spans.len() - 1)
    }

    /// The name that `ident` spells.
    pub fn name(&mut self, ident: &syn::Ident) -> Name {
        Name { text: ident.unraw().to_string(), location: self.add(ident.span()) }
    }

    /// The path of the user's function that is called at `location`.
    pub fn path(&self, location: Location) -> Option<&syn::Path> {
        self.paths.iter().find(|(known, _)| *known == location).map(|(_, path)| path)
    }

    /// The span that `location` was made for.
    pub fn get(&self, location: Location) -> Span {
        self.spans.get(location.0).copied().unwrap_or_else(Span::call_site)
    }
}

/// Parses the statements of a block. `tables` names the sources, so that a `let` of one is known to
/// be a chain.
pub fn tokens(body: TokenStream, tables: &[&str], spans: &mut Spans) -> Result<Query> {
    syntax::count_tokens(body.clone(), spans)?;
    let statements = syntax::parse(syn::Block::parse_within, body, spans)?;
    let tables = tables.iter().map(|&table| table.to_owned()).collect();
    let mut parser = Parser { spans, tables, bindings: Vec::new(), depth: 0, size: 0 };
    parser.query(&statements)
}

struct Parser<'a> {
    spans: &'a mut Spans,
    /// The sources, and the `let`s so far that name chains.
    tables: Vec<String>,
    /// The names that enclosing patterns bind, innermost last.
    bindings: Vec<(String, Expr)>,
    /// The expressions that are being read, each inside the last.
    depth: usize,
    /// The operations that copying has made.
    size: usize,
}

impl Parser<'_> {
    fn error(&mut self, span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(self.spans.add(span), message)
    }

    fn refuse<T>(&mut self, span: Span, message: &str, hint: &str) -> Result<T> {
        Err(self.error(span, message).hint(hint))
    }

    fn call(&mut self, function: &str, span: Span, arguments: impl Into<Vec<Expr>>) -> Expr {
        let name = Name { text: function.to_owned(), location: self.spans.add(span) };
        Expr::Call(name, arguments.into())
    }

    /// Another use of `expr`. Copies of copies grow exponentially, so each is counted.
    fn copy(&mut self, expr: &Expr) -> Result<Expr> {
        self.size += size(expr);
        if self.size > MAX_SIZE {
            return Err(Diagnostic::too_large(expr.location()));
        }
        Ok(expr.clone())
    }

    /// Joins `terms`, of which there is at least one, in order and in as few levels as possible.
    fn balanced(&mut self, function: &str, span: Span, mut terms: Vec<Expr>) -> Expr {
        if terms.len() == 1 {
            return terms.remove(0);
        }
        let right = terms.split_off(terms.len().div_ceil(2));
        let halves = [terms, right].map(|half| self.balanced(function, span, half));
        self.call(function, span, halves)
    }
}

fn arguments(expr: &Expr) -> &[Expr] {
    if let Expr::Call(_, arguments) = expr { arguments } else { &[] }
}

fn size(expr: &Expr) -> usize {
    1 + match expr {
        Expr::Literal(value, _) => weight(value),
        Expr::Reference(reference) => {
            let names = reference.table.iter().chain([&reference.name]);
            names.map(|name| name.text.len() / BYTES_PER_OPERATION).sum()
        }
        Expr::Call(_, arguments) => arguments.iter().map(size).sum(),
    }
}

fn depth(expr: &Expr) -> usize {
    1 + arguments(expr).iter().map(depth).max().unwrap_or(0)
}

/// What is inside any parentheses, or the invisible ones around a `macro_rules!` argument.
fn bare(mut expr: &syn::Expr) -> &syn::Expr {
    while let syn::Expr::Paren(syn::ExprParen { expr: inner, .. })
    | syn::Expr::Group(syn::ExprGroup { expr: inner, .. }) = expr
    {
        expr = inner;
    }
    expr
}

/// The identifier that is the whole of `expr`.
fn ident(expr: &syn::Expr) -> Option<&syn::Ident> {
    if let syn::Expr::Path(path) = bare(expr) { path.path.get_ident() } else { None }
}

/// The last word of a type that is a plain path.
fn type_name(mut ty: &syn::Type) -> Option<&syn::Ident> {
    while let syn::Type::Group(group) = ty {
        ty = &group.elem;
    }
    let syn::Type::Path(ty) = ty else { return None };
    ty.path.segments.last().filter(|last| last.arguments.is_none()).map(|last| &last.ident)
}

/// A token that stands for `expr`. Finding its whole span would recurse down a long chain.
fn span_of(expr: &syn::Expr) -> Span {
    use syn::spanned::Spanned;
    match bare(expr) {
        syn::Expr::Binary(binary) => binary.op.span(),
        syn::Expr::MethodCall(call) => call.method.span(),
        syn::Expr::Assign(assign) => assign.eq_token.span,
        syn::Expr::Cast(cast) => cast.as_token.span,
        syn::Expr::Closure(closure) => closure.inputs_begin.span,
        syn::Expr::Range(range) => range.limits.span(),
        other => other.span(),
    }
}

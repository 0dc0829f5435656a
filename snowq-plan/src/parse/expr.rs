//! Names, operators and calls.

use syn::spanned::Spanned;
use syn::{BinOp, UnOp};

use super::{Parser, Result, bare, depth, ident, span_of};
use crate::Diagnostic;
use crate::check::{aggregate_names, is_scalar, no_untyped_call};
use crate::definition::{Expr, MAX_DEPTH, Name, Reference, SPANS, operator};

/// The scalar functions that are written `f(x)`. The rest are methods.
const FREE_FUNCTIONS: [&str; 2] = ["date", "timestamp"];

impl Parser<'_> {
    pub(super) fn expr(&mut self, expr: &syn::Expr) -> Result<Expr> {
        if self.depth == MAX_DEPTH {
            return Err(Diagnostic::too_deep(self.spans.add(span_of(expr))));
        }
        self.depth += 1;
        let parsed = self.form(bare(expr))?;
        self.depth -= 1;
        // Desugaring adds levels that the syntax does not have.
        if depth(&parsed) > MAX_DEPTH {
            return Err(Diagnostic::too_deep(parsed.location()));
        }
        Ok(parsed)
    }

    fn form(&mut self, expr: &syn::Expr) -> Result<Expr> {
        match expr {
            syn::Expr::Lit(literal) => self.literal(&literal.lit, false),
            syn::Expr::Path(path) => self.path(&path.path),
            syn::Expr::Field(field) => self.qualified(field),
            syn::Expr::Reference(reference) => self.expr(&reference.expr),
            syn::Expr::Unary(unary) => self.unary(unary),
            syn::Expr::Binary(binary) => self.binary(binary),
            syn::Expr::Cast(cast) => self.cast(cast),
            syn::Expr::Call(call) => self.function(call),
            syn::Expr::MethodCall(call) => self.method(call),
            syn::Expr::Block(block) => self.block(&block.block),
            syn::Expr::If(branch) => self.if_else(branch),
            syn::Expr::Match(branch) => self.match_arms(branch),
            syn::Expr::Macro(call) => self.macro_call(&call.mac),
            other => Err(self.unsupported(other)),
        }
    }

    fn unsupported(&mut self, expr: &syn::Expr) -> Diagnostic {
        let (message, hint) = match expr {
            syn::Expr::Assign(_) => ("`=` does not compare", "write `==`"),
            syn::Expr::Closure(_) => {
                ("a query takes no closures", "name the columns directly, as in `filter(size > 0)`")
            }
            syn::Expr::Range(_) => ("a range is not a value", "write `(a..b).contains(x)`"),
            syn::Expr::Array(_) | syn::Expr::Tuple(_) => (
                "a list is not a value",
                "give a step its columns one by one, or test with `matches!(x, 1 | 2)`",
            ),
            syn::Expr::Index(_) => {
                ("nothing can be indexed", "write `name` or `col(\"Any Name\")`")
            }
            _ => (
                "this Rust syntax cannot be in a query",
                "compute the value outside and pass it as a parameter",
            ),
        };
        self.error(span_of(expr), message).hint(hint)
    }

    pub(super) fn path(&mut self, path: &syn::Path) -> Result<Expr> {
        let Some(ident) = path.get_ident().filter(|ident| *ident != "None") else {
            return self.named_value(path);
        };
        let name = self.spans.name(ident);
        self.bare_name(name)
    }

    /// What a pattern has bound to `name`, or else the column, parameter or constant.
    pub(super) fn bare_name(&mut self, name: Name) -> Result<Expr> {
        match self.bindings.iter().rfind(|(bound, _)| *bound == name.text).cloned() {
            Some((_, value)) => self.copy(&value),
            None => Ok(Expr::Reference(Reference { table: None, name })),
        }
    }

    fn qualified(&mut self, field: &syn::ExprField) -> Result<Expr> {
        let (Some(table), syn::Member::Named(column)) = (ident(&field.base), &field.member) else {
            let hint = "a column is `name` or `table.name`, and a method needs `()`";
            return self.refuse(field.member.span(), "a value has no fields", hint);
        };
        let (table, name) = (Some(self.spans.name(table)), self.spans.name(column));
        Ok(Expr::Reference(Reference { table, name }))
    }

    fn unary(&mut self, unary: &syn::ExprUnary) -> Result<Expr> {
        let function = match (&unary.op, bare(&unary.expr)) {
            (UnOp::Neg(_), syn::Expr::Lit(syn::ExprLit { lit, .. }))
                if matches!(lit, syn::Lit::Int(_) | syn::Lit::Float(_)) =>
            {
                return self.literal(lit, true);
            }
            (UnOp::Neg(_), _) => "neg",
            (UnOp::Not(_), _) => "not",
            (op, _) => return self.refuse(op.span(), "a query has no pointers", "remove the `*`"),
        };
        let operand = self.expr(&unary.expr)?;
        Ok(self.call(function, unary.op.span(), [operand]))
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Result<Expr> {
        let span = binary.op.span();
        let function = match binary.op {
            BinOp::Add(_) => "add",
            BinOp::Sub(_) => "sub",
            BinOp::Mul(_) => "mul",
            BinOp::Div(_) => "div",
            BinOp::Rem(_) => "rem",
            BinOp::Eq(_) => "eq",
            BinOp::Ne(_) => "ne",
            BinOp::Lt(_) => "lt",
            BinOp::Le(_) => "le",
            BinOp::Gt(_) => "gt",
            BinOp::Ge(_) => "ge",
            BinOp::And(_) => return self.terms("and", binary),
            BinOp::Or(_) => return self.terms("or", binary),
            BinOp::BitAnd(_) => return self.refuse(span, "a query has no `&`", "write `&&`"),
            BinOp::BitOr(_) => return self.refuse(span, "a query has no `|`", "write `||`"),
            _ => {
                let hint = "the operators are `+ - * / %`, comparisons, and `&& || !`";
                return self.refuse(span, "this operator cannot be in a query", hint);
            }
        };
        let (left, right) = (self.expr(&binary.left)?, self.expr(&binary.right)?);
        let (function, operands) = match (function, time_span(&left), time_span(&right)) {
            ("add" | "sub", _, Some((unit, count))) => {
                (format!("{function}_{unit}"), [left, count])
            }
            ("add", Some((unit, count)), None) => (format!("add_{unit}"), [right, count]),
            _ => (function.to_owned(), [left, right]),
        };
        Ok(self.call(&function, span, operands))
    }

    /// Reads a run of `&&` or of `||` in a loop, since it may be long.
    fn terms(&mut self, function: &str, mut binary: &syn::ExprBinary) -> Result<Expr> {
        let (kind, span) = (std::mem::discriminant(&binary.op), binary.op.span());
        let mut terms = vec![&binary.right];
        while let syn::Expr::Binary(left) = &*binary.left
            && std::mem::discriminant(&left.op) == kind
        {
            terms.push(&left.right);
            binary = left;
        }
        terms.push(&binary.left);
        let terms = terms.into_iter().rev().map(|term| self.expr(term)).collect::<Result<_>>()?;
        Ok(self.balanced(function, span, terms))
    }

    fn cast(&mut self, cast: &syn::ExprCast) -> Result<Expr> {
        if let Some(call) = self.user_call(cast)? {
            return Ok(call);
        }
        let mut ty = &*cast.ty;
        while let syn::Type::Group(group) = ty {
            ty = &group.elem;
        }
        let target = if let syn::Type::Path(ty) = ty { ty.path.get_ident() } else { None };
        let Some(target) = target.filter(|target| *target == "f64" || *target == "i64") else {
            let hint = match (target, ident(&cast.expr)) {
                (Some(target), _) if is_type_name(target) => "those are the two numbers".to_owned(),
                (Some(new), Some(old)) => format!("to name a column, write `{new} = {old}`"),
                (Some(new), None) => format!("to name a column, write `{new} = ..` in front of it"),
                (None, _) => "those are the two numbers".to_owned(),
            };
            return self.refuse(ty.span(), "`as` converts only to `f64` or `i64`", &hint);
        };
        let operand = self.expr(&cast.expr)?;
        Ok(self.call(&format!("as_{target}"), cast.as_token.span, [operand]))
    }

    fn function(&mut self, call: &syn::ExprCall) -> Result<Expr> {
        let Some(function) = ident(&call.func) else {
            let hint = "a `#[query]` calls a Rust function with its result's type: `f(..) as f64`";
            return self.refuse(span_of(&call.func), "this is not a built-in function", hint);
        };
        let name = self.spans.name(function);
        let mut arguments = self.arguments(&call.args)?;
        match name.text.as_str() {
            "col" => column(None, &name, arguments),
            "Some" if arguments.len() == 1 => Ok(arguments.remove(0)),
            text if is_scalar(text, arguments.len()) && !FREE_FUNCTIONS.contains(&text) => {
                no_operator(&name)?;
                let rest = if arguments.len() > 1 { ".." } else { "" };
                Err(Diagnostic::new(name.location, format!("`{text}` is a method"))
                    .hint(format!("write `x.{text}({rest})`")))
            }
            _ => no_untyped_call(&name).map(|()| Expr::Call(name, arguments)),
        }
    }

    fn method(&mut self, call: &syn::ExprMethodCall) -> Result<Expr> {
        if call.method == "parse" {
            return self.conversion(call);
        }
        if let Some(recovered) = self.recovery(call)? {
            return Ok(recovered);
        }
        self.no_turbofish(call)?;
        let name = self.spans.name(&call.method);
        match (name.text.as_str(), bare(&call.receiver), ident(&call.receiver)) {
            ("contains", syn::Expr::Range(range), _) if call.args.len() == 1 => {
                let value = self.expr(&call.args[0])?;
                return self.in_range(&value, range);
            }
            ("rows", ..)
                if let [only] = &Vec::from_iter(&call.args)[..]
                    && let syn::Expr::Range(range) = bare(only) =>
            {
                let (inner, [first, last]) = (self.expr(&call.receiver)?, self.frame(range)?);
                return Ok(Expr::Call(name, vec![inner, first, last]));
            }
            ("col", _, Some(table)) => {
                return column(Some(self.spans.name(table)), &name, self.arguments(&call.args)?);
            }
            _ => no_operator(&name)?,
        }
        let mut arguments = vec![self.expr(&call.receiver)?];
        arguments.extend(self.arguments(&call.args)?);
        let text = &name.text;
        if aggregate_names().any(|known| known == text) && arguments.len() == 1 {
            let receiver = ident(&call.receiver).map_or("..".to_owned(), ToString::to_string);
            return Err(Diagnostic::new(name.location, format!("`{text}` is not a method"))
                .hint(format!("write `{text}({receiver})`")));
        }
        Ok(Expr::Call(name, arguments))
    }

    pub(super) fn arguments<'a>(
        &mut self,
        all: impl IntoIterator<Item = &'a syn::Expr>,
    ) -> Result<Vec<Expr>> {
        all.into_iter().map(|argument| self.expr(argument)).collect()
    }

    pub(super) fn no_turbofish(&mut self, call: &syn::ExprMethodCall) -> Result<()> {
        match &call.turbofish {
            Some(types) => {
                Err(self.error(types.span(), format!("`{}` takes no type", call.method)))
            }
            None => Ok(()),
        }
    }

    /// Whether `value` is in `range`, as comparisons.
    pub(super) fn in_range(&mut self, value: &Expr, range: &syn::ExprRange) -> Result<Expr> {
        let upper = if matches!(range.limits, syn::RangeLimits::Closed(_)) { "le" } else { "lt" };
        let mut tests = Vec::new();
        for (function, bound) in [("ge", &range.start), (upper, &range.end)] {
            if let Some(bound) = bound {
                let operands = [self.copy(value)?, self.expr(bound)?];
                tests.push(self.call(function, span_of(bound), operands));
            }
        }
        let span = range.limits.span();
        if tests.is_empty() {
            return self.refuse(span, "this range has no bounds", "write `a..`, `..b` or `a..b`");
        }
        Ok(self.balanced("and", span, tests))
    }
}

/// The unit and the count, if `expr` is `days(count)` or one of its kin.
fn time_span(expr: &Expr) -> Option<(&'static str, Expr)> {
    let Expr::Call(name, arguments) = expr else { return None };
    let [count] = arguments.as_slice() else { return None };
    SPANS.into_iter().find(|unit| *unit == name.text).map(|unit| (unit, count.clone()))
}

fn is_type_name(name: &syn::Ident) -> bool {
    let name = name.to_string();
    let is_number = name
        .strip_prefix(['i', 'u', 'f'])
        .is_some_and(|bits| ["8", "16", "32", "64", "128", "size"].contains(&bits));
    is_number || ["bool", "char", "str", "String", "Date", "Timestamp"].contains(&name.as_str())
}

fn no_operator(name: &Name) -> Result<()> {
    operator(&name.text).map_or(Ok(()), |symbol| {
        Err(Diagnostic::new(name.location, format!("there is no function named `{}`", name.text))
            .hint(format!("use the operator `{symbol}`")))
    })
}

/// The column that `col(arguments)` names.
fn column(table: Option<Name>, col: &Name, arguments: Vec<Expr>) -> Result<Expr> {
    match <[Expr; 1]>::try_from(arguments) {
        Ok([Expr::Literal(crate::Value::String(text), location)]) => {
            Ok(Expr::Reference(Reference { table, name: Name { text, location } }))
        }
        _ => Err(Diagnostic::new(col.location, "`col` takes one name in quotes")
            .hint("write `col(\"Unit Price\")`")),
    }
}

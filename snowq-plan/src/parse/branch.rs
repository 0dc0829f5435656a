//! Turns `if`, `match`, `matches!` and their patterns into comparisons and calls of `if`.

use proc_macro2::Span;
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Pat, Token};

use super::{Parser, Result, bare};
use crate::Value;
use crate::definition::Expr;

/// The most arms that are nested each in the last. A longer list is halved first.
const MAX_ARMS_IN_A_ROW: usize = 32;

/// A set of the values that a pattern is sure to match.
type Cover = u8;
const NULL: Cover = 1;
const TRUE: Cover = 2;
const FALSE: Cover = 4;
/// Every value but null. Only a Bool can be covered by listing its values.
const SOME: Cover = TRUE | FALSE;
const ALL: Cover = NULL | SOME;

/// What a pattern asks of a value.
struct Test {
    condition: Expr,
    cover: Cover,
}

struct Arm {
    condition: Expr,
    value: Expr,
}

impl Parser<'_> {
    pub(super) fn block(&mut self, block: &syn::Block) -> Result<Expr> {
        match block.stmts.as_slice() {
            [syn::Stmt::Expr(expr, None)] => self.expr(expr),
            [syn::Stmt::Macro(call)] if call.semi_token.is_none() => self.macro_call(&call.mac),
            _ => {
                let (span, hint) = (block.brace_token.span.open(), "remove any `;` and `let`");
                self.refuse(span, "a block in a query holds one expression", hint)
            }
        }
    }

    pub(super) fn if_else(&mut self, mut branch: &syn::ExprIf) -> Result<Expr> {
        let (span, mut arms) = (branch.if_token.span, Vec::new());
        loop {
            let outer = self.bindings.len();
            let condition = match bare(&branch.cond) {
                syn::Expr::Let(test) => {
                    let subject = self.expr(&test.expr)?;
                    self.pattern(&subject, &test.pat)?.condition
                }
                condition => self.expr(condition)?,
            };
            arms.push(Arm { condition, value: self.block(&branch.then_branch)? });
            self.bindings.truncate(outer);
            match branch.else_branch.as_ref().map(|(_, otherwise)| &**otherwise) {
                Some(syn::Expr::If(next)) => branch = next,
                Some(otherwise) => {
                    let otherwise = self.expr(otherwise)?;
                    return self.choose(span, arms, otherwise);
                }
                None => {
                    let hint = "add `else { None }` for a null";
                    return self.refuse(branch.if_token.span, "this `if` needs an `else`", hint);
                }
            }
        }
    }

    pub(super) fn match_arms(&mut self, branch: &syn::ExprMatch) -> Result<Expr> {
        let (span, subject) = (branch.match_token.span, self.expr(&branch.expr)?);
        let (mut arms, mut covered) = (Vec::new(), 0);
        for arm in &branch.arms {
            if covered == ALL {
                let hint =
                    "a name in a pattern takes every value, so compare with `x if x == name`";
                return self.refuse(arm.pat.span(), "this arm is never reached", hint);
            }
            let outer = self.bindings.len();
            let Test { condition, cover } = self.pattern(&subject, &arm.pat)?;
            arms.push(Arm { condition, value: self.expr(&arm.body)? });
            self.bindings.truncate(outer);
            covered |= cover;
        }
        let Some(last) = arms.pop().filter(|_| covered & SOME == SOME) else {
            let hint = "add a last arm such as `_ => None`";
            return self.refuse(span, "this `match` does not cover every value", hint);
        };
        if covered == ALL {
            return self.choose(span, arms, last.value);
        }
        // No arm takes a null, so it gives null. The checker drops this test where none can occur.
        let null = Expr::Literal(Value::Null, self.spans.add(span));
        let value = self.choose(span, arms, last.value)?;
        let is_null = self.call("is_none", span, [subject]);
        Ok(self.call("if", span, [is_null, null, value]))
    }

    pub(super) fn macro_call(&mut self, call: &syn::Macro) -> Result<Expr> {
        if call.path.is_ident("format") {
            return self.format(call);
        }
        if !call.path.is_ident("matches") {
            let hint = "the only ones are `matches!` and `format!`";
            return self.refuse(call.path.span(), "a query cannot use this macro", hint);
        }
        let parts = |input: ParseStream| {
            let (subject, _) = (input.parse::<syn::Expr>()?, input.parse::<Token![,]>()?);
            let pattern = Pat::parse_multi_with_leading_vert(input)?;
            let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse::<syn::Expr>());
            let guard = guard.transpose()?;
            input.parse::<Option<Token![,]>>()?;
            Ok((subject, pattern, guard))
        };
        let (subject, pattern, guard) =
            super::syntax::parse(parts, call.tokens.clone(), self.spans)?;
        let (subject, outer) = (self.expr(&subject)?, self.bindings.len());
        let mut test = self.pattern(&subject, &pattern)?;
        if let Some(guard) = &guard {
            test = self.guarded(test, guard)?;
        } else if test.cover == ALL {
            let hint = "to compare with a name, write `x == name`";
            return self.refuse(pattern.span(), "this pattern matches every value", hint);
        }
        self.bindings.truncate(outer);
        Ok(test.condition)
    }

    /// The value of the first arm whose condition is true, or else `otherwise`.
    fn choose(&mut self, span: Span, mut arms: Vec<Arm>, otherwise: Expr) -> Result<Expr> {
        if arms.len() <= MAX_ARMS_IN_A_ROW {
            let nest = |rest, arm: Arm| self.call("if", span, [arm.condition, arm.value, rest]);
            return Ok(arms.into_iter().rev().fold(otherwise, nest));
        }
        let later = arms.split_off(arms.len() / 2);
        let conditions = arms.iter().map(|arm| self.copy(&arm.condition)).collect::<Result<_>>()?;
        let is_earlier = self.balanced("or", span, conditions);
        let last = arms.remove(arms.len() - 1);
        let earlier = self.choose(span, arms, last.value)?;
        let later = self.choose(span, later, otherwise)?;
        Ok(self.call("if", span, [is_earlier, earlier, later]))
    }

    /// The test of `subject` against `pattern`. The names that it binds are added to the bindings.
    fn pattern(&mut self, subject: &Expr, pattern: &Pat) -> Result<Test> {
        match pattern {
            Pat::Paren(inner) => self.pattern(subject, &inner.pat),
            Pat::Wild(wild) => Ok(self.anything(wild.span())),
            Pat::Ident(name) if name.ident == "None" => {
                self.null_test("is_none", NULL, name.ident.span(), subject)
            }
            Pat::Ident(name) => {
                let binding = (self.spans.name(&name.ident).text, self.copy(subject)?);
                self.bindings.push(binding);
                match &name.subpat {
                    Some((_, inner)) if !matches!(&**inner, Pat::Ident(n) if n.subpat.is_some()) => {
                        self.pattern(subject, inner)
                    }
                    Some((at, _)) => Err(self.error(at.span, "a pattern binds one name")),
                    None => Ok(self.anything(name.ident.span())),
                }
            }
            Pat::TupleStruct(some) if some.path.is_ident("Some") && some.elems.len() == 1 => {
                match self.pattern(subject, &some.elems[0])? {
                    Test { cover: ALL, .. } => {
                        self.null_test("is_some", SOME, some.path.span(), subject)
                    }
                    test if test.cover & NULL == 0 => Ok(test),
                    _ => self.refuse(some.span(), "a null is never in `Some`", "write `None`"),
                }
            }
            Pat::Lit(literal) => {
                let value = self.literal(&literal.lit, false)?;
                self.equals(subject, value, literal.span())
            }
            Pat::Path(path) => {
                let value = self.named_value(&path.path)?;
                self.equals(subject, value, path.span())
            }
            Pat::Range(range) => Ok(Test { condition: self.in_range(subject, range)?, cover: 0 }),
            Pat::Or(or) => {
                let (mut conditions, mut cover) = (Vec::new(), 0);
                for case in &or.cases {
                    let test = self.pattern(subject, case)?;
                    conditions.push(test.condition);
                    cover |= test.cover;
                }
                Ok(Test { condition: self.balanced("or", or.cases[0].span(), conditions), cover })
            }
            Pat::Guard(guarded) => {
                let test = self.pattern(subject, &guarded.pat)?;
                self.guarded(test, &guarded.guard)
            }
            other => {
                let hint = "match one value with literals, ranges, `None`, `Some(x)` or `_`";
                self.refuse(other.span(), "this pattern cannot be in a query", hint)
            }
        }
    }

    fn guarded(&mut self, test: Test, guard: &syn::Expr) -> Result<Test> {
        let (span, guard) = (super::span_of(guard), self.expr(guard)?);
        // A lone guard still goes through `&&` if it may not be a Bool, or may be null.
        let condition = match (&test.condition, &guard) {
            (Expr::Literal(..), Expr::Call(name, _)) if crate::definition::compares(&name.text) => {
                guard
            }
            _ => self.call("and", span, [test.condition, guard]),
        };
        Ok(Test { condition, cover: 0 })
    }

    fn anything(&mut self, span: Span) -> Test {
        Test { condition: Expr::Literal(Value::Bool(true), self.spans.add(span)), cover: ALL }
    }

    fn null_test(&mut self, name: &str, cover: Cover, span: Span, subject: &Expr) -> Result<Test> {
        let subject = self.copy(subject)?;
        Ok(Test { condition: self.call(name, span, [subject]), cover })
    }

    fn equals(&mut self, subject: &Expr, value: Expr, span: Span) -> Result<Test> {
        let cover = match value {
            Expr::Literal(Value::Bool(true), _) => TRUE,
            Expr::Literal(Value::Bool(false), _) => FALSE,
            _ => 0,
        };
        let operands = [self.copy(subject)?, value];
        Ok(Test { condition: self.call("eq", span, operands), cover })
    }
}

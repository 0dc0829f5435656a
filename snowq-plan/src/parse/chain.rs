//! Statements, chains and steps.

use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{ExprMethodCall, Stmt};

use super::{Parser, Result, bare, ident, span_of};
use crate::Diagnostic;
use crate::definition::{
    Binding, Chain, Expr, JOINS, Let, Name, Order, Output, Query, Reference, Rename, Step, StepKind,
};
use crate::diagnostic::suggest;

const STEPS: [&str; 18] = [
    "filter",
    "select",
    "derive",
    "drop",
    "rename",
    "group_by",
    "aggregate",
    "sort",
    "limit",
    "offset",
    "distinct",
    "concat",
    "join",
    "left_join",
    "full_join",
    "semi_join",
    "anti_join",
    "cross_join",
];

/// Steps of SQL, Polars and iterators, each with what to do here.
const HABITS: &[(&[&str], &str)] = &[
    (&["where", "where_", "having", "qualify"], "write `filter(condition)`"),
    (&["with_column", "with_columns", "mutate", "assign"], "write `derive(name = value)`"),
    (&["map", "project"], "write `select(a, name = value)`"),
    (&["agg", "summarize", "summarise"], "write `aggregate(name = sum(x))`"),
    (&["count", "len"], "write `aggregate(n = count())`"),
    (&["sum", "min", "max", "avg", "mean"], "aggregates go in a step: `aggregate(name = sum(x))`"),
    (&["collect"], "leave it out here, and call `.collect()` on the query that is returned"),
    (&["iter", "into_iter", "lazy", "clone"], "leave it out: steps apply to the table itself"),
    (&["sort_by", "sort_by_key", "sort_values", "order_by"], "write `sort(a, desc(b))`"),
    (&["head", "take", "top"], "write `limit(n)`"),
    (&["top_k", "nlargest"], "write `sort(desc(x)).limit(n)`"),
    (&["drop_nulls", "dropna"], "write `filter(x.is_some())`"),
    (&["value_counts"], "write `group_by(x).aggregate(n = count())`"),
    (&["pivot"], "write each column, as in `aggregate(a = sum(x).filter(key == \"a\"))`"),
    (&["skip"], "write `offset(n)`"),
    (&["unique", "dedup", "drop_duplicates"], "write `distinct()`"),
    (
        &["union", "union_all", "chain", "vstack"],
        "write `concat(other)`, which keeps repeated rows",
    ),
    (&["inner_join", "merge"], "write `join(other, a == b)`"),
    (&["outer_join"], "write `left_join` or `full_join`"),
    (&["right_join"], "swap the sides, and write `left_join`"),
];

impl Parser<'_> {
    pub(super) fn query(&mut self, statements: &[Stmt]) -> Result<Query> {
        const SHAPE: &str = "a query is any `let`s and then one chain, such as `table.filter(..)`";
        let Some((last, before)) = statements.split_last() else {
            return self.refuse(Span::call_site(), "the query is empty", SHAPE);
        };
        let lets = before.iter().map(|statement| match statement {
            Stmt::Local(local) => self.binding(local),
            Stmt::Expr(expr, _) => self.refuse(span_of(expr), "this result is not used", SHAPE),
            other => self.refuse(other.span(), "this statement cannot be in a query", SHAPE),
        });
        let lets = lets.collect::<Result<_>>()?;
        match last {
            Stmt::Expr(expr, _) => Ok(Query { lets, chain: self.chain(expr)? }),
            other => self.refuse(other.span(), "the query does not end with a chain", SHAPE),
        }
    }

    fn binding(&mut self, local: &syn::Local) -> Result<Let> {
        let (
            syn::Pat::Ident(syn::PatIdent { ident: name, subpat: None, .. }),
            Some(syn::LocalInit { expr, diverge: None, .. }),
        ) = (&local.pat, &local.init)
        else {
            let hint = "write `let name = value;`, with no type or pattern";
            return self.refuse(local.pat.span(), "this `let` is not supported", hint);
        };
        let name = self.spans.name(name);
        let (root, calls) = unchain(expr);
        let is_column = calls.first().is_some_and(|call| call.method == "col");
        let is_chain = !is_column
            && ident(root).is_some_and(|root| {
                self.tables.contains(&root.unraw().to_string())
                    || calls.iter().any(|call| STEPS.iter().any(|step| call.method == step))
            });
        let value = if is_chain {
            self.tables.push(name.text.clone());
            Binding::Chain(self.chain(expr)?)
        } else {
            self.tables.retain(|table| *table != name.text);
            Binding::Constant(self.expr(expr)?)
        };
        Ok(Let { name, value })
    }

    fn chain(&mut self, expr: &syn::Expr) -> Result<Chain> {
        let (root, calls) = unchain(expr);
        let Some(table) = ident(root) else {
            let hint = "start with a source or a `let`, as in `table.filter(..)`";
            return self.refuse(span_of(root), "expected the name of a table", hint);
        };
        let (table, mut steps) = (self.spans.name(table), Vec::new());
        let mut calls = calls.into_iter();
        while let Some(call) = calls.next() {
            let kind = match call.method.unraw().to_string().as_str() {
                "filter" => StepKind::Filter(self.predicate(call)?),
                "select" => StepKind::Select(self.each(call, Self::output)?),
                "derive" => StepKind::Derive(self.each(call, Self::output)?),
                "drop" => StepKind::Drop(self.each(call, Self::column)?),
                "rename" => StepKind::Rename(self.each(call, Self::rename)?),
                "aggregate" => {
                    StepKind::Aggregate { keys: vec![], outputs: self.each(call, Self::output)? }
                }
                "group_by" => self.group_by(call, calls.next())?,
                "sort" => StepKind::Sort(self.each(call, Self::order)?),
                "limit" => StepKind::Limit(self.only(call, Self::expr, "one number", "10")?),
                "offset" => StepKind::Offset(self.only(call, Self::expr, "one number", "10")?),
                "distinct" => self.distinct(call)?,
                "concat" => StepKind::Concat(self.only(call, Self::chain, "one table", "other")?),
                "cross_join" => {
                    StepKind::CrossJoin(self.only(call, Self::chain, "one table", "other")?)
                }
                _ => self.join(call)?,
            };
            steps.push(Step { kind, location: self.spans.add(call.method.span()) });
        }
        Ok(Chain { table, steps })
    }

    fn unknown_step(&mut self, call: &ExprMethodCall) -> Diagnostic {
        let name = call.method.unraw().to_string();
        let habit = HABITS.iter().find(|(names, _)| names.contains(&name.as_str()));
        let hint = habit.map_or_else(|| suggest(&name, "steps", STEPS), |habit| habit.1.to_owned());
        self.error(call.method.span(), format!("there is no step named `{name}`")).hint(hint)
    }

    fn group_by(
        &mut self,
        call: &ExprMethodCall,
        next: Option<&ExprMethodCall>,
    ) -> Result<StepKind> {
        let keys = self.each(call, Self::output)?;
        match next {
            _ if keys.is_empty() => {
                let hint = "leave it out to aggregate the whole table";
                self.refuse(call.method.span(), "`group_by` needs at least one key", hint)
            }
            Some(next) if next.method == "aggregate" => {
                Ok(StepKind::Aggregate { keys, outputs: self.each(next, Self::output)? })
            }
            Some(next) if !STEPS.iter().any(|step| next.method == step) => {
                Err(self.unknown_step(next))
            }
            _ => {
                let message = "`group_by` must be followed by `aggregate`";
                self.refuse(call.method.span(), message, "add `.aggregate(n = count())`")
            }
        }
    }

    fn each<T>(
        &mut self,
        call: &ExprMethodCall,
        read: fn(&mut Self, &syn::Expr) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.no_turbofish(call)?;
        call.args.iter().map(|argument| read(self, argument)).collect()
    }

    /// Reads the one argument of `call`, which is `what`, such as `example`.
    fn only<T>(
        &mut self,
        call: &ExprMethodCall,
        read: fn(&mut Self, &syn::Expr) -> Result<T>,
        what: &str,
        example: &str,
    ) -> Result<T> {
        self.no_turbofish(call)?;
        if call.args.len() != 1 {
            let step = &call.method;
            let hint = format!("write `{step}({example})`");
            return self.refuse(step.span(), &format!("`{step}` takes {what}"), &hint);
        }
        read(self, &call.args[0])
    }

    fn join(&mut self, call: &ExprMethodCall) -> Result<StepKind> {
        let step = call.method.unraw();
        let Some(&(_, kind)) = JOINS.iter().find(|(name, _)| step == name) else {
            return Err(self.unknown_step(call));
        };
        self.no_turbofish(call)?;
        if call.args.len() != 2 {
            let hint =
                format!("write `{step}(other, a == b && c == d)` or `{step}(other, using(a, c))`");
            return self.refuse(
                step.span(),
                &format!("`{step}` takes a table and one condition"),
                &hint,
            );
        }
        Ok(StepKind::Join {
            kind,
            other: self.chain(&call.args[0])?,
            on: self.expr(&call.args[1])?,
        })
    }

    fn distinct(&mut self, call: &ExprMethodCall) -> Result<StepKind> {
        self.no_turbofish(call)?;
        let Some(argument) = call.args.first() else { return Ok(StepKind::Distinct) };
        let hint = "choose the columns first: `select(a, b).distinct()`";
        self.refuse(span_of(argument), "`distinct` takes no arguments", hint)
    }

    fn order(&mut self, expr: &syn::Expr) -> Result<Order> {
        let (value, descending) = match self.expr(expr)? {
            Expr::Call(name, mut inner) if name.text == "desc" && inner.len() == 1 => {
                (inner.remove(0), true)
            }
            value => (value, false),
        };
        match value {
            Expr::Literal(crate::Value::String(_), location) => Err(text_for_column(location)),
            value => Ok(Order { value, descending }),
        }
    }

    fn predicate(&mut self, call: &ExprMethodCall) -> Result<Expr> {
        match <[Expr; 1]>::try_from(self.each(call, Self::expr)?) {
            Ok([predicate]) => Ok(predicate),
            Err(_) => {
                let message = "`filter` takes one condition";
                self.refuse(call.method.span(), message, "join several with `&&`")
            }
        }
    }

    fn output(&mut self, expr: &syn::Expr) -> Result<Output> {
        if let syn::Expr::Assign(assign) = bare(expr) {
            return Ok(Output {
                name: self.new_name(&assign.left)?,
                value: self.expr(&assign.right)?,
            });
        }
        match self.expr(expr)? {
            Expr::Reference(column) => {
                Ok(Output { name: column.name.clone(), value: Expr::Reference(column) })
            }
            Expr::Literal(crate::Value::String(_), location) => Err(text_for_column(location)),
            value => {
                let hint = match &value {
                    Expr::Call(function, _) if function.text == "eq" => "name it with one `=`",
                    _ => "write `name = ..` in front of it",
                };
                Err(Diagnostic::new(value.location(), "this column needs a name").hint(hint))
            }
        }
    }

    fn rename(&mut self, expr: &syn::Expr) -> Result<Rename> {
        let syn::Expr::Assign(assign) = bare(expr) else {
            return self.refuse(span_of(expr), "expected two names", "write `rename(new = old)`");
        };
        Ok(Rename { new: self.new_name(&assign.left)?, old: self.column(&assign.right)? })
    }

    fn new_name(&mut self, expr: &syn::Expr) -> Result<Name> {
        match self.column(expr)? {
            Reference { table: None, name } => Ok(name),
            Reference { table: Some(table), .. } => {
                Err(Diagnostic::new(table.location, "a new name cannot have a table in front"))
            }
        }
    }

    fn column(&mut self, expr: &syn::Expr) -> Result<Reference> {
        match self.expr(expr)? {
            Expr::Reference(column) => Ok(column),
            Expr::Literal(crate::Value::String(_), location) => Err(text_for_column(location)),
            other => Err(Diagnostic::new(other.location(), "expected the name of a column")),
        }
    }
}

fn text_for_column(location: crate::Location) -> Diagnostic {
    Diagnostic::new(location, "this is text, not the name of a column")
        .hint("leave out the quotes, or write `col(\"Any Name\")`")
}

/// Splits `root.a().b()` into its root and its calls, in order.
fn unchain(mut expr: &syn::Expr) -> (&syn::Expr, Vec<&ExprMethodCall>) {
    let mut calls = Vec::new();
    while let syn::Expr::MethodCall(call) = bare(expr) {
        calls.push(call);
        expr = &call.receiver;
    }
    calls.reverse();
    (expr, calls)
}

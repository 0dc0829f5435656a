//! Expressions as a query spells them.

use crate::definition::{SPANS, UserFunction};
use crate::explain::{list, name};
use crate::signature::UNNAMED;
use crate::{Expr, ExprKind, Schema, Value};

/// The symbol and precedence of an operator that stands between its arguments.
fn infix(name: &str) -> Option<(&'static str, u8)> {
    Some(match name {
        "or" => ("||", 1),
        "and" => ("&&", 2),
        "eq" => ("==", 3),
        "ne" => ("!=", 3),
        "lt" => ("<", 3),
        "le" => ("<=", 3),
        "gt" => (">", 3),
        "ge" => (">=", 3),
        "add" => ("+", 4),
        "sub" => ("-", 4),
        "mul" => ("*", 5),
        "div" => ("/", 5),
        "rem" => ("%", 5),
        _ => return None,
    })
}

const CAST: u8 = 6;
const PREFIX: u8 = 7;
const RECEIVER: u8 = 8;

impl Expr {
    /// The expression in the query language, given the schema of its input.
    pub fn show(&self, input: &Schema) -> String {
        self.show_within(input, 0)
    }

    /// In parentheses if it binds less tightly than `context`.
    fn show_within(&self, input: &Schema, context: u8) -> String {
        let (function, unit, arguments) = match &self.kind {
            ExprKind::Column(position) => return name(&input[*position].name),
            // The value of a scalar is not known until the query runs.
            ExprKind::Parameter(number, Value::Null) => return format!("${number}"),
            ExprKind::Literal(value) | ExprKind::Parameter(_, value) => {
                let text = value.to_string();
                let is_signed = context > PREFIX && text.starts_with('-');
                return if is_signed { format!("({text})") } else { text };
            }
            ExprKind::Host(host) => return host.name.clone(),
            ExprKind::Call(function, arguments) => (function.name, function.unit, arguments),
        };
        let argument = |at: usize, context| arguments[at].show_within(input, context);
        let from = |first: usize| list((first..arguments.len()).map(|at| argument(at, 0)));
        let (text, precedence) = match (function, infix(function)) {
            (_, Some((symbol, level))) => {
                // `&&` and `||` are associative, and comparisons do not chain.
                let (left, right) = (level + u8::from(level == 3), level + u8::from(level > 2));
                (format!("{} {symbol} {}", argument(0, left), argument(1, right)), level)
            }
            _ if let Some(host) = self.user_function() => {
                let Expr { ty: result, nullable, .. } = arguments[0];
                let ty = UserFunction { path: &host.name, result, nullable }.rust_result();
                (format!("{}({}) as {ty}", host.name, from(1)), CAST)
            }
            (UNNAMED, _) => (format!("{}.contains({})", argument(0, 0), from(1)), RECEIVER),
            ("neg", _) => (format!("-{}", argument(0, PREFIX)), PREFIX),
            ("not", _) => (format!("!{}", argument(0, PREFIX)), PREFIX),
            ("as_f64" | "as_i64", _) => {
                (format!("{} as {}", argument(0, CAST), &function[3..]), CAST)
            }
            ("if", _) => {
                let [test, then, otherwise] = [0, 1, 2].map(|at| argument(at, 0));
                (format!("if {test} {{ {then} }} else {{ {otherwise} }}"), 0)
            }
            ("date" | "timestamp", _) => (format!("{function}({})", from(0)), RECEIVER),
            ("format", _) => (format!("format!({})", from(0)), RECEIVER),
            ("parse" | "try_parse" | "try_parse_date", _) => {
                let method = unit.map_or("parse_date".to_owned(), |ty| format!("parse::<{ty}>"));
                let recovery = if function == "parse" { "" } else { ".ok()" };
                (format!("{}.{method}({}){recovery}", argument(0, RECEIVER), from(1)), RECEIVER)
            }
            _ if let Some((sign, span)) = function.split_once('_')
                && SPANS.contains(&span)
                && let Some((symbol, level)) = infix(sign) =>
            {
                (format!("{} {symbol} {span}({})", argument(0, level), argument(1, 0)), level)
            }
            _ => {
                let rest = (1..arguments.len()).map(|at| argument(at, 0));
                let rest = list(rest.chain(unit.map(|unit| format!("{unit:?}"))));
                (format!("{}.{function}({rest})", argument(0, RECEIVER)), RECEIVER)
            }
        };
        if precedence < context { format!("({text})") } else { text }
    }
}

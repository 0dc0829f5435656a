//! A query as it was written: plain data that nothing has checked yet.
//!
//! The parser makes it and [`check`](crate::check) turns it into a [`Plan`](crate::Plan). It has
//! no sugar: `match`, `matches!` and ranges are already comparisons and `if`s.

use crate::{JoinKind, Location, Options, Type, Value};

/// The most levels that an expression may have. Every later stage recurses over them.
pub const MAX_DEPTH: usize = 128;

/// The most operations in a query, with each use of a `let` or a binding written out.
pub const MAX_SIZE: usize = 50_000;

/// The most steps in a chain, counting those of the longest chain that leads into it.
pub const MAX_STEPS: usize = 128;

/// The most chains in a row that are each written as the other side of a step of the last.
pub const MAX_NESTED_CHAINS: usize = 32;

/// The most columns in a table.
pub const MAX_COLUMNS: usize = 1 << 16;

/// The most bytes in a pattern, a template or a format for dates.
pub const MAX_PATTERN: usize = 64 << 10;

/// The bytes of a name or a literal that count as one operation towards [`MAX_SIZE`].
pub(crate) const BYTES_PER_OPERATION: usize = 256;

/// The operations that the text of a literal counts as.
pub(crate) fn weight(value: &Value) -> usize {
    if let Value::String(text) = value { text.len() / BYTES_PER_OPERATION } else { 0 }
}

/// A whole query.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// Names for chains and constants. Each is in scope for what follows it.
    pub lets: Vec<Let>,
    /// The chain that gives the result.
    pub chain: Chain,
}

/// `let name = value;`
#[derive(Clone, Debug, PartialEq)]
pub struct Let {
    /// The new name.
    pub name: Name,
    /// What it stands for.
    pub value: Binding,
}

/// What a [`Let`] names.
#[derive(Clone, Debug, PartialEq)]
pub enum Binding {
    /// Rows.
    Chain(Chain),
    /// One value, computed from no column.
    Constant(Expr),
}

/// A table and the steps that are applied to it.
#[derive(Clone, Debug, PartialEq)]
pub struct Chain {
    /// A source, or a `let` that names a chain.
    pub table: Name,
    /// The steps, first to last.
    pub steps: Vec<Step>,
}

/// One step of a [`Chain`].
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// What it does.
    pub kind: StepKind,
    /// Where its name is.
    pub location: Location,
}

/// The forms of a [`Step`].
#[derive(Clone, Debug, PartialEq)]
pub enum StepKind {
    /// Keeps the rows for which the predicate is true.
    Filter(Expr),
    /// Gives these columns and no others.
    Select(Vec<Output>),
    /// Adds these columns, or replaces those of the same names.
    Derive(Vec<Output>),
    /// Removes these columns.
    Drop(Vec<Reference>),
    /// Gives columns new names, all at once.
    Rename(Vec<Rename>),
    /// Gives one row for each distinct key, or one in all if there are no keys.
    Aggregate {
        /// The arguments of `group_by`.
        keys: Vec<Output>,
        /// The arguments of `aggregate`.
        outputs: Vec<Output>,
    },
    /// Orders the rows. The first key decides first.
    Sort(Vec<Order>),
    /// Gives at most this many rows.
    Limit(Expr),
    /// Skips this many rows.
    Offset(Expr),
    /// Gives one of each set of equal rows.
    Distinct,
    /// Gives these rows, and then those of another chain.
    Concat(Chain),
    /// Matches these rows with those of another chain.
    Join {
        /// Which rows are given.
        kind: JoinKind,
        /// The right side.
        other: Chain,
        /// What must be true of a pair. A term of it may be a call of `using` on bare names.
        on: Expr,
    },
    /// Pairs each of these rows with each of another chain.
    CrossJoin(Chain),
    /// Passes the rows through an operator that the user has registered.
    Extension {
        /// The name that it is registered under.
        name: Name,
        /// Its settings.
        options: Options,
    },
}

/// Each join that takes a condition, with the name of its step.
pub const JOINS: [(&str, JoinKind); 5] = [
    ("join", JoinKind::Inner),
    ("left_join", JoinKind::Left),
    ("full_join", JoinKind::Full),
    ("semi_join", JoinKind::Semi),
    ("anti_join", JoinKind::Anti),
];

/// One key of a `sort`.
#[derive(Clone, Debug, PartialEq)]
pub struct Order {
    /// What is compared.
    pub value: Expr,
    /// Whether greater values come first.
    pub descending: bool,
}

/// `name = value`. A bare column is an output under its own name.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    /// The name of the new column.
    pub name: Name,
    /// Its value, in terms of the step's input.
    pub value: Expr,
}

/// `new = old`
#[derive(Clone, Debug, PartialEq)]
pub struct Rename {
    /// The name from now on.
    pub new: Name,
    /// The column that takes it.
    pub old: Reference,
}

/// Any text that names something, with no `r#` or `col(..)` around it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    /// The name.
    pub text: String,
    /// Where it is.
    pub location: Location,
}

/// A use of a column, a parameter or a constant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// The `t` of `t.c`.
    pub table: Option<Name>,
    /// The `c` of `t.c`, or the whole of a bare name.
    pub name: Name,
}

/// An expression.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// A column, a parameter or a constant.
    Reference(Reference),
    /// A value, and where it is.
    Literal(Value, Location),
    /// A function of arguments. The name is one in the [signature table](crate::signature), that of
    /// an aggregate, `date` or `timestamp`, or `filter` for an aggregate and its predicate.
    Call(Name, Vec<Expr>),
}

impl Expr {
    /// The token that stands for the expression: for a call, its name or its operator.
    pub fn location(&self) -> Location {
        match self {
            Expr::Reference(Reference { name, .. }) | Expr::Call(name, _) => name.location,
            Expr::Literal(_, location) => *location,
        }
    }

    /// The arguments, if this is a call of the function with this name.
    pub fn call_of(&self, function: &str) -> Option<&[Expr]> {
        match self {
            Expr::Call(name, arguments) if name.text == function => Some(arguments),
            _ => None,
        }
    }

    /// Calls `visit` on each use of a name, in order.
    pub fn each_reference<'a>(&'a self, visit: &mut impl FnMut(&'a Reference)) {
        match self {
            Expr::Reference(reference) => visit(reference),
            Expr::Literal(..) => {}
            Expr::Call(_, arguments) => arguments.iter().for_each(|a| a.each_reference(visit)),
        }
    }
}

/// A function of the user's. The name of its [`Expr::Call`] is spelt as in `pricing::fee as f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UserFunction<'a> {
    /// How the Rust around the query names it.
    pub path: &'a str,
    /// The type that it gives.
    pub result: Type,
    /// Whether it gives an `Option` of that.
    pub nullable: bool,
}

impl<'a> UserFunction<'a> {
    /// The function that a call with this name is of, if it is the user's.
    pub fn named(name: &'a str) -> Option<Self> {
        let (path, ty) = name.split_once(" as ")?;
        let optional = ty.strip_prefix("Option<").and_then(|ty| ty.strip_suffix('>'));
        let result = Type::of_rust(optional.unwrap_or(ty))?;
        Some(UserFunction { path, result, nullable: optional.is_some() })
    }

    /// The name of a call of it.
    pub fn name(self) -> String {
        format!("{} as {}", self.path, self.rust_result())
    }

    /// The type that follows `as`.
    pub fn rust_result(self) -> String {
        let ty = self.result.rust_name();
        if self.nullable { format!("Option<{ty}>") } else { ty.to_owned() }
    }
}

/// The functions that have syntax of their own, each with that syntax.
const OPERATORS: &[(&str, &str)] = &[
    ("add", "+"),
    ("sub", "-"),
    ("mul", "*"),
    ("div", "/"),
    ("rem", "%"),
    ("add_days", "+ days(..)"),
    ("sub_days", "- days(..)"),
    ("add_months", "+ months(..)"),
    ("sub_months", "- months(..)"),
    ("add_years", "+ years(..)"),
    ("sub_years", "- years(..)"),
    ("add_hours", "+ hours(..)"),
    ("sub_hours", "- hours(..)"),
    ("add_minutes", "+ minutes(..)"),
    ("sub_minutes", "- minutes(..)"),
    ("add_seconds", "+ seconds(..)"),
    ("sub_seconds", "- seconds(..)"),
    ("neg", "-"),
    ("eq", "=="),
    ("ne", "!="),
    ("lt", "<"),
    ("le", "<="),
    ("gt", ">"),
    ("ge", ">="),
    ("and", "&&"),
    ("or", "||"),
    ("not", "!"),
    ("as_f64", "as f64"),
    ("as_i64", "as i64"),
    ("if", "if"),
    ("format", "format!(..)"),
    ("try_parse", ".parse::<T>().ok()"),
    ("try_parse_date", ".parse_date(..).ok()"),
];

/// How a query spells `function`, if that is not by its name.
pub fn operator(function: &str) -> Option<&'static str> {
    OPERATORS.iter().find(|(name, _)| *name == function).map(|(_, symbol)| *symbol)
}

/// The spans of time. They have no type: `x + days(n)` is the function `add_days` of `x` and `n`.
pub const SPANS: [&str; 6] = ["days", "months", "years", "hours", "minutes", "seconds"];

/// Whether `function` is one of the six comparisons.
pub fn compares(function: &str) -> bool {
    matches!(function, "eq" | "ne" | "lt" | "le" | "gt" | "ge")
}

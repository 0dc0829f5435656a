//! Puts a query together by hand.
//!
//! ```
//! use snowq_plan::build::{col, count, scan, sum};
//! use snowq_plan::check::{Table, check};
//! use snowq_plan::{Field, Schema, Type};
//!
//! let pipeline = scan("trades")
//!     .filter(col("size").gt(100))
//!     .group_by(["symbol"])
//!     .aggregate([("n", count()), ("lots", sum(col("size") / 100))]);
//!
//! let columns = [Field::required("symbol", Type::String), Field::nullable("size", Type::Int64)];
//! let checked = check(&pipeline, &[Table::new("trades", Schema::new(columns))], &[])?;
//! assert_eq!(checked.plan.schema[2], Field::nullable("lots", Type::Double));
//! # Ok::<(), snowq_plan::Diagnostic>(())
//! ```
//!
//! Nothing here fails: the checker finds the mistakes. The [`Location`] of one is the number of its
//! step, counted from 1, or 0 for the scan. The other side of a join, and each `let`, count their own.

use std::ops;

use crate::definition::{
    self, Binding, Chain, Let, MAX_DEPTH, MAX_NESTED_CHAINS, Name, Query, Reference, Rename, Step,
    StepKind,
};
use crate::{JoinKind, Location, Options, Type, Value};

/// An expression. A Rust value converts to a literal, so `col("a") + 1` is `col("a") + lit(1)`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Expr {
    expr: definition::Expr,
    depth: usize,
}

/// The column with this name.
pub fn col(name: impl Into<String>) -> Expr {
    Expr { expr: definition::Expr::Reference(reference(name, Location::default())), depth: 1 }
}

/// `table.name`
pub fn col_of(table: impl Into<String>, column: impl Into<String>) -> Expr {
    let at = Location::default();
    let reference = Reference { table: Some(name(table, at)), name: name(column, at) };
    Expr { expr: definition::Expr::Reference(reference), depth: 1 }
}

/// The term of a join's condition that matches the columns with these names on both sides.
pub fn using(columns: impl IntoIterator<Item = impl Into<String>>) -> Expr {
    call("using", columns.into_iter().map(col))
}

/// One value. A null is `lit(Value::Null)`.
pub fn lit(value: impl Into<Value>) -> Expr {
    Expr { expr: definition::Expr::Literal(value.into(), Location::default()), depth: 1 }
}

/// Any function, by its name in a [`definition`].
pub fn call(function: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let mut arguments = Vec::from_iter(arguments);
    // The checker refuses this argument already, and more levels could overflow the stack.
    if let Some(at) = arguments.iter().position(|argument| argument.depth > 2 * MAX_DEPTH) {
        return arguments.swap_remove(at);
    }
    let depth = 1 + arguments.iter().map(|argument| argument.depth).max().unwrap_or(0);
    let arguments = arguments.into_iter().map(|argument| argument.expr).collect();
    Expr { expr: definition::Expr::Call(name(function, Location::default()), arguments), depth }
}

/// `if test { then } else { otherwise }`
pub fn if_else(test: Expr, then: impl Into<Expr>, otherwise: impl Into<Expr>) -> Expr {
    call("if", [test, then.into(), otherwise.into()])
}

/// `date(year, month, day)`
pub fn date(year: impl Into<Expr>, month: impl Into<Expr>, day: impl Into<Expr>) -> Expr {
    call("date", [year.into(), month.into(), day.into()])
}

/// `format!(template, values..)`. A hole takes its value by position, not by name.
pub fn format(template: &str, values: impl IntoIterator<Item = Expr>) -> Expr {
    call("format", [lit(template)].into_iter().chain(values))
}

/// The number of rows in a group.
pub fn count() -> Expr {
    call("count", [])
}

/// The number of values in a group that are not null.
pub fn count_of(value: Expr) -> Expr {
    call("count", [value])
}

macro_rules! aggregates {
    ($($name:ident)*) => {$(
        #[doc = concat!("The aggregate `", stringify!($name), "(value)`.")]
        pub fn $name(value: Expr) -> Expr {
            call(stringify!($name), [value])
        }
    )*};
}

aggregates!(count_distinct sum min max avg variance stddev median first last);

/// The aggregate `corr(x, y)`.
pub fn corr(x: Expr, y: Expr) -> Expr {
    call("corr", [x, y])
}

/// The aggregate `quantile(value, q)`.
pub fn quantile(value: Expr, q: impl Into<Expr>) -> Expr {
    call("quantile", [value, q.into()])
}

macro_rules! methods {
    ($($name:ident($($other:ident),*) $spelling:literal)*) => {$(
        #[doc = concat!("`", $spelling, "`")]
        pub fn $name(self $(, $other: impl Into<Expr>)*) -> Expr {
            call(stringify!($name), [self $(, $other.into())*])
        }
    )*};
}

impl Expr {
    methods! {
        eq(other) "self == other"
        ne(other) "self != other"
        lt(other) "self < other"
        le(other) "self <= other"
        gt(other) "self > other"
        ge(other) "self >= other"
        and(other) "self && other"
        or(other) "self || other"
        is_none() "self.is_none()"
        is_some() "self.is_some()"
        unwrap_or(other) "self.unwrap_or(other)"
        as_f64() "self as f64"
        as_i64() "self as i64"
        abs() "self.abs()"
        round() "self.round()"
        floor() "self.floor()"
        ceil() "self.ceil()"
        sqrt() "self.sqrt()"
        ln() "self.ln()"
        exp() "self.exp()"
        powi(exponent) "self.powi(exponent)"
        powf(exponent) "self.powf(exponent)"
        div_euclid(divisor) "self.div_euclid(divisor)"
        min(other) "self.min(other)"
        max(other) "self.max(other)"
        len() "self.len()"
        starts_with(prefix) "self.starts_with(prefix)"
        ends_with(suffix) "self.ends_with(suffix)"
        contains(needle) "self.contains(needle)"
        like(pattern) "self.like(pattern)"
        substring(start, length) "self.substring(start, length)"
        is_match(pattern) "self.is_match(pattern)"
        split_part(separator, index) "self.split_part(separator, index)"
        to_lowercase() "self.to_lowercase()"
        to_uppercase() "self.to_uppercase()"
        trim() "self.trim()"
        replace(from, to) "self.replace(from, to)"
        parse_date(format) "self.parse_date(format)"
        try_parse_date(format) "self.parse_date(format).ok()"
        date() "self.date()"
        year() "self.year()"
        month() "self.month()"
        day() "self.day()"
        weekday() "self.weekday()"
        hour() "self.hour()"
        minute() "self.minute()"
        second() "self.second()"
        as_second() "self.as_second()"
        trunc(unit) "self.trunc(unit)"
        add_days(count) "self + days(count)"
        sub_days(count) "self - days(count)"
        add_months(count) "self + months(count)"
        sub_months(count) "self - months(count)"
        add_years(count) "self + years(count)"
        sub_years(count) "self - years(count)"
        add_hours(count) "self + hours(count)"
        sub_hours(count) "self - hours(count)"
        add_minutes(count) "self + minutes(count)"
        sub_minutes(count) "self - minutes(count)"
        add_seconds(count) "self + seconds(count)"
        sub_seconds(count) "self - seconds(count)"
        filter(predicate) "aggregate.filter(predicate)"
    }

    /// `self.round(digits)`
    pub fn round_to(self, digits: impl Into<Expr>) -> Expr {
        call("round", [self, digits.into()])
    }

    /// `self.parse::<T>()`
    pub fn parse(self, ty: Type) -> Expr {
        call("parse", [self, lit(ty.rust_name())])
    }

    /// `self.parse::<T>().ok()`
    pub fn try_parse(self, ty: Type) -> Expr {
        call("try_parse", [self, lit(ty.rust_name())])
    }

    fn at(mut self, step: Location) -> definition::Expr {
        locate(&mut self.expr, step);
        self.expr
    }
}

fn locate(expr: &mut definition::Expr, step: Location) {
    match expr {
        definition::Expr::Reference(Reference { table, name }) => {
            table.iter_mut().chain([name]).for_each(|name| name.location = step);
        }
        definition::Expr::Literal(_, location) => *location = step,
        definition::Expr::Call(function, arguments) => {
            function.location = step;
            arguments.iter_mut().for_each(|argument| locate(argument, step));
        }
    }
}

impl<T: Into<Value>> From<T> for Expr {
    fn from(value: T) -> Expr {
        lit(value)
    }
}

macro_rules! operators {
    ($($operator:ident::$name:ident($($other:ident: $ty:ident)?))*) => {$(
        impl$(<$ty: Into<Expr>>)? ops::$operator$(<$ty>)? for Expr {
            type Output = Expr;

            fn $name(self $(, $other: $ty)?) -> Expr {
                call(stringify!($name), [self $(, $other.into())?])
            }
        }
    )*};
}

operators! {
    Add::add(other: T) Sub::sub(other: T) Mul::mul(other: T) Div::div(other: T) Rem::rem(other: T)
    Neg::neg() Not::not()
}

/// A column that a step gives: `"a"` for one of its input, or `("b", col("a") + 1)`.
#[derive(Clone, Debug)]
pub struct Output(String, Expr);

impl From<&str> for Output {
    fn from(column: &str) -> Output {
        Output(column.to_owned(), col(column))
    }
}

impl<N: Into<String>> From<(N, Expr)> for Output {
    fn from((name, value): (N, Expr)) -> Output {
        Output(name.into(), value)
    }
}

/// A key of a sort: a column's name or an expression, to ascend, or else [`desc`] of one.
#[derive(Clone, Debug)]
pub struct Order {
    value: Expr,
    descending: bool,
}

/// `key`, with greater values first.
pub fn desc(key: impl Into<Order>) -> Order {
    Order { descending: true, ..key.into() }
}

impl From<Expr> for Order {
    fn from(value: Expr) -> Order {
        Order { value, descending: false }
    }
}

impl From<&str> for Order {
    fn from(column: &str) -> Order {
        col(column).into()
    }
}

/// The `let`s of a query. Each is in scope for what is added after it.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Lets(Vec<Let>);

impl Lets {
    /// Names a pipeline, which [`scan`] then finds as it does a table.
    pub fn chain(self, called: impl Into<String>, pipeline: Pipeline) -> Lets {
        self.with(called, Binding::Chain(pipeline.query.chain))
    }

    /// Names a constant, which [`col`] then finds as it does a column.
    pub fn constant(self, called: impl Into<String>, value: impl Into<Expr>) -> Lets {
        self.with(called, Binding::Constant(value.into().expr))
    }

    /// The query that gives the rows of `pipeline`.
    pub fn finish(self, pipeline: Pipeline) -> Query {
        Query { lets: self.0, chain: pipeline.query.chain }
    }

    fn with(mut self, called: impl Into<String>, value: Binding) -> Lets {
        self.0.push(Let { name: name(called, Location(0)), value });
        self
    }
}

/// A table and some steps. It dereferences to its [`Query`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Pipeline {
    query: Query,
    /// The most pipelines in it that are each the other side of the last.
    nesting: usize,
}

/// A pipeline whose keys are chosen, and whose aggregates come next.
#[derive(Clone, Debug)]
#[must_use]
pub struct Grouped(Pipeline, Vec<definition::Output>);

/// The pipeline that gives the table with this name.
pub fn scan(table: impl Into<String>) -> Pipeline {
    let chain = Chain { table: name(table, Location(0)), steps: Vec::new() };
    Pipeline { query: Query { lets: Vec::new(), chain }, nesting: 0 }
}

macro_rules! joins {
    ($($(#[$doc:meta])* $name:ident $kind:ident)*) => {$(
        $(#[$doc])*
        pub fn $name(self, other: Pipeline, on: Expr) -> Pipeline {
            self.with(other, |other, at| StepKind::Join { kind: JoinKind::$kind, other, on: on.at(at) })
        }
    )*};
}

impl Pipeline {
    /// Keeps the rows for which `predicate` is true.
    pub fn filter(self, predicate: Expr) -> Pipeline {
        self.then(|at| StepKind::Filter(predicate.at(at)))
    }

    /// Gives these columns and no others.
    pub fn select(self, columns: impl IntoIterator<Item = impl Into<Output>>) -> Pipeline {
        self.then(|at| StepKind::Select(outputs(columns, at)))
    }

    /// Adds these columns, or replaces those of the same names.
    pub fn derive(self, columns: impl IntoIterator<Item = impl Into<Output>>) -> Pipeline {
        self.then(|at| StepKind::Derive(outputs(columns, at)))
    }

    /// Removes these columns.
    pub fn drop(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Pipeline {
        self.then(|at| StepKind::Drop(columns.into_iter().map(|c| reference(c, at)).collect()))
    }

    /// Renames columns. Each pair has the new name, then the old.
    pub fn rename<S: Into<String>>(self, pairs: impl IntoIterator<Item = (S, S)>) -> Pipeline {
        self.then(|at| {
            let rename = |(new, old)| Rename { new: name(new, at), old: reference(old, at) };
            StepKind::Rename(pairs.into_iter().map(rename).collect())
        })
    }

    /// Chooses the keys of a grouping.
    pub fn group_by(self, keys: impl IntoIterator<Item = impl Into<Output>>) -> Grouped {
        let keys = outputs(keys, self.next_step());
        Grouped(self, keys)
    }

    /// Gives one row, of aggregates over all the rows.
    pub fn aggregate(self, columns: impl IntoIterator<Item = impl Into<Output>>) -> Pipeline {
        Grouped(self, Vec::new()).aggregate(columns)
    }

    /// Orders the rows. The first key decides first.
    pub fn sort(self, keys: impl IntoIterator<Item = impl Into<Order>>) -> Pipeline {
        self.then(|at| {
            let order =
                |Order { value, descending }| definition::Order { value: value.at(at), descending };
            StepKind::Sort(keys.into_iter().map(Into::into).map(order).collect())
        })
    }

    /// Gives at most `count` rows.
    pub fn limit(self, count: impl Into<Expr>) -> Pipeline {
        self.then(|at| StepKind::Limit(count.into().at(at)))
    }

    /// Skips `count` rows.
    pub fn offset(self, count: impl Into<Expr>) -> Pipeline {
        self.then(|at| StepKind::Offset(count.into().at(at)))
    }

    /// Gives one of each set of equal rows.
    pub fn distinct(self) -> Pipeline {
        self.then(|_| StepKind::Distinct)
    }

    /// Gives these rows and then those of `other`, whose columns are matched by name.
    pub fn concat(self, other: Pipeline) -> Pipeline {
        self.with(other, |other, _| StepKind::Concat(other))
    }

    joins! {
        /// Gives each pair of a row here and one of `other` for which `on` is true.
        join Inner
        /// As [`join`](Self::join), and also each row here that matches nothing.
        left_join Left
        /// As [`join`](Self::join), and also each row of either side that matches nothing.
        full_join Full
        /// Keeps the rows that match some row of `other`.
        semi_join Semi
        /// Keeps the rows that match no row of `other`.
        anti_join Anti
    }

    /// Gives every pair of a row here and one of `other`.
    pub fn cross_join(self, other: Pipeline) -> Pipeline {
        self.with(other, |other, _| StepKind::CrossJoin(other))
    }

    /// Passes the rows through the operator that is registered as `extension`.
    pub fn extension(self, extension: impl Into<String>, options: Options) -> Pipeline {
        self.then(|at| StepKind::Extension { name: name(extension, at), options })
    }

    /// Adds a step that reads `other` too.
    fn with(mut self, other: Pipeline, kind: impl FnOnce(Chain, Location) -> StepKind) -> Pipeline {
        // The checker refuses that pipeline already, and more levels could overflow the stack.
        if other.nesting > MAX_NESTED_CHAINS {
            return other;
        }
        self.nesting = self.nesting.max(other.nesting + 1);
        self.then(|at| kind(other.query.chain, at))
    }

    fn next_step(&self) -> Location {
        Location(self.chain.steps.len() + 1)
    }

    fn then(mut self, kind: impl FnOnce(Location) -> StepKind) -> Pipeline {
        let location = self.next_step();
        self.query.chain.steps.push(Step { kind: kind(location), location });
        self
    }
}

impl Grouped {
    /// Gives one row for each distinct key: the keys, then these columns.
    pub fn aggregate(self, columns: impl IntoIterator<Item = impl Into<Output>>) -> Pipeline {
        let Grouped(pipeline, keys) = self;
        pipeline.then(|at| StepKind::Aggregate { keys, outputs: outputs(columns, at) })
    }
}

impl ops::Deref for Pipeline {
    type Target = Query;

    fn deref(&self) -> &Query {
        &self.query
    }
}

fn name(text: impl Into<String>, location: Location) -> Name {
    Name { text: text.into(), location }
}

fn reference(column: impl Into<String>, location: Location) -> Reference {
    Reference { table: None, name: name(column, location) }
}

fn outputs(
    all: impl IntoIterator<Item = impl Into<Output>>,
    at: Location,
) -> Vec<definition::Output> {
    let output =
        |Output(text, value)| definition::Output { name: name(text, at), value: value.at(at) };
    all.into_iter().map(Into::into).map(output).collect()
}

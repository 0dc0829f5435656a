//! Random queries that the checker accepts, as text.

use std::collections::BTreeMap;

use fastrand::Rng;
use snowq::plan::Type;

use super::expr::Exprs;
use super::table::pick;
use super::term::{Term, Width};

const AGGREGATES: [&str; 8] = ["count", "count_distinct", "sum", "sum", "sum", "avg", "min", "max"];
const QUANTILES: [&str; 2] = ["median", "quantile"];
/// These need rows that have an order.
const ENDS: [&str; 2] = ["first", "last"];
/// These are always rounded.
const MOMENTS: [&str; 3] = ["variance", "stddev", "corr"];

pub struct Generated {
    pub text: String,
    /// For each column that holds an inexact sum, how far the order of the sum can move it.
    pub slack: BTreeMap<String, f64>,
    /// Whether the engine may skip rows even with no rewrites, and so an error in them.
    pub may_skip: bool,
}

/// The text of a chain, with what is known of its rows.
#[derive(Clone)]
pub struct Chain {
    pub text: String,
    pub columns: Vec<Term>,
    /// The most rows that it can have.
    pub rows: usize,
    /// The `t` for which `t.c` names every column.
    pub table: Option<String>,
    pub is_ordered: bool,
}

impl Chain {
    pub fn of_table(name: &str, columns: Vec<Term>, rows: usize) -> Self {
        Chain { text: name.into(), columns, rows, table: Some(name.into()), is_ordered: true }
    }
}

pub struct Generator<'a> {
    pub rng: &'a mut Rng,
    /// The chain that steps are added to, and the number of chains that wait for it.
    pub chain: Chain,
    pub nesting: usize,
    /// The tables, and the chains that `let`s name.
    pub named: Vec<Chain>,
    /// The names that have stood for a side of a join.
    pub qualifiers: Vec<String>,
    pub lets: String,
    constants: Vec<Term>,
    pub may_fail: bool,
    pub may_skip: bool,
    pub has_loose_zeros: bool,
    /// Whether to keep to the steps of one table, which leaves more room for expressions.
    is_simple: bool,
    /// The names made so far.
    names: usize,
    slack: BTreeMap<String, f64>,
}

/// A query of these tables.
pub fn query(rng: &mut Rng, tables: &[Chain]) -> Generated {
    let (is_simple, steps) = (rng.u8(..4) == 0, rng.usize(1..=4));
    let mut this = Generator {
        chain: pick(rng, tables),
        may_fail: rng.u8(..if is_simple { 2 } else { 4 }) == 0,
        rng,
        nesting: 0,
        named: tables.to_vec(),
        qualifiers: Vec::new(),
        lets: String::new(),
        constants: Vec::new(),
        may_skip: false,
        has_loose_zeros: false,
        is_simple,
        names: 0,
        slack: BTreeMap::new(),
    };
    while this.rng.u8(..5) == 0 {
        let value = this.within(&[], |exprs| exprs.any(1));
        let (binding, constant) = this.fresh(value);
        this.lets += &format!("let {binding};\n");
        this.constants.push(constant);
    }
    while !is_simple && this.rng.u8(..6) == 0 {
        this.scalar();
    }
    for left in (0..steps).rev() {
        this.step(left == 0);
        if left > 0 && this.rng.u8(..6) == 0 {
            this.bind();
        }
    }
    Generated { text: this.lets + &this.chain.text, slack: this.slack, may_skip: this.may_skip }
}

impl Generator<'_> {
    pub fn within<T>(&mut self, columns: &[Term], make: impl FnOnce(&mut Exprs) -> T) -> T {
        let names = &[columns, &self.constants].concat();
        let (may_fail, has_loose_zeros) = (self.may_fail, self.has_loose_zeros);
        make(&mut Exprs { rng: self.rng, names, may_fail, has_loose_zeros })
    }

    pub fn with<T>(&mut self, make: impl FnOnce(&mut Exprs) -> T) -> T {
        self.within(&self.chain.columns.clone(), make)
    }

    pub fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// Names an ungrouped aggregate, whose column is then a constant.
    fn scalar(&mut self) {
        let (name, mut value) = (self.name("scalar"), None);
        let chain = self.nested(1, |this| value = Some(this.aggregate(false).0)).text;
        let (binding, column) = self.fresh(value.unwrap());
        self.lets += &format!("let {name} = {chain}.aggregate({binding});\n");
        // Twice, so that it is picked often.
        let scalar = Term { text: format!("{name}.{}", column.text), ..column };
        self.constants.extend([scalar.clone(), scalar]);
        (self.may_skip, self.has_loose_zeros) = (true, true);
    }

    fn depth(&mut self) -> u32 {
        pick(self.rng, &[0, 0, 1, 1, 1, 2, 2, 3])
    }

    /// `name = value` for a new name, and the term that the name then is.
    pub fn fresh(&mut self, value: Term) -> (String, Term) {
        let name = self.name("v");
        (format!("{name} = {}", value.text), Term { text: name, ..value })
    }

    fn computed(&mut self) -> (String, Term) {
        let depth = self.depth();
        let value = match self.rng.u8(..3) {
            0 => self.with(few_values),
            _ => self.with(|exprs| exprs.any(depth)),
        };
        self.fresh(value)
    }

    /// Up to `most` of the columns, and then up to `computed` new ones.
    fn outputs(&mut self, most: usize, computed: usize) -> (Vec<String>, Vec<Term>) {
        let mut kept = self.chain.columns.clone();
        self.rng.shuffle(&mut kept);
        kept.truncate(self.rng.usize(..=most));
        let computed = self.rng.usize(usize::from(kept.is_empty())..=computed);
        let named = |column: Term| match column.text.contains('.') {
            true => self.fresh(column),
            false => (column.text.clone(), column),
        };
        let kept = Vec::from_iter(kept.into_iter().map(named));
        kept.into_iter().chain((0..computed).map(|_| self.computed())).unzip()
    }

    pub fn step(&mut self, is_last: bool) {
        let may_nest = self.nesting < 2 && self.chain.columns.len() < 20;
        let step = match if self.is_simple { u8::MAX } else { self.rng.u8(..24) } {
            0..8 if may_nest && (self.nesting == 0 || self.rng.u8(..3) == 0) => self.join(),
            8 if may_nest => Some(self.concat()),
            9 => Some(self.sort(false)),
            20..24 if self.chain.columns.len() < 20 => Some(self.window_step()),
            10 | 11 => Some(self.limit()),
            12 => {
                (self.chain.is_ordered, self.has_loose_zeros) = (false, true);
                Some("distinct()".to_owned())
            }
            _ => None,
        };
        let step = step.unwrap_or_else(|| self.simple_step(is_last));
        if !["filter", "sort", "limit", "offset"].iter().any(|name| step.starts_with(name)) {
            self.chain.table = None;
        }
        self.chain.text += &format!("\n    .{step}");
    }

    fn simple_step(&mut self, is_last: bool) -> String {
        let at = self.rng.usize(..self.chain.columns.len());
        let old = self.chain.columns[at].text.clone();
        match self.rng.u8(..if is_last { 16 } else { 12 }) {
            0 if self.chain.columns.len() > 1 => {
                format!("drop({})", self.chain.columns.remove(at).text)
            }
            1 => {
                let (binding, column) = self.fresh(self.chain.columns[at].clone());
                self.chain.columns[at] = column;
                format!("rename({binding})")
            }
            2 | 3 if !old.contains('.') => {
                let ((binding, column), depth) = (self.computed(), self.depth());
                let value = self.with(|exprs| exprs.any(depth));
                let text = format!("derive({binding}, {old} = {})", value.text);
                self.chain.columns[at] = Term { text: old, ..value };
                self.chain.columns.push(column);
                text
            }
            4..9 if !is_last || self.rng.u8(..3) == 0 => {
                let depth = self.depth();
                format!("filter({})", self.with(|exprs| exprs.condition(depth)))
            }
            0..10 => {
                let (bindings, columns) = self.outputs(4, 3);
                self.chain.columns = columns;
                format!("select({})", bindings.join(", "))
            }
            _ => self.aggregate_step(is_last),
        }
    }

    fn aggregate_step(&mut self, is_last: bool) -> String {
        let (keys, mut columns) =
            if self.rng.u8(..4) == 0 { Default::default() } else { self.outputs(2, 1) };
        let mut outputs = Vec::new();
        for _ in 0..self.rng.usize(usize::from(keys.is_empty())..5) {
            // Rounding that differs must not reach a comparison, so it is for the result alone.
            let is_wrapped = self.rng.u8(..5) == 0;
            let (value, slack) = match is_wrapped {
                true => (self.wrapped_aggregate(&columns[..keys.len()]), 0.0),
                false => self.aggregate(is_last),
            };
            let (binding, column) = self.fresh(value);
            self.slack.insert(column.text.clone(), slack);
            outputs.push(binding);
            columns.push(column);
        }
        match keys.len() {
            0 => self.chain.rows = 1,
            1 => columns[0].repeats = Some(1),
            _ => {}
        }
        (self.chain.columns, self.has_loose_zeros) = (columns, true);
        self.chain.is_ordered = keys.is_empty();
        let group_by =
            if keys.is_empty() { String::new() } else { format!("group_by({}).", keys.join(", ")) };
        format!("{group_by}aggregate({})", outputs.join(", "))
    }

    fn wrapped_aggregate(&mut self, keys: &[Term]) -> Term {
        let mut names = vec![self.aggregate(false).0, self.aggregate(false).0];
        names.extend_from_slice(keys);
        Exprs { rng: self.rng, names: &names, may_fail: self.may_fail, has_loose_zeros: true }
            .any(2)
    }

    /// An aggregate, and how far the order of its sum can move it: not at all, unless `may_round`.
    pub fn aggregate(&mut self, may_round: bool) -> (Term, f64) {
        let (depth, rows, mut slack) = (self.depth().min(2), self.chain.rows.max(1), 0.0);
        let function = match self.rng.u8(..8) {
            0 => pick(self.rng, &QUANTILES),
            1 if self.chain.is_ordered => pick(self.rng, &ENDS),
            2 if may_round => pick(self.rng, &MOMENTS),
            _ => pick(self.rng, &AGGREGATES),
        };
        let mut value = self.with(|exprs| match function {
            "sum" | "avg" | "median" | "quantile" => exprs.number(depth),
            _ if MOMENTS.contains(&function) => moderate(exprs.number(depth), 1000),
            _ => exprs.any(depth),
        });
        if function == "count" && (value.ty == Type::Bool || self.rng.bool()) {
            value.text.clear();
        } else if function == "quantile" {
            value.text += pick(self.rng, &[", 0", ", 0.1", ", 1 / 3", ", 0.75", ", 0.99", ", 1.0"]);
        } else if MOMENTS.contains(&function) {
            slack = 1e-6;
            if function == "corr" {
                value.text += &format!(", {}", self.with(|e| moderate(e.number(depth), 1000)).text);
            }
        } else if (function, value.ty) == ("sum", Type::Int64) {
            value = self.with(|exprs| exprs.safe(value));
        } else if matches!(function, "sum" | "avg") && !value.width.sum(rows).fits_a_double() {
            if may_round && value.width.whole < 100 {
                // An addition is off by at most 2^-53 of the total so far, in either engine.
                let largest = 2f64.powi(value.width.whole as i32);
                slack = largest * rows as f64 * f64::EPSILON * 2.0;
                slack *= if function == "sum" { rows as f64 } else { 1.0 };
            } else {
                value = eighths(&value, 1_000_000);
            }
        }
        let (ty, width) = match function {
            "count" | "count_distinct" => (Type::Int64, Width { whole: 1, fraction: 0 }.sum(rows)),
            "sum" => (value.ty, value.width.sum(rows)),
            "avg" | "median" | "quantile" => {
                (Type::Double, Width { whole: value.width.whole, ..Width::ANY })
            }
            _ if MOMENTS.contains(&function) => (Type::Double, Width::ANY),
            _ => (value.ty, value.width),
        };
        let mut text = format!("{function}({})", value.text);
        if self.rng.u8(..4) == 0 {
            text += &format!(".filter({})", self.with(|exprs| exprs.condition(depth)));
        }
        (Term::new(text, ty, width), slack)
    }
}

/// The Double `value` cut to eighths, or null if it is as far as `limit` from zero.
fn eighths(value: &Term, limit: u32) -> Term {
    let arms = format!("x if x > -{limit} && x < {limit} => ((x * 8.0) as i64) / 8, _ => None");
    let width = Width { whole: limit.ilog2() + 1, fraction: 3 };
    Term::new(format!("match {} {{ {arms} }}", value.text), Type::Double, width)
}

/// A number of the type of `value` that is nearer than `limit` to zero.
fn moderate(value: Term, limit: u32) -> Term {
    match value.ty {
        Type::Int64 => Term { text: format!("({} % {limit})", value.text), ..value },
        _ => eighths(&value, limit),
    }
}

/// A value whose range or labels the engine can tell from its form, as in many a group's key.
fn few_values(exprs: &mut Exprs) -> Term {
    let [n, day] = [Type::Int64, Type::Date].map(|ty| exprs.of(ty, 0).text);
    let [a, b] = [(); 2].map(|()| exprs.condition(0));
    let last = pick(exprs.rng, &["None", r#""low""#, r#""""#]);
    let (ty, text) = match exprs.rng.u8(..6) {
        0 | 1 => (Type::Int64, format!("({n} % {})", pick(exprs.rng, &[7, -3, 100]))),
        2 => (Type::Int64, format!("({n} % 5 * -3 + {day}.month())")),
        3 => (Type::Int64, format!("{day}.{}()", pick(exprs.rng, &["year", "day", "weekday"]))),
        _ => {
            let text =
                format!(r#"(if {a} {{ "low" }} else if {b} {{ "high" }} else {{ {last} }})"#);
            (Type::String, text)
        }
    };
    Term::new(text, ty, Width { whole: 14, fraction: 0 })
}

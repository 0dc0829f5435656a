//! Random queries that the checker accepts, as text.

use std::collections::BTreeMap;

use fastrand::Rng;
use snowq::plan::Type;

use super::expr::Exprs;
use super::table::pick;
use super::term::{Term, Width};
use crate::data::TABLE;

pub struct Generated {
    pub text: String,
    /// For each column that holds an inexact sum, how far the order of the sum can move it.
    pub slack: BTreeMap<String, f64>,
}

struct Chain<'a> {
    rng: &'a mut Rng,
    columns: Vec<Term>,
    constants: Vec<Term>,
    /// The most rows that any step can see.
    rows: usize,
    may_fail: bool,
    is_aggregated: bool,
    /// The names made so far.
    names: usize,
    slack: BTreeMap<String, f64>,
}

/// A query of a table with these columns and this many rows.
pub fn query(rng: &mut Rng, columns: &[Term], rows: usize) -> Generated {
    let (may_fail, steps) = (rng.bool(), rng.usize(1..=4));
    let mut chain = Chain {
        rng,
        columns: Vec::new(),
        constants: Vec::new(),
        rows: rows.max(1),
        may_fail,
        is_aggregated: false,
        names: 0,
        slack: BTreeMap::new(),
    };
    let mut lets = String::new();
    while chain.rng.u8(..4) == 0 {
        let value = chain.with(|exprs| exprs.any(1));
        let (binding, constant) = chain.fresh(value);
        lets += &format!("let {binding};\n");
        chain.constants.push(constant);
    }
    chain.columns = columns.to_vec();
    let mut text = TABLE.to_owned();
    for left in (0..steps).rev() {
        text += &format!("\n    .{}", chain.step(left == 0));
        if chain.rng.u8(..10) == 0 {
            lets += &format!("let chain{left} = {text};\n");
            text = format!("chain{left}");
        }
    }
    Generated { text: lets + &text, slack: chain.slack }
}

impl Chain<'_> {
    fn with<T>(&mut self, make: impl FnOnce(&mut Exprs) -> T) -> T {
        let names = &[self.columns.as_slice(), &self.constants].concat();
        let (may_fail, has_loose_zeros) = (self.may_fail, self.is_aggregated);
        make(&mut Exprs { rng: self.rng, names, may_fail, has_loose_zeros })
    }

    fn depth(&mut self) -> u32 {
        pick(self.rng, &[0, 0, 1, 1, 1, 2, 2, 3])
    }

    /// `name = value` for a new name, and the term that the name then is.
    fn fresh(&mut self, value: Term) -> (String, Term) {
        self.names += 1;
        let name = format!("v{}", self.names);
        (format!("{name} = {}", value.text), Term { text: name, ..value })
    }

    fn computed(&mut self) -> (String, Term) {
        let depth = self.depth();
        let value = self.with(|exprs| exprs.any(depth));
        self.fresh(value)
    }

    /// Up to `most` of the columns, and then up to `computed` new ones.
    fn outputs(&mut self, most: usize, computed: usize) -> (Vec<String>, Vec<Term>) {
        let mut kept = self.columns.clone();
        self.rng.shuffle(&mut kept);
        kept.truncate(self.rng.usize(..=most));
        let computed = self.rng.usize(usize::from(kept.is_empty())..=computed);
        let kept = kept.into_iter().map(|column| (column.text.clone(), column));
        kept.chain((0..computed).map(|_| self.computed())).unzip()
    }

    fn step(&mut self, is_last: bool) -> String {
        let at = self.rng.usize(..self.columns.len());
        let old = self.columns[at].text.clone();
        match self.rng.u8(..if is_last { 16 } else { 12 }) {
            0 if self.columns.len() > 1 => format!("drop({})", self.columns.remove(at).text),
            1 => {
                let (binding, column) = self.fresh(self.columns[at].clone());
                self.columns[at] = column;
                format!("rename({binding})")
            }
            2 | 3 => {
                let ((binding, column), depth) = (self.computed(), self.depth());
                let value = self.with(|exprs| exprs.any(depth));
                let text = format!("derive({binding}, {old} = {})", value.text);
                self.columns[at] = Term { text: old, ..value };
                self.columns.push(column);
                text
            }
            4..9 if !is_last || self.rng.u8(..3) == 0 => {
                let depth = self.depth();
                format!("filter({})", self.with(|exprs| exprs.condition(depth)))
            }
            0..10 => {
                let (bindings, columns) = self.outputs(4, 3);
                self.columns = columns;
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
        (self.columns, self.is_aggregated) = (columns, true);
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
    fn aggregate(&mut self, may_round: bool) -> (Term, f64) {
        let (depth, rows, mut slack) = (self.depth().min(2), self.rows, 0.0);
        let function = pick(self.rng, &["count", "sum", "sum", "sum", "avg", "min", "max"]);
        let mut value = self.with(|exprs| match function {
            "sum" | "avg" => exprs.number(depth),
            _ => exprs.any(depth),
        });
        if function == "count" && (value.ty == Type::Bool || self.rng.bool()) {
            value.text.clear();
        } else if (function, value.ty) == ("sum", Type::Int64) {
            value = self.with(|exprs| exprs.safe(value));
        } else if matches!(function, "sum" | "avg") && !value.width.sum(rows).fits_a_double() {
            if may_round && value.width.whole < 100 {
                // An addition is off by at most 2^-53 of the total so far, in either engine.
                let largest = 2f64.powi(value.width.whole as i32);
                slack = largest * rows as f64 * f64::EPSILON * 2.0;
                slack *= if function == "sum" { rows as f64 } else { 1.0 };
            } else {
                let eighths = "x if x > -1e6 && x < 1e6 => ((x * 8.0) as i64) / 8, _ => None";
                let text = format!("match {} {{ {eighths} }}", value.text);
                value = Term::new(text, Type::Double, Width { whole: 20, fraction: 3 });
            }
        }
        let (ty, width) = match function {
            "count" => (Type::Int64, Width { whole: 1, fraction: 0 }.sum(rows)),
            "sum" => (value.ty, value.width.sum(rows)),
            "avg" => (Type::Double, Width { whole: value.width.whole, ..Width::ANY }),
            _ => (value.ty, value.width),
        };
        let mut text = format!("{function}({})", value.text);
        if self.rng.u8(..4) == 0 {
            text += &format!(".filter({})", self.with(|exprs| exprs.condition(depth)));
        }
        (Term::new(text, ty, width), slack)
    }
}

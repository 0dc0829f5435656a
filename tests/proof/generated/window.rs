//! Random steps with window functions.

use snowq::plan::Type;

use super::query::Generator;
use super::table::pick;
use super::term::{Term, Width};

/// The row engine goes through every frame, so only a chain of fewer rows gets wide ones.
const FEW_ROWS: usize = 200;

impl Generator<'_> {
    pub fn window_step(&mut self) -> String {
        // A window computes rows that no frame or result holds, which the row engine need not.
        let may_fail = std::mem::replace(&mut self.may_fail, false);
        let step = if self.chain.is_ordered && self.rng.u8(..3) == 0 {
            let (rank, test) = (self.rank().text, pick(self.rng, &["<=", "<=", "<", "==", ">"]));
            format!("filter({rank} {test} {})", pick(self.rng, &[0, 1, 1, 2, 3, 30, 1000]))
        } else {
            let mut bindings = Vec::new();
            let mut columns = self.chain.columns.clone();
            for _ in 0..self.rng.u8(1..=3) {
                let value = self.window();
                let (binding, column) = self.fresh(Term { repeats: None, ..value });
                bindings.push(binding);
                columns.push(column);
            }
            self.chain.columns = columns;
            format!("derive({})", bindings.join(", "))
        };
        (self.may_fail, self.may_skip, self.has_loose_zeros) = (may_fail, true, true);
        step
    }

    fn window(&mut self) -> Term {
        let (mut term, clauses) = match self.rng.u8(..if self.chain.is_ordered { 8 } else { 1 }) {
            0 | 1 => (self.aggregate(false).0, format!(".over({})", self.key_list(0, false))),
            2 => return self.rank(),
            3 => {
                let (value, name) =
                    (self.with(|exprs| exprs.any(1)), pick(self.rng, &["lag", "lead"]));
                let rows = pick(self.rng, &["", "", ", 0", ", 2", ", -3", ", 5000"]);
                (Term { text: format!("{name}({}{rows})", value.text), ..value }, self.clauses(0))
            }
            _ => {
                let narrow = ["-2..=0", "-1..=1", "0..3", "-5..-2", "2..=4", "0..=0"];
                let wide = ["..=0", "..0", "0..", "..", "..=2", "-1..", "-40..=9", "3.."];
                let is_wide = self.chain.rows < FEW_ROWS && self.rng.bool();
                let frame = pick(self.rng, if is_wide { &wide[..] } else { &narrow });
                (self.aggregate(false).0, format!("{}.rows({frame})", self.clauses(0)))
            }
        };
        term.text += &clauses;
        term
    }

    fn rank(&mut self) -> Term {
        let name = pick(self.rng, &["row_number", "rank", "dense_rank"]);
        let text = format!("{name}(){}", self.clauses(usize::from(name != "row_number")));
        Term::new(text, Type::Int64, Width { whole: 1, fraction: 0 }.sum(self.chain.rows.max(1)))
    }

    /// A partition, and an order of at least `least` keys.
    fn clauses(&mut self, least: usize) -> String {
        let (over, order) = (self.key_list(0, false), self.key_list(least, true));
        let order = if order.is_empty() { order } else { format!(".order_by({order})") };
        format!(".over({over}){order}")
    }

    fn key_list(&mut self, least: usize, may_descend: bool) -> String {
        let count = pick(self.rng, &[least, 1, 1, 2]);
        let key = |_| match pick(self.rng, &self.chain.columns).text {
            key if may_descend && self.rng.bool() => format!("desc({key})"),
            key => key,
        };
        Vec::from_iter((0..count).map(key)).join(", ")
    }
}

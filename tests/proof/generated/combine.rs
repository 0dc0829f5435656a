//! The random steps that order rows, or that bring in another chain.

use snowq::plan::Type;

use super::query::{Chain, Generator};
use super::table::{TYPES, pick};
use super::term::Term;

const JOINS: [&str; 7] =
    ["join", "join", "left_join", "left_join", "full_join", "semi_join", "anti_join"];

/// The name of a column, without its table.
pub fn bare(column: &Term) -> &str {
    column.text.rsplit('.').next().unwrap_or_default()
}

impl Chain {
    /// Gives the columns the names that they have in a result.
    fn settle(&mut self) {
        let mut seen = Vec::new();
        for column in &mut self.columns {
            let name = bare(column).to_owned();
            column.text =
                if seen.contains(&name) { column.text.replace('.', "_") } else { name.clone() };
            seen.push(name);
        }
    }

    fn count(&self, name: &str) -> usize {
        self.columns.iter().filter(|column| bare(column) == name).count()
    }

    /// The most rows that have any one value of `column`.
    fn repeats(&self, column: &Term) -> usize {
        column.repeats.unwrap_or(self.rows)
    }
}

impl Generator<'_> {
    /// Names the chain so far with a `let`, and goes on from that name.
    pub fn bind(&mut self) {
        let name = self.name("chain");
        self.lets += &format!("let {name} = {};\n", self.chain.text);
        self.chain.settle();
        (self.chain.text, self.chain.table) = (name.clone(), Some(name));
        self.named.push(self.chain.clone());
    }

    /// Makes another chain of up to `most` steps, which `finish` may add to.
    pub fn nested(&mut self, most: usize, finish: impl FnOnce(&mut Self)) -> Chain {
        let start = pick(self.rng, &self.named);
        let outer = std::mem::replace(&mut self.chain, start);
        self.nesting += 1;
        for _ in 0..self.rng.usize(..=most) {
            self.step(false);
        }
        finish(self);
        self.nesting -= 1;
        std::mem::replace(&mut self.chain, outer)
    }

    /// A sort by a few keys and, if it `is_total`, then by every column.
    pub fn sort(&mut self, is_total: bool) -> String {
        let mut keys = Vec::new();
        for _ in 0..self.rng.usize(1..=3) {
            let (column, computed) = (pick(self.rng, &self.chain.columns), self.with(|e| e.any(1)));
            // A literal is no key.
            let computed = format!("(if true {{ {} }} else {{ None }})", computed.text);
            keys.push(if self.rng.u8(..5) == 0 { computed } else { column.text });
        }
        if is_total {
            keys.extend(self.chain.columns.iter().map(|column| column.text.clone()));
            self.chain.is_ordered = true;
        }
        let keys = keys.iter().map(|key| pick(self.rng, &[format!("desc({key})"), key.clone()]));
        format!("sort({})", Vec::from_iter(keys).join(", "))
    }

    pub fn limit(&mut self) -> String {
        let is_total = !self.chain.is_ordered;
        let sort = if is_total || self.rng.bool() { self.sort(is_total) + "." } else { "".into() };
        let rows = self.chain.rows;
        let [a, b] = [(); 2].map(|()| pick(self.rng, &[0, 1, 1, 2, 3, 10, 100, rows / 2, rows]));
        sort + &match self.rng.u8(..6) {
            0 => format!("offset({a})"),
            1 => format!("offset({a}).limit({b})"),
            2 => format!("limit({}).offset({b})", a + b),
            _ => format!("limit({a})"),
        }
    }

    pub fn concat(&mut self) -> String {
        self.chain.settle();
        let mut columns = self.chain.columns.clone();
        let other = self.nested(1, |this| {
            let mut outputs = Vec::new();
            for column in &mut columns {
                let is_double = column.ty == Type::Double;
                let ty = if is_double { pick(this.rng, &TYPES[..2]) } else { column.ty };
                let value = this.with(|exprs| exprs.of(ty, 0));
                outputs.push(format!("{} = {}", column.text, value.text));
                (column.width, column.repeats) = (column.width.max(value.width), None);
            }
            this.rng.shuffle(&mut outputs);
            this.chain.text += &format!(".select({})", outputs.join(", "));
        });
        self.chain.columns = columns;
        self.chain.rows += other.rows;
        self.chain.is_ordered &= other.is_ordered;
        // A limit here decides whether an error in the second chain is reached.
        let limit = if self.rng.u8(..3) == 0 { format!(".{}", self.limit()) } else { "".into() };
        format!("concat({}){limit}", other.text)
    }

    /// A join, unless the one drawn could give too many rows for the row engine.
    pub fn join(&mut self) -> Option<String> {
        // A table's name serves as a qualifier once, so that no two clashes get one name.
        let mut right = self.nested(2, |this| {
            if this.chain.table.as_ref().is_none_or(|table| this.qualifiers.contains(table)) {
                this.bind();
            }
        });
        self.qualifiers.extend(right.table.clone());
        let clashes = |column: &Term| !column.text.contains('.') && right.count(&column.text) > 0;
        if self.chain.table == right.table
            || self.chain.table.is_none() && self.chain.columns.iter().any(clashes)
        {
            self.bind();
        }
        let mut left = self.chain.clone();
        self.qualifiers.extend(left.table.clone());
        self.qualify(&mut left, &right);
        self.qualify(&mut right, &left);

        let most = 4000 + 2 * (left.rows + right.rows);
        let is_cross = left.rows * right.rows <= most && self.rng.u8(..10) == 0;
        let keys = if is_cross { Vec::new() } else { self.keys(&left, &right, most)? };
        let kind = if is_cross { "cross_join" } else { pick(self.rng, &JOINS) };
        // The most rows that a row of the right, and one of the left, can match.
        let matches = [(&left, 0), (&right, 1)].map(|(side, at)| {
            keys.iter().map(|key| side.repeats(&side.columns[key[at]])).min().unwrap_or(side.rows)
        });
        let pairs = (left.rows * matches[1]).min(right.rows * matches[0]);
        let (mut terms, mut merged) = (Vec::new(), Vec::new());
        for &[ours, theirs] in &keys {
            let (a, b) = (&mut left.columns[ours].clone(), &right.columns[theirs]);
            if bare(a) == bare(b) && left.count(bare(a)) == 1 && self.rng.bool() {
                terms.push(format!("using({})", bare(a)));
                (a.text, a.width, a.repeats) = (bare(b).to_owned(), a.width.max(b.width), None);
                merged.push((ours, theirs, a.clone()));
            } else {
                let [a, b] = self.computed_keys([a, b], left.rows * right.rows <= most);
                terms.push(pick(self.rng, &[format!("{a} == {b}"), format!("{b} == {a}")]));
            }
        }
        while !is_cross && self.rng.u8(..5) < 2 {
            terms.push(self.across(&left.columns, &right.columns));
        }
        self.rng.shuffle(&mut terms);
        let on = if is_cross { String::new() } else { format!(", {}", terms.join(" && ")) };
        let mut text = format!("{kind}({}{on})", right.text);

        if !matches!(kind, "semi_join" | "anti_join") {
            if self.rng.u8(..3) == 0 {
                text += &format!(".filter({})", self.across(&left.columns, &right.columns));
            }
            for (side, times) in [(&mut left, matches[1]), (&mut right, matches[0])] {
                for column in &mut side.columns {
                    column.repeats = column.repeats.map(|repeats| repeats * times.max(1));
                }
            }
            merged.sort_by_key(|(_, theirs, _)| *theirs);
            for (ours, theirs, key) in merged.into_iter().rev() {
                left.columns[ours] = key;
                right.columns.remove(theirs);
            }
            left.columns.extend(right.columns);
            left.rows = if kind == "join" { pairs } else { pairs + left.rows + right.rows };
        }
        self.chain = Chain { is_ordered: false, ..left };
        (self.may_skip, self.has_loose_zeros) = (true, true);
        Some(text)
    }

    /// Writes `t.c` for each column of `side` whose name `other` has too, and for some more.
    fn qualify(&mut self, side: &mut Chain, other: &Chain) {
        let Some(table) = &side.table else { return };
        for column in &mut side.columns {
            if !column.text.contains('.') && (other.count(&column.text) > 0 || self.rng.bool()) {
                column.text = format!("{table}.{}", column.text);
            }
        }
    }

    /// The positions of some pairs of columns, on which at most `most` pairs of rows are equal.
    fn keys(&mut self, left: &Chain, right: &Chain, most: usize) -> Option<Vec<[usize; 2]>> {
        let (mut keys, wanted) = (Vec::<[usize; 2]>::new(), pick(self.rng, &[1, 1, 1, 1, 2, 2, 3]));
        for _ in 0..60 {
            let key = [left, right].map(|side| self.rng.usize(..side.columns.len()));
            let (a, b) = (&left.columns[key[0]], &right.columns[key[1]]);
            let pairs = (left.rows * right.repeats(b)).min(right.rows * left.repeats(a));
            // Columns of one name are likely to have values in common.
            let suits = a.ty == b.ty && (bare(a) == bare(b) || self.rng.u8(..3) == 0);
            let is_new = keys.iter().all(|old| old[0] != key[0] && old[1] != key[1]);
            if suits && is_new && keys.len() < wanted && (pairs <= most || !keys.is_empty()) {
                keys.push(key);
            }
        }
        (!keys.is_empty()).then_some(keys)
    }

    /// Two keys, or one function of each under which no more of their values are equal.
    fn computed_keys(&mut self, keys: [&Term; 2], is_small: bool) -> [String; 2] {
        let form = self.rng.u8(..8);
        keys.map(|Term { text, ty, .. }| match (ty, form) {
            (Type::Int64, 0) if self.may_fail && is_small => format!("({text} + 1)"),
            (Type::Double, 0) => format!("(-{text})"),
            (_, 1) => format!("(if {text}.is_some() {{ {text} }} else {{ None }})"),
            _ => text.clone(),
        })
    }

    /// A condition on one side or on both. It is never an equality across them.
    fn across(&mut self, left: &[Term], right: &[Term]) -> String {
        let of = |columns: &[Term]| {
            let depth = self.rng.u32(..2);
            self.within(columns, |exprs| exprs.condition(depth))
        };
        let [a, b, c, d, both] = [left, right, left, right, &[left, right].concat()].map(of);
        let forms = [
            format!("({a} || {b})"),
            format!("({a} && {b} || {c} && {d})"),
            format!("({a} && {b} || {a} && {d})"),
            format!("(!{both})"),
            a,
            b,
        ];
        pick(self.rng, &forms)
    }
}

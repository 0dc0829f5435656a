//! Random calls of the functions of text and time.

use snowq::plan::{Type, Value};

use super::expr::Exprs;
use super::table::pick;
use super::term::{Term, Width};

const UNITS: [&str; 8] = ["year", "quarter", "month", "week", "day", "hour", "minute", "second"];

impl Exprs<'_> {
    /// A call that gives `ty`, which is not Double.
    pub fn function(&mut self, ty: Type, depth: u32) -> Term {
        let text = match (ty, self.rng.u8(..5)) {
            (Type::Bool, 0) => format!("({} <= {})", self.time(depth), self.time(depth)),
            (Type::Bool, _) => self.text_test(depth),
            (Type::String, _) => {
                let text = self.of(ty, depth).text;
                format!("{text}.substring({}, {})", self.count(depth), self.count(depth))
            }
            (Type::Int64, 0) => format!("{}.len()", self.of(Type::String, depth).text),
            (Type::Int64, 1) => {
                let [a, b] = [(); 2].map(|()| self.of(Type::Date, depth).text);
                format!("({a} - {b})")
            }
            (Type::Int64, _) => {
                let part = pick(self.rng, &["year", "month", "day", "weekday", "hour", "minute"]);
                format!("{}.{part}()", self.time(depth))
            }
            (Type::Date, 0) => format!("{}.date()", self.time(depth)),
            (_, 0) => format!("timestamp({})", self.time(depth)),
            (Type::Date, 1) => {
                let [a, b] = [(); 2].map(|()| self.time(depth));
                let day = if self.may_fail { 30 } else { 28 };
                format!("date({a}.year(), {b}.month(), {day})")
            }
            (_, 1) => format!("{}.unwrap_or({})", self.of(ty, depth).text, self.time(depth)),
            (_, 2) => format!("{}.trunc({:?})", self.of(ty, depth).text, pick(self.rng, &UNITS)),
            _ => {
                let sign = pick(self.rng, &["+", "-"]);
                let span = pick(self.rng, &["days", "months", "years"]);
                format!("({} {sign} {span}({}))", self.of(ty, depth).text, self.count(depth))
            }
        };
        Term::new(text, ty, Width { whole: 24, fraction: 0 })
    }

    fn time(&mut self, depth: u32) -> String {
        let ty = pick(self.rng, &[Type::Date, Type::Timestamp]);
        self.of(ty, depth).text
    }

    /// An Int64 that is small, unless the query may fail.
    fn count(&mut self, depth: u32) -> String {
        match self.rng.u8(..3) {
            0 if self.may_fail => self.of(Type::Int64, depth).text,
            0 | 1 => format!("({} % 14)", self.of(Type::Int64, depth).text),
            _ => self.rng.i8(-4..8).to_string(),
        }
    }

    /// A test of text against other text, or against a pattern made from one of its values.
    fn text_test(&mut self, depth: u32) -> String {
        let subject = self.of(Type::String, depth);
        let test = pick(self.rng, &["starts_with", "ends_with", "contains", "like", "like"]);
        let other = match self.near(&subject) {
            Value::String(text) if self.rng.u8(..4) > 0 => {
                let tail = text.chars().skip(text.chars().count().saturating_sub(3));
                let blur = |c| pick(self.rng, &[c, c, c, '_', '%']);
                let blurred = String::from_iter(tail.map(blur));
                let [before, after] =
                    [(); 2].map(|()| if test == "like" && self.rng.bool() { "%" } else { "" });
                format!("{:?}", format!("{before}{blurred}{after}"))
            }
            _ => self.of(Type::String, depth).text,
        };
        format!("{}.{test}({other})", subject.text)
    }
}

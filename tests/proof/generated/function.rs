//! Random calls of the functions of numbers, text and time.

use snowq::plan::{Type, Value};

use super::expr::Exprs;
use super::table::pick;
use super::term::{Term, Width};

const UNITS: [&str; 8] = ["year", "quarter", "month", "week", "day", "hour", "minute", "second"];
const PARTS: [&str; 7] = ["year", "month", "day", "weekday", "hour", "minute", "second"];

impl Exprs<'_> {
    /// A call that gives `ty`, which is not Double.
    pub fn function(&mut self, ty: Type, depth: u32) -> Term {
        let text = match (ty, self.rng.u8(..5)) {
            (Type::Bool, 0) => format!("({} <= {})", self.time(depth), self.time(depth)),
            (Type::Bool, _) => self.text_test(depth),
            (Type::String, 1..) => self.text(depth),
            (Type::String, _) => {
                let text = self.of(ty, depth).text;
                format!("{text}.substring({}, {})", self.count(depth), self.count(depth))
            }
            (Type::Int64, 0) => format!("{}.len()", self.of(Type::String, depth).text),
            (Type::Int64, 1) => {
                let [a, b] = [(); 2].map(|()| self.of(Type::Date, depth).text);
                format!("({a} - {b})")
            }
            (Type::Int64, 2) if self.rng.bool() => {
                let text = format!("{}.as_second()", self.time(depth));
                return Term::new(text, ty, Width { whole: 40, fraction: 0 });
            }
            (Type::Int64, _) => {
                let part = pick(self.rng, &PARTS);
                format!("{}.{part}()", self.time(depth))
            }
            (Type::Date, 0) => format!("{}.date()", self.time(depth)),
            (_, 0) => format!("timestamp({})", self.time(depth)),
            (Type::Date, 1) => {
                let [a, b] = [(); 2].map(|()| self.time(depth));
                let day = if self.may_fail { 30 } else { 28 };
                format!("date({a}.year(), {b}.month(), {day})")
            }
            (_, 1) => {
                let method = pick(self.rng, &["unwrap_or", "min", "max"]);
                format!("{}.{method}({})", self.of(ty, depth).text, self.time(depth))
            }
            (_, 3) if self.rng.u8(..3) == 0 => {
                let value = self.of(ty, depth);
                self.parsed(&value, depth)
            }
            (_, 2) => format!("{}.trunc({:?})", self.of(ty, depth).text, pick(self.rng, &UNITS)),
            (Type::Timestamp, _) if self.rng.bool() => {
                let sign = pick(self.rng, &["+", "-"]);
                let span = pick(self.rng, &["hours", "minutes", "seconds"]);
                format!("({} {sign} {span}({}))", self.time(depth), self.count(depth))
            }
            _ => {
                let sign = pick(self.rng, &["+", "-"]);
                let span = pick(self.rng, &["days", "months", "years"]);
                format!("({} {sign} {span}({}))", self.of(ty, depth).text, self.count(depth))
            }
        };
        Term::new(text, ty, Width { whole: 24, fraction: 0 })
    }

    /// A method that gives a number of type `ty`.
    pub fn method(&mut self, ty: Type, depth: u32) -> Term {
        let [a, b] = self.pair(ty, depth).map(|term| self.safe(term));
        let (own, either) = (self.of(ty, depth), a.width.max(b.width));
        let own = self.safe(own);
        let (x, y, z) = (self.tight(&a), self.tight(&b), &own.text);
        let (text, width) = match self.rng.u8(..if ty == Type::Int64 { 6 } else { 10 }) {
            0 => (format!("{z}.abs()"), own.width),
            1 => {
                (format!("{z}.{}()", pick(self.rng, &["round", "floor", "ceil"])), own.width.sum(2))
            }
            2 => {
                let width = if ty == Type::Int64 { own.width.sum(2) } else { Width::ANY };
                (format!("{z}.round({})", self.small(depth)), width)
            }
            3 => (format!("{x}.{}({y})", pick(self.rng, &["min", "max"])), either),
            4 if ty == Type::Double => (format!("{x}.div_euclid({y})"), Width::ANY),
            4 if self.may_fail => (format!("{x}.div_euclid({y})"), a.width),
            4 => (format!("{x}.div_euclid({})", pick(self.rng, &[1, 5, -3, 600])), a.width),
            5 => {
                let parsed = self.parsed(&own, depth);
                (
                    parsed,
                    if ty == Type::Int64 { Width { whole: 64, fraction: 0 } } else { Width::ANY },
                )
            }
            6 | 7 => (format!("{x}.{}()", pick(self.rng, &["sqrt", "ln", "exp"])), Width::ANY),
            8 => (format!("{x}.powi({})", self.small(depth)), Width::ANY),
            _ => (format!("{x}.powf({y})"), Width::ANY),
        };
        Term::new(text, ty, width)
    }

    /// The text of `term`, with its zeros made positive if their sign is not fixed.
    fn tight(&self, term: &Term) -> String {
        let is_loose = self.has_loose_zeros && term.ty == Type::Double;
        if is_loose { format!("({} + 0.0)", term.text) } else { term.text.clone() }
    }

    /// `value` written as text and read back, or other text read as its type.
    fn parsed(&mut self, value: &Term, depth: u32) -> String {
        let (ty, written) =
            (value.ty.rust_name(), format!("format!(\"{{}}\", {})", self.tight(value)));
        match self.rng.u8(..4) {
            0 if value.ty.is_number() => {
                let ending = if self.may_fail && self.rng.bool() { "" } else { ".ok()" };
                format!("{}.parse::<{ty}>(){ending}", self.of(Type::String, depth).text)
            }
            1 if value.ty.is_number() => format!("{written}.substring(1, 3).parse::<{ty}>().ok()"),
            _ => format!("{written}.parse::<{ty}>()"),
        }
    }

    /// A call that gives a String.
    fn text(&mut self, depth: u32) -> String {
        let [subject, other] = self.pair(Type::String, depth);
        let (s, t) = (&subject.text, &other.text);
        let part = match (self.rng.u8(..4), self.near(&subject)) {
            (1.., Value::String(text)) => {
                let (start, len) = (self.rng.usize(..3), self.rng.usize(..3));
                format!("{:?}", String::from_iter(text.chars().skip(start).take(len)))
            }
            _ => t.clone(),
        };
        match self.rng.u8(..6) {
            0 => format!("{s}.{}()", pick(self.rng, &["to_lowercase", "to_uppercase", "trim"])),
            1 => format!("{s}.split_part({part}, {})", self.count(depth)),
            2 => format!("{s}.replace({part}, {:?})", pick(self.rng, &["", " ", "ß."])),
            3 => format!("{s}.{}({t})", pick(self.rng, &["min", "max"])),
            _ => {
                let [a, b] = [(); 2].map(|()| pick(self.rng, &["", "", ":.2", ":03", ":é^7"]));
                let value = self.any(depth);
                format!("format!(\"{{{a}}}-{{{b}}}\", {}, {s})", self.tight(&value))
            }
        }
    }

    fn time(&mut self, depth: u32) -> String {
        let ty = pick(self.rng, &[Type::Date, Type::Timestamp]);
        self.of(ty, depth).text
    }

    /// An Int64 that is small, unless the query may fail.
    fn count(&mut self, depth: u32) -> String {
        match self.rng.u8(..3) {
            0 if self.may_fail => self.of(Type::Int64, depth).text,
            _ => self.small(depth),
        }
    }

    fn small(&mut self, depth: u32) -> String {
        match self.rng.bool() {
            true => format!("({} % 14)", self.of(Type::Int64, depth).text),
            false => self.rng.i8(-4..8).to_string(),
        }
    }

    /// A test of text against other text, or against a pattern made from one of its values.
    fn text_test(&mut self, depth: u32) -> String {
        let subject = self.of(Type::String, depth);
        if self.rng.u8(..6) == 0 {
            let pattern = pick(self.rng, &["", "^.$", "[0-9]{2}", "(?i)[aé]", "^[^ ]+$"]);
            return match self.may_fail && self.rng.bool() {
                true => format!(
                    "{0}.is_match(if {0} < \"b\" {{ {pattern:?} }} else {{ \"(\" }})",
                    subject.text
                ),
                false => format!("{}.is_match({pattern:?})", subject.text),
            };
        }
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

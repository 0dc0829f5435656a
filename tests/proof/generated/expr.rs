//! Random expressions of a given type.

use fastrand::Rng;
use snowq::plan::{Type, Value};

use super::table::{TYPES, any_value, pick};
use super::term::{Term, Width, spell};

pub struct Exprs<'a> {
    pub rng: &'a mut Rng,
    /// The columns and constants in scope.
    pub names: &'a [Term],
    /// Whether integers may overflow or be divided by zero. Most queries should give rows.
    pub may_fail: bool,
    /// Whether a zero may have either sign, as after an aggregate.
    pub has_loose_zeros: bool,
}

impl Exprs<'_> {
    /// A type that is likely to be that of a name in scope.
    pub fn any_type(&mut self) -> Type {
        let named = self.names.iter().map(|name| name.ty);
        pick(self.rng, &Vec::from_iter(named.clone().chain(named).chain(TYPES[..4].to_vec())))
    }

    pub fn any(&mut self, depth: u32) -> Term {
        let ty = self.any_type();
        self.of(ty, depth)
    }

    pub fn number(&mut self, depth: u32) -> Term {
        let ty = pick(self.rng, &TYPES[..2]);
        self.of(ty, depth)
    }

    pub fn of(&mut self, ty: Type, depth: u32) -> Term {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        match (ty, self.rng.u8(..10)) {
            (_, 0) => self.leaf(ty),
            (_, 1) | (Type::String | Type::Date | Type::Timestamp, 2..6) => self.branch(ty, depth),
            (Type::String | Type::Date | Type::Timestamp, 6..9) | (Type::Int64, 9) => {
                self.function(ty, depth)
            }
            (Type::Bool, _) => Term::new(self.condition(depth), ty, Width::default()),
            (Type::Int64 | Type::Double, 8) => self.method(ty, depth),
            (Type::Int64 | Type::Double, 2) => self.cast(ty, depth),
            (Type::Int64 | Type::Double, _) => self.arithmetic(ty, depth),
            _ => self.leaf(ty),
        }
    }

    fn leaf(&mut self, ty: Type) -> Term {
        let names = Vec::from_iter(self.names.iter().filter(|name| name.ty == ty));
        if names.is_empty() || self.rng.u8(..6) == 0 {
            return Term::literal(&any_value(self.rng, ty));
        }
        pick(self.rng, &names).clone()
    }

    /// Two terms whose common type is `ty`.
    pub fn pair(&mut self, ty: Type, depth: u32) -> [Term; 2] {
        let other = if ty == Type::Double { pick(self.rng, &TYPES[..2]) } else { ty };
        let other_depth = self.rng.u32(..=depth);
        let mut pair = [self.of(ty, depth), self.of(other, other_depth)];
        self.rng.shuffle(&mut pair);
        pair
    }

    /// `term`, made small enough that one more operation on it cannot overflow.
    pub fn safe(&self, term: Term) -> Term {
        if self.may_fail || term.ty != Type::Int64 || term.width.whole <= 31 {
            return term;
        }
        Term::new(format!("({} % 1009)", term.text), term.ty, Width { whole: 10, fraction: 0 })
    }

    fn arithmetic(&mut self, ty: Type, depth: u32) -> Term {
        let operator = pick(self.rng, &["+", "+", "-", "*", "*", "%", "/", "neg"]);
        if operator == "neg" {
            let a = self.of(ty, depth);
            let a = self.safe(a);
            return Term::new(format!("(-{})", a.text), ty, a.width);
        }
        if (operator, ty) == ("/", Type::Double) {
            let (a, b) = (self.number(depth).text, self.number(depth).text);
            // Adding zero makes either zero positive, and so fixes the sign of an infinity.
            let b = if self.has_loose_zeros { format!("({b} + 0.0)") } else { b };
            return Term::new(format!("({a} / {b})"), ty, Width::ANY);
        }
        let [a, b] = self.pair(ty, depth);
        let [a, b] = if ty == Type::Int64 { [self.safe(a), self.safe(b)] } else { [a, b] };
        let (x, y, either) = (&a.text, &b.text, a.width.max(b.width));
        let (text, width) = match operator {
            "+" | "-" => (format!("({x} {operator} {y})"), either.sum(2)),
            "*" => (format!("({x} * {y})"), a.width.times(b.width)),
            _ if self.may_fail || ty == Type::Double => (format!("({x} % {y})"), either),
            "%" => (format!("({x} % {})", pick(self.rng, &[1, 2, 3, -7, 16, 1000])), a.width),
            _ => (format!("(if {y} != 0 {{ {x} % {y} }} else {{ None }})"), a.width),
        };
        Term::new(text, ty, width)
    }

    fn cast(&mut self, ty: Type, depth: u32) -> Term {
        if ty == Type::Double {
            let a = self.number(depth);
            return Term::new(format!("({} as f64)", a.text), ty, a.width);
        }
        let from = pick(self.rng, &[Type::Double, Type::Double, Type::Bool, Type::Int64]);
        let Term { text: a, width, .. } = self.of(from, depth);
        let text = match from == Type::Double && !self.may_fail {
            true => format!("(match {a} {{ x if x > -9e18 && x < 9e18 => x as i64, _ => 0 }})"),
            false => format!("({a} as i64)"),
        };
        Term::new(text, ty, Width { whole: width.whole.clamp(1, 64), fraction: 0 })
    }

    fn branch(&mut self, ty: Type, depth: u32) -> Term {
        let [Term { text: a, width, .. }, Term { text: b, width: other, .. }] =
            self.pair(ty, depth);
        let (test, subject) = (self.condition(depth), self.any(depth));
        let s = &subject.text;
        let text = match self.rng.u8(..7) {
            0 | 1 => format!("{a}.unwrap_or({b})"),
            2 => format!("(if {test} {{ {a} }} else {{ {b} }})"),
            3 => format!("(if {test} {{ {a} }} else if {s}.is_some() {{ None }} else {{ {b} }})"),
            4 => format!("(if let Some(x) = {a} {{ x }} else {{ {b} }})"),
            5 => format!("(match {s} {{ Some(_) if {test} => {a}, Some(_) => {b} }})"),
            _ => format!("(match {s} {{ {} => {a}, _ => {b} }})", self.pattern(&subject)),
        };
        Term::new(text, ty, width.max(other))
    }

    /// A value that `term` may well take.
    pub fn near(&mut self, term: &Term) -> Value {
        if term.samples.is_empty() || self.rng.u8(..4) == 0 {
            return any_value(self.rng, term.ty);
        }
        pick(self.rng, &term.samples)
    }

    fn pattern(&mut self, subject: &Term) -> String {
        let [a, b] = [(); 2].map(|()| spell(&self.near(subject)));
        match (subject.ty, self.rng.u8(..4)) {
            (Type::Date | Type::Timestamp, _) => format!("x if x >= {a}"),
            (Type::Bool, _) => a,
            (Type::Int64 | Type::Double, 0) => format!("{a}..={b}"),
            (_, 1) => format!("None | Some({a})"),
            _ => format!("{a} | {b}"),
        }
    }

    /// What `term` can be compared with: an expression or a constant, of its type or another number.
    fn rival(&mut self, term: &Term, depth: u32) -> String {
        match (self.rng.u8(..5), self.near(term)) {
            (0, _) if term.ty.is_number() => self.number(depth).text,
            (0 | 1, _) => self.of(term.ty, depth).text,
            (2, Value::Int64(n)) => spell(&Value::Double(n as f64 + pick(self.rng, &[0.0, 0.5]))),
            (2, Value::Double(x)) => spell(&Value::Int64(x as i64)),
            (_, value) => spell(&value),
        }
    }

    pub fn condition(&mut self, depth: u32) -> String {
        // A comparison is never null, so only a Bool column shows what logic makes of a null.
        if self.rng.u8(..8) == 0 {
            return format!("({}{})", pick(self.rng, &["", "!"]), self.leaf(Type::Bool).text);
        }
        if self.rng.u8(..8) == 0 {
            return self.function(Type::Bool, depth).text;
        }
        let kind = self.rng.u8(..if depth == 0 { 8 } else { 13 });
        if kind >= 8 {
            let [a, b] = self.pair(Type::Bool, depth).map(|term| term.text);
            let b = if self.rng.bool() { self.condition(depth - 1) } else { b };
            return match kind {
                8 | 9 => format!("({a} && {b})"),
                10 | 11 => format!("({a} || {b})"),
                _ => format!("(!{a})"),
            };
        }
        let subject_depth = self.rng.u32(..=depth);
        let subject = self.any(subject_depth);
        let (s, [a, b]) = (&subject.text, [(); 2].map(|()| self.rival(&subject, depth)));
        match kind {
            0 => format!("{s}.{}()", pick(self.rng, &["is_none", "is_some", "is_some"])),
            1 => format!("matches!({s}, {})", self.pattern(&subject)),
            2 => {
                let ranges =
                    [format!("{a}..{b}"), format!("{a}..={b}"), format!("{a}.."), format!("..{b}")];
                format!("({}).contains({s})", pick(self.rng, &ranges))
            }
            _ => {
                let operator = pick(self.rng, &["==", "!=", "<", "<=", ">", ">="]);
                pick(self.rng, &[format!("({s} {operator} {a})"), format!("({a} {operator} {s})")])
            }
        }
    }
}

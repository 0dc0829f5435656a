//! Gives an expression its type, and then its value for a row.

use std::sync::Arc;

use snowq::plan::definition::{Expr, Reference};
use snowq::plan::{Type, Value};

use super::function::{self, Binary, Strict, Unary, wider};
use super::names::{Label, find};
use super::{Columns, Fault, Row, number, text, time};

/// An expression whose names are resolved.
#[derive(Clone)]
pub struct Typed {
    pub ty: Type,
    form: Box<Form>,
}

#[derive(Clone)]
enum Form {
    Column(Arc<str>),
    Literal(Value),
    Unary(Unary, Typed),
    Binary(Binary, Typed, Typed),
    Strict(Strict, Vec<Typed>),
    And(Typed, Typed),
    Or(Typed, Typed),
    If(Typed, Typed, Typed),
    UnwrapOr(Typed, Typed),
}

impl Typed {
    fn new(ty: Type, form: Form) -> Self {
        Typed { ty, form: Box::new(form) }
    }

    pub fn column(name: Arc<str>, ty: Type) -> Self {
        Typed::new(ty, Form::Column(name))
    }

    pub fn literal(value: Value) -> Self {
        Typed::new(value.ty(), Form::Literal(value))
    }

    pub fn call(name: &str, mut arguments: Vec<Typed>) -> Self {
        if let ("min" | "max", [a, b]) = (name, &arguments[..]) {
            let ty = wider(a.ty, b.ty);
            arguments = arguments.into_iter().map(|argument| argument.widened(ty)).collect();
        }
        if let ("parse" | "try_parse", [_, target]) = (name, &arguments[..]) {
            let Form::Literal(target) = &*target.form else { panic!("a type is written out") };
            let (ty, meaning) = text::parser(name, target);
            return Typed::new(ty, Form::Strict(meaning, arguments));
        }
        let types = Vec::from_iter(arguments.iter().map(|argument| argument.ty));
        let strict = text::function(name).or_else(|| time::function(name, &types));
        if let Some((ty, meaning)) = strict.or_else(|| number::function(name, &types)) {
            return Typed::new(ty, Form::Strict(meaning, arguments));
        }
        let mut arguments = arguments.into_iter();
        match (name, std::array::from_fn(|_| arguments.next())) {
            ("and", [Some(a), Some(b), None]) => Typed::new(Type::Bool, Form::And(a, b)),
            ("or", [Some(a), Some(b), None]) => Typed::new(Type::Bool, Form::Or(a, b)),
            ("if", [Some(test), Some(a), Some(b)]) => {
                let ty = wider(a.ty, b.ty);
                Typed::new(ty, Form::If(test, a.widened(ty), b.widened(ty)))
            }
            ("unwrap_or", [Some(a), Some(b), None]) => {
                let ty = wider(a.ty, b.ty);
                Typed::new(ty, Form::UnwrapOr(a.widened(ty), b.widened(ty)))
            }
            (_, [Some(a), None, None]) => {
                let (ty, meaning) = function::unary(name, a.ty);
                Typed::new(ty, Form::Unary(meaning, a))
            }
            (_, [Some(a), Some(b), None]) => {
                let (ty, meaning) = function::binary(name, a.ty, b.ty);
                Typed::new(ty, Form::Binary(meaning, a, b))
            }
            _ => panic!("the row engine has no such `{name}`"),
        }
    }

    pub fn widened(self, ty: Type) -> Self {
        match (self.ty, ty) {
            (Type::Int64, Type::Double) => Typed::call("as_f64", vec![self]),
            (Type::Date, Type::Timestamp) => Typed::call("timestamp", vec![self]),
            _ => self,
        }
    }

    /// Arguments are computed from left to right, and only as far as they are needed.
    pub fn value(&self, row: &Row) -> Result<Value, Fault> {
        match &*self.form {
            Form::Column(name) => Ok(row[name].clone()),
            Form::Literal(value) => Ok(value.clone()),
            Form::Unary(meaning, a) => meaning(a.value(row)?),
            Form::Binary(meaning, a, b) => meaning(a.value(row)?, b.value(row)?),
            Form::Strict(meaning, all) => {
                let values = all.iter().map(|a| a.value(row)).collect::<Result<Vec<_>, _>>()?;
                if values.contains(&Value::Null) { Ok(Value::Null) } else { meaning(&values) }
            }
            Form::And(a, b) => Ok(Value::Bool(a.holds(row)? && b.holds(row)?)),
            Form::Or(a, b) => Ok(Value::Bool(a.holds(row)? || b.holds(row)?)),
            Form::If(test, a, b) => if test.holds(row)? { a } else { b }.value(row),
            Form::UnwrapOr(a, b) => match a.value(row)? {
                Value::Null => b.value(row),
                value => Ok(value),
            },
        }
    }

    /// Whether the value is true. A null is not.
    pub fn holds(&self, row: &Row) -> Result<bool, Fault> {
        Ok(matches!(self.value(row)?, Value::Bool(true)))
    }
}

/// Gives the value of a name that is no column.
pub type Constants<'a> = &'a dyn Fn(&Reference) -> Typed;

/// The names that an expression can use.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub columns: &'a Columns,
    pub labels: &'a [Label],
    pub constants: Constants<'a>,
}

impl Scope<'_> {
    pub fn resolve(self, expr: &Expr) -> Typed {
        match expr {
            Expr::Literal(value, _) => Typed::literal(value.clone()),
            Expr::Reference(reference) => match find(self.labels, reference) {
                Some(at) => Typed::column(self.columns[at].0.clone(), self.columns[at].1),
                None => (self.constants)(reference),
            },
            Expr::Call(name, arguments) => {
                Typed::call(&name.text, arguments.iter().map(|a| self.resolve(a)).collect())
            }
        }
    }
}

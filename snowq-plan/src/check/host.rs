//! Calls of the user's functions, and tests against slice parameters.

use super::aggregate::aggregate_names;
use super::call::{self, a, convert};
use super::expr::Place;
use super::{Checker, Named, Result, named_like_a_column};
use crate::definition::{self, Name, UserFunction};
use crate::diagnostic::nearest;
use crate::host::{Host, UserCall};
use crate::signature::UNNAMED;
use crate::{Diagnostic, Expr, Type};

impl Checker<'_> {
    /// The call of `function`, which `name` spells.
    pub(super) fn user_call(
        &mut self,
        name: &Name,
        UserFunction { path, result, nullable }: UserFunction<'_>,
        written: &[definition::Expr],
        place: &mut Place,
    ) -> Result<Expr> {
        if self.calls.is_none() {
            let message = format!(
                "`{}` is not built in, and only a `#[query]` can call a Rust function",
                path.escape_debug()
            );
            return Err(Diagnostic::new(name.location, message).hint(call::advice(path)));
        }
        let (mut values, mut arguments) = (Vec::new(), Vec::new());
        for argument in written {
            let value = self.expr(argument, place)?;
            if value.ty == Type::Null {
                return Err(Diagnostic::new(argument.location(), "this is always null")
                    .hint("a Rust function is not called for a null, so pass a value"));
            }
            arguments.push((value.ty, argument.location()));
            values.push(value);
        }
        let calls = self.calls.get_or_insert_default();
        let is_same = |UserCall { function, arguments: others, .. }: &UserCall| {
            function.as_host().is_some_and(|host| host.name == path)
                && (function.ty, function.nullable) == (result, nullable)
                && others.iter().map(|other| other.0).eq(values.iter().map(|value| value.ty))
        };
        let at = calls.iter().position(is_same).unwrap_or(calls.len());
        let function = Host::leaf(path, self.slices + at, result, nullable);
        if at == calls.len() {
            calls.push(UserCall { function: function.clone(), location: name.location, arguments });
        }
        values.insert(0, function);
        let signature = crate::Function::find(UNNAMED, &[result]).expect("in the table");
        Ok(Expr::call(signature, values))
    }

    /// The slice parameter that `expr` calls `contains` on, if it does.
    pub(super) fn slice_of(&self, expr: &definition::Expr) -> Option<(Name, Expr)> {
        let [definition::Expr::Reference(slice), _] = expr.call_of("contains")? else {
            return None;
        };
        match self.named(&slice.name.text).filter(|_| slice.table.is_none())? {
            (name, Named::Scalar(slice)) if slice.as_host().is_some() => {
                Some(((*name).clone(), slice.clone()))
            }
            _ => None,
        }
    }

    /// Whether the value that is `written` is in `slice`.
    pub(super) fn slice_contains(
        &mut self,
        (name, slice): (Name, Expr),
        written: &definition::Expr,
        place: &mut Place,
    ) -> Result<Expr> {
        if place.scope.names().any(|column| column == name.text) {
            return Err(named_like_a_column(&name));
        }
        let (value, ty) = (self.expr(written, place)?, slice.ty);
        if value.ty != ty && value.ty != Type::Null {
            let message =
                format!("each item of `{}` is {}, but this is {}", name.text, a(ty), a(value.ty));
            return Err(Diagnostic::new(written.location(), message).hint("convert one of them"));
        }
        Ok(call::builtin(UNNAMED, vec![slice, convert(value, ty)]))
    }
}

/// The mistake of using a slice as one value.
pub fn not_a_value(slice: &Name) -> Diagnostic {
    Diagnostic::new(slice.location, format!("`{}` is a slice, not a value", slice.text))
        .hint(format!("write `{}.contains(x)`", slice.text))
}

/// A hint, if `output` calls a function of the user's whose name is nearly that of an aggregate.
pub fn misspelt_aggregate(output: &definition::Expr) -> Option<String> {
    let definition::Expr::Call(name, arguments) = output else { return None };
    let own = UserFunction::named(&name.text).and_then(|UserFunction { path, .. }| {
        let advice = match nearest(path, aggregate_names()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => call::habit(path)?.to_owned(),
        };
        Some(format!("`{path}` is not an aggregate: {advice}"))
    });
    own.or_else(|| arguments.iter().find_map(misspelt_aggregate))
}

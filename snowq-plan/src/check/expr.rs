//! Walks an expression and resolves its names.

use super::aggregate::{Grouping, is_aggregate};
use super::scope::Scope;
use super::window::{filtered_window, window_names};
use super::{Checker, Named, Result, call, named_like_a_column};
use crate::definition::{self, MAX_DEPTH, Name, Output, Reference, UserFunction};
use crate::diagnostic::quoted;
use crate::{Diagnostic, Expr, Location};

/// Where an expression stands, which decides what it may name.
pub struct Place<'a> {
    /// The step's input.
    pub scope: &'a Scope,
    /// The outputs of the same step. They cannot be named, but a user may expect that they can.
    pub siblings: &'a [Output],
    pub role: Role<'a>,
}

pub enum Role<'a> {
    /// The value of a `let`.
    Constant,
    /// A value for each row.
    Row,
    /// An output of `aggregate`: a value for each group.
    Group(&'a mut Grouping),
    /// The argument of an aggregate.
    Argument(&'a Grouping),
}

impl<'a> Place<'a> {
    pub fn constant(scope: &'a Scope) -> Self {
        Place { scope, siblings: &[], role: Role::Constant }
    }

    pub fn row(scope: &'a Scope, siblings: &'a [Output]) -> Self {
        Place { scope, siblings, role: Role::Row }
    }
}

impl Checker<'_> {
    pub(super) fn expr(&mut self, expr: &definition::Expr, place: &mut Place) -> Result<Expr> {
        self.grow(1, expr.location())?;
        if self.depth == MAX_DEPTH {
            return Err(Diagnostic::too_deep(expr.location()));
        }
        self.depth += 1;
        let checked = match expr {
            definition::Expr::Literal(value, location) => {
                self.grow(definition::weight(value), *location)?;
                Expr::literal(value.clone())
            }
            definition::Expr::Reference(reference) => self.reference(reference, place)?,
            definition::Expr::Call(name, arguments)
                if let Some(function) = UserFunction::named(&name.text) =>
            {
                self.user_call(name, function, arguments, place)?
            }
            definition::Expr::Call(_, arguments) if let Some(slice) = self.slice_of(expr) => {
                self.slice_contains(slice, &arguments[1], place)?
            }
            definition::Expr::Call(name, _) if window_names().any(|known| known == name.text) => {
                self.window_call(expr, place)?
            }
            definition::Expr::Call(..) if let Some(mistake) = filtered_window(expr) => {
                return Err(mistake);
            }
            definition::Expr::Call(name, arguments) if is_aggregate(name, arguments) => {
                self.aggregate_call(expr, place)?
            }
            definition::Expr::Call(name, arguments) => {
                no_stray_syntax(name)?;
                call::exists(name)?;
                let mut checked = Vec::with_capacity(arguments.len());
                for argument in arguments {
                    checked.push(self.expr(argument, place)?);
                }
                call::resolve(name, arguments, checked)?
            }
        };
        self.depth -= 1;
        Ok(checked)
    }

    fn reference(&mut self, reference: &Reference, place: &mut Place) -> Result<Expr> {
        let name = &reference.name;
        let position = place.scope.find(reference)?;
        let column = match (&mut place.role, position) {
            (Role::Group(grouping), _) => grouping.read(reference, place.scope, position),
            (Role::Argument(grouping), None) => grouping.key_value(reference),
            _ => position.map(|position| place.scope.read(position)),
        };
        let named = self.named(&name.text).filter(|_| reference.table.is_none());
        let value = match (column, named) {
            (Some(_), Some((scalar, Named::Scalar(_)))) => return Err(named_like_a_column(scalar)),
            (Some(column), _) => column,
            (None, Some((_, Named::Scalar(slice)))) if slice.as_host().is_some() => {
                return Err(super::host::not_a_value(name));
            }
            (None, Some((_, Named::Scalar(value)))) => value.clone(),
            (None, _) => self.scalar(reference)?.ok_or_else(|| self.unknown(reference, place))?,
        };
        self.count_inlined(&value, self.depth, name.location)?;
        Ok(value)
    }

    /// Holds the value of a name to the limits, as if it were written out at this `depth`.
    fn count_inlined(&mut self, value: &Expr, depth: usize, location: Location) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(Diagnostic::too_deep(location));
        }
        let size = match &value.kind {
            crate::ExprKind::Literal(literal) => definition::weight(literal),
            _ => value.arguments().len(),
        };
        self.grow(size, location)?;
        value.arguments().iter().try_for_each(|part| self.count_inlined(part, depth + 1, location))
    }

    fn unknown(&self, reference: &Reference, place: &Place) -> Diagnostic {
        let name = &reference.name;
        let scalars = self.names.iter().filter(|(_, named)| matches!(named, Named::Scalar(_)));
        let mistake = place.scope.unknown(reference, scalars.map(|(name, _)| name.text.as_str()));
        let is_computed_here = |output: &Output| {
            output.name.text == name.text && !matches!(output.value, definition::Expr::Reference(_))
        };
        if let Some(table) = &reference.table {
            let is_let = matches!(self.named(&table.text), Some((_, Named::Chain { .. })));
            if !is_let || place.scope.has_table(table) {
                return mistake;
            }
            let Diagnostic { location, message, .. } = mistake;
            Diagnostic::new(location, message).hint(
                "a `let`'s name lasts from its join until a `select` or an `aggregate`; \
                 its columns are values elsewhere only if it ends in an ungrouped `aggregate`",
            )
        } else if self.table_names().any(|table| table == name.text) {
            let message = format!("{} is a table, not a value", quoted(&name.text));
            Diagnostic::new(name.location, message).hint("name one of its columns")
        } else if matches!(place.role, Role::Constant) {
            let message = format!("there is no parameter or constant named {}", quoted(&name.text));
            Diagnostic::new(name.location, message)
                .hint("a `let` sees no columns, so compute from them in `derive(name = ..)`")
        } else if place.siblings.iter().any(is_computed_here) {
            mistake.hint("a step cannot use its own outputs, so add a `derive` after it")
        } else if name.text.eq_ignore_ascii_case("null") {
            mistake.hint("a null is written `None`, and tested with `.is_none()`")
        } else {
            mistake
        }
    }
}

/// Refuses the calls that are part of a step's syntax, which has taken those in their place.
fn no_stray_syntax(Name { text, location }: &Name) -> Result<()> {
    let (message, hint) = match text.as_str() {
        "using" => ("`using` can only be a term of a join's condition", "join terms with `&&`"),
        "desc" => (
            "`desc` can only wrap one whole key of `sort` or `order_by`",
            "write `sort(desc(a), desc(b))`",
        ),
        "asc" => ("there is no function named `asc`", "leave it out: a key ascends without it"),
        _ => return Ok(()),
    };
    Err(Diagnostic::new(*location, message).hint(hint))
}

//! Checked expressions.

use serde::{Deserialize, Serialize};

use crate::host::Host;
use crate::signature::Nulls;
use crate::{Field, Function, Type, Value};

/// A typed expression over the columns of one input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expr {
    /// What is computed.
    pub kind: ExprKind,
    /// The type of the result. It is [`Type::Null`] only for a column or a literal.
    pub ty: Type,
    /// Whether the result may be null.
    pub nullable: bool,
}

/// The forms of an [`Expr`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExprKind {
    /// The input's column at this position.
    Column(usize),
    /// A value written in the query.
    Literal(Value),
    /// The query's scalar parameter at this position, and its value once the query is called.
    Parameter(usize, Value),
    /// A function or a slice of the Rust around the query, as the first argument of a call.
    Host(Box<Host>),
    /// A scalar function of arguments that have exactly its parameters' types.
    Call(Function, Vec<Expr>),
}

impl Expr {
    /// The column at `position`, which is `field`.
    pub fn column(position: usize, field: &Field) -> Expr {
        Expr { kind: ExprKind::Column(position), ty: field.ty, nullable: field.nullable }
    }

    /// A literal of the value's own type.
    pub fn literal(value: Value) -> Expr {
        Expr { ty: value.ty(), nullable: value == Value::Null, kind: ExprKind::Literal(value) }
    }

    /// The null of `ty`.
    pub fn null(ty: Type) -> Expr {
        Expr { ty, ..Expr::literal(Value::Null) }
    }

    /// A call, with the type and nullability that follow from its signature.
    pub fn call(function: Function, arguments: Vec<Expr>) -> Expr {
        let nullable = match function.nulls {
            Nulls::Propagate => arguments.iter().any(|argument| argument.nullable),
            Nulls::Arise => true,
            Nulls::AreFalse => false,
            Nulls::Handled(positions) => positions.iter().any(|&at| arguments[at].nullable),
        };
        Expr { ty: function.result, nullable, kind: ExprKind::Call(function, arguments) }
    }

    /// The arguments of a call, and none of anything else.
    pub fn arguments(&self) -> &[Expr] {
        if let ExprKind::Call(_, arguments) = &self.kind { arguments } else { &[] }
    }

    /// The arguments, if this is a call of the function with this name.
    pub fn call_of(&self, name: &str) -> Option<&[Expr]> {
        matches!(&self.kind, ExprKind::Call(function, _) if function.name == name)
            .then(|| self.arguments())
    }

    /// The position, if this is just a column.
    pub fn as_column(&self) -> Option<usize> {
        if let ExprKind::Column(position) = self.kind { Some(position) } else { None }
    }

    /// Whether `test` holds for this expression or any inside it.
    pub fn any(&self, test: &mut impl FnMut(&Expr) -> bool) -> bool {
        test(self) || self.arguments().iter().any(|argument| argument.any(test))
    }

    /// Calls `visit` with the position of each column that is read, repeats included.
    pub fn each_column(&self, visit: &mut impl FnMut(usize)) {
        self.any(&mut |expr| {
            expr.as_column().map(&mut *visit);
            false
        });
    }

    /// Calls `edit` on each part that is not a call.
    pub fn edit_leaves(&mut self, edit: &mut impl FnMut(&mut Expr)) {
        match &mut self.kind {
            ExprKind::Call(_, arguments) => arguments.iter_mut().for_each(|a| a.edit_leaves(edit)),
            _ => edit(self),
        }
    }

    /// Moves each column to the position that `new_position` gives.
    pub fn renumber(&mut self, new_position: impl Fn(usize) -> usize) {
        self.edit_leaves(&mut |leaf| {
            if let ExprKind::Column(position) = &mut leaf.kind {
                *position = new_position(*position);
            }
        });
    }

    /// Whether the value is the same for every row, and may be worked out before any is read.
    pub fn is_constant(&self) -> bool {
        !self.any(&mut |expr| expr.as_column().is_some() || expr.user_function().is_some())
    }

    /// Whether some row could be an error.
    pub fn is_fallible(&self) -> bool {
        self.any(&mut |expr| matches!(&expr.kind, ExprKind::Call(function, _) if function.fallible))
    }

    /// The terms that `&&` joins, in order, or else just this one.
    pub fn conjuncts(&self) -> Vec<&Expr> {
        self.terms_of("and")
    }

    /// The terms that the operator with this name joins, in order, or else just this one.
    pub fn terms_of(&self, name: &str) -> Vec<&Expr> {
        match self.call_of(name) {
            Some(terms) => terms.iter().flat_map(|term| term.terms_of(name)).collect(),
            None => vec![self],
        }
    }
}

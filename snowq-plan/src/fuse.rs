//! Cuts a plan's work into kernels.
//!
//! `#[query]` emits a fused kernel for each [`Shape`] of its plan. The runtime cuts the plan by the
//! same functions and looks each shape up, so a plan carries no trace of its kernels, and whatever
//! has none runs on the matrix.

use serde::Serialize;

pub use crate::folding::{Fold, FoldKind, Folding};
use crate::signature::{Form, Nulls, Reach};
use crate::{Aggregate, Expr, ExprKind, Node, Plan, Type, Value};

/// All that a fused kernel depends on.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Shape {
    /// An expression whose columns are the kernel's operands.
    Expr(Expr),
    /// The update by one row of a group's state, which has this many words.
    Folds(Vec<Fold>, usize),
}

/// The distinct shapes of a plan.
pub fn shapes(plan: &Plan) -> Vec<Shape> {
    let mut shapes = Vec::new();
    plan_shapes(plan, &mut shapes);
    shapes
}

fn plan_shapes(plan: &Plan, shapes: &mut Vec<Shape>) {
    plan.inputs.iter().for_each(|input| plan_shapes(input, shapes));
    let mut pending: Vec<&Expr> = match &plan.node {
        Node::Filter { predicate } | Node::Join { condition: Some(predicate), .. } => {
            predicate.conjuncts().into_iter().filter(|term| comparison(term).is_none()).collect()
        }
        Node::HashAggregate { keys, aggregates } => {
            let folding = Folding::new(aggregates);
            if !keys.is_empty() {
                for folds in folding
                    .tallied()
                    .map(|rest| rest.folds)
                    .into_iter()
                    .chain([folding.folds.clone()])
                {
                    position_or_push(shapes, Shape::Folds(folds, folding.words()));
                }
            }
            keys.iter().chain(aggregates.iter().flat_map(Aggregate::values)).collect()
        }
        Node::Project { columns } => columns.iter().collect(),
        _ => Vec::new(),
    };
    while let Some(expr) = pending.pop() {
        match fuse(expr) {
            Some((shape, operands)) => {
                position_or_push(shapes, Shape::Expr(shape));
                pending.extend(operands);
            }
            None => pending.extend(expr.arguments()),
        }
    }
}

pub(crate) fn position_or_push<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|other| *other == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

/// The largest top part of `expr` that is worth one loop, and the expressions that feed it.
pub fn fuse(expr: &Expr) -> Option<(Expr, Vec<&Expr>)> {
    let mut operands = Vec::new();
    (is_fusable(expr) && !expr.is_constant()).then(|| (cut(expr, &mut operands), operands))
}

fn is_fusable(expr: &Expr) -> bool {
    let ExprKind::Call(function, arguments) = &expr.kind else { return false };
    // Operands are computed for every row, so none may take a user's call out of its branch.
    let is_safe = |(at, argument)| function.reach(at) == Reach::Always || keeps_calls(argument);
    suits_a_loop(expr) && arguments.iter().enumerate().all(is_safe)
}

/// Text stays outside fused loops, where it can be worked out once for each dictionary entry.
fn suits_a_loop(expr: &Expr) -> bool {
    let ExprKind::Call(function, arguments) = &expr.kind else { return false };
    let has_text = expr.ty == Type::String || arguments.iter().any(|a| a.ty == Type::String);
    matches!(function.form, Form::Scalar | Form::User)
        && !has_text
        && sole_text_column(expr).is_none()
}

/// Whether a loop that computes `expr` would itself make each call of a user's function in it.
fn keeps_calls(expr: &Expr) -> bool {
    !expr.calls_user() || suits_a_loop(expr) && expr.arguments().iter().all(keeps_calls)
}

fn cut<'a>(expr: &'a Expr, operands: &mut Vec<&'a Expr>) -> Expr {
    match &expr.kind {
        ExprKind::Literal(_) | ExprKind::Host(_) => expr.clone(),
        // A constant is an operand, so that it is worked out once.
        ExprKind::Call(function, arguments) if is_fusable(expr) && !expr.is_constant() => {
            Expr::call(
                *function,
                arguments.iter().map(|argument| cut(argument, operands)).collect(),
            )
        }
        _ => Expr {
            kind: ExprKind::Column(position_or_push(operands, expr)),
            ty: expr.ty,
            // A failed row is marked as a null one is.
            nullable: expr.nullable || expr.is_fallible(),
        },
    }
}

/// Whether `part` can give a null or a fault that none of its operands has.
pub fn makes_marks(part: &Expr) -> bool {
    match &part.kind {
        // What a function returns can be out of range for these types alone.
        ExprKind::Host(_) => part.nullable || matches!(part.ty, Type::Int64 | Type::Timestamp),
        ExprKind::Call(function, _) if function.form == Form::User => false,
        ExprKind::Call(function, _) => function.fallible || function.nulls == Nulls::Arise,
        kind => *kind == ExprKind::Literal(Value::Null),
    }
}

/// Whether the kernel for `shape` calls the user for every row, and so must be given, in each row
/// with a mark, the values of a *spare* row that has none.
///
/// That takes a shape whose result and marks, in a marked row, depend on no operand's value.
pub fn takes_spares(shape: &Expr) -> bool {
    let mut reads_marked_rows = |part: &Expr| match &part.kind {
        _ if makes_marks(part) => true,
        ExprKind::Call(function, _) if function.nulls == Nulls::AreFalse => {
            !std::ptr::eq(part, shape)
        }
        ExprKind::Call(function, _) => function.nulls != Nulls::Propagate,
        _ => false,
    };
    shape.calls_user()
        && shape.any(&mut |part| part.as_column().is_some() && part.nullable)
        && !shape.any(&mut reads_marked_rows)
}

/// The position of the one column that `expr` reads, if there is just one and it is text.
pub fn sole_text_column(expr: &Expr) -> Option<usize> {
    let mut sole = None;
    let reads_others = expr.any(&mut |part| match part.as_column() {
        Some(column) => part.ty != Type::String || *sole.get_or_insert(column) != column,
        None => false,
    });
    sole.filter(|_| !reads_others)
}

/// A filter's term that compares a column with a constant. It is tested on the column as it
/// is stored, which is quicker than any loop over decoded values.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// The column's position.
    pub column: usize,
    /// What the column is compared with.
    pub constant: Expr,
    /// Whether values below, equal to and above the constant pass.
    pub passes: [bool; 3],
}

/// `term` as a [`Comparison`], if it is one whose column is not text.
pub fn comparison(term: &Expr) -> Option<Comparison> {
    any_comparison(term).filter(|(_, ty)| *ty != Type::String).map(|(comparison, _)| comparison)
}

/// `term` as a [`Comparison`], with the type of its column.
pub fn any_comparison(term: &Expr) -> Option<(Comparison, Type)> {
    if let Some(column) = term.as_column() {
        let constant = Expr::literal(Value::Bool(true));
        return Some((Comparison { column, constant, passes: [false, true, false] }, term.ty));
    }
    let ExprKind::Call(function, arguments) = &term.kind else { return None };
    let mut passes = match function.name {
        "lt" => [true, false, false],
        "le" => [true, true, false],
        "eq" => [false, true, false],
        "ne" => [true, false, true],
        "ge" => [false, true, true],
        "gt" => [false, false, true],
        _ => return None,
    };
    let [mut column, mut constant] = [&arguments[0], &arguments[1]];
    if column.is_constant() {
        (column, constant) = (constant, column);
        passes.reverse();
    }
    let position = column.as_column().filter(|_| constant.is_constant())?;
    Some((Comparison { column: position, constant: constant.clone(), passes }, column.ty))
}

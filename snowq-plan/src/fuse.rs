//! Cuts a plan's work into kernels.
//!
//! `#[query]` emits a fused kernel for each [`Shape`] of its plan. The runtime cuts the plan by the
//! same functions and looks each shape up, so a plan carries no trace of its kernels, and whatever
//! has none runs on the matrix.

use serde::Serialize;

use crate::{Aggregate, AggregateFunction, Expr, ExprKind, Node, Plan, Type, Value};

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
            keys.iter().chain(folding.operands).collect()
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

fn position_or_push<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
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

/// Text stays outside fused loops, where it can be worked out once for each dictionary entry.
fn is_fusable(expr: &Expr) -> bool {
    let ExprKind::Call(function, _) = &expr.kind else { return false };
    let has_text = function.result == Type::String || function.parameters.contains(&Type::String);
    !has_text && sole_text_column(expr).is_none()
}

fn cut<'a>(expr: &'a Expr, operands: &mut Vec<&'a Expr>) -> Expr {
    match &expr.kind {
        ExprKind::Literal(_) => expr.clone(),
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

/// `term` as a [`Comparison`], if it is one.
pub fn comparison(term: &Expr) -> Option<Comparison> {
    if let Some(column) = term.as_column() {
        let constant = Expr::literal(Value::Bool(true));
        return Some(Comparison { column, constant, passes: [false, true, false] });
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
    let applies = column.ty != Type::String && constant.is_constant();
    column.as_column().filter(|_| applies).map(|column| Comparison {
        column,
        constant: constant.clone(),
        passes,
    })
}

/// The running values that aggregates are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum FoldKind {
    /// The number of rows.
    Rows,
    /// The number of values that are not null.
    Count,
    /// Their total.
    Sum,
    /// The least of them.
    Min,
    /// The greatest of them.
    Max,
    /// The number of rows, with other counts and sums in its higher bits.
    Tally,
}

impl FoldKind {
    /// Each kind with each type that it applies to; [`Type::Null`] where it reads no values.
    pub fn matrix() -> impl Iterator<Item = (FoldKind, Type)> {
        use {FoldKind::*, Type::*};
        let extremes =
            [Int64, Double, String, Bool].into_iter().flat_map(|ty| [(Min, ty), (Max, ty)]);
        [(Rows, Null), (Count, Null), (Sum, Int64), (Sum, Double), (Tally, Int64)]
            .into_iter()
            .chain(extremes)
    }
}

/// One running value in a group's state, which is a row of 64-bit words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Fold {
    /// What is kept.
    pub kind: FoldKind,
    /// The type of the values, as [`FoldKind::matrix`] has it.
    pub ty: Type,
    /// The operand that is folded. `Rows` has none.
    pub operand: Option<usize>,
    /// Whether the operand may be null.
    pub nullable: bool,
    /// The fold's first word in the state.
    pub word: usize,
}

impl Fold {
    /// One past the fold's last word. An integer sum has a second, which counts its overflows.
    pub fn end(&self) -> usize {
        self.word + 1 + usize::from((self.kind, self.ty) == (FoldKind::Sum, Type::Int64))
    }

    /// Whether it only adds integers, so that a tally can stand in for it.
    pub fn is_additive(&self) -> bool {
        matches!(
            (self.kind, self.ty),
            (FoldKind::Rows | FoldKind::Count, _) | (FoldKind::Sum, Type::Int64)
        )
    }

    /// Whether, when there are no groups, it reads its operand in any stored form.
    pub fn reduces_stored(&self) -> bool {
        self.ty != Type::String
    }

    /// Whether a fused kernel updates it. Text is kept beside the words, by the matrix.
    pub fn is_fusable(&self) -> bool {
        self.ty != Type::String
    }
}

/// A node's aggregates as folds. Those that they have in common are kept once.
#[derive(Debug)]
pub struct Folding<'a> {
    /// The folds in the order of their words. The first is `Rows`.
    pub folds: Vec<Fold>,
    /// The expressions that they read.
    pub operands: Vec<&'a Expr>,
    /// For each aggregate, the fold of its value and the fold that counts its values.
    pub results: Vec<(usize, usize)>,
}

impl<'a> Folding<'a> {
    /// Lays out the state of `aggregates`.
    pub fn new(aggregates: &'a [Aggregate]) -> Self {
        let rows =
            Fold { kind: FoldKind::Rows, ty: Type::Null, operand: None, nullable: false, word: 0 };
        let mut folding = Folding { folds: vec![rows], operands: Vec::new(), results: Vec::new() };
        for aggregate in aggregates {
            let Some(argument) = aggregate.arguments.first() else {
                folding.results.push((0, 0));
                continue;
            };
            // A count of values that cannot be null must still fail where they do.
            let may_fail = aggregate.function == AggregateFunction::Count && argument.is_fallible();
            let count = match argument.nullable || may_fail {
                true => folding.fold(FoldKind::Count, Type::Null, argument),
                false => 0,
            };
            let ty = argument.ty.working();
            let value = match aggregate.function {
                AggregateFunction::Count => count,
                AggregateFunction::Sum | AggregateFunction::Avg => {
                    folding.fold(FoldKind::Sum, ty, argument)
                }
                AggregateFunction::Min => folding.fold(FoldKind::Min, ty, argument),
                AggregateFunction::Max => folding.fold(FoldKind::Max, ty, argument),
            };
            folding.results.push((value, count));
        }
        folding
    }

    /// The words in a group's state. A little padding keeps each state within one cache line.
    pub fn words(&self) -> usize {
        match self.folds.last().map_or(0, Fold::end) {
            words @ (3 | 6 | 7) => words.next_power_of_two(),
            words => words,
        }
    }

    /// The same state with a tally in its first word, in place of all the additive folds, if there
    /// are several. The tally's operand comes after the others.
    pub fn tallied(&self) -> Option<Folding<'a>> {
        let mut rest = Folding { folds: Vec::new(), operands: Vec::new(), results: Vec::new() };
        for fold in self.folds.iter().filter(|fold| !fold.is_additive()) {
            let operand = Some(position_or_push(&mut rest.operands, self.operands[fold.operand?]));
            rest.folds.push(Fold { operand, ..*fold });
        }
        let operand = Some(rest.operands.len());
        rest.folds.push(Fold {
            kind: FoldKind::Tally,
            ty: Type::Int64,
            operand,
            nullable: false,
            word: 0,
        });
        (rest.folds.len() < self.folds.len()).then_some(rest)
    }

    fn fold(&mut self, kind: FoldKind, ty: Type, argument: &'a Expr) -> usize {
        let operand = Some(position_or_push(&mut self.operands, argument));
        let same = self.folds.iter().position(|fold| (fold.kind, fold.operand) == (kind, operand));
        same.unwrap_or_else(|| {
            let word = self.folds.last().map_or(0, Fold::end);
            self.folds.push(Fold { kind, ty, operand, nullable: argument.nullable, word });
            self.folds.len() - 1
        })
    }
}

//! Moves the terms of filters towards the scans.
//!
//! Only a term that cannot fail moves, since lower down it meets more rows. It moves whole and
//! unchanged, so what it makes of a null stays as it was written.

use super::take;
use crate::definition::weight;
use crate::{Expr, Function, JoinKind, Node, Plan, Type};

pub(super) fn push_down(plan: Plan) -> Plan {
    push(plan, Vec::new())
}

/// `plan` filtered by `terms`, none of which can fail.
fn push(mut plan: Plan, mut terms: Vec<Expr>) -> Plan {
    let mut below = vec![Vec::new(); plan.inputs.len()];
    match &mut plan.node {
        Node::Filter { predicate } => {
            let mut movable: Vec<Expr> =
                predicate.conjuncts().into_iter().cloned().chain(terms).collect();
            let fixed =
                movable.split_off(movable.iter().take_while(|term| !term.is_fallible()).count());
            return filtered(push(plan.inputs.remove(0), movable), fixed);
        }
        Node::Project { columns } if !columns.iter().any(Expr::is_fallible) => {
            below[0] = extract(&mut terms, |column| columns[column].as_column());
        }
        Node::HashAggregate { keys, .. } if !keys.is_empty() => {
            // Equal Doubles can differ in sign, which a term can see.
            let key =
                |column| keys.get(column).filter(|key: &&Expr| key.ty != Type::Double)?.as_column();
            below[0] = extract(&mut terms, key);
        }
        Node::Sort { top, .. } if top.is_empty() => below[0] = std::mem::take(&mut terms),
        Node::Window(window) => {
            let input = &plan.inputs[0].schema;
            super::top_ranks::bound(window, input.len(), &terms);
            // Whole partitions can go first.
            let is_key =
                |&at: &usize| window.partition.contains(&at) && input[at].ty != Type::Double;
            below[0] = extract(&mut terms, |column| Some(column).filter(is_key));
        }
        Node::Concat if are_small(&terms) => below.fill(std::mem::take(&mut terms)),
        Node::Join { .. } => below = Vec::from(divide(&mut plan, &mut terms)),
        _ => {}
    }
    for (input, mut terms) in plan.inputs.iter_mut().zip(below) {
        terms.iter_mut().for_each(|term| *term = retyped(term, input));
        *input = push(take(input), terms);
    }
    filtered(plan, terms)
}

/// Whether `terms` may be copied to each side of any number of `concat`s.
fn are_small(terms: &[Expr]) -> bool {
    const MOST_OPERATIONS: usize = 500;
    let mut size = 0;
    !terms.iter().any(|term| {
        term.any(&mut |part| {
            size +=
                if let crate::ExprKind::Literal(value) = &part.kind { weight(value) } else { 0 };
            size += 1;
            size > MOST_OPERATIONS
        })
    })
}

/// Removes the terms whose every column has a place in `lower`, and gives them in those places.
fn extract(terms: &mut Vec<Expr>, lower: impl Fn(usize) -> Option<usize>) -> Vec<Expr> {
    let mut moved: Vec<Expr> = terms.extract_if(.., |term| reads_only(term, &lower)).collect();
    moved.iter_mut().for_each(|term| term.renumber(|column| lower(column).unwrap_or(column)));
    moved
}

fn reads_only(term: &Expr, lower: impl Fn(usize) -> Option<usize>) -> bool {
    !term.any(&mut |part| part.as_column().is_some_and(|column| lower(column).is_none()))
}

/// `term` with the nullability that its columns have in `input`.
fn retyped(term: &Expr, input: &Plan) -> Expr {
    match (&term.kind, term.as_column()) {
        (_, Some(column)) => Expr::column(column, &input.schema[column]),
        (crate::ExprKind::Call(function, arguments), _) => Expr::call(
            *function,
            arguments.iter().map(|argument| retyped(argument, input)).collect(),
        ),
        _ => term.clone(),
    }
}

/// Takes from `terms`, and from the condition of the join `plan`, what each of its inputs can test.
fn divide(plan: &mut Plan, terms: &mut Vec<Expr>) -> [Vec<Expr>; 2] {
    let width = plan.inputs[0].schema.len();
    let Node::Join { kind, keys, condition, columns, .. } = &mut plan.node else {
        return Default::default();
    };
    let left = |column: usize| (column < width).then_some(column);
    let right = |column: usize| column.checked_sub(width);
    if *kind == JoinKind::Full {
        return Default::default();
    }
    let own = condition.take();
    let mut matching: Vec<Expr> = own.iter().flat_map(Expr::conjuncts).cloned().collect();
    let mut fixed =
        matching.split_off(matching.iter().take_while(|term| !term.is_fallible()).count());
    let mut below = [Vec::new(), Vec::new()];
    if *kind == JoinKind::Inner {
        let above = extract(terms, |column| Some(columns[column]));
        if fixed.is_empty() { matching.extend(above) } else { fixed.extend(above) }
    } else {
        below[0] = extract(terms, |column| left(columns[column]));
    }
    // A left row that fails the condition matters only to the joins that keep unmatched rows.
    if matches!(kind, JoinKind::Inner | JoinKind::Semi) {
        below[0].extend(extract(&mut matching, left));
        below[0].extend(extract(&mut implied(&matching, left), left));
    }
    below[1] = extract(&mut matching, right);
    below[1].extend(extract(&mut implied(&matching, right), right));
    matching.retain(|term| {
        let Some([a, b]) = term.call_of("eq").filter(|sides| sides[0].ty == sides[1].ty) else {
            return true;
        };
        let key =
            a.as_column().zip(b.as_column()).and_then(|(a, b)| left(a.min(b)).zip(right(a.max(b))));
        keys.extend(key);
        key.is_none()
    });
    *condition = joined("and", [matching, fixed].concat());
    below
}

/// For each of `terms` that is an `||`, what all its alternatives say about one side alone.
fn implied(terms: &[Expr], side: impl Fn(usize) -> Option<usize> + Copy) -> Vec<Expr> {
    let about_side = |alternative: &Expr| {
        let terms = alternative.conjuncts().into_iter().filter(|term| reads_only(term, side));
        joined("and", terms.cloned().collect())
    };
    let of_term = |term: &Expr| {
        joined("or", term.terms_of("or").into_iter().map(about_side).collect::<Option<_>>()?)
    };
    terms.iter().filter(|term| term.call_of("or").is_some()).filter_map(of_term).collect()
}

/// `input` filtered by `terms`, after any filter that it ends with.
fn filtered(mut input: Plan, terms: Vec<Expr>) -> Plan {
    if terms.is_empty() {
        return input;
    }
    let mut all = Vec::new();
    if let Node::Filter { predicate } = &input.node {
        all.extend(predicate.conjuncts().into_iter().cloned());
        input = input.inputs.remove(0);
    }
    for term in terms {
        if !all.contains(&term) {
            all.push(term);
        }
    }
    let Some(predicate) = joined("and", all) else { return input };
    Plan { node: Node::Filter { predicate }, schema: input.schema.clone(), inputs: vec![input] }
}

/// `terms` joined in order by `&&` or `||`, as a balanced tree.
pub(crate) fn joined(operator: &str, mut terms: Vec<Expr>) -> Option<Expr> {
    if terms.len() < 2 {
        return terms.pop();
    }
    let later = terms.split_off(terms.len() / 2);
    let halves = vec![joined(operator, terms)?, joined(operator, later)?];
    Some(Expr::call(Function::find(operator, &[Type::Bool; 2])?, halves))
}

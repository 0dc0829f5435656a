//! Joins: splits the condition into keys and other terms, and names the columns of the result.

use super::call::{a, builtin, condition, convert};
use super::expr::Place;
use super::narrow::never_null;
use super::scope::{Column, Scope};
use super::{Checker, Result, Rows};
use crate::definition::{self, Chain, Reference};
use crate::diagnostic::quoted;
use crate::rewrite::joined;
use crate::{Diagnostic, Expr, JoinKind, Location, Node, Type};

/// What a pair of rows must satisfy, over the left's columns and then the right's.
#[derive(Default)]
struct Matching {
    /// A value of the left and one of the right, of one type.
    keys: Vec<[Expr; 2]>,
    /// The two columns that each name in a `using` stands for.
    merged: Vec<[usize; 2]>,
    terms: Vec<Expr>,
}

impl Checker<'_> {
    /// Joins `left` to `other`. With no condition, every pair of rows matches.
    pub(super) fn join(
        &mut self,
        left: Rows,
        kind: JoinKind,
        other: &Chain,
        on: Option<&definition::Expr>,
    ) -> Result<Rows> {
        let mut right = self.chain(other)?;
        for column in &mut right.scope.columns {
            column
                .prefix
                .get_or_insert_with(|| column.tables.first().unwrap_or(&other.table.text).clone());
        }
        let mut both = Scope { columns: [&*left.scope.columns, &right.scope.columns].concat() };
        let matching = match on {
            Some(on) => self.matching(on, [&left.scope, &right.scope], &mut both)?,
            None => Matching::default(),
        };
        Ok(assemble(kind, [left, right], both, matching))
    }

    /// Checks the condition `on`, and hides in `both` the right's columns that `using` names.
    fn matching(
        &mut self,
        on: &definition::Expr,
        sides: [&Scope; 2],
        both: &mut Scope,
    ) -> Result<Matching> {
        let (mut matching, width) = (Matching::default(), sides[0].columns.len());
        let (usings, terms): (Vec<_>, Vec<_>) =
            conjuncts(on).into_iter().partition(|term| term.call_of("using").is_some());
        for name in usings.iter().filter_map(|term| term.call_of("using")).flatten() {
            self.grow(1, name.location())?;
            let pair = [shared(name, sides[0], "left")?, width + shared(name, sides[1], "right")?];
            if matching.merged.contains(&pair) {
                return Err(Diagnostic::new(name.location(), "this key is named twice")
                    .hint("remove one of them"));
            }
            let values = pair.map(|at| both.read(at));
            matching.keys.push(key(values, name.location(), "in a `derive` before the join")?);
            matching.merged.push(pair);
            both.columns[pair[1]].is_hidden = true;
        }
        for term in terms {
            no_bare_key(term, both)?;
            match self.equality(term, both, width)? {
                Some(values) => {
                    let [left, right] = key(values, term.location(), "here")?;
                    let earlier = &matching.terms;
                    matching.keys.push([
                        guarded(left, earlier, |at| at < width),
                        guarded(right, earlier, |at| at >= width),
                    ]);
                }
                None => {
                    let checked = self.expr(term, &mut Place::row(both, &[]))?;
                    matching.terms.push(condition(checked, "a join", term.location())?);
                }
            }
        }
        if matching.keys.is_empty() {
            let message = "this join has no equality between its two sides";
            return Err(Diagnostic::new(on.location(), message).hint(
                "add `a == b` or `using(a)`, or try every pair with `cross_join(..).filter(..)`",
            ));
        }
        Ok(matching)
    }

    /// The left's value and the right's, if `term` says that they are equal.
    fn equality(
        &mut self,
        term: &definition::Expr,
        both: &Scope,
        width: usize,
    ) -> Result<Option<[Expr; 2]>> {
        let Some([first, second]) = term.call_of("eq") else { return Ok(None) };
        let written = match [first, second].map(|value| sides_read(value, both, width)) {
            [[true, false], [false, true]] => [first, second],
            [[false, true], [true, false]] => [second, first],
            _ => return Ok(None),
        };
        let place = &mut Place::row(both, &[]);
        Ok(Some([self.expr(written[0], place)?, self.expr(written[1], place)?]))
    }
}

/// The terms that `&&` joins, in order.
fn conjuncts(on: &definition::Expr) -> Vec<&definition::Expr> {
    match on.call_of("and") {
        Some(terms @ [_, _]) => terms.iter().flat_map(conjuncts).collect(),
        _ => vec![on],
    }
}

/// Whether `value` names a column of the left, and of the right. Its checked form cannot tell,
/// since a column of no type becomes a literal there.
fn sides_read(value: &definition::Expr, both: &Scope, width: usize) -> [bool; 2] {
    let mut read = [false; 2];
    value.each_reference(&mut |reference| {
        if let Ok(Some(at)) = both.find(reference) {
            read[usize::from(at >= width)] = true;
        }
    });
    read
}

/// The position on one side of a column that `using` names.
fn shared(written: &definition::Expr, scope: &Scope, side: &str) -> Result<usize> {
    let definition::Expr::Reference(reference @ Reference { table: None, name }) = written else {
        return Err(Diagnostic::new(written.location(), "`using` takes the bare names of columns")
            .hint("write `using(a, b)`, or compare any two values with `==`"));
    };
    scope.find(reference)?.ok_or_else(|| Diagnostic {
        message: format!("the {side} side has no column named {}", quoted(&name.text)),
        ..scope.unknown(reference, [])
    })
}

/// Refuses `k` and `k == k` for a name that both sides have, with the form that is meant.
fn no_bare_key(term: &definition::Expr, both: &Scope) -> Result<()> {
    use definition::Expr::Reference as Column;
    let reference = match (term, term.call_of("eq")) {
        (Column(only), _) => only,
        (_, Some([Column(first), Column(second)])) if first.name.text == second.name.text => first,
        _ => return Ok(()),
    };
    match both.find(reference) {
        Err(ambiguous) if reference.table.is_none() => {
            let name = quoted(&reference.name.text);
            Err(ambiguous.hint(format!("to join on it, write `using({})`", name.trim_matches('`'))))
        }
        _ => Ok(()),
    }
}

/// The two `values` with one type. `place` says where the user can convert one.
fn key(values: [Expr; 2], location: Location, place: &str) -> Result<[Expr; 2]> {
    let ty = match [values[0].ty, values[1].ty] {
        [Type::Null, Type::Null] => Type::Int64,
        [Type::Null, ty] | [ty, Type::Null] => ty,
        [left, right] if left == right => left,
        [left, right] => {
            let message = format!("the left key is {}, but the right key is {}", a(left), a(right));
            let hint = if left.is_number() && right.is_number() {
                format!("convert one of them {place}, with `as f64` or `as i64`")
            } else {
                format!(
                    "keys need one type, so convert one of them {place}, or read it as the other"
                )
            };
            return Err(Diagnostic::new(location, message).hint(hint));
        }
    };
    Ok(values.map(|value| convert(value, ty)))
}

/// A key that can fail, made null for the rows that `earlier` terms about its side have ruled out.
/// Keys are computed before any pair is tested, and such a row must not be an error.
fn guarded(key: Expr, earlier: &[Expr], is_own: impl Fn(usize) -> bool) -> Expr {
    let is_guard = |term: &&Expr| {
        (!term.is_fallible() || key.calls_user())
            && !term.any(&mut |part| part.as_column().is_some_and(|at| !is_own(at)))
    };
    match joined("and", earlier.iter().filter(is_guard).cloned().collect()) {
        Some(guard) if key.is_fallible() => {
            let null = Expr::null(key.ty);
            builtin("if", vec![guard, key, null])
        }
        _ => key,
    }
}

/// The operators of a join, with its columns named.
fn assemble(kind: JoinKind, [left, right]: [Rows; 2], mut both: Scope, matching: Matching) -> Rows {
    let Matching { keys, merged, terms } = matching;
    let width = left.scope.columns.len();
    let (left_keys, mut right_keys): (Vec<_>, Vec<_>) = keys.into_iter().map(Into::into).unzip();
    right_keys.iter_mut().for_each(|key: &mut Expr| key.renumber(|at| at - width));
    let ((left, left_keys), (right, right_keys)) =
        (left.with_keys(left_keys), right.with_keys(right_keys));
    let computed = left.scope.columns.len() - width;
    let in_node = |at: usize| if at < width { at } else { at + computed };
    let mut condition = joined("and", terms);
    condition.iter_mut().for_each(|condition| condition.renumber(in_node));

    let has_nulls = |at: usize| both.columns[at].field.nullable;
    let nullable_keys =
        Vec::from_iter(merged.iter().map(|pair| pair.iter().any(|&at| has_nulls(at))));
    let mut given = Vec::from_iter(0..both.columns.len());
    match kind {
        JoinKind::Semi | JoinKind::Anti => given.truncate(width),
        JoinKind::Left => both.columns[width..].iter_mut().for_each(|c| c.field.nullable = true),
        JoinKind::Full => both.columns.iter_mut().for_each(|c| c.field.nullable = true),
        JoinKind::Inner => {
            // The two columns are equal in every row, so one serves both names.
            for &[kept, other] in &merged {
                let tables = std::mem::take(&mut both.columns[other].tables);
                both.columns[kept].tables.extend(tables);
            }
            given.retain(|&at| merged.iter().all(|pair| pair[1] != at));
        }
    }
    let node = Node::Join {
        kind,
        keeps_order: false,
        keys: left_keys.into_iter().zip(right_keys).collect(),
        condition,
        columns: given.iter().map(|&at| in_node(at)).collect(),
    };
    let rows = Rows::combine(node, vec![left, right], both.pick(&given));
    if kind == JoinKind::Full { coalesce(rows, &merged, &nullable_keys) } else { rows }
}

/// Puts whichever value is there in place of the left's column of each pair. That column is then
/// hidden, as the right's is.
fn coalesce(rows: Rows, merged: &[[usize; 2]], nullable: &[bool]) -> Rows {
    let (mut values, mut scope) = (rows.scope.read_all(), rows.scope.clone());
    for (&[left, right], &nullable) in merged.iter().zip(nullable) {
        let value = match [left, right].map(|at| rows.scope.read(at)) {
            [value, Expr { ty: Type::Null, .. }] | [Expr { ty: Type::Null, .. }, value] => value,
            pair if nullable => builtin("unwrap_or", pair.into()),
            pair => never_null(builtin("unwrap_or", pair.into())),
        };
        scope.columns.push(Column { is_hidden: true, ..scope.columns[left].clone() });
        let column = &mut scope.columns[left];
        (column.field.ty, column.field.nullable) = (value.ty, value.nullable);
        column.tables.clear();
        let own = std::mem::replace(&mut values[left], value);
        values.push(own);
    }
    rows.project(values, scope)
}

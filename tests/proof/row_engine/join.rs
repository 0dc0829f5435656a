//! Joins: a map from the right's keys to its rows, and a loop over the left's.

use std::collections::HashMap;

use snowq::plan::definition::Expr;
use snowq::plan::{JoinKind, Value};

use super::expr::{Constants, Scope, Typed};
use super::names::{Label, find, unused};
use super::step::{columns_of, select};
use super::value::Key;
use super::{Failure, Fault, Relation, Row};

/// What a pair of rows must satisfy.
#[derive(Default)]
struct Condition {
    /// The left's values, and the right's that they must equal.
    keys: [Vec<Typed>; 2],
    terms: Vec<Typed>,
}

/// Joins `left` to `right`, which is the table `name`. With no condition every pair matches.
pub fn join<'a>(
    kind: JoinKind,
    [left, right]: [Relation<'a>; 2],
    name: &str,
    on: Option<&Expr>,
    constants: Constants,
) -> Relation<'a> {
    let (width, mut columns) = (left.columns.len(), left.columns.clone());
    let (mut labels, mut moved) = (left.labels.clone(), Vec::new());
    for ((old, ty), label) in right.columns.iter().zip(&right.labels) {
        let key = unused(old, &columns);
        columns.push((key.clone(), *ty));
        moved.push((key, Typed::column(old.clone(), *ty)));
        let table = label.right.as_ref().or(label.tables.first()).map_or(name, |table| table);
        labels.push(Label { right: Some(table.to_owned()), ..label.clone() });
    }
    let right = select(right, moved);

    let (mut condition, mut shared) = (Condition::default(), Vec::new());
    let terms = on.map_or(Vec::new(), terms);
    let (usings, terms): (Vec<_>, _) = terms.iter().partition(|t| t.call_of("using").is_some());
    let read = |at: usize| Typed::column(columns[at].0.clone(), columns[at].1);
    for key in usings.into_iter().filter_map(|term: &&Expr| term.call_of("using")).flatten() {
        let Expr::Reference(key) = key else { panic!("{key:?} is no name") };
        let ours = find(&labels[..width], key).expect("a key on the left");
        let theirs = width + find(&labels[width..], key).expect("a key on the right");
        condition.keys[0].push(read(ours));
        condition.keys[1].push(read(theirs));
        labels[theirs].is_hidden = true;
        shared.push((ours, theirs));
    }
    let scope = Scope { columns: &columns, labels: &labels, constants };
    for term in terms {
        match key_of(term, &labels, width) {
            Some(pair) => (0..2).for_each(|at| condition.keys[at].push(scope.resolve(pair[at]))),
            None => condition.terms.push(scope.resolve(term)),
        }
    }

    let mut outputs =
        Vec::from_iter((0..columns.len()).map(|at| (columns[at].0.clone(), read(at))));
    let rows = std::iter::once_with(move || match condition.pairs(kind, left, right) {
        Ok(rows) => rows.into_iter().map(Ok).collect(),
        Err(fault) => vec![Err(Failure { fault, is_first: false })],
    });
    let mut joined = Relation::new(columns.clone(), false, rows.flatten());
    match kind {
        JoinKind::Semi | JoinKind::Anti => {
            joined.columns.truncate(width);
            labels.truncate(width);
        }
        // The key that appears once is that of whichever side has a row.
        JoinKind::Full => {
            for (ours, theirs) in shared {
                outputs.push((unused("", &columns_of(&outputs)), read(ours)));
                outputs[ours].1 = Typed::call("unwrap_or", vec![read(ours), read(theirs)]);
                labels.push(Label { is_hidden: true, ..labels[ours].clone() });
                labels[ours].tables.clear();
            }
            joined = select(joined, outputs);
        }
        JoinKind::Inner | JoinKind::Left => {}
    }
    Relation { labels, ..joined }
}

fn terms(condition: &Expr) -> Vec<&Expr> {
    condition.call_of("and").map_or(vec![condition], |all| all.iter().flat_map(terms).collect())
}

/// The left's value and the right's, if `term` is an equality across the sides.
fn key_of<'e>(term: &'e Expr, labels: &[Label], width: usize) -> Option<[&'e Expr; 2]> {
    let [a, b] = term.call_of("eq")? else { return None };
    let is_left = |value: &Expr| {
        let mut sides = Vec::new();
        value.each_reference(&mut |name| sides.extend(find(labels, name).map(|at| at < width)));
        sides.dedup();
        (sides.len() == 1).then(|| sides[0])
    };
    match (is_left(a)?, is_left(b)?) {
        (true, false) => Some([a, b]),
        (false, true) => Some([b, a]),
        _ => None,
    }
}

impl Condition {
    /// The keys of a row of one side, unless one is null and so matches nothing.
    fn key(&self, side: usize, row: &Row) -> Result<Option<Key>, Fault> {
        let values = self.keys[side].iter().map(|key| key.value(row));
        let values = values.collect::<Result<Vec<_>, _>>()?;
        Ok((!values.contains(&Value::Null)).then_some(Key(values)))
    }

    fn holds(&self, pair: &Row) -> Result<bool, Fault> {
        self.terms.iter().try_fold(true, |so_far, term| Ok(so_far && term.holds(pair)?))
    }

    /// Computes the keys of every row, and the other terms of every pair with equal keys.
    fn pairs(&self, kind: JoinKind, left: Relation, right: Relation) -> Result<Vec<Row>, Fault> {
        let [no_left, no_right]: [Row; 2] = [&left, &right]
            .map(|side| side.columns.iter().map(|(key, _)| (key.clone(), Value::Null)).collect());
        let both = |a: &Row, b: &Row| {
            let mut pair = a.clone();
            pair.extend(b.iter().map(|(key, value)| (key.clone(), value.clone())));
            pair
        };
        let theirs = right.rows.collect::<Result<Vec<_>, _>>().map_err(|failure| failure.fault)?;
        let mut places = HashMap::<Key, Vec<usize>>::new();
        for (at, row) in theirs.iter().enumerate() {
            if let Some(key) = self.key(1, row)? {
                places.entry(key).or_default().push(at);
            }
        }
        let (mut given, mut is_used) = (Vec::new(), vec![false; theirs.len()]);
        for row in left.rows {
            let (row, mut matches) = (row.map_err(|failure| failure.fault)?, Vec::new());
            for &at in self.key(0, &row)?.and_then(|key| places.get(&key)).into_iter().flatten() {
                let pair = both(&row, &theirs[at]);
                if self.holds(&pair)? {
                    is_used[at] = true;
                    matches.push(pair);
                }
            }
            match (kind, matches.is_empty()) {
                (JoinKind::Semi, false) | (JoinKind::Anti, true) => given.push(row),
                (JoinKind::Semi | JoinKind::Anti, _) => {}
                (JoinKind::Left | JoinKind::Full, true) => given.push(both(&row, &no_right)),
                _ => given.extend(matches),
            }
        }
        if kind == JoinKind::Full {
            let unmatched = theirs.iter().zip(is_used).filter(|(_, is_used)| !is_used);
            given.extend(unmatched.map(|(row, _)| both(&no_left, row)));
        }
        Ok(given)
    }
}

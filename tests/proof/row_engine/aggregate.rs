//! `group_by` and `aggregate`.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use snowq::plan::definition::{Expr, Output};
use snowq::plan::{Type, Value};

use super::expr::{Scope, Typed};
use super::function::narrow;
use super::names::plain;
use super::step::{Outputs, columns_of, resolve};
use super::value::Key;
use super::{Failure, Fault, Relation, Row, order, statistics};

#[derive(Clone, Copy)]
enum Kind {
    Count,
    CountDistinct,
    Sum,
    Avg,
    Min,
    Max,
    Variance,
    Stddev,
    Corr,
    Quantile,
    First,
    Last,
}

struct Aggregate {
    /// The column that holds the result until the outputs are computed.
    name: Arc<str>,
    kind: Kind,
    argument: Typed,
    /// The other variable of a correlation, or the fraction of a quantile.
    second: Typed,
    filters: Vec<Typed>,
}

/// What one aggregate has seen of one group.
#[derive(Default)]
struct State {
    count: i64,
    integers: i128,
    doubles: f64,
    best: Option<Value>,
    seen: HashSet<Key>,
    values: Vec<Value>,
    seconds: Vec<Value>,
}

impl Aggregate {
    /// The aggregate that `expr` is, if it is one.
    fn of(expr: &Expr, name: Arc<str>, scope: Scope) -> Option<Self> {
        let Expr::Call(function, arguments) = expr else { return None };
        let kind = match (function.text.as_str(), arguments.as_slice()) {
            ("filter", [inner, predicate]) => {
                let mut aggregate = Aggregate::of(inner, name, scope)?;
                aggregate.filters.push(scope.resolve(predicate));
                return Some(aggregate);
            }
            ("count", [] | [_]) => Kind::Count,
            ("count_distinct", [_]) => Kind::CountDistinct,
            ("sum", [_]) => Kind::Sum,
            ("avg", [_]) => Kind::Avg,
            ("min", [_]) => Kind::Min,
            ("max", [_]) => Kind::Max,
            ("variance", [_]) => Kind::Variance,
            ("stddev", [_]) => Kind::Stddev,
            ("corr", [_, _]) => Kind::Corr,
            ("median", [_]) | ("quantile", [_, _]) => Kind::Quantile,
            ("first", [_]) => Kind::First,
            ("last", [_]) => Kind::Last,
            _ => return None,
        };
        let second = match arguments.get(1) {
            Some(second) => scope.resolve(second),
            None => Typed::literal(Value::Double(0.5)),
        };
        let argument = match arguments.first() {
            Some(argument) => scope.resolve(argument),
            None => Typed::literal(Value::Bool(true)),
        };
        Some(Aggregate { name, kind, argument, second, filters: Vec::new() })
    }

    fn ty(&self) -> Type {
        match self.kind {
            Kind::Count | Kind::CountDistinct => Type::Int64,
            Kind::Avg | Kind::Variance | Kind::Stddev | Kind::Corr | Kind::Quantile => Type::Double,
            _ if self.argument.ty == Type::Null => Type::Int64,
            Kind::Sum | Kind::Min | Kind::Max | Kind::First | Kind::Last => self.argument.ty,
        }
    }

    fn add(&self, state: &mut State, row: &Row) -> Result<(), Fault> {
        for filter in &self.filters {
            if !filter.holds(row)? {
                return Ok(());
            }
        }
        let (value, second) = (self.argument.value(row)?, self.second.value(row)?);
        let against_best = || state.best.as_ref().map(|best| order(&value, best));
        match (self.kind, &value) {
            _ if value == Value::Null || second == Value::Null => return Ok(()),
            (Kind::Variance | Kind::Stddev | Kind::Corr | Kind::Quantile, _) => {
                state.values.push(value);
                state.seconds.push(second);
            }
            (Kind::First, _) if state.count == 0 => state.best = Some(value),
            (Kind::Last, _) => state.best = Some(value),
            (Kind::Sum | Kind::Avg, Value::Int64(n)) => state.integers += i128::from(*n),
            (Kind::Sum | Kind::Avg, Value::Double(x)) => state.doubles += x,
            (Kind::CountDistinct, _) => _ = state.seen.insert(Key(vec![value])),
            (Kind::Min, _) if against_best().is_none_or(|o| o.is_lt()) => state.best = Some(value),
            (Kind::Max, _) if against_best().is_none_or(|o| o.is_gt()) => state.best = Some(value),
            _ => {}
        }
        state.count += 1;
        Ok(())
    }

    fn finish(&self, state: State) -> Result<Value, Fault> {
        let total = state.integers as f64 + state.doubles;
        match self.kind {
            Kind::Count => Ok(Value::Int64(state.count)),
            Kind::CountDistinct => Ok(Value::Int64(state.seen.len() as i64)),
            _ if state.count == 0 => Ok(Value::Null),
            Kind::Sum if self.argument.ty == Type::Int64 => narrow(state.integers),
            Kind::Sum => Ok(Value::Double(total)),
            Kind::Avg => Ok(Value::Double(total / state.count as f64)),
            Kind::Min | Kind::Max | Kind::First | Kind::Last => Ok(state.best.unwrap()),
            Kind::Variance | Kind::Stddev if state.count == 1 => Ok(Value::Null),
            Kind::Variance => Ok(Value::Double(statistics::variance(&state.values))),
            Kind::Stddev => Ok(Value::Double(statistics::variance(&state.values).sqrt())),
            Kind::Corr => Ok(Value::Double(statistics::correlation(&state.values, &state.seconds))),
            Kind::Quantile => {
                Ok(Value::Double(statistics::quantile(state.values, &state.seconds[0])))
            }
        }
    }
}

/// Makes one row for each group, of its keys and its aggregates.
pub struct Grouping {
    keys: Outputs,
    aggregates: Vec<Aggregate>,
}

/// The grouping that a step needs, and the step's columns in terms of that grouping's.
pub fn split(keys: &[Output], outputs: &[Output], input: Scope) -> (Grouping, Outputs) {
    let mut grouping = Grouping { keys: resolve(keys, input), aggregates: Vec::new() };
    let keys = columns_of(&grouping.keys);
    let group = Scope { columns: &keys, labels: &plain(&keys), ..input };
    let mut columns: Outputs =
        keys.iter().map(|(name, ty)| (name.clone(), Typed::column(name.clone(), *ty))).collect();
    for Output { name, value } in outputs {
        columns.push((name.text.as_str().into(), grouping.extract(value, input, group)));
    }
    (grouping, columns)
}

impl Grouping {
    /// `expr` with a column in place of each aggregate, which joins this grouping.
    fn extract(&mut self, expr: &Expr, input: Scope, group: Scope) -> Typed {
        let name: Arc<str> = format!("\0{}", self.aggregates.len()).into();
        if let Some(aggregate) = Aggregate::of(expr, name.clone(), input) {
            let column = Typed::column(name, aggregate.ty());
            self.aggregates.push(aggregate);
            return column;
        }
        let Expr::Call(function, arguments) = expr else { return group.resolve(expr) };
        let arguments = arguments.iter().map(|argument| self.extract(argument, input, group));
        Typed::call(&function.text, arguments.collect())
    }

    pub fn apply(self, input: Relation<'_>) -> Relation<'_> {
        let mut columns = columns_of(&self.keys);
        columns.extend(self.aggregates.iter().map(|a| (a.name.clone(), a.ty())));
        let is_ordered = self.keys.is_empty();
        let rows = std::iter::once_with(move || match self.fold(input) {
            Ok(groups) => groups.into_iter().map(|group| self.finish(group)).collect(),
            Err(failure) => vec![Err(failure)],
        });
        Relation::new(columns, is_ordered, rows.flatten())
    }

    fn fold(&self, input: Relation) -> Result<HashMap<Key, Vec<State>>, Failure> {
        let fresh = || Vec::from_iter(self.aggregates.iter().map(|_| State::default()));
        // Each `count_distinct` may take its own pass over the rows.
        let is_one_pass = !self.aggregates.iter().any(|a| matches!(a.kind, Kind::CountDistinct));
        let is_ordered = input.is_ordered && is_one_pass;
        let mut groups = HashMap::new();
        if self.keys.is_empty() {
            groups.insert(Key(Vec::new()), fresh());
        }
        for row in input.rows {
            let row = row.map_err(|f| Failure { is_first: f.is_first && is_one_pass, ..f })?;
            let mut add = || {
                let key = self.keys.iter().map(|(_, key)| key.value(&row));
                let states =
                    groups.entry(Key(key.collect::<Result<_, _>>()?)).or_insert_with(fresh);
                self.aggregates.iter().zip(states).try_for_each(|(a, state)| a.add(state, &row))
            };
            add().map_err(|fault| {
                // Keys and aggregates are computed in no specified order.
                let is_first = is_ordered && self.faults(&row).all(|other| other == fault);
                Failure { fault, is_first }
            })?;
        }
        Ok(groups)
    }

    fn faults(&self, row: &Row) -> impl Iterator<Item = Fault> {
        let of_keys = self.keys.iter().filter_map(|(_, key)| key.value(row).err());
        let of_aggregate = |a: &Aggregate| {
            let first = a.add(&mut State::default(), row).err();
            first.into_iter().chain(first.and(a.second.value(row).err()))
        };
        of_keys.chain(self.aggregates.iter().flat_map(of_aggregate))
    }

    fn finish(&self, (key, states): (Key, Vec<State>)) -> Result<Row, Failure> {
        let mut row: Row = self.keys.iter().map(|(name, _)| name.clone()).zip(key.0).collect();
        for (aggregate, state) in self.aggregates.iter().zip(states) {
            let failure = |fault| Failure { fault, is_first: self.keys.is_empty() };
            row.insert(aggregate.name.clone(), aggregate.finish(state).map_err(failure)?);
        }
        Ok(row)
    }
}

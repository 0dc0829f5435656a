//! Puts the operators that compute a step's window functions before that step.
//!
//! An aggregate of a whole partition is a grouping, in which each row looks its own group up.
//! The other functions need the rows in order, and share a [`Node::Window`] where they can.

use super::call::builtin;
use super::count_distinct::Measure;
use super::narrow::never_null;
use super::scope::{Column, Scope};
use super::window::Call;
use super::{Checker, Result, Rows};
use crate::window::{Window, WindowFunction};
use crate::{AggregateFunction, Expr, ExprKind, JoinKind, Location, Node, SortKey, Type};

impl Checker<'_> {
    /// The expressions that `check` makes over the columns of `rows`, in which it may use windows,
    /// and `rows` with the further columns that those read.
    pub(super) fn with_windows(
        &mut self,
        mut rows: Rows,
        step: Location,
        check: impl FnOnce(&mut Self, &Scope) -> Result<Vec<Expr>>,
    ) -> Result<(Rows, Vec<Expr>)> {
        self.windows = Some(Vec::new());
        let mut values = check(self, &rows.scope)?;
        let width = rows.scope.columns.len();
        let calls = self.windows.take().unwrap_or_default();
        let mut waiting = Vec::from_iter((width..).zip(calls));
        // Where each column that an expression names has ended up.
        let mut places = Vec::from_iter((0..width + waiting.len()).map(Some));
        places[width..].fill(None);
        while !waiting.is_empty() {
            // A window inside another's arguments is computed a round before it.
            let is_ready = |(_, call): &mut (usize, Call)| {
                let is_late = |part: &Expr| part.as_column().is_some_and(|at| places[at].is_none());
                !call.expressions_mut().any(|expr| expr.any(&mut |part| is_late(part)))
            };
            let mut ready = Vec::from_iter(waiting.extract_if(.., is_ready));
            for expr in ready.iter_mut().flat_map(|(_, call)| call.expressions_mut()) {
                expr.renumber(|at| places[at].unwrap_or(at));
            }
            // Ranks come last, so that a filter on one finds it.
            ready.sort_by_key(|(_, call)| {
                (!call.is_whole(), matches!(call.function, WindowFunction::Rank(_)))
            });
            if ready[0].1.is_whole() {
                rows = self.share(rows);
            }
            let input = rows.clone();
            while let Some(first) = ready.first().map(|(_, call)| call.clone()) {
                let (named, calls): (Vec<_>, Vec<_>) =
                    ready.extract_if(.., |(_, call)| call.goes_with(&first)).unzip();
                rows = match first.is_whole() {
                    true => self.look_up(rows, input.clone(), calls, step)?,
                    false => in_order(rows, calls),
                };
                self.grow(rows.scope.columns.len(), step)?;
                super::within_limits(&rows, step)?;
                let start = rows.scope.columns.len() - named.len();
                (start..).zip(named).for_each(|(place, name)| places[name] = Some(place));
            }
        }
        values.iter_mut().for_each(|value| value.renumber(|at| places[at].unwrap_or(at)));
        Ok((rows, values))
    }

    /// `rows`, and last the aggregates of `calls` over each row's partition of `input`.
    fn look_up(
        &mut self,
        rows: Rows,
        input: Rows,
        calls: Vec<Call>,
        step: Location,
    ) -> Result<Rows> {
        self.grow(input.size, step)?;
        let mut keys = calls[0].partition.clone();
        keys.retain(|key| key.ty != Type::Null);
        let (mut grouped, mut measures) = (Scope::default(), Vec::new());
        keys.iter().for_each(|key| push(&mut grouped, "key", key.ty, key.nullable));
        let results = Vec::from_iter(calls.iter().map(|call| call.function.is_nullable()));
        let names = Vec::from_iter(calls.iter().map(|call| role(&call.function)));
        for call in calls {
            if let WindowFunction::Framed { aggregate, is_distinct, .. } = call.function {
                let nullable = aggregate.is_nullable(!keys.is_empty());
                push(&mut grouped, aggregate.function.name(), aggregate.ty(), nullable);
                measures.push(Measure { aggregate, is_distinct });
            }
        }
        let groups = self.group(input, keys.clone(), measures, grouped, step)?;
        let mut group_keys = groups.scope.read_all();
        // An aggregate of no rows is null, but then no row looks it up.
        let typed = |(value, nullable)| if nullable { value } else { never_null(value) };
        let values = group_keys.split_off(keys.len()).into_iter().zip(results).map(typed);
        let (group_keys, mut scope) = (null_safe(group_keys), Scope::default());
        let (key_count, given) = (group_keys.len(), [group_keys, values.collect()].concat());
        let roles = std::iter::repeat_n("group", key_count).chain(names.iter().copied());
        roles
            .zip(&given)
            .for_each(|(role, value)| push(&mut scope, role, value.ty, value.nullable));
        let groups = groups.project(given, scope);

        let (width, mut scope) = (rows.scope.columns.len(), rows.scope.clone());
        let (rows, positions) = rows.with_keys(null_safe(keys));
        let mut columns = Vec::from_iter(0..width);
        for ((at, column), role) in
            groups.scope.columns.iter().enumerate().skip(key_count).zip(names)
        {
            columns.push(rows.scope.columns.len() + at);
            push(&mut scope, role, column.field.ty, column.field.nullable);
        }
        let keys = positions.into_iter().zip(0..).collect();
        let join =
            Node::Join { kind: JoinKind::Inner, keys, condition: None, columns, keeps_order: true };
        Ok(Rows::combine(join, vec![rows, groups], scope))
    }
}

/// `rows`, and last the functions of `calls`, which have one partition and one order.
fn in_order(rows: Rows, calls: Vec<Call>) -> Rows {
    let Call { partition, order, .. } = calls[0].clone();
    let mut functions = Vec::from_iter(calls.into_iter().map(|call| call.function));
    let (rows, partition) = rows.with_keys(partition);
    let (rows, columns) = rows.with_keys(order.iter().map(|key| key.0.clone()).collect());
    let key = |(column, (_, descending))| SortKey { column, descending };
    let order = columns.into_iter().zip(order).map(key).collect();

    // The operator reads only columns, so that nothing fails in it out of row order.
    let arguments = Vec::from_iter(functions.iter_mut().flat_map(WindowFunction::arguments_mut));
    let (rows, columns) = rows.with_keys(arguments.iter().map(|a| (**a).clone()).collect());
    arguments.into_iter().zip(columns).for_each(|(a, at)| a.kind = ExprKind::Column(at));

    let mut scope = rows.scope.clone();
    functions.iter().for_each(|f| push(&mut scope, role(f), f.ty(), f.is_nullable()));
    rows.then(Node::Window(Window { partition, order, functions, top: None }), scope)
}

/// Keys on which rows match just when they are in one group, since a null matches nothing.
fn null_safe(keys: Vec<Expr>) -> Vec<Expr> {
    let split = |key: Expr| {
        let is_none = key.nullable.then(|| builtin("is_none", vec![key.clone()]));
        is_none.into_iter().chain([never_null(key)])
    };
    keys.into_iter().flat_map(split).collect()
}

/// What a plan calls the column of `function`.
fn role(function: &WindowFunction) -> &'static str {
    match function {
        WindowFunction::Rank(rank) => rank.name(),
        WindowFunction::Shift { is_lead: true, .. } => "lead",
        WindowFunction::Shift { is_lead: false, .. } => "lag",
        WindowFunction::Framed { aggregate, .. } => aggregate.function.name(),
    }
}

fn push(scope: &mut Scope, role: &str, ty: Type, nullable: bool) {
    let position = scope.columns.len();
    scope.columns.push(Column::internal(role, position, &Expr { nullable, ..Expr::null(ty) }));
}

impl Call {
    fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let keys = self.partition.iter_mut().chain(self.order.iter_mut().map(|key| &mut key.0));
        keys.chain(self.function.arguments_mut())
    }

    /// Whether it is an aggregate of the whole partition that needs no sorting.
    fn is_whole(&self) -> bool {
        matches!(&self.function, WindowFunction::Framed { aggregate, frame: [None, None], .. }
            if self.order.is_empty() || !matches!(aggregate.function, AggregateFunction::First | AggregateFunction::Last))
    }

    /// Whether one operator can compute both.
    fn goes_with(&self, other: &Call) -> bool {
        (self.is_whole(), &self.partition) == (other.is_whole(), &other.partition)
            && (self.is_whole() || self.order == other.order)
    }
}

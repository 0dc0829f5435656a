//! Splits the outputs of a grouping into aggregates and the expressions around them.

use super::call::{self, a, builtin, condition, convert};
use super::count_distinct::Measure;
use super::expr::{Place, Role};
use super::scope::{Column, Scope};
use super::step::{distinct, unclash};
use super::{Checker, Result, Rows};
use crate::definition::{self, Name, Output, Reference};
use crate::diagnostic::quoted;
use crate::{
    Aggregate, AggregateFunction, Diagnostic, Expr, ExprKind, Field, Location, Type, Value,
};

/// What the outputs of one `aggregate` step have used so far.
///
/// An output is first checked over the input's columns followed by the keys and the aggregates.
/// [`Grouping::lower`] then finds the keys that were written out, and drops the input's columns.
pub struct Grouping {
    /// The number of input columns.
    width: usize,
    keys: Vec<Expr>,
    key_names: Vec<String>,
    aggregates: Vec<Measure>,
    /// Each use of an input column outside an aggregate, in the output being checked.
    uses: Vec<(usize, Location)>,
}

impl Grouping {
    fn key(&self, reference: &Reference) -> Option<usize> {
        let position = self.key_names.iter().position(|key| *key == reference.name.text);
        position.filter(|_| reference.table.is_none())
    }

    /// The value, for each input row, of the key that `reference` names.
    pub fn key_value(&self, reference: &Reference) -> Option<Expr> {
        self.key(reference).map(|key| self.keys[key].clone())
    }

    /// What `reference` means in an output: a key, or else the input's column at `position`.
    pub fn read(
        &mut self,
        reference: &Reference,
        input: &Scope,
        position: Option<usize>,
    ) -> Option<Expr> {
        if let Some(key) = self.key(reference) {
            return Some(Expr { kind: ExprKind::Column(self.width + key), ..self.keys[key] });
        }
        let position = position?;
        self.uses.push((position, reference.name.location));
        Some(input.read(position))
    }

    /// The column that holds `aggregate`, which is computed once however often it is written.
    fn add(&mut self, aggregate: Aggregate, is_distinct: bool) -> Expr {
        let (ty, nullable) = (aggregate.ty(), aggregate.is_nullable(!self.keys.is_empty()));
        let aggregate = Measure { aggregate, is_distinct };
        let position = self.aggregates.iter().position(|known| *known == aggregate);
        let position = position.unwrap_or_else(|| {
            self.aggregates.push(aggregate);
            self.aggregates.len() - 1
        });
        Expr { kind: ExprKind::Column(self.width + self.keys.len() + position), ty, nullable }
    }

    /// Rewrites `expr` to read the keys and aggregates alone. Fails with an ungrouped column.
    fn lower(&self, expr: &mut Expr) -> std::result::Result<(), usize> {
        if let Some(key) = self.keys.iter().position(|key| key == expr && !key.is_constant()) {
            expr.kind = ExprKind::Column(key);
            return Ok(());
        }
        match &mut expr.kind {
            ExprKind::Column(at) => *at = at.checked_sub(self.width).ok_or(*at)?,
            ExprKind::Call(_, arguments) => arguments.iter_mut().try_for_each(|a| self.lower(a))?,
            ExprKind::Literal(_) | ExprKind::Parameter(..) | ExprKind::Host(_) => {}
        }
        Ok(())
    }
}

const COUNT_DISTINCT: &str = "count_distinct";
const MEDIAN: &str = "median";

/// The name of every aggregate.
pub fn aggregate_names() -> impl Iterator<Item = &'static str> {
    AggregateFunction::ALL.iter().map(|(name, _)| *name).chain([COUNT_DISTINCT, MEDIAN])
}

/// The function that computes the aggregate with this name.
fn function(name: &Name) -> Option<AggregateFunction> {
    match name.text.as_str() {
        COUNT_DISTINCT => Some(AggregateFunction::Count),
        MEDIAN => Some(AggregateFunction::Quantile),
        name => AggregateFunction::named(name),
    }
}

/// Whether this call is of an aggregate, or of `filter` on one.
pub fn is_aggregate(name: &Name, arguments: &[definition::Expr]) -> bool {
    let is_named = function(name).is_some() || name.text == "filter";
    is_named && !call::is_scalar(&name.text, arguments.len())
}

impl Checker<'_> {
    pub(super) fn aggregate(
        &mut self,
        rows: Rows,
        keys: &[Output],
        outputs: &[Output],
        step: Location,
    ) -> Result<Rows> {
        let keys = &unclash(keys, &rows.scope);
        distinct(keys.iter().chain(outputs).map(|output| &output.name))?;
        let input = &rows.scope;
        let (keys, mut scope) = self.outputs(keys, &mut Place::row(input, keys))?;
        let mut columns = scope.read_all();
        let mut grouped = scope.clone();
        let mut grouping = Grouping {
            width: input.columns.len(),
            keys,
            key_names: scope.names().map(str::to_owned).collect(),
            aggregates: Vec::new(),
            uses: Vec::new(),
        };
        for output in outputs {
            grouping.uses.clear();
            let mut place =
                Place { scope: input, siblings: outputs, role: Role::Group(&mut grouping) };
            let mut value = self.expr(&output.value, &mut place)?;
            grouping.lower(&mut value).map_err(|column| {
                let used = grouping.uses.iter().rfind(|(position, _)| *position == column);
                let location = used.map_or(output.name.location, |u| u.1);
                let mistake = ungrouped(&input.columns[column].field, location);
                Diagnostic {
                    hint: super::host::misspelt_aggregate(&output.value).or(mistake.hint),
                    ..mistake
                }
            })?;
            scope.columns.push(Column::computed(&output.name, &value));
            columns.push(value);
        }
        if grouping.keys.is_empty() && grouping.aggregates.is_empty() {
            // An operator gives at least one column, even where the outputs are all constants.
            grouping.add(
                Aggregate { function: AggregateFunction::Count, arguments: Vec::new() },
                false,
            );
        }
        let Grouping { keys, aggregates, .. } = grouping;
        for (position, Measure { aggregate, .. }) in (keys.len()..).zip(&aggregates) {
            // An aggregate that is a whole output takes its name, so that no projection is needed.
            let output = columns.iter().position(|column| column.as_column() == Some(position));
            let name = match output {
                Some(output) => scope.columns[output].field.name.clone(),
                None => format!("{}#{position}", aggregate.function.name()),
            };
            let field = Field {
                name,
                ty: aggregate.ty(),
                nullable: aggregate.is_nullable(!keys.is_empty()),
            };
            grouped.columns.push(Column::new(field, Location::default()));
        }
        Ok(self.group(rows, keys, aggregates, grouped, step)?.project(columns, scope))
    }

    /// The column that holds the result of `call`, an aggregate inside any number of `filter`s.
    pub(super) fn aggregate_call(
        &mut self,
        call: &definition::Expr,
        place: &mut Place,
    ) -> Result<Expr> {
        let Role::Group(grouping) = &mut place.role else {
            return Err(misplaced(unfilter(call)?.name, &place.role));
        };
        let inner = &mut Place { role: Role::Argument(grouping), ..*place };
        let Measure { aggregate, is_distinct } = self.measure(call, inner)?;
        Ok(grouping.add(aggregate, is_distinct))
    }

    /// The aggregate that `call` writes, with its arguments checked at `inner`.
    pub(super) fn measure(
        &mut self,
        call: &definition::Expr,
        inner: &mut Place,
    ) -> Result<Measure> {
        let Written { function, name, arguments, predicates } = unfilter(call)?;
        let is_distinct = name.text == COUNT_DISTINCT;
        let mut checked = |written: &definition::Expr| {
            argument(function, name, self.expr(written, inner)?, written)
        };
        let (mut values, constant) = match (name.text.as_str(), arguments) {
            ("count", []) => (Vec::new(), None),
            (COUNT_DISTINCT, [x]) => (vec![typed(self.expr(x, inner)?)], None),
            (MEDIAN, [x]) => (vec![checked(x)?], Some(Expr::literal(Value::Double(0.5)))),
            ("quantile", [x, q]) => (vec![checked(x)?], Some(fraction(self.expr(q, inner)?, q)?)),
            ("corr", [x, y]) => {
                let (x, y) = (checked(x)?, checked(y)?);
                let ty = if x.ty == y.ty { x.ty } else { Type::Double };
                (vec![convert(x, ty), convert(y, ty)], None)
            }
            (one, [x]) if !matches!(one, "quantile" | "corr") => (vec![checked(x)?], None),
            _ => return Err(wrong_arguments(name)),
        };
        for predicate in predicates {
            let test = condition(self.expr(predicate, inner)?, "`filter`", predicate.location())?;
            if values.is_empty() {
                values.push(Expr::literal(Value::Bool(true)));
            }
            let filtered = |value: Expr| {
                let null = Expr::null(value.ty);
                builtin("if", vec![test.clone(), value, null])
            };
            values = values.into_iter().map(filtered).collect();
        }
        values.extend(constant);
        Ok(Measure { aggregate: Aggregate { function, arguments: values }, is_distinct })
    }
}

/// An aggregate as it was written.
struct Written<'a> {
    function: AggregateFunction,
    name: &'a Name,
    arguments: &'a [definition::Expr],
    /// Those of its `filter`s, last first.
    predicates: Vec<&'a definition::Expr>,
}

fn unfilter(whole: &definition::Expr) -> Result<Written<'_>> {
    let (mut expr, mut predicates) = (whole, Vec::new());
    while let definition::Expr::Call(name, arguments) = expr {
        match (function(name), arguments.as_slice()) {
            _ if predicates.len() == definition::MAX_DEPTH => {
                return Err(Diagnostic::too_deep(name.location));
            }
            (Some(function), _) => {
                return Ok(Written { function, name, arguments, predicates });
            }
            (None, [inner, predicate]) if name.text == "filter" => {
                predicates.push(predicate);
                expr = inner;
            }
            _ => break,
        }
    }
    Err(Diagnostic::new(whole.location(), "`filter` here takes an aggregate and one condition")
        .hint("write `sum(x).filter(condition)`"))
}

/// `value` with a type, which an aggregate's argument must have.
fn typed(value: Expr) -> Expr {
    if value.ty == Type::Null { convert(value, Type::Int64) } else { value }
}

/// `value` as an argument of `function`, which is written as `name`.
fn argument(
    function: AggregateFunction,
    name: &Name,
    value: Expr,
    written: &definition::Expr,
) -> Result<Expr> {
    let mistake = |message: String| Diagnostic::new(written.location(), message);
    let is_test = matches!(written, definition::Expr::Call(..)) && !value.nullable;
    match (function, value.ty) {
        (_, Type::Null) => Ok(typed(value)),
        (AggregateFunction::Count, Type::Bool) if is_test => {
            Err(mistake("this would count every row, since a condition is never null".to_owned())
                .hint("write `count().filter(condition)`"))
        }
        (_, ty) if function.needs_numbers() && !ty.is_number() => {
            let hint = match ty {
                Type::Bool => "write `count().filter(condition)`, or convert it with `as i64`",
                _ => "`count`, `min` and `max` take any type",
            };
            Err(mistake(format!("`{}` needs a number, but this is {}", name.text, a(ty)))
                .hint(hint))
        }
        _ => Ok(value),
    }
}

/// `value` as the second argument of `quantile`. Only a literal's range is known this early.
fn fraction(value: Expr, written: &definition::Expr) -> Result<Expr> {
    let mistake = |problem: String| {
        Diagnostic::new(
            written.location(),
            format!("a quantile is a number from 0 to 1, {problem}"),
        )
        .hint("write `quantile(x, 0.9)` for the 90th percentile")
    };
    if !value.ty.is_number() {
        return Err(mistake(format!("but this is {}", a(value.ty))));
    }
    if !value.is_constant() {
        return Err(mistake("and the same for every row".to_owned()));
    }
    let value = convert(value, Type::Double);
    match value.kind {
        ExprKind::Literal(Value::Double(q)) if !(0.0..=1.0).contains(&q) => {
            Err(mistake(format!("but this is {q}")))
        }
        _ => Ok(value),
    }
}

fn wrong_arguments(Name { text: name, location }: &Name) -> Diagnostic {
    let (takes, example) = match name.as_str() {
        "corr" => ("two values", "x, y"),
        "quantile" => ("a value and a number from 0 to 1", "x, 0.9"),
        _ => ("one value", "x"),
    };
    Diagnostic::new(*location, format!("`{name}` takes {takes}"))
        .hint(format!("write `{name}({example})`"))
}

fn misplaced(name: &Name, role: &Role) -> Diagnostic {
    let (problem, hint) = match role {
        Role::Argument(_) => ("cannot be inside another aggregate", "aggregate in two steps"),
        _ => (
            "can be used only in `aggregate(..)` or as a window",
            "name it in an `aggregate` step, or add `.over(key)` for its value in each row's group",
        ),
    };
    Diagnostic::new(name.location, format!("`{}` {problem}", name.text)).hint(hint)
}

fn ungrouped(field: &Field, location: Location) -> Diagnostic {
    let column = quoted(&field.name);
    Diagnostic::new(location, format!("{column} is neither a key nor inside an aggregate")).hint(
        format!(
            "add it to `group_by`, or write an aggregate such as `max({})`",
            column.trim_matches('`')
        ),
    )
}

//! From a definition to JSON.

use super::tree::Json;
use super::{COLUMN, DOUBLE, Table, VERSION, is_bare};
use crate::definition::{
    Binding, Chain, Expr, JOINS, Let, Name, Order, Output, Query, Reference, Step, StepKind,
};
use crate::{Field, Setting, Value, time};

type Fields = Vec<(&'static str, Json)>;

pub fn document(query: &Query, tables: &[Table]) -> Json {
    let mut fields = vec![("version", Json::scalar(VERSION))];
    if !tables.is_empty() {
        fields.push(("tables", Json::object(tables.iter().map(|t| (&*t.name.text, table(t))))));
    }
    if !query.lets.is_empty() {
        fields.push(("let", each(&query.lets, binding)));
    }
    Json::object(fields.into_iter().chain(chain(&query.chain)))
}

fn each<T>(items: &[T], write: fn(&T) -> Json) -> Json {
    Json::array(items.iter().map(write))
}

fn tagged(tag: &str, value: Json) -> Json {
    Json::object([(tag, value)])
}

fn name(name: &Name) -> Json {
    Json::scalar(&*name.text)
}

fn table(table: &Table) -> Json {
    let options = table.options.iter().map(|(key, value)| (&**key, Json::scalar(value.clone())));
    Json::object([
        ("path", Json::scalar(&*table.path)),
        ("format", Json::scalar(&*table.format)),
        ("options", Json::object(options)),
        ("columns", each(&table.columns, field)),
    ])
}

fn field(Field { name, ty, nullable }: &Field) -> Json {
    let required = (!nullable).then(|| ("nullable", Json::scalar(false)));
    let fields = [("name", Json::scalar(&**name)), ("type", Json::scalar(ty.name()))];
    Json::object(fields.into_iter().chain(required))
}

fn binding(binding: &Let) -> Json {
    let value = match &binding.value {
        Binding::Chain(rows) => chain(rows),
        Binding::Constant(value) => vec![("value", expr(value))],
    };
    Json::object([("name", name(&binding.name))].into_iter().chain(value))
}

fn chain(chain: &Chain) -> Fields {
    vec![("from", name(&chain.table)), ("steps", each(&chain.steps, step))]
}

fn step(step: &Step) -> Json {
    let (tag, body) = match &step.kind {
        StepKind::Filter(predicate) => ("filter", expr(predicate)),
        StepKind::Select(outputs) => ("select", each(outputs, output)),
        StepKind::Derive(outputs) => ("derive", each(outputs, output)),
        StepKind::Drop(columns) => ("drop", each(columns, reference)),
        StepKind::Rename(renames) => (
            "rename",
            each(renames, |r| Json::object([("new", name(&r.new)), ("old", reference(&r.old))])),
        ),
        StepKind::Aggregate { keys, outputs } => (
            "aggregate",
            Json::object([("by", each(keys, output)), ("outputs", each(outputs, output))]),
        ),
        StepKind::Sort(keys) => ("sort", each(keys, order)),
        StepKind::Limit(count) => ("limit", expr(count)),
        StepKind::Offset(count) => ("offset", expr(count)),
        StepKind::Distinct => ("distinct", Json::object([])),
        StepKind::Concat(other) => ("concat", Json::object(chain(other))),
        StepKind::Join { kind, other, on } => (
            JOINS.iter().find(|join| join.1 == *kind).map_or("", |join| join.0),
            Json::object(chain(other).into_iter().chain([("on", expr(on))])),
        ),
        StepKind::CrossJoin(other) => ("cross_join", Json::object(chain(other))),
        StepKind::Extension { name: called, options } => {
            let options = Json::object(options.iter().map(|(key, value)| (key, setting(value))));
            ("extension", Json::object([("name", name(called)), ("options", options)]))
        }
    };
    tagged(tag, body)
}

fn order(key: &Order) -> Json {
    let descending = key.descending.then(|| ("descending", Json::scalar(true)));
    Json::object([("value", expr(&key.value))].into_iter().chain(descending))
}

fn setting(value: &Setting) -> Json {
    match value {
        Setting::One(value) => literal(value),
        Setting::List(values) => each(values, literal),
    }
}

fn output(output: &Output) -> Json {
    match &output.value {
        Expr::Reference(column) if column.name.text == output.name.text => reference(column),
        value => Json::object([("name", name(&output.name)), ("value", expr(value))]),
    }
}

fn reference(reference: &Reference) -> Json {
    match &reference.table {
        Some(table) => Json::array([name(table), name(&reference.name)]),
        None => name(&reference.name),
    }
}

fn expr(value: &Expr) -> Json {
    match value {
        Expr::Reference(column) => tagged(COLUMN, reference(column)),
        Expr::Literal(value, _) => literal(value),
        Expr::Call(function, arguments) => tagged(&function.text, each(arguments, expr)),
    }
}

fn literal(value: &Value) -> Json {
    match value {
        Value::Null => Json::scalar(()),
        Value::Bool(value) => Json::scalar(*value),
        Value::Int64(value) => Json::scalar(*value),
        Value::Double(value) if is_bare(*value) => Json::scalar(*value),
        Value::Double(value) => tagged(DOUBLE, Json::scalar(format!("{value:?}"))),
        Value::String(value) => Json::scalar(&**value),
        Value::Date(days) => tagged("date", Json::scalar(time::date(*days).to_string())),
        Value::Timestamp(at) => tagged("timestamp", Json::scalar(time::datetime(*at).to_string())),
    }
}

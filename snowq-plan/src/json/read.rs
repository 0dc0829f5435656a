//! From JSON to a definition.

use serde_json::Value as Scalar;

use super::tree::{Json, Kind};
use super::{COLUMN, DOUBLE, Document, Result, Table, VERSION, is_bare};
use crate::definition::{
    Binding, Chain, Expr, Let, Name, Order, Output, Query, Reference, Rename, Step, StepKind,
};
use crate::diagnostic::{quoted, suggest};
use crate::{Diagnostic, Field, JoinKind, Options, Schema, Setting, Type, Value, time};

type Read<T> = fn(&Json) -> Result<T>;

const STEPS: &[(&str, Read<StepKind>)] = &[
    ("filter", |body| expr(body).map(StepKind::Filter)),
    ("select", |body| body.each(output).map(StepKind::Select)),
    ("derive", |body| body.each(output).map(StepKind::Derive)),
    ("drop", |body| body.each(reference).map(StepKind::Drop)),
    ("rename", |body| body.each(rename).map(StepKind::Rename)),
    ("aggregate", |body| {
        body.only(&["by", "outputs"])?;
        let (keys, outputs) = (body.list("by", output)?, body.list("outputs", output)?);
        Ok(StepKind::Aggregate { keys, outputs })
    }),
    ("sort", |body| body.each(order).map(StepKind::Sort)),
    ("limit", |body| expr(body).map(StepKind::Limit)),
    ("offset", |body| expr(body).map(StepKind::Offset)),
    ("distinct", |body| body.only(&[]).map(|()| StepKind::Distinct)),
    ("concat", |body| other(body).map(StepKind::Concat)),
    ("join", |body| join(body, JoinKind::Inner)),
    ("left_join", |body| join(body, JoinKind::Left)),
    ("full_join", |body| join(body, JoinKind::Full)),
    ("semi_join", |body| join(body, JoinKind::Semi)),
    ("anti_join", |body| join(body, JoinKind::Anti)),
    ("cross_join", |body| other(body).map(StepKind::CrossJoin)),
    ("extension", |body| {
        body.only(&["name", "options"])?;
        let options = body.get("options")?.map(options).transpose()?.unwrap_or_default();
        Ok(StepKind::Extension { name: name(body.need("name")?)?, options })
    }),
];

pub fn document(root: &Json) -> Result<Document> {
    // The version comes first, since a later one may have fields that this one lacks.
    let version = root.need("version")?;
    if !matches!(&version.kind, Kind::Scalar(number) if *number == VERSION) {
        let hint = format!("this SnowQ reads version {VERSION}");
        return Err(version.error("this version of the plan format is unknown").hint(hint));
    }
    root.only(&["version", "tables", "let", "from", "steps"])?;
    let tables = root.get("tables")?.map_or(Ok(&[][..]), Json::fields)?;
    Ok(Document {
        tables: tables.iter().map(|(key, body)| table(key, body)).collect::<Result<_>>()?,
        query: Query { lets: root.list("let", binding)?, chain: chain(root)? },
    })
}

fn table(key: &str, json: &Json) -> Result<Table> {
    json.only(&["path", "format", "options", "columns"])?;
    let options = json.get("options")?.map_or(Ok(&[][..]), Json::fields)?;
    let option = |(key, json): &(String, Json)| {
        let value = serde_json::to_value(json).map_err(|error| json.error(error.to_string()))?;
        Ok((key.clone(), value))
    };
    Ok(Table {
        name: Name { text: key.to_owned(), location: json.location },
        path: json.need("path")?.text()?.to_owned(),
        format: json.need("format")?.text()?.to_owned(),
        options: options.iter().map(option).collect::<Result<_>>()?,
        columns: Schema::new(json.need("columns")?.each(field)?),
    })
}

fn field(json: &Json) -> Result<Field> {
    json.only(&["name", "type", "nullable"])?;
    let ty = json.need("type")?;
    let nullable = json.flag("nullable", true)?;
    let types = Type::ALL.map(|ty| (ty.name(), ty));
    let ty = ty.choose(ty.text()?, "type", &types)?;
    Ok(Field { name: json.need("name")?.text()?.to_owned(), ty, nullable })
}

fn binding(json: &Json) -> Result<Let> {
    let value = match json.get("value")? {
        Some(value) => Binding::Constant(json.only(&["name", "value"]).and_then(|()| expr(value))?),
        None => Binding::Chain(json.only(&["name", "from", "steps"]).and_then(|()| chain(json))?),
    };
    Ok(Let { name: name(json.need("name")?)?, value })
}

/// Reads the fields `from` and `steps` of an object that may have others.
fn chain(json: &Json) -> Result<Chain> {
    Ok(Chain { table: name(json.need("from")?)?, steps: json.list("steps", step)? })
}

fn other(json: &Json) -> Result<Chain> {
    json.only(&["from", "steps"])?;
    chain(json)
}

fn join(json: &Json, kind: JoinKind) -> Result<StepKind> {
    json.only(&["from", "steps", "on"])?;
    Ok(StepKind::Join { kind, other: chain(json)?, on: expr(json.need("on")?)? })
}

fn order(json: &Json) -> Result<Order> {
    json.only(&["value", "descending"])?;
    Ok(Order { value: expr(json.need("value")?)?, descending: json.flag("descending", false)? })
}

fn step(json: &Json) -> Result<Step> {
    let (tag, body) = json.tagged(r#"a step, such as {"select": ["a"]}"#)?;
    Ok(Step { kind: body.choose(tag, "step", STEPS)?(body)?, location: body.location })
}

fn options(json: &Json) -> Result<Options> {
    let setting = |json: &Json| match json.kind {
        Kind::Array(_) => json.each(literal).map(Setting::List),
        _ => literal(json).map(Setting::One),
    };
    let mut fields = json.fields()?.iter();
    fields.try_fold(Options::default(), |all, (key, json)| Ok(all.with(key, setting(json)?)))
}

fn name(json: &Json) -> Result<Name> {
    Ok(Name { text: json.text()?.to_owned(), location: json.location })
}

fn reference(json: &Json) -> Result<Reference> {
    match &json.kind {
        Kind::Scalar(Scalar::String(_)) => Ok(Reference { table: None, name: name(json)? }),
        Kind::Array(parts) if parts.len() == 2 => {
            Ok(Reference { table: Some(name(&parts[0])?), name: name(&parts[1])? })
        }
        _ => Err(json.error(r#"expected a column: "name" or ["table", "name"]"#)),
    }
}

fn rename(json: &Json) -> Result<Rename> {
    json.only(&["new", "old"])?;
    Ok(Rename { new: name(json.need("new")?)?, old: reference(json.need("old")?)? })
}

fn output(json: &Json) -> Result<Output> {
    if !matches!(json.kind, Kind::Object(_)) {
        let column = reference(json)?;
        return Ok(Output { name: column.name.clone(), value: Expr::Reference(column) });
    }
    json.only(&["name", "value"])?;
    Ok(Output { name: name(json.need("name")?)?, value: expr(json.need("value")?)? })
}

fn expr(json: &Json) -> Result<Expr> {
    if !matches!(json.kind, Kind::Scalar(_)) {
        let (tag, body) = json.tagged(r#"an expression, such as {"add": [{"col": "a"}, 1]}"#)?;
        if tag == COLUMN {
            return reference(body).map(Expr::Reference);
        }
        if matches!(body.kind, Kind::Array(_)) {
            let function = Name { text: tag.to_owned(), location: body.location };
            return Ok(Expr::Call(function, body.each(expr)?));
        }
    }
    Ok(Expr::Literal(literal(json)?, json.location))
}

fn literal(json: &Json) -> Result<Value> {
    let Kind::Scalar(scalar) = &json.kind else { return spelt_literal(json) };
    Ok(match (scalar, scalar.as_i64(), scalar.as_f64()) {
        (Scalar::Null, ..) => Value::Null,
        (Scalar::Bool(value), ..) => Value::Bool(*value),
        (Scalar::String(value), ..) => Value::String(value.clone()),
        (_, Some(value), _) => Value::Int64(value),
        (_, _, Some(value)) if is_bare(value) => Value::Double(value),
        _ => {
            let hint = r#"write a Double of this size as {"double": "1e19"}"#;
            return Err(json.error("this number does not fit an Int64").hint(hint));
        }
    })
}

/// Reads a value that JSON has no form for, such as `{"date": "2024-01-31"}`.
fn spelt_literal(json: &Json) -> Result<Value> {
    let (tag, body) = json.tagged("a value")?;
    let value = match (tag, body.text()) {
        (DOUBLE, text) => {
            let text = text?;
            let fits = |n: &f64| n.is_finite() || !text.contains(|c: char| c.is_ascii_digit());
            text.parse().ok().filter(fits).map(Value::Double)
        }
        ("date", text) => time::parse_date(text?.as_bytes()).map(Value::Date),
        ("timestamp", text) => time::parse_timestamp(text?.as_bytes()).map(Value::Timestamp),
        _ => {
            let hint =
                r#"a column is {"col": "a"}, and a call has a list: {"sum": [{"col": "a"}]}"#;
            return Err(body.error(format!("{} is not a kind of value", quoted(tag))).hint(hint));
        }
    };
    value.ok_or_else(|| body.error(format!("this text is not a {tag}")))
}

impl Json {
    fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(self.location, message)
    }

    fn text(&self) -> Result<&str> {
        match &self.kind {
            Kind::Scalar(Scalar::String(text)) => Ok(text),
            _ => Err(self.error("expected a string")),
        }
    }

    fn each<T>(&self, read: Read<T>) -> Result<Vec<T>> {
        let Kind::Array(items) = &self.kind else { return Err(self.error("expected a list")) };
        // A loop takes much less stack than `collect` in a debug build, and expressions nest.
        let mut all = Vec::with_capacity(items.len());
        for item in items {
            all.push(read(item)?);
        }
        Ok(all)
    }

    fn fields(&self) -> Result<&[(String, Json)]> {
        match &self.kind {
            Kind::Object(fields) => Ok(fields),
            _ => Err(self.error("expected an object")),
        }
    }

    /// The key and the value of an object that has one field.
    fn tagged(&self, expected: &str) -> Result<(&str, &Json)> {
        match self.fields() {
            Ok([(tag, body)]) => Ok((tag, body)),
            _ => Err(self.error(format!("expected {expected}"))),
        }
    }

    /// Refuses an object with any other fields.
    fn only(&self, known: &[&str]) -> Result<()> {
        let known = Vec::from_iter(known.iter().map(|&key| (key, ())));
        self.fields()?.iter().try_for_each(|(key, value)| value.choose(key, "field", &known))
    }

    /// The entry of `known` for `name`, which this value has or is.
    fn choose<T: Copy>(&self, name: &str, thing: &str, known: &[(&str, T)]) -> Result<T> {
        known.iter().find(|entry| entry.0 == name).map(|entry| entry.1).ok_or_else(|| {
            let hint = suggest(name, &format!("{thing}s"), known.iter().map(|entry| entry.0));
            self.error(format!("there is no {thing} named {}", quoted(name))).hint(hint)
        })
    }

    fn get(&self, key: &str) -> Result<Option<&Json>> {
        Ok(self.fields()?.iter().find(|field| field.0 == key).map(|field| &field.1))
    }

    fn need(&self, key: &str) -> Result<&Json> {
        self.get(key)?.ok_or_else(|| self.error(format!("the field `{key}` is missing")))
    }

    /// A field that is `default` when it is left out.
    fn flag(&self, key: &str, default: bool) -> Result<bool> {
        match self.get(key)? {
            None => Ok(default),
            Some(Json { kind: Kind::Scalar(Scalar::Bool(flag)), .. }) => Ok(*flag),
            Some(other) => Err(other.error("expected `true` or `false`")),
        }
    }

    /// The items of a field that may be left out when it has none.
    fn list<T>(&self, key: &str, read: Read<T>) -> Result<Vec<T>> {
        self.get(key)?.map_or(Ok(Vec::new()), |list| list.each(read))
    }
}

//! Picks the overload of a scalar function from the signature table, and converts its arguments.

use super::aggregate::aggregate_names;
use super::narrow::narrow;
use super::{Result, dates, text};
use crate::definition::{self, Name, SPANS, compares, operator};
use crate::diagnostic::{quoted, suggest};
use crate::signature::UNNAMED;
use crate::{Diagnostic, Expr, ExprKind, Function, Location, Type, Value};

/// Functions of SQL, Polars and `Option`, each with what to do here.
const HABITS: &[(&[&str], &str)] = &[
    (&["is_null", "isnull", "isna"], "write `x.is_none()`"),
    (&["is_not_null", "notnull", "notna"], "write `x.is_some()`"),
    (&["coalesce", "ifnull", "fill_null", "fillna"], "write `x.unwrap_or(y)`"),
    (&["unwrap", "expect"], "use the value as it is, or replace its nulls with `.unwrap_or(y)`"),
    (&["mean", "average"], "write `avg(x)`"),
    (&["n_unique", "nunique", "distinct"], "write `count_distinct(x)`"),
    (&["alias"], "name a column with `name = value`"),
    (&["is_in", "isin"], "write `matches!(x, 1 | 2)`"),
    (&["between", "is_between"], "write `(a..=b).contains(x)`"),
    (&["cast"], "write `x as f64` or `x as i64`"),
    (&["when", "then", "otherwise"], "write `if condition { a } else { b }`"),
    (&["length", "char_length", "len_chars"], "write `x.len()`"),
    (&["substr", "slice"], "write `x.substring(start, length)`, which counts from 0"),
    (&["date_trunc", "truncate"], "write `x.trunc(\"month\")`"),
    (&["strptime", "to_date"], "write `x.parse_date(\"%d/%m/%Y\")`"),
    (&["pow", "power"], "write `x.powi(2)` or `x.powf(0.5)`"),
    (&["log"], "write `x.ln()`"),
    (&["ceiling"], "write `x.ceil()`"),
    (&["least", "greatest", "clamp", "clip"], "write `x.min(y)` or `x.max(y)`"),
    (&["lower", "to_ascii_lowercase"], "write `x.to_lowercase()`"),
    (&["upper", "to_ascii_uppercase"], "write `x.to_uppercase()`"),
    (&["strip", "strip_chars"], "write `x.trim()`"),
    (&["split", "str_split"], "write `x.split_part(\",\", 0)`, which counts from 0"),
    (&["regexp_matches", "regexp_like", "rlike"], "write `x.is_match(pattern)`"),
    (&["concat", "concat_str", "to_string"], "write `format!(\"{}{}\", a, b)`"),
    (&["nullif"], "write `if x == y { None } else { x }`"),
    (&["log10", "log2"], "write `x.ln() / 10.0.ln()`, with the base that you want"),
    (&["ilike"], "write `x.to_lowercase().like(pattern)`"),
    (&["strftime"], "write `format!(\"{}-{:02}\", x.year(), x.month())`"),
    (&["quarter"], "write `(x.month() + 2).div_euclid(3)`, or `x.trunc(\"quarter\")`"),
    (&["std", "stdev", "stddev_samp"], "write `stddev(x)`"),
    (&["var", "var_samp"], "write `variance(x)`"),
    (&["percentile", "percentile_cont", "quantile_cont"], "write `quantile(x, 0.9)`"),
    (&["count_if", "countif"], "write `count().filter(condition)`"),
    (&["any", "bool_or"], "write `count().filter(condition) > 0`"),
    (&["all", "bool_and"], "write `count().filter(!condition) == 0`"),
    (&["arg_min", "arg_max", "min_by", "max_by"], "`sort` in an earlier step, and take `first(x)`"),
    (
        &["first_value", "last_value", "any_value"],
        "write `first(x)` or `last(x)`, which skip nulls",
    ),
    (&["partition_by"], "write `.over(a, b)`"),
    (&["sort", "sort_by"], "order a window with `.order_by(a, desc(b))`"),
    (&["range", "rows_between"], "a frame counts rows, as in `sum(x).rows(-6..=0)`"),
    (&["shift"], "write `lag(x, rows)` or `lead(x, rows)`"),
    (&["diff"], "write `x - lag(x)`"),
    (&["pct_change"], "write `x / lag(x) - 1`"),
    (&["forward_fill", "ffill"], "write `last(x).rows(..=0)`"),
    (&["backward_fill", "bfill"], "write `first(x).rows(0..)`"),
    (
        &[
            "rolling",
            "rolling_mean",
            "rolling_sum",
            "rolling_min",
            "rolling_max",
            "rolling_std",
            "rolling_median",
        ],
        "give an aggregate a frame, as in `avg(x).rows(-6..=0)`",
    ),
    (
        &["cum_min", "cum_max", "cum_count", "cummin", "cummax"],
        "give an aggregate the rows so far, as in `max(x).rows(..=0)`",
    ),
    (&["ntile"], "write `((row_number().order_by(x) - 1) * n).div_euclid(count().over()) + 1`"),
    (&["percent_rank"], "write `(rank().order_by(x) - 1) / (count().over() - 1)`"),
    (&["lit", "clone", "as_str", "to_owned", "into"], "use the value as it is"),
];

fn overloads(name: &str) -> impl Iterator<Item = Function> {
    Function::all().filter(move |function| function.name == name && name != UNNAMED)
}

/// Whether a scalar function has this name and number of arguments.
pub fn is_scalar(name: &str, arity: usize) -> bool {
    overloads(name).any(|function| function.arity() == arity)
}

/// Refuses a name that no scalar function has.
pub fn exists(Name { text, location }: &Name) -> Result<()> {
    if overloads(text).next().is_some() {
        return Ok(());
    }
    if SPANS.contains(&text.as_str()) {
        let message =
            format!("`{text}` takes one count, and is added to a date or subtracted from one");
        return Err(Diagnostic::new(*location, message).hint(format!("write `x + {text}(3)`")));
    }
    let message = format!("there is no function named {}", quoted(text));
    Err(Diagnostic::new(*location, message).hint(advice(text)))
}

/// What to write for a function that another language has under this name.
pub fn habit(name: &str) -> Option<&'static str> {
    let name = name.to_lowercase();
    HABITS.iter().find(|(names, _)| names.contains(&name.as_str())).map(|(_, hint)| *hint)
}

/// The name of every function that is written by its name.
fn names() -> impl Iterator<Item = &'static str> {
    let scalars = Function::all().map(|function| function.name);
    let scalars = scalars.filter(|&name| name != UNNAMED && operator(name).is_none());
    scalars.chain(aggregate_names()).chain(super::window::window_names()).chain(SPANS)
}

/// Whether the language gives a meaning to a call with this name.
#[cfg(feature = "parse")]
pub fn is_built_in(name: &str) -> bool {
    names().chain(["col", "Some", "using", "desc"]).any(|known| known == name)
}

/// Refuses `name(..)`, with no `as` after it, if it may be meant for a function of the user's.
#[cfg(feature = "parse")]
pub fn no_untyped_call(Name { text, location }: &Name) -> Result<()> {
    let is_known = |known: &str| known.eq_ignore_ascii_case(text);
    if is_built_in(text)
        || names().chain(["asc"]).any(is_known)
        || operator(text).is_some()
        || habit(text).is_some()
    {
        return Ok(());
    }
    let own =
        format!("a `#[query]` calls a Rust function with its result's type: `{text}(..) as f64`");
    let hint = match crate::diagnostic::nearest(text, names()) {
        Some(meant) => format!("did you mean `{meant}`? If not, {own}"),
        None => own,
    };
    Err(Diagnostic::new(*location, format!("there is no function named `{text}`")).hint(hint))
}

/// The hint for a call of `unknown`.
pub fn advice(unknown: &str) -> String {
    habit(unknown).map(str::to_owned).unwrap_or_else(|| {
        let mut known = Vec::from_iter(names());
        known.sort_unstable();
        known.dedup();
        suggest(unknown, "functions", known)
    })
}

/// The call of `name` on `arguments`, which are the checked forms of `written`.
pub fn resolve(
    name: &Name,
    written: &[definition::Expr],
    mut arguments: Vec<Expr>,
) -> Result<Expr> {
    let text = name.text.as_str();
    let types = Vec::from_iter(arguments.iter().map(|argument| argument.ty));
    let mut unit = None;
    match (text, types.as_slice()) {
        ("date" | "timestamp", _) if types == [Type::String] || !is_scalar(text, types.len()) => {
            return dates::literal(name, written, &arguments);
        }
        ("date", [Type::Date]) | ("timestamp", [Type::Timestamp]) => return Ok(arguments.remove(0)),
        ("trunc", [_, _]) => unit = Some(dates::unit(&arguments.remove(1), written[1].location())?),
        ("parse" | "try_parse", [_, _]) => {
            unit = Some(text::target(&arguments.remove(1), written[1].location())?);
        }
        ("format", _) => return text::format(name, written, arguments),
        ("round" | "floor" | "ceil", [Type::Int64 | Type::Null]) => return Ok(arguments.remove(0)),
        ("parse_date" | "try_parse_date", [_, _]) => {
            dates::format(&arguments[1], written[1].location())?
        }
        ("as_f64", [Type::Int64 | Type::Double | Type::Null]) => {
            return Ok(convert(arguments.remove(0), Type::Double));
        }
        ("as_i64", [Type::Int64 | Type::Null]) => {
            return Ok(convert(arguments.remove(0), Type::Int64));
        }
        ("if", [_, Type::Null, _]) if never_null(&arguments[0]) => return Ok(arguments.remove(2)),
        (_, [_, _]) if compares(text) => {
            no_null_comparison(name, written)?;
            if types.contains(&Type::Double) {
                arguments = arguments.into_iter().map(|a| exact_double(&a).unwrap_or(a)).collect();
            }
        }
        _ => {}
    }
    let costs = overloads(text)
        .filter(|function| function.unit == unit)
        .filter_map(|function| Some((cost(function, &arguments)?, function)));
    let costs = Vec::from_iter(costs);
    let Some(&(least, function)) = costs.iter().min_by_key(|(cost, _)| *cost) else {
        return Err(mismatch(name, written, &types));
    };
    // Only untyped nulls can leave the result's type open, and then it is such a null too.
    if costs.iter().any(|(cost, other)| *cost == least && other.result != function.result) {
        return Ok(Expr::literal(Value::Null));
    }
    let converted = arguments.into_iter().zip(&function.parameters).map(|(argument, &ty)| {
        match (argument.ty, ty) {
            (Type::Date, Type::Timestamp) if function.result != ty => {
                Expr::call(Function::midnight(), vec![argument])
            }
            _ => convert(argument, ty),
        }
    });
    let call = Expr::call(function, converted.collect());
    match text {
        "if" => Ok(narrow(call)),
        "like" => text::like(call, written[1].location()),
        "is_match" => text::is_match(call, written[1].location()),
        _ => dates::fold(call, name.location),
    }
}

/// The call of a function that the table is known to have for these types.
pub fn builtin(name: &str, arguments: Vec<Expr>) -> Expr {
    let types = Vec::from_iter(arguments.iter().map(|argument| argument.ty));
    Expr::call(Function::find(name, &types).expect("a function in the table"), arguments)
}

/// `value` as the Bool that `user` needs.
pub fn condition(value: Expr, user: &str, location: Location) -> Result<Expr> {
    match value.ty {
        Type::Bool | Type::Null => Ok(convert(value, Type::Bool)),
        ty => Err(not_bool(ty, user, location)),
    }
}

/// `value` as `ty`. It has that type already, is an untyped null, or is an Int64 or a Date to widen.
pub fn convert(value: Expr, ty: Type) -> Expr {
    match value.ty {
        own if own == ty => value,
        Type::Null => Expr::null(ty),
        Type::Date => builtin("timestamp", vec![value]),
        _ => exact_double(&value).unwrap_or_else(|| builtin("as_f64", vec![value])),
    }
}

/// How many arguments must be widened to call `function`, if it can be called.
fn cost(function: Function, arguments: &[Expr]) -> Option<usize> {
    let cost = |(argument, &parameter): (&Expr, &Type)| match (argument.ty, parameter) {
        (Type::Null, _) => Some(0),
        (Type::Int64, Type::Double) | (Type::Date, Type::Timestamp) => Some(1),
        (given, wanted) => (given == wanted).then_some(0),
    };
    (function.parameters.len() == arguments.len())
        .then(|| arguments.iter().zip(&function.parameters).map(cost).sum())?
}

/// The Double literal of the same value, for an Int64 literal that has one.
fn exact_double(value: &Expr) -> Option<Expr> {
    let ExprKind::Literal(Value::Int64(number)) = value.kind else { return None };
    let double = number as f64;
    (double as i128 == i128::from(number)).then(|| Expr::literal(Value::Double(double)))
}

/// Whether `test` is `x.is_none()` of an `x` that is never null and never an error.
fn never_null(test: &Expr) -> bool {
    matches!(test.call_of("is_none"), Some([value]) if !value.nullable && !value.is_fallible())
}

fn no_null_comparison(name: &Name, written: &[definition::Expr]) -> Result<()> {
    let is_null =
        |side: &&definition::Expr| matches!(side, definition::Expr::Literal(Value::Null, _));
    written.iter().find(is_null).map_or(Ok(()), |null| {
        let method = if name.text == "ne" { "is_some" } else { "is_none" };
        Err(Diagnostic::new(null.location(), "a comparison with `None` is always false")
            .hint(format!("write `x.{method}()`")))
    })
}

fn not_bool(ty: Type, user: &str, location: Location) -> Diagnostic {
    let example = match ty {
        Type::String => "x != \"\"",
        Type::Date | Type::Timestamp => "x.is_some()",
        _ => "x != 0",
    };
    Diagnostic::new(location, format!("{user} needs a Bool, but this is {}", a(ty)))
        .hint(format!("write a test, such as `{example}`"))
}

/// A type with its article.
pub fn a(ty: Type) -> String {
    match ty {
        Type::Null => "`None`".to_owned(),
        Type::Int64 => "an Int64".to_owned(),
        _ => format!("a {ty}"),
    }
}

/// Why no overload of `name` takes arguments of these `types`.
fn mismatch(name: &Name, written: &[definition::Expr], types: &[Type]) -> Diagnostic {
    let text = name.text.as_str();
    let shown = format!("`{}`", operator(text).unwrap_or(text));
    let here = |message: String| Diagnostic::new(name.location, message);
    let first_not_bool = types.iter().position(|ty| !matches!(ty, Type::Bool | Type::Null));
    match (text, types, first_not_bool) {
        _ if !is_scalar(text, types.len()) => {
            // The receiver of a method is not counted as an argument.
            let receiver = usize::from(operator(text).is_none());
            let wanted = overloads(text).map(|function| function.arity()).min();
            here(match wanted.unwrap_or(0).saturating_sub(receiver) {
                0 if is_scalar(text, 2) => format!("{shown} takes at most one argument"),
                0 => format!("{shown} takes no arguments"),
                1 => format!("{shown} takes one argument"),
                count => format!("{shown} takes {count} arguments"),
            })
        }
        ("and" | "or" | "not", _, Some(at)) | ("if", _, Some(at @ 0)) => {
            not_bool(types[at], &shown, written[at].location())
        }
        ("if", &[_, then, otherwise], _) => {
            let message =
                format!("this branch is {}, but a later one is {}", a(then), a(otherwise));
            Diagnostic::new(written[1].location(), message).hint("give every branch one type")
        }
        ("unwrap_or", &[value, default], _) => {
            let message = format!("{} cannot stand in for {}", a(default), a(value));
            Diagnostic::new(written[1].location(), message)
                .hint(format!("give `unwrap_or` {}", a(value)))
        }
        (_, &[left, right], _) if compares(text) => {
            here(format!("cannot compare {} with {}", a(left), a(right)))
                .hint(comparison_hint(types))
        }
        _ => {
            let is_time = |ty: &Type| matches!(ty, Type::Date | Type::Timestamp);
            let types = if overloads(text).any(|f| f.unit.is_some()) { &types[..1] } else { types };
            let given = Vec::from_iter(types.iter().map(|&ty| a(ty))).join(" and ");
            let hint = if types.contains(&Type::Bool) {
                "`x as i64` turns a Bool into 0 or 1".to_owned()
            } else if text == "add" && types == [Type::String; 2] {
                "join text with `format!(\"{}{}\", a, b)`".to_owned()
            } else if matches!(text, "as_f64" | "as_i64") && types == [Type::String] {
                format!("write `x.parse::<{}>()`", &text[3..])
            } else if text == "sub" && types.iter().all(is_time) {
                "write `a.as_second() - b.as_second()` for seconds, or `a.date() - b.date()` for days"
                    .to_owned()
            } else if matches!(text, "add" | "sub") && types.iter().any(is_time) {
                "write `x + days(n)` or `x + seconds(n)` to move a date or a timestamp".to_owned()
            } else {
                let taken = |function: Function| {
                    Vec::from_iter(function.parameters.iter().map(Type::to_string)).join(", ")
                };
                let mut lists = Vec::new();
                for list in overloads(text).map(taken) {
                    if !lists.contains(&list) {
                        lists.push(list);
                    }
                }
                format!("it takes ({})", lists.join(") or ("))
            };
            here(format!("{shown} cannot take {given}")).hint(hint)
        }
    }
}

fn comparison_hint(types: &[Type]) -> &'static str {
    if types.contains(&Type::Timestamp) {
        "a Timestamp is written `timestamp(\"2024-01-31T10:00:00\")`"
    } else if types.contains(&Type::Date) {
        "a Date is written `date(\"2024-01-31\")`"
    } else if types.contains(&Type::Bool) {
        "a Bool is written `true` or `false`"
    } else {
        "text is written in double quotes, and a number without them"
    }
}

//! The one table of scalar functions, read by the checker, the kernel matrix and the fuser.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::Type::{self, Bool, Date, Double, Int64, String, Timestamp};
use crate::calendar::{HOUR, MINUTE, Period, SECOND};
use crate::time::DAY;

/// What a function does with a null argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nulls {
    /// It gives null. The scalar function sees values only.
    Propagate,
    /// It gives null, as it may for values too. The scalar function sees values only.
    Arise,
    /// It gives false. The scalar function sees values only.
    AreFalse,
    /// The scalar function decides. It can give null only if an argument at these positions can.
    Handled(&'static [usize]),
}

/// How a kernel is made of a signature's `scalar`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// It is applied to each row.
    Scalar,
    /// It is applied to each row, and gives `None` for text that it cannot read.
    Reader,
    /// It names a `Pattern`: a test that is prepared from the second argument.
    Pattern,
    /// It names a kernel with a state, in `snowq_core::kernels::prepared`.
    Prepared,
    /// It stands for a function of the user's, which is the first of any number of arguments.
    User,
}

/// The name of the functions whose first argument is a [`Host`](crate::host::Host). No definition
/// can use it.
pub(crate) const UNNAMED: &str = "";

/// The rows for which an argument is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// All that reach the call.
    Always,
    /// Those whose first argument is true.
    IfTrue,
    /// Those for which this function of the first argument is true.
    If(Function),
}

/// The types that `parse` gives.
pub(crate) const PARSED: [Type; 5] = [Int64, Double, Bool, Date, Timestamp];

/// One overload of a scalar function.
#[derive(Clone, Debug)]
pub struct Signature {
    /// The name in a definition. An operator has the name of its method in `std::ops` or `std::cmp`.
    pub name: &'static str,
    /// The types of the arguments. That of a method starts with the receiver.
    pub parameters: Vec<Type>,
    /// The type of the result.
    pub result: Type,
    /// The function in `snowq_core::kernels::scalar` that gives the meaning.
    pub scalar: &'static str,
    /// The const generic arguments of that function.
    pub constants: Vec<i64>,
    /// What `scalar` is.
    pub form: Form,
    /// The text in quotes that follows the arguments and chooses this overload, as in `trunc("day")`.
    pub unit: Option<&'static str>,
    /// What a null argument does.
    pub nulls: Nulls,
    /// Whether some values are an error. Then the scalar function returns a lane, not a value.
    pub fallible: bool,
}

/// A [`Signature`], by its place in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Function(u16);

impl Function {
    /// Every function, in the order of [`index`](Self::index).
    pub fn all() -> impl Iterator<Item = Function> {
        (0..TABLE.len() as u16).map(Function)
    }

    /// The overload of `name` for exactly these types.
    pub fn find(name: &str, parameters: &[Type]) -> Option<Function> {
        Function::all().find(|function| function.name == name && function.parameters == parameters)
    }

    /// A Date as its midnight, for an argument that is compared or taken apart. It cannot fail, so
    /// the first and last Dates give values that are out of range, and no query can call it.
    pub(crate) fn midnight() -> Function {
        Function::of_scalar("midnight")
    }

    /// The first function that has this meaning.
    pub(crate) fn of_scalar(scalar: &str) -> Function {
        Function::all().find(|function| function.scalar == scalar).expect("in the table")
    }

    /// The place in the table.
    pub fn index(self) -> usize {
        self.0.into()
    }
}

impl std::ops::Deref for Function {
    type Target = Signature;

    fn deref(&self) -> &Signature {
        &TABLE[self.index()]
    }
}

fn total(name: &'static str, parameters: &[Type], result: Type, scalar: &'static str) -> Signature {
    let parameters = parameters.to_vec();
    Signature {
        name,
        parameters,
        result,
        scalar,
        constants: Vec::new(),
        form: Form::Scalar,
        unit: None,
        nulls: Nulls::Propagate,
        fallible: false,
    }
}

fn pattern(name: &'static str, scalar: &'static str) -> Signature {
    total(name, &[String, String], Bool, scalar).form(Form::Pattern)
}

impl Signature {
    /// The number of arguments in a definition.
    pub fn arity(&self) -> usize {
        self.parameters.len() + usize::from(self.unit.is_some())
    }

    /// The rows for which the argument at `position` is needed.
    pub fn reach(&self, position: usize) -> Reach {
        let when =
            |test| Function::find(test, &self.parameters[..1]).map_or(Reach::Always, Reach::If);
        match (self.name, position) {
            ("if" | "and", 1) => Reach::IfTrue,
            ("if", 2) | ("or", 1) => when("not"),
            ("unwrap_or", 1) => when("is_none"),
            _ => Reach::Always,
        }
    }

    fn constants(self, constants: &[i64]) -> Signature {
        Signature { constants: constants.to_vec(), ..self }
    }

    fn form(self, form: Form) -> Signature {
        Signature { form, ..self }
    }

    fn fallible(self) -> Signature {
        Signature { fallible: true, ..self }
    }

    fn nulls(self, nulls: Nulls) -> Signature {
        Signature { nulls, ..self }
    }
}

/// Overloads of one name are tried in this order, so the narrowest comes first.
static TABLE: LazyLock<Vec<Signature>> = LazyLock::new(|| {
    let mut table = vec![
        total("add", &[Int64, Int64], Int64, "add_int").fallible(),
        total("add", &[Double, Double], Double, "add"),
        total("sub", &[Int64, Int64], Int64, "sub_int").fallible(),
        total("sub", &[Double, Double], Double, "sub"),
        total("mul", &[Int64, Int64], Int64, "mul_int").fallible(),
        total("mul", &[Double, Double], Double, "mul"),
        total("div", &[Double, Double], Double, "div"),
        total("rem", &[Int64, Int64], Int64, "rem_int").fallible(),
        total("rem", &[Double, Double], Double, "rem"),
        total("neg", &[Int64], Int64, "neg_int").fallible(),
        total("neg", &[Double], Double, "neg"),
        total("as_f64", &[Int64], Double, "int_to_double"),
        total("as_i64", &[Double], Int64, "double_to_int").fallible(),
        total("as_i64", &[Bool], Int64, "bool_to_int"),
        total("abs", &[Int64], Int64, "abs_int").fallible(),
        total("abs", &[Double], Double, "abs"),
        total("round", &[Double], Double, "round"),
        total("round", &[Int64, Int64], Int64, "round_int_to").fallible(),
        total("round", &[Double, Int64], Double, "round_to"),
        total("floor", &[Double], Double, "floor"),
        total("ceil", &[Double], Double, "ceil"),
        total("sqrt", &[Double], Double, "sqrt"),
        total("ln", &[Double], Double, "ln"),
        total("exp", &[Double], Double, "exp"),
        total("powi", &[Double, Int64], Double, "powi"),
        total("powf", &[Double, Double], Double, "powf"),
        total("div_euclid", &[Int64, Int64], Int64, "div_euclid_int").fallible(),
        total("div_euclid", &[Double, Double], Double, "div_euclid"),
        total("and", &[Bool, Bool], Bool, "and").nulls(Nulls::Handled(&[])),
        total("or", &[Bool, Bool], Bool, "or").nulls(Nulls::Handled(&[])),
        total("not", &[Bool], Bool, "not").nulls(Nulls::Handled(&[])),
        total("len", &[String], Int64, "len"),
        total("starts_with", &[String, String], Bool, "starts_with"),
        total("ends_with", &[String, String], Bool, "ends_with"),
        pattern("contains", "Contains"),
        pattern("like", "Like").fallible(),
        pattern("like", "CheckedLike"),
        total("substring", &[String, Int64, Int64], String, "substring"),
        total("is_match", &[String, String], Bool, "regex").form(Form::Prepared).fallible(),
        total("is_match", &[String, String], Bool, "checked_regex").form(Form::Prepared),
        total("split_part", &[String, String, Int64], String, "split_part"),
        total("to_lowercase", &[String], String, "to_lowercase"),
        total("to_uppercase", &[String], String, "to_uppercase"),
        total("trim", &[String], String, "trim"),
        total("replace", &[String, String, String], String, "replace")
            .form(Form::Prepared)
            .fallible(),
        // The template is followed by any number of values.
        total("format", &[String], String, "format").form(Form::Prepared).fallible(),
        total("date", &[Int64, Int64, Int64], Date, "make_date").fallible(),
        total("date", &[Timestamp], Date, "date_of"),
        total("timestamp", &[Date], Timestamp, "timestamp_of").fallible(),
        total("timestamp", &[Date], Timestamp, "midnight"),
        total("sub", &[Date, Date], Int64, "days_between"),
        total("hour", &[Timestamp], Int64, "hour"),
        total("minute", &[Timestamp], Int64, "minute"),
        total("second", &[Timestamp], Int64, "second"),
        total("as_second", &[Timestamp], Int64, "as_second"),
    ];
    let advance = |name, micros| {
        total(name, &[Timestamp, Int64], Timestamp, "advance").constants(&[micros]).fallible()
    };
    table.extend([
        advance("add_hours", HOUR),
        advance("sub_hours", -HOUR),
        advance("add_minutes", MINUTE),
        advance("sub_minutes", -MINUTE),
        advance("add_seconds", SECOND),
        advance("sub_seconds", -SECOND),
    ]);
    let mut reader = |[strict, lenient]: [&'static str; 2], signature: Signature| {
        let signature = signature.form(Form::Reader);
        table.push(Signature { name: strict, ..signature.clone() }.fallible());
        table.push(Signature { name: lenient, ..signature }.nulls(Nulls::Arise));
    };
    reader(["parse_date", "try_parse_date"], total("", &[String, String], Date, "parse_date"));
    let scalars = ["parse_i64", "parse_f64", "parse_bool", "parse_iso_date", "parse_timestamp"];
    for (ty, scalar) in PARSED.into_iter().zip(scalars) {
        let signature =
            Signature { unit: Some(ty.rust_name()), ..total("", &[String], ty, scalar) };
        reader(["parse", "try_parse"], signature);
    }
    for (ty, per_day) in [(Date, 1), (Timestamp, DAY)] {
        let part = |name| total(name, &[ty], Int64, name).constants(&[per_day]);
        table.extend(["year", "month", "day", "weekday"].map(part));
        let shift = |name, days, months| {
            total(name, &[ty, Int64], ty, "shift").constants(&[per_day, days, months]).fallible()
        };
        table.extend([
            shift("add_days", 1, 0),
            shift("sub_days", -1, 0),
            shift("add_months", 0, 1),
            shift("sub_months", 0, -1),
            shift("add_years", 0, 12),
            shift("sub_years", 0, -12),
        ]);
    }
    for (period, (unit, _)) in (0..).zip(Period::ALL) {
        let trunc = |ty, scalar| Signature {
            unit: Some(unit),
            ..total("trunc", &[ty], ty, scalar).constants(&[period])
        };
        table.extend([trunc(Date, "trunc_date"), trunc(Timestamp, "trunc_timestamp").fallible()]);
    }
    const TYPES: [Type; 6] = [Int64, Double, String, Bool, Date, Timestamp];
    for ty in TYPES {
        table.extend([
            total("if", &[Bool, ty, ty], ty, "if_else").nulls(Nulls::Handled(&[1, 2])),
            total(UNNAMED, &[ty], ty, "user").form(Form::User).fallible(),
            total(UNNAMED, &[ty, ty], Bool, "in_slice").form(Form::Prepared).nulls(Nulls::AreFalse),
            total("min", &[ty, ty], ty, "min"),
            total("max", &[ty, ty], ty, "max"),
            total("is_none", &[ty], Bool, "is_none").nulls(Nulls::Handled(&[])),
            total("is_some", &[ty], Bool, "is_some").nulls(Nulls::Handled(&[])),
            total("unwrap_or", &[ty, ty], ty, "unwrap_or").nulls(Nulls::Handled(&[1])),
        ]);
    }
    for pair in TYPES.map(|ty| [ty, ty]).into_iter().chain([[Int64, Double], [Double, Int64]]) {
        let compare = |name| total(name, &pair, Bool, name).nulls(Nulls::AreFalse);
        table.extend(["eq", "ne", "lt", "le", "gt", "ge"].map(compare));
    }
    table
});

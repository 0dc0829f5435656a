//! The one table of scalar functions, read by the checker, the kernel matrix and the fuser.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::Type::{self, Bool, Date, Double, Int64, String, Timestamp};

/// What a function does with a null argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nulls {
    /// It gives null. The scalar function sees values only.
    Propagate,
    /// It gives false. The scalar function sees values only.
    AreFalse,
    /// The scalar function decides. It can give null only if an argument at these positions can.
    Handled(&'static [usize]),
}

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
    Signature { name, parameters, result, scalar, nulls: Nulls::Propagate, fallible: false }
}

impl Signature {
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
        total("and", &[Bool, Bool], Bool, "and").nulls(Nulls::Handled(&[])),
        total("or", &[Bool, Bool], Bool, "or").nulls(Nulls::Handled(&[])),
        total("not", &[Bool], Bool, "not").nulls(Nulls::Handled(&[])),
    ];
    const TYPES: [Type; 6] = [Int64, Double, String, Bool, Date, Timestamp];
    for ty in TYPES {
        table.extend([
            total("if", &[Bool, ty, ty], ty, "if_else").nulls(Nulls::Handled(&[1, 2])),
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

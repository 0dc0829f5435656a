//! What a compiled query takes from the Rust around it, beside values: functions and slices.

use std::any::Any;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Expr, ExprKind, Location, Plan, Type};

/// The runtime's form of a function or a slice.
pub type Given = Arc<dyn Any + Send + Sync>;

/// A function or a slice. It is the first argument of the call that uses it, and has the type of
/// the function's result or of the slice's items.
///
/// The plan holds what it stands for, so two spliced queries keep their functions apart although
/// they have one name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Host {
    /// The name or the path, as it is written.
    pub name: String,
    /// Its place among those of its query: the slices, and then the functions.
    pub index: usize,
    /// What it is, once the query is called.
    #[serde(skip)]
    pub given: Option<Given>,
}

impl Host {
    /// What it is, if that is a `T`.
    pub fn get<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.given.clone()?.downcast().ok()
    }

    pub(crate) fn leaf(name: &str, index: usize, ty: Type, nullable: bool) -> Expr {
        let host = Host { name: name.to_owned(), index, given: None };
        Expr { kind: ExprKind::Host(Box::new(host)), ty, nullable }
    }
}

impl PartialEq for Host {
    fn eq(&self, other: &Host) -> bool {
        let address = |host: &Host| host.given.as_ref().map(|given| Arc::as_ptr(given).addr());
        self.index == other.index && address(self) == address(other)
    }
}

impl Eq for Host {}

/// The first call of one of the user's functions with these types.
#[derive(Clone, Debug)]
pub struct UserCall {
    /// The [`Host`].
    pub function: Expr,
    /// Where its path is.
    pub location: Location,
    /// The type of each argument, and where it is.
    pub arguments: Vec<(Type, Location)>,
}

impl Expr {
    /// The function or the slice, if this is one.
    pub fn as_host(&self) -> Option<&Host> {
        if let ExprKind::Host(host) = &self.kind { Some(host) } else { None }
    }

    /// The function, if this is a call of one of the user's.
    pub fn user_function(&self) -> Option<&Host> {
        let ExprKind::Call(function, arguments) = &self.kind else { return None };
        arguments.first()?.as_host().filter(|_| function.form == crate::signature::Form::User)
    }

    /// Whether it calls a function of the user's. That may panic, so it must never be computed for
    /// a row that does not reach it.
    pub fn calls_user(&self) -> bool {
        self.any(&mut |part| part.user_function().is_some())
    }
}

impl Plan {
    /// Gives each [`Host`] what is at its index.
    pub fn give(&mut self, given: &[Option<Given>]) {
        if given.is_empty() {
            return;
        }
        let mut leaf = |leaf: &mut Expr| {
            if let ExprKind::Host(host) = &mut leaf.kind {
                host.given = given.get(host.index).cloned().flatten();
            }
        };
        self.edit(&mut |plan| {
            plan.node.expressions_mut().into_iter().for_each(|e| e.edit_leaves(&mut leaf))
        });
    }
}

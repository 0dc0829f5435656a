//! The options of an extension.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Value;

/// Named settings, which only their extension understands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options(BTreeMap<String, Setting>);

/// What one of the [`Options`] is set to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Setting {
    /// One value.
    One(Value),
    /// Any number of values.
    List(Vec<Value>),
}

impl<T: Into<Value>> From<T> for Setting {
    fn from(value: T) -> Self {
        Setting::One(value.into())
    }
}

impl Options {
    /// These options and one more, which replaces any of the same name.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, setting: impl Into<Setting>) -> Self {
        self.0.insert(name.into(), setting.into());
        self
    }

    /// The option with this name, if it is one value.
    pub fn value(&self, name: &str) -> Option<&Value> {
        if let Setting::One(value) = self.0.get(name)? { Some(value) } else { None }
    }

    /// The option with this name, if it is a list.
    pub fn list(&self, name: &str) -> Option<&[Value]> {
        if let Setting::List(values) = self.0.get(name)? { Some(values) } else { None }
    }

    /// Every option, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Setting)> {
        self.0.iter().map(|(name, setting)| (name.as_str(), setting))
    }
}

/// Writes the setting as a query would spell it.
impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Setting::One(value) => value.fmt(f),
            Setting::List(values) => {
                write!(f, "[{}]", Vec::from_iter(values.iter().map(Value::to_string)).join(", "))
            }
        }
    }
}

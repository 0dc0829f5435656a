//! The ways to make a query at run time.

use snowq::plan::definition::Query;
use snowq::plan::json;
use snowq::{DynQuery, DynSource, Result};

use crate::answer::Rewrites;

/// The sources of a query, each with its name.
pub type Tables = Vec<(&'static str, DynSource)>;

pub struct Way {
    pub name: &'static str,
    pub rewrites: Rewrites,
    /// Takes the text of a query, its definition and its tables.
    pub build: fn(&str, &Query, Tables) -> Result<DynQuery>,
}

pub const ALL: [Way; 3] = [
    Way {
        name: "with no rewrites",
        rewrites: Rewrites::Off,
        build: |_, query, tables| DynQuery::without_rewrites(query, tables),
    },
    Way {
        name: "as text",
        rewrites: Rewrites::On,
        build: |text, _, tables| DynQuery::parse(text, tables),
    },
    Way {
        name: "through JSON",
        rewrites: Rewrites::On,
        build: |_, query, tables| {
            let stored = json::read(&json::write(query, &[])).document?;
            DynQuery::new(&stored.query, tables)
        },
    },
];

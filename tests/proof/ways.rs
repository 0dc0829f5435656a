//! The ways to make a query at run time.

use snowq::plan::definition::Query;
use snowq::plan::json;
use snowq::{DynQuery, DynSource, Result};

use crate::answer::Rewrites;
use crate::data::TABLE;

pub struct Way {
    pub name: &'static str,
    pub rewrites: Rewrites,
    /// Takes the text of a query, its definition and its table.
    pub build: fn(&str, &Query, DynSource) -> Result<DynQuery>,
}

pub const ALL: [Way; 3] = [
    Way {
        name: "with no rewrites",
        rewrites: Rewrites::Off,
        build: |_, query, source| DynQuery::without_rewrites(query, [(TABLE, source)]),
    },
    Way {
        name: "as text",
        rewrites: Rewrites::On,
        build: |text, _, source| DynQuery::parse(text, [(TABLE, source)]),
    },
    Way {
        name: "through JSON",
        rewrites: Rewrites::On,
        build: |_, query, source| {
            let stored = json::read(&json::write(query, &[])).document?;
            DynQuery::new(&stored.query, [(TABLE, source)])
        },
    },
];

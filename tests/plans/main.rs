//! Queries that are given at run time: as text, as JSON and by hand.

mod built;
mod extensions;
mod inference;
mod relations;
mod stored;

use snowq::plan::{Field, Schema, Type, Value};
use snowq::{DynQuery, DynSource, DynTable, ExecutionContext};

/// The table `t`, whose `a` counts from 0 to 9 and whose `k` is "even" or "odd".
fn tables() -> [(&'static str, DynSource); 1] {
    let schema =
        Schema::new([Field::required("a", Type::Int64), Field::required("k", Type::String)]);
    let row = |a: i64| vec![a.into(), if a % 2 == 0 { "even" } else { "odd" }.into()];
    [("t", DynTable::from_rows(schema, &Vec::from_iter((0..10).map(row))).unwrap().into())]
}

fn rows(query: snowq::Result<DynQuery>) -> Vec<Vec<Value>> {
    query.unwrap().collect(&ExecutionContext::new()).unwrap().rows().collect()
}

//! Rust for a file or a query: `snowq schema` and `snowq query --emit rust`.
//!
//! Users' text reaches the code only as a literal in `Debug` form, as a name from `names`, or as
//! the query itself through `layout`.

mod layout;
mod names;
mod program;
mod row;
mod schema;

pub use self::program::program;
pub use self::schema::PrintSchema;

//! Schemas and queries for tests to import.

pub use self::stock::{Part, Scarce, scarce};

/// It is private, so its items are reached by other paths than their own.
mod stock {
    use snowq::{Query, Schema, Source};

    /// One kind of part in a store.
    #[derive(Schema)]
    pub struct Part {
        /// What it is called.
        pub name: String,
        /// How many there are.
        pub left: u16,
    }

    /// The parts of which fewer than `enough` are left.
    #[snowq::query]
    pub fn scarce(parts: Source<Part>, enough: u16) -> Query<Scarce> {
        parts.filter(left < enough).select(name, missing = enough - left)
    }
}

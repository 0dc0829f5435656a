//! What the fuzz targets share. See `docs/testing.md`.

#[allow(dead_code)]
#[path = "../../tests/proof/answer.rs"]
mod answer;
mod data;
pub mod oracle;
#[allow(dead_code)]
#[path = "../../tests/proof/row_engine/mod.rs"]
mod row_engine;
pub mod seeds;
pub mod words;

pub use data::TABLES;

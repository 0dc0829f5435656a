//! SnowQ's answers against those of an engine that shares only its parser. See `docs/testing.md`.

mod answer;
mod corpus;
mod data;
mod generated;
mod limits;
mod memory;
mod parquet;
mod row_engine;
mod shortcuts;
mod tpch;
mod ways;

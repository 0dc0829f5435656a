//! SnowQ.

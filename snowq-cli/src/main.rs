//! The `snowq` command.

fn main() {}

//! The text of a query is refused, or gives the row engine's answer.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use snowq::plan::parse;
use snowq_fuzz::{TABLES, oracle, seeds, words};

fuzz_target!(init: seeds::plant(seeds::queries(), words::all()), |text: &str| {
    if let Ok(query) = parse::text(text, &TABLES).query {
        oracle::check(&query);
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    words::mutate(data, size, max_size, seed)
});

//! A JSON plan is refused, or survives being written again and gives the row engine's answer.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use snowq::plan::{json, parse};
use snowq_fuzz::{TABLES, oracle, seeds, words};

fn plans() -> Vec<String> {
    let plan = |text: String| Some(json::write(&parse::text(&text, &TABLES).query.ok()?, &[]));
    let stored = include_str!("../../tests/plans/version_1.json").to_owned();
    let plans = seeds::queries().into_iter().filter_map(plan).chain([stored]);
    plans.map(|plan| plan.lines().map(str::trim).collect()).collect()
}

// The files that a plan names are never opened.
fuzz_target!(init: seeds::plant(plans(), words::all()), |text: &str| {
    let parsed = json::read(text);
    match &parsed.document {
        Ok(document) => {
            let written = json::write(&document.query, &document.tables);
            let again = json::read(&written).document.expect("what is written can be read");
            assert_eq!(json::write(&again.query, &again.tables), written);
            oracle::check(&document.query);
        }
        Err(mistake) => assert!(parsed.path(mistake.location).starts_with('$')),
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    words::mutate(data, size, max_size, seed)
});

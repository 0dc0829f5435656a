//! Seeded random queries of seeded random tables. A seed gives one table and its queries.

mod expr;
mod function;
mod query;
mod table;
mod term;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use snowq::ExecutionContext;

use self::table::pick;
use crate::answer::{Answer, definition};
use crate::data::{Data, PARALLEL_ROWS};
use crate::row_engine::Table;
use crate::ways;

const QUERIES_PER_SEED: usize = 20;

/// One seed in this many has a large table.
const LARGE_ODDS: u64 = 50;

const SHOWN_FAILURES: usize = 5;

/// How the queries came out, to show that the generator reaches each outcome.
#[derive(Debug, Default)]
struct Tally {
    with_rows: usize,
    empty: usize,
    failing: usize,
}

fn check_seed(seed: u64, tally: &mut Tally) -> Result<(), String> {
    let rng = &mut Rng::with_seed(seed);
    let most = pick(rng, &[2, 8, 8, 8, 40, 40, 150, 1500]);
    let rows = match seed % LARGE_ODDS {
        0 => PARALLEL_ROWS + pick(rng, &[0, 3000, 9000, 50_000]),
        _ => rng.usize(..=most),
    };
    let (schema, values, columns) = table::table(rng, rows);
    let data = Data::new(&schema, values);
    let head =
        Table { columns: data.rows.columns.clone(), rows: data.rows.rows[..rows.min(30)].to_vec() };
    let is_empty =
        |text: &str| Answer::new(&definition(text), &head).rows.is_ok_and(|rows| rows.is_empty());
    for _ in 0..QUERIES_PER_SEED {
        let mut drawn = query::query(rng, &columns, rows);
        // A random filter often keeps nothing, which leaves the later steps untested.
        while rows > 0 && is_empty(&drawn.text) && rng.u8(..6) > 0 {
            drawn = query::query(rng, &columns, rows);
        }
        let query::Generated { text, slack } = drawn;
        let written = definition(&text);
        let answer = Answer::new(&written, &data.rows);
        for way in ways::ALL {
            let [table, file] = data.sources();
            let (from, source) = if rng.u8(..4) == 0 { file } else { table };
            let batches = if rows < 200 { [1, 3, 64, 1024] } else { [100, 1024, 1024, 65_536] };
            let (threads, batch) = (pick(rng, &[1, 3]), pick(rng, &batches));
            let ctx = ExecutionContext::new().with_threads(threads).with_batch_size(batch);
            let run = || (way.build)(&text, &written, source)?.collect(&ctx);
            let slack = |column: &str| slack.get(column).copied().unwrap_or(0.0);
            let verdict = match catch_unwind(AssertUnwindSafe(run)) {
                Ok(result) => answer.check(result, way.rewrites, slack),
                Err(_) => Err("the engine panicked".to_owned()),
            };
            if let Err(difference) = verdict {
                return Err(format!(
                    "SNOWQ_SEEDS={seed}..{}: {} from {from}, {threads} threads, batches of {batch}\n\
                     {text}\n{difference}\n{}",
                    seed + 1,
                    way.name,
                    data.table,
                ));
            }
        }
        match &answer.rows {
            Ok(rows) if rows.is_empty() => tally.empty += 1,
            Ok(_) => tally.with_rows += 1,
            Err(_) => tally.failing += 1,
        }
    }
    Ok(())
}

/// The seeds that `SNOWQ_SEEDS=first..end` names.
fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("SNOWQ_SEEDS").ok()?;
    let range = text.split_once("..").and_then(|(a, b)| Some(a.parse().ok()?..b.parse().ok()?));
    Some(range.expect("SNOWQ_SEEDS is a range such as 0..5000"))
}

#[test]
fn queries_agree_with_the_row_engine() {
    let (chosen, mut tally) = (chosen_seeds(), Tally::default());
    let seeds = chosen.clone().unwrap_or(0..40);
    let failures = seeds.filter_map(|seed| check_seed(seed, &mut tally).err());
    let failures = Vec::from_iter(failures.take(SHOWN_FAILURES));
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
    println!("{tally:?}");
    let is_varied = tally.with_rows > tally.empty + tally.failing && tally.failing > 0;
    assert!(is_varied || chosen.is_some(), "{tally:?}");
}

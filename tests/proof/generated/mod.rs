//! Seeded random queries of seeded random tables. A seed gives three tables and their queries.

mod combine;
mod expr;
mod function;
mod query;
pub mod table;
mod term;
mod window;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use snowq::{DynQuery, ExecutionContext};

use self::query::{Chain, Generated};
use self::table::pick;
use crate::answer::{Answer, Rewrites, definition};
use crate::data::{Data, PARALLEL_ROWS, TABLES};
use crate::row_engine::Table;
use crate::ways;

const QUERIES_PER_SEED: usize = 20;
const QUERIES_PER_LARGE_SEED: usize = 8;

/// One seed in this many has large tables.
const LARGE_ODDS: u64 = 50;

const SHOWN_FAILURES: usize = 5;

/// How the queries came out, to show that the generator reaches each outcome.
#[derive(Debug, Default)]
struct Tally {
    with_rows: usize,
    empty: usize,
    failing: usize,
}

/// The number of rows in each table.
fn sizes(rng: &mut Rng, seed: u64) -> [usize; 3] {
    let most = pick(rng, &[2, 8, 8, 8, 40, 40, 150, 1500]);
    let mut sizes = [most, most, pick(rng, &[1, 8, most])].map(|most| rng.usize(..=most));
    if seed.is_multiple_of(LARGE_ODDS) {
        sizes[0] = PARALLEL_ROWS + pick(rng, &[0, 3000, 9000, 50_000]);
        sizes[1] = pick(rng, &[300, 5000, PARALLEL_ROWS]);
    }
    sizes
}

/// Whether any number of threads gives the same bits in the same order.
fn is_repeatable(query: &DynQuery, batch: usize) -> bool {
    let [one, two, seven] = [1, 2, 7].map(|threads| {
        let ctx = ExecutionContext::new().with_threads(threads).with_batch_size(batch);
        query.collect(&ctx).map(|table| Vec::from_iter(table.rows())).map_err(|e| e.to_string())
    });
    one == two && one == seven
}

fn check_seed(seed: u64, tally: &mut Tally) -> Result<(), String> {
    let rng = &mut Rng::with_seed(seed);
    let sizes = sizes(rng, seed);
    let rows = sizes.into_iter().max().unwrap();
    let (shape, mut all, mut chains) = (table::shape(rng, rows), Vec::new(), Vec::new());
    for (name, rows) in TABLES.into_iter().zip(sizes) {
        let (schema, values, columns) = table::table(rng, &shape, rows);
        all.push(Data::new(&schema, values));
        chains.push(Chain::of_table(name, columns, rows));
    }
    let heads = Vec::from_iter(all.iter().map(|Data { rows: Table { columns, rows }, .. }| {
        Table { columns: columns.clone(), rows: rows[..rows.len().min(40)].to_vec() }
    }));
    let heads = Vec::from_iter(TABLES.into_iter().zip(&heads));
    let tables = Vec::from_iter(TABLES.into_iter().zip(all.iter().map(|data| &data.rows)));
    let is_empty =
        |text: &str| Answer::new(&definition(text), &heads).rows.is_ok_and(|rows| rows.is_empty());
    for _ in 0..if rows < PARALLEL_ROWS { QUERIES_PER_SEED } else { QUERIES_PER_LARGE_SEED } {
        let mut drawn = query::query(rng, &chains);
        // A random filter often keeps nothing, which leaves the later steps untested.
        while rows > 0 && rng.u8(..4) > 0 && is_empty(&drawn.text) {
            drawn = query::query(rng, &chains);
        }
        let Generated { text, slack, may_skip } = drawn;
        let written = definition(&text);
        let answer = Answer::new(&written, &tables);
        let repeated = pick(rng, &ways::ALL.map(|way| way.name));
        for way in ways::ALL {
            let source = |data: &Data| data.sources()[pick(rng, &[0, 0, 0, 1, 2, 2])].clone();
            let (from, sources): (Vec<_>, Vec<_>) = all.iter().map(source).unzip();
            let batches = if rows < 200 { [1, 3, 64, 1024] } else { [100, 1024, 1024, 65_536] };
            let (threads, batch) = (pick(rng, &[1, 3]), pick(rng, &batches));
            let ctx = ExecutionContext::new().with_threads(threads).with_batch_size(batch);
            let spill = pick(rng, &[usize::MAX, usize::MAX, rows * 4]);
            let ctx = ctx.with_spilling_above(spill);
            let verdict = || {
                let query = (way.build)(&text, &written, TABLES.into_iter().zip(sources).collect());
                let query = query.map_err(|error| format!("refused: {error}"))?;
                let slack = |column: &str| slack.get(column).copied().unwrap_or(0.0);
                let rewrites = if may_skip { Rewrites::On } else { way.rewrites };
                let mut verdict = answer.check(query.collect(&ctx), rewrites, slack);
                if verdict.is_ok() && way.name == repeated && !is_repeatable(&query, batch) {
                    verdict = Err("1, 2 and 7 threads differ".to_owned());
                }
                verdict.map_err(|difference| format!("{difference}\n{}", query.explain()))
            };
            let verdict = catch_unwind(AssertUnwindSafe(verdict));
            if let Err(difference) = verdict.unwrap_or(Err("the engine panicked".to_owned())) {
                let shown = all.iter().map(|data| format!("\n{}", data.table));
                return Err(format!(
                    "SNOWQ_SEEDS={seed}..{}: {} from {from:?}, {threads} threads, \
                     batches of {batch}, spilling above {spill}\n{text}\n{difference}{}",
                    seed + 1,
                    way.name,
                    String::from_iter(shown),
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

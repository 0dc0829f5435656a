//! What columns and batches buy on one thread. See `docs/benchmarks.md`.

mod baseline;
#[path = "../workloads/data.rs"]
#[expect(dead_code, reason = "only the trades are used")]
mod data;
mod plot;
mod report;
#[path = "../../tests/proof/row_engine/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use more of it")]
mod row_engine;
mod setting;
#[path = "../workloads/shapes.rs"]
mod shapes;

use std::hint::black_box;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use snowq::{DynQuery, ExecutionContext, Table};

use crate::baseline::Baseline;
use crate::data::{Trade, Trades};
use crate::report::{Comparison, Sweep, Times};
use crate::shapes::SHAPES;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The sweep doubles the batch size from 1 to this power of two.
const DOUBLINGS: u32 = 16;

/// Times four queries on one thread, and rewrites the reports.
#[derive(Parser)]
struct Options {
    /// Both, unless one is named.
    benchmark: Option<Benchmark>,
    /// The rows in the table.
    #[arg(long, default_value = "1000000")]
    rows: NonZeroUsize,
    /// Untimed runs of each query.
    #[arg(long, default_value_t = 3)]
    warm_ups: usize,
    /// Timed runs of each query.
    #[arg(long, default_value = "30")]
    iterations: NonZeroUsize,
    /// The folder for the reports.
    #[arg(long, default_value = "benches/results")]
    results: PathBuf,
    /// Cargo passes this to every benchmark.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Benchmark {
    /// SnowQ against an engine that keeps one map for each row.
    RowEngine,
    /// SnowQ at batch sizes from 1 to 65,536.
    BatchSizes,
}

impl Options {
    /// Each result is freed after its clock has stopped.
    fn time<T>(&self, run: impl Fn() -> Result<T>) -> Result<Times> {
        for _ in 0..self.warm_ups {
            black_box(run()?);
        }
        let timed = |_| {
            let start = Instant::now();
            let _result = black_box(run()?);
            Ok(start.elapsed())
        };
        Ok(Times::new((0..self.iterations.get()).map(timed).collect::<Result<_>>()?))
    }

    fn time_checked(
        &self,
        query: &DynQuery,
        batch_size: usize,
        answer: &baseline::Answer,
    ) -> Result<Times> {
        let ctx = ExecutionContext::new().with_threads(1).with_batch_size(batch_size);
        answer.check(&query.collect(&ctx)?)?;
        self.time(|| Ok(query.collect(&ctx)?))
    }

    fn save(&self, name: &str, text: &str) -> Result<()> {
        std::fs::create_dir_all(&self.results)?;
        Ok(std::fs::write(self.results.join(name), text)?)
    }
}

fn row_engine(options: &Options, table: &Table<Trade>, baseline: &Baseline) -> Result<()> {
    let mut comparisons = Vec::new();
    for shape in SHAPES {
        let (query, answer) = (baseline::parse(shape)?, baseline.answer(shape)?);
        let batch_size = ExecutionContext::DEFAULT_BATCH_SIZE;
        comparisons.push(Comparison {
            name: shape.name,
            columnar: options.time_checked(&(shape.compiled)(table), batch_size, &answer)?,
            by_row: options.time(|| baseline.run(&query))?,
        });
    }
    let text = report::row_engine(&comparisons, &setting::describe(options)?);
    print!("{text}");
    options.save("row_engine.md", &text)
}

fn batch_sizes(options: &Options, table: &Table<Trade>, baseline: &Baseline) -> Result<()> {
    let sizes = Vec::from_iter((0..=DOUBLINGS).map(|power| 1 << power));
    let mut sweeps = Vec::new();
    for shape in SHAPES {
        let (query, answer) = ((shape.compiled)(table), baseline.answer(shape)?);
        let times = sizes.iter().map(|&size| options.time_checked(&query, size, &answer));
        sweeps.push(Sweep { name: shape.name, times: times.collect::<Result<_>>()? });
    }
    let text = report::batch_sizes(&sizes, &sweeps, &setting::describe(options)?);
    print!("{text}");
    options.save("batch_sizes.svg", &plot::batch_sizes(&sizes, &sweeps, table.len())?)?;
    options.save("batch_sizes.md", &text)
}

fn main() -> Result<()> {
    let options = Options::parse();
    let table = Trades::new(options.rows.get()).table();
    let baseline = Baseline::new(table.as_dyn());
    if options.benchmark != Some(Benchmark::BatchSizes) {
        row_engine(&options, &table, &baseline)?;
    }
    if options.benchmark != Some(Benchmark::RowEngine) {
        batch_sizes(&options, &table, &baseline)?;
    }
    Ok(())
}

//! `snowq generate`: a file of made-up quotes and trades.

use std::path::PathBuf;

use clap::Args;
use fastrand::Rng;
use snowq::format::{self, OutputFormat};
use snowq::{ExecutionContext, Schema, Table};

use crate::output::{Format, refuse_misleading_name, write_to};
use crate::report::Failure;

/// A quote and the trade that followed it.
#[derive(Schema)]
pub struct Tick {
    /// Microseconds since 1970.
    pub ts: i64,
    pub symbol: String,
    pub bid: f64,
    pub ask: f64,
    pub price: Option<f64>,
    pub size: Option<i64>,
    pub is_buy: bool,
}

#[derive(Args)]
pub struct Generate {
    /// The file to write, in the format of its extension or else as CSV
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// The number of rows
    #[arg(long, default_value_t = 1000)]
    rows: usize,
    /// The number of different symbols
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    symbols: u32,
    /// The same seed gives the same bytes
    #[arg(long, default_value_t = 42)]
    seed: u64,
}

/// The rows that are in memory at once.
const CHUNK_ROWS: usize = 1 << 18;
/// One price in this many is null, and one size.
const NULL_ODDS: u32 = 50;

impl Generate {
    pub fn run(self, ctx: ExecutionContext) -> Result<(), Failure> {
        let format = Format::of_file(&self.output).and_then(Format::encoding);
        refuse_misleading_name(Some(&self.output), Format::Csv)?;
        let mut ticks = self.ticks().take(self.rows);
        let chunks = std::iter::from_fn(|| {
            let chunk: Table<Tick> = ticks.by_ref().take(CHUNK_ROWS).collect();
            (!chunk.is_empty()).then(|| chunk.as_dyn().blocks().to_vec())
        });
        let (format, batches) = (format.unwrap_or(OutputFormat::Csv), chunks.flatten().map(Ok));
        Ok(write_to(Some(&self.output), |out| {
            format::write(&ctx, format, &Tick::schema(), batches, out).map(drop)
        })?)
    }

    fn ticks(&self) -> impl Iterator<Item = Tick> {
        let (mut rng, mut ts) = (Rng::with_seed(self.seed), 1_700_000_000_000_000);
        let dollars = |cents: u32| f64::from(cents) / 100.0;
        std::iter::repeat_with(move || {
            ts += rng.i64(1..2000);
            let symbol = rng.u32(0..self.symbols);
            // Each symbol trades around a level of its own, from $50 to $150.
            let level = 5000 + symbol % 10_000 * 6181 % 10_000;
            let bid = level - 1000 + rng.u32(0..2000);
            let ask = bid + rng.u32(1..=10);
            let (is_buy, size) = (rng.bool(), rng.i64(1..=1000));
            Tick {
                ts,
                symbol: format!("SYM{symbol:04}"),
                bid: dollars(bid),
                ask: dollars(ask),
                price: (rng.u32(0..NULL_ODDS) > 0).then_some(dollars(if is_buy {
                    ask
                } else {
                    bid
                })),
                size: (rng.u32(0..NULL_ODDS) > 0).then_some(size),
                is_buy,
            }
        })
    }
}

//! `snowq generate`: a file of made-up quotes and trades.

use std::path::PathBuf;

use clap::Args;
use fastrand::Rng;
use snowq::format::{csv, replace_file};
use snowq::{ExecutionContext, Result, Schema, Table};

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
    /// The file to write
    #[arg(long, value_name = "FILE")]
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
    pub fn run(self) -> Result<()> {
        let (ctx, mut ticks) = (ExecutionContext::new(), self.ticks().take(self.rows).peekable());
        replace_file(&self.output, |file| {
            csv::write_header(&Tick::schema(), &mut *file)?;
            while ticks.peek().is_some() {
                let chunk: Table<Tick> = ticks.by_ref().take(CHUNK_ROWS).collect();
                csv::write_rows(&ctx, chunk.as_dyn().blocks(), &mut *file)?;
            }
            Ok(())
        })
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

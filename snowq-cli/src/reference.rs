//! `snowq reference`: two queries compiled into the binary.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Instant;

use clap::{Args, ValueEnum};
use snowq::format::csv;
use snowq::{Csv, Error, Query, Result, Source};

use crate::generate::Tick;
use crate::settings::Settings;

/// Buys above a price.
#[snowq::query]
fn filter_project(ticks: Source<Tick>, min_price: f64) -> Query<Buy> {
    ticks.filter(is_buy && price > min_price).select(
        ts,
        symbol,
        notional = price * size,
        spread = ask - bid,
    )
}

/// Each aggregate, for each symbol.
#[snowq::query]
fn group_by(ticks: Source<Tick>) -> Query<SymbolSummary> {
    ticks.group_by(symbol).aggregate(
        rows = count(),
        priced = count(price),
        volume = sum(size),
        low = min(price),
        high = max(price),
        mean = avg(price),
    )
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Name {
    /// Buys above a price: time, symbol, notional and spread
    FilterProject,
    /// For each symbol: rows, prices, volume, and the least, greatest and mean price
    GroupBy,
}

#[derive(Args)]
pub struct Reference {
    /// A CSV file with the columns that `generate` writes
    #[arg(long, value_name = "FILE")]
    input: PathBuf,
    /// The query to run
    #[arg(long)]
    query: Name,
    /// The price that `filter_project` keeps buys above
    #[arg(long, value_name = "PRICE", default_value_t = 100.0)]
    min_price: f64,
    #[command(flatten)]
    settings: Settings,
}

impl Reference {
    pub fn run(self) -> Result<()> {
        let (ctx, ticks) = (self.settings.context(), Csv::<Tick>::open(&self.input)?);
        let query = match self.query {
            Name::FilterProject => filter_project(ticks, self.min_price).into_dyn(),
            Name::GroupBy => group_by(ticks).into_dyn(),
        };
        let start = Instant::now();
        let result = query.collect(&ctx)?;
        let elapsed = start.elapsed();
        let mut out = BufWriter::new(io::stdout().lock());
        let written = match io::stdout().is_terminal() {
            true => writeln!(out, "{result}").and_then(|()| out.flush()),
            false => csv::write_table(&ctx, &result, out),
        };
        if let Some(profile) = ctx.profile() {
            eprintln!("{profile}\ntotal {:.3} ms on the clock", elapsed.as_secs_f64() * 1e3);
        }
        written.map_err(|source| Error::Io { path: "standard output".into(), source })
    }
}

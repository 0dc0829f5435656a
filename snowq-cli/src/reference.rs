//! `snowq reference`: two queries compiled into the binary.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use snowq::{Csv, ExecutionContext, Query, Source};

use crate::generate::Tick;
use crate::output::{Output, print_profile};
use crate::report::Failure;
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
    #[command(flatten)]
    output: Output,
}

impl Reference {
    pub fn run(self, ctx: ExecutionContext) -> Result<(), Failure> {
        let ticks = Csv::<Tick>::open(&self.input)?;
        let query = match self.query {
            Name::FilterProject => filter_project(ticks, self.min_price).into_dyn(),
            Name::GroupBy => group_by(ticks).into_dyn(),
        };
        let (ctx, start) = (self.settings.apply(ctx), std::time::Instant::now());
        self.output.answer(&ctx, self.output.destination.format()?, &query)?;
        print_profile(&ctx, start);
        Ok(())
    }
}

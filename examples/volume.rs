//! Volume-weighted prices from `data/ticks.csv`, or from the file that is named.

use snowq::{Query, Schema, Source, Table};

#[derive(Schema)]
struct Trade {
    symbol: String,
    price: Option<f64>,
    size: Option<i64>,
}

#[snowq::query]
fn volume(trades: Source<Trade>, min_size: i64) -> Query<Volume> {
    trades
        .filter(size >= min_size && price.is_some())
        .group_by(symbol)
        .aggregate(n = count(), vwap = sum(price * size) / sum(size))
}

fn main() -> Result<(), snowq::Error> {
    let path = std::env::args().nth(1).unwrap_or_else(|| "data/ticks.csv".into());
    let trades = Table::<Trade>::read_csv(path)?;
    let result: Table<Volume> = volume(&trades, 100).collect()?;
    println!("{result}");
    Ok(())
}

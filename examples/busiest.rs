//! The program in the README: the busiest symbols in `data/ticks.csv`.

use snowq::{Query, Schema, Source, Table};

#[derive(Schema)]
struct Trade {
    symbol: String,
    price: Option<f64>,
    size: Option<i64>,
}

#[snowq::query]
fn busiest(trades: Source<Trade>, min_size: i64) -> Query<Busiest> {
    trades
        .filter(size >= min_size && price.is_some())
        .group_by(symbol)
        .aggregate(n = count(), vwap = sum(price * size) / sum(size))
        .sort(desc(n))
        .limit(5)
}

fn main() -> Result<(), snowq::Error> {
    let trades = Table::<Trade>::read_csv("data/ticks.csv")?;
    let top: Table<Busiest> = busiest(&trades, 100).collect()?; // the macro defines `Busiest`
    println!("{top}");
    Ok(())
}

use snowq::{Query, Source};

#[derive(snowq::Schema)]
struct Trade { symbol: String, price: f64, size: Option<i64> }

#[derive(snowq::Schema)]
struct Quote { symbol: String, price: f64, venue: i64 }

#[snowq::query]
fn query(trades: Source<Trade>, quotes: Source<Quote>) -> Query<Out> {
    trades.join(quotes, symbol)
}

fn main() {}

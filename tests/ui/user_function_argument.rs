use snowq::{Query, Source};

#[derive(snowq::Schema)]
struct Trade { symbol: String, price: f64, size: Option<i64>, day: snowq::Date }

fn fee(price: f64, size: i64) -> f64 { price * size as f64 }

#[snowq::query]
fn query(trades: Source<Trade>) -> Query<Out> {
    trades.select(x = fee(price, symbol) as f64)
}

fn main() {}

use snowq::{Query, Source};

#[derive(snowq::Schema)]
struct Trade { symbol: String, price: f64, size: Option<i64>, day: snowq::Date }

#[snowq::query]
fn query(trades: Source<Trade>, sizes: &[i64]) -> Query<Out> {
    trades.filter(sizes.contains(symbol))
}

fn main() {}

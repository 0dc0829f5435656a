use snowq::{Query, Source};

#[derive(snowq::Schema)]
struct Trade { symbol: String, price: f64, size: Option<i64>, day: snowq::Date }

#[snowq::query]
fn query(trades: Source<Trade>) -> Query<Out> {
    trades.select(x = format!("{}-{}", symbol))
}

fn main() {}

use snowq::{Query, Source};

#[derive(snowq::Schema)]
struct Trade { symbol: String, price: f64, size: Option<i64>, day: snowq::Date }

#[snowq::query]
fn query(trades: Source<Trade>) -> Query<Out> {
    trades.derive(value = price * size, fee = value * 0.01)
}

fn main() {}

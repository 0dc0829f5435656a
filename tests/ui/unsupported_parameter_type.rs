use snowq::{Query, Source};

#[derive(snowq::Schema)]
struct Trade { symbol: String, price: f64, size: Option<i64>, day: snowq::Date }

#[snowq::query]
fn query(trades: Source<Trade>, least: isize) -> Query<Out> {
    trades.filter(size > least)
}

fn main() {}

use snowq::{Query, Source};

#[derive(snowq::Schema)]
struct Trade { symbol: String, price: f64, size: Option<i64>, day: snowq::Date }

#[snowq::query]
fn query(trades: Source<Trade>, lot: i64) -> Query<Out> {
    trades.select(x = match size { lot => 1, _ => 0 })
}

fn main() {}

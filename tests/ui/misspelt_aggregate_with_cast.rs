use snowq::{Query, Source};

#[derive(snowq::Schema)]
struct Trade { symbol: String, price: f64, size: Option<i64>, day: snowq::Date }

#[snowq::query]
fn query(trades: Source<Trade>) -> Query<Out> {
    trades.aggregate(x = summ(size) as f64)
}

fn main() {}

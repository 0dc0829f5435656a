use snowq::{Query, Source};

#[derive(snowq::Schema)]
struct Trade { symbol: String, price: f64, size: Option<i64>, day: snowq::Date }

#[snowq::query]
fn query<T>(trades: Source<T>) -> Query<Out> {
    trades.filter(price > 1.0)
}

fn main() {}

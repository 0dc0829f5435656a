use snowq::{Query, Source};

struct Trade { price: f64 }

#[snowq::query]
fn query(trades: Source<Trade>) -> Query<Out> {
    trades.filter(price > 1.0)
}

fn main() {}

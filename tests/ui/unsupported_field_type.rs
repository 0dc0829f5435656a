#[derive(snowq::Schema)]
struct Trade {
    symbol: String,
    fills: Vec<f64>,
}

fn main() {}

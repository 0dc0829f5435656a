#[derive(snowq::Schema)]
struct Trade { price: f64 }

fn main() {
    let trades = snowq::Table::from_iter([Trade { price: 1.0 }]);
    let _ = trades.columns().prize();
}

#[derive(snowq::Schema)]
enum Side {
    Buy,
    Sell,
}

fn main() {}

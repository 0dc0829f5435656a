#[derive(snowq::Schema)]
struct Trade {
    #[snowq(name = "Lot Size")]
    size: i64,
}

fn main() {}

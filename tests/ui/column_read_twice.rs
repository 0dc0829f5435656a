#[derive(snowq::Schema)]
struct Trade {
    size: i64,
    #[snowq(rename = "size")]
    lots: i64,
}

fn main() {}

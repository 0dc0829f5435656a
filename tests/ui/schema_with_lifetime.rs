#[derive(snowq::Schema)]
struct Trade<'a> {
    symbol: &'a str,
}

fn main() {}

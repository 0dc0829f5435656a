use snowq::{Query, Source};

#[derive(snowq::Schema)]
struct Trade { price: char }

#[snowq::query]
fn query(trades: Source<Trade>) -> Query<Out> {
    trades.select(cost = price)
}

#[snowq::query]
fn next(rows: Source<Out>) -> Query<Next> {
    rows.select(cost)
}

fn main() {
    let trades = snowq::Table::<Trade>::read_csv("trades.csv").unwrap();
    for row in next(query(&trades)).collect().unwrap().rows() {
        println!("{row:?} {}", row.cost + 1.0);
    }
}

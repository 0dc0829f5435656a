//! Serves a compiled query over HTTP. Every request reads the same table.
//!
//! `cargo run --example service` prints an address, such as `http://127.0.0.1:40123/busiest/100`.

use std::net::Ipv4Addr;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use snowq::{ExecutionContext, Query, Schema, Source, Table};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Schema)]
struct Trade {
    symbol: String,
    price: Option<f64>,
    size: Option<u32>,
}

#[snowq::query]
fn busiest(trades: Source<Trade>, min_size: u32) -> Query<Busiest> {
    trades
        .filter(size >= min_size && price.is_some())
        .group_by(symbol)
        .aggregate(n = count(), vwap = sum(price * size) / sum(size))
        .sort(desc(n), symbol)
        .limit(5)
}

fn to_csv(query: &Query<Busiest>) -> Result<Vec<u8>, Failure> {
    let (context, mut body) = (ExecutionContext::new(), Vec::new());
    let result = query.collect_with(&context)?;
    snowq::format::csv::write_table(&context, result.as_dyn(), &mut body)?;
    Ok(body)
}

async fn answer(State(trades): State<Table<Trade>>, Path(min_size): Path<u32>) -> Response {
    // The query owns all that it needs, so it can move to a thread that may block.
    let query = busiest(&trades, min_size);
    let outcome = tokio::task::spawn_blocking(move || to_csv(&query)).await;
    match outcome.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(body) => ([(header::CONTENT_TYPE, "text/csv")], body).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

fn routes(trades: Table<Trade>) -> Router {
    Router::new().route("/busiest/{min_size}", get(answer)).with_state(trades)
}

fn main() -> Result<(), Failure> {
    let trades = Table::read_csv("data/ticks.csv")?;
    Runtime::new()?.block_on(async {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        println!("http://{}/busiest/100", listener.local_addr()?);
        Ok(axum::serve(listener, routes(trades)).await?)
    })
}

#[test]
fn requests_get_the_rows_for_their_argument() {
    use std::io::Write;

    let trade = |symbol: &str, price, size| Trade {
        symbol: symbol.to_owned(),
        price: Some(price),
        size: Some(size),
    };
    let trades = Table::from_iter([trade("A", 1.5, 10), trade("B", 2.5, 300), trade("A", 6.5, 40)]);
    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
    let address = listener.local_addr().unwrap();
    runtime.spawn(axum::serve(listener, routes(trades)).into_future());

    let get = |argument| {
        let mut stream = std::net::TcpStream::connect(address).unwrap();
        write!(stream, "GET /busiest/{argument} HTTP/1.0\r\n\r\n").unwrap();
        std::io::read_to_string(stream).unwrap()
    };
    assert!(get("0").ends_with("\r\n\r\nsymbol,n,vwap\nA,2,5.5\nB,1,2.5\n"));
    assert!(get("100").ends_with("\r\n\r\nsymbol,n,vwap\nB,1,2.5\n"));
    assert!(get("many").starts_with("HTTP/1.0 400"));
}

//! Cancels each kind of query at many moments of its run, and prints the longest time from the cancel
//! to the return, with no memory limit and with one of 256 MiB.
//!
//! `cargo bench --bench cancel -- [KIND]..`, with `ROWS` and `MOMENTS` in the environment.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, thread};

use snowq::format::csv::{CsvFile, RawCsv};
use snowq::{CancelToken, CsvOptions, DynQuery, DynSource, Error, ExecutionContext, Schema, Table};

#[derive(Schema)]
struct Row {
    id: i64,
    /// Distinct, and spread over a wide range.
    sparse: i64,
    /// Ten rows have each.
    many: i64,
    few: i64,
    x: f64,
    /// Distinct. All but a few start alike.
    text: String,
}

const LIMIT: usize = 256 << 20;

const QUERIES: [(&str, &str); 22] = [
    ("filter", "t.filter(text.like(\"%none%\")).limit(1)"),
    ("group", "t.group_by(sparse).aggregate(n = count(), s = sum(x))"),
    ("group_text", "t.group_by(text).aggregate(n = count())"),
    ("group_compact", "t.group_by(k = many % 1000000 * 1000003).aggregate(s = sum(x))"),
    ("median", "t.aggregate(m = median(if id % 1000 == 0 { x * 1e30 } else { x }))"),
    ("median_groups", "t.group_by(many).aggregate(m = median(x))"),
    ("sort", "t.select(x, id).sort(x)"),
    ("sort_skew", "t.select(k = if id == 0 { -9000000000000000000 } else { many }).sort(k)"),
    ("sort_text", "t.select(text).sort(text)"),
    ("top", "t.select(x, text).sort(x).limit(500000)"),
    ("join", "let u = t; t.join(u, t.sparse == u.sparse).select(t.id, u.x)"),
    ("join_lists", "let u = t; t.semi_join(u, t.many == u.many && t.x < u.x).select(id)"),
    ("join_text", "let u = t; t.join(u, t.text == u.text).select(t.id, u.x)"),
    (
        "join_never",
        "let u = t.limit(20000); t.limit(20000).join(u, t.few == u.few && t.x + u.x < 0.0)",
    ),
    ("rank", "t.select(r = rank().order_by(x))"),
    ("lag", "t.select(r = lag(x).over(many).order_by(id))"),
    ("total", "t.select(r = sum(x).over())"),
    ("moving", "t.select(r = sum(x).order_by(sparse).rows(-5000000..=0))"),
    ("moving_median", "t.select(r = median(x).order_by(id).rows(..=0))"),
    ("top_groups", "t.select(sparse, x).filter(row_number().over(sparse).order_by(x) <= 1)"),
    ("collect_text", "t.select(loud = text.to_uppercase())"),
    ("shared", "let u = t.select(y = x.sqrt(), text); u.concat(u)"),
];

type Work<'a> = Box<dyn Fn(&ExecutionContext) -> snowq::Result<()> + 'a>;

fn table(rows: i64) -> Table<Row> {
    let mut random = fastrand::Rng::with_seed(1);
    let row = |id: i64| {
        let sparse = id.wrapping_mul(0x5851_f42d_4c95_7f2d);
        let start = if id % 1000 == 0 { "another" } else { "customer" };
        let (many, few, x) = (random.i64(0..rows / 10), random.i64(0..2), random.f64());
        Row { id, sparse, many, few, x, text: format!("{start}-{:012x}", sparse as u64 >> 16) }
    };
    (0..rows).map(row).collect()
}

/// The run's length, and the longest wait for a cancel at any of `moments` times spread over it.
fn measure(ctx: &ExecutionContext, work: &Work<'_>, moments: u32) -> snowq::Result<[Duration; 2]> {
    let start = Instant::now();
    work(&ctx.clone().with_cancellation(CancelToken::new()))?;
    let (whole, mut worst) = (start.elapsed(), Duration::ZERO);
    for moment in 0..moments {
        let token = CancelToken::new();
        let ctx = ctx.clone().with_cancellation(token.clone());
        let canceller = thread::spawn(move || {
            thread::sleep(whole * (2 * moment + 1) / (2 * moments));
            token.cancel();
            Instant::now()
        });
        let (outcome, end) = (work(&ctx), Instant::now());
        let cancelled = canceller.join().expect("the canceller does not panic");
        assert!(matches!(outcome, Ok(()) | Err(Error::Cancelled)) && ctx.memory_used() == 0);
        if outcome.is_err() {
            worst = worst.max(end.saturating_duration_since(cancelled));
        }
    }
    Ok([whole, worst])
}

fn infer(ctx: &ExecutionContext, path: &Path) -> snowq::Result<CsvFile> {
    RawCsv::open(path, CsvOptions::default())?.infer(ctx, |_| None)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let setting = |name, default| env::var(name).map_or(Ok(default), |text| text.parse::<u32>());
    let (rows, moments) = (setting("ROWS", 20_000_000)?, setting("MOMENTS", 16)?);
    let kinds = Vec::from_iter(env::args().skip(1).filter(|word| !word.starts_with('-')));
    let is_wanted = |kind: &str| kinds.is_empty() || kinds.iter().any(|wanted| wanted == kind);
    let (table, folder) = (table(rows.into()).as_dyn().clone(), tempfile::tempdir()?);
    let query = |text: &str| DynQuery::parse(text, [("t", DynSource::from(table.clone()))]);
    let (free, [csv, copy]) =
        (ExecutionContext::new(), ["a.csv", "b.csv"].map(|name| folder.path().join(name)));

    let mut works = Vec::<(&str, Work<'_>)>::new();
    for (kind, text) in QUERIES {
        let query = query(text)?;
        // Under the limit there is no room for the result, so it is streamed.
        works.push((
            kind,
            Box::new(move |ctx| match ctx.memory_limit() == LIMIT {
                true => query.batches(ctx)?.try_for_each(|batch| batch.map(drop)),
                false => query.collect(ctx).map(drop),
            }),
        ));
    }
    if ["csv_infer", "csv_load"].into_iter().any(is_wanted) {
        query("t")?.write_csv(&free, &csv)?;
        let file = infer(&free, &csv)?;
        works.push(("csv_infer", Box::new(|ctx| infer(ctx, &csv).map(drop))));
        works.push(("csv_load", Box::new(move |ctx| file.load(ctx).map(drop))));
    }
    works.push(("csv_write", Box::new(|ctx| query("t")?.write_csv(ctx, &copy))));

    println!("{:14} {:>10} {:>10} {:>10} {:>10}", "ms", "run", "worst", "256M run", "worst");
    for (kind, work) in works.iter().filter(|(kind, _)| is_wanted(kind)) {
        print!("{kind:14}");
        for ctx in [free.clone(), free.clone().with_memory_limit(LIMIT)] {
            match measure(&ctx, work, moments) {
                Err(Error::Memory { .. }) => print!(" {:>21}", "cannot spill"),
                times => times?.iter().for_each(|time| print!(" {:10}", time.as_millis())),
            }
        }
        println!();
    }
    Ok(())
}

//! Cancellation and deadlines, each made to happen at a known point.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use snowq::data::Batch;
use snowq::exec::{BoxedOperator, Operator, Progress};
use snowq::format::csv::RawCsv;
use snowq::format::{FileFormat, RawDataFile};
use snowq::plan::build::scan;
use snowq::plan::{Options, Schema};
use snowq::registry::{BuildContext, Extension};
use snowq::{
    CancelToken, CsvOptions, DynQuery, DynSource, Error, ExecutionContext, Query, Registry, Result,
    Source, Table,
};

use crate::{ROWS, Row, TABLE, query, row};

fn cancellable() -> (CancelToken, ExecutionContext) {
    let token = CancelToken::new();
    (token.clone(), ExecutionContext::new().with_cancellation(token))
}

#[test]
fn a_query_that_is_stopped_before_it_starts_fails_and_the_context_is_unharmed() {
    let (base, (token, cancelled)) = (ExecutionContext::new(), cancellable());
    token.cancel();
    let hour = Instant::now() + Duration::from_secs(3600);
    // A later deadline and another token lift neither.
    let late = base.clone().with_deadline(Instant::now()).with_deadline(hour);
    let cancelled = cancelled.with_cancellation(CancelToken::new());
    for text in ["t", "t.limit(0)", "t.filter(false).aggregate(n = count())"] {
        assert!(matches!(query(text).collect(&cancelled), Err(Error::Cancelled)));
        assert!(matches!(query(text).collect(&late), Err(Error::DeadlineExceeded)));
        assert!(matches!(query(text).batches(&late), Err(Error::DeadlineExceeded)));
        query(text).collect(&base.clone().with_deadline(hour)).unwrap();
    }
}

#[test]
fn no_batch_follows_a_cancel_even_if_it_is_ready() {
    let (token, ctx) = cancellable();
    let mut batches = query("t.sort(x)").batches(&ctx).unwrap();
    batches.by_ref().take(18).for_each(|batch| drop(batch.unwrap()));
    token.cancel();
    assert!(matches!(batches.next(), Some(Err(Error::Cancelled))));
    assert!(batches.next().is_none() && ctx.memory_used() == 0);
}

/// Passes its input on, and cancels once it has given `rows`.
#[derive(Clone)]
struct Trip {
    token: CancelToken,
    rows: usize,
    /// Whether it then gives its last batch for ever, or else says that there are no more.
    is_endless: bool,
}

struct Tripping(Trip, BoxedOperator);

impl Extension for Trip {
    fn name(&self) -> &str {
        "trip"
    }

    fn schema(&self, _: &Options, input: &Schema) -> Result<Schema, String> {
        Ok(input.clone())
    }

    fn create(
        &self,
        _: &BuildContext<'_>,
        _: &Options,
        input: BoxedOperator,
    ) -> Result<BoxedOperator> {
        Ok(Box::new(Tripping(self.clone(), input)))
    }
}

impl Operator for Tripping {
    fn schema(&self) -> &Schema {
        self.1.schema()
    }

    fn open(&mut self, ctx: &ExecutionContext) -> Result<()> {
        self.1.open(ctx)
    }

    fn next(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        if self.0.rows == 0 {
            self.0.token.cancel();
            return Ok(self.0.is_endless);
        }
        let found = self.1.next(ctx, batch)?;
        self.0.rows = self.0.rows.saturating_sub(batch.len());
        Ok(found)
    }

    fn close(&mut self, ctx: &ExecutionContext) {
        self.1.close(ctx);
    }
}

type Run<'a> = &'a dyn Fn(DynQuery, &ExecutionContext) -> Result<()>;

fn tripped(text: &str, trip: Trip) -> DynQuery {
    let source = scan("t").extension("trip", Options::default());
    let source =
        Registry::standard().with(trip).query(&source, [("t", TABLE.as_dyn().clone().into())]);
    DynQuery::parse(text, [("t", source.unwrap().into())]).expect(text)
}

#[test]
fn an_input_that_ends_at_a_cancel_gives_no_partial_result() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    fs::write(&path, "earlier").unwrap();
    for text in [
        "t.filter(x < 0.0).limit(1)",
        "t.group_by(sparse).aggregate(m = median(x))",
        "t.sort(text)",
        "t.sort(x).limit(3)",
        "t.select(r = rank().over(few).order_by(x))",
        "let u = t; t.join(u, t.sparse == u.sparse).aggregate(n = count())",
        "let u = t.derive(y = x.sqrt()); u.concat(u)",
        "let all = t.aggregate(n = count()); t.filter(id < all.n)",
    ] {
        for (limit, is_endless) in [(usize::MAX, false), (256 << 10, false), (256 << 10, true)] {
            let runs: [Run<'_>; 4] = [
                &|query, ctx| query.batches(ctx)?.try_for_each(|batch| batch.map(drop)),
                &|query, ctx| query.write_csv(ctx, &path),
                &|query, ctx| query.write_parquet(ctx, &path),
                &|query, ctx| query.collect(ctx).map(drop),
            ];
            for run in runs {
                let (token, ctx) = cancellable();
                let ctx = ctx.with_spilling_above(limit).with_temp_dir(&folder);
                let outcome = run(tripped(text, Trip { token, rows: 6000, is_endless }), &ctx);
                assert!(matches!(outcome, Err(Error::Cancelled)), "{text}: {outcome:?}");
                assert_eq!((ctx.memory_used(), folder.path().read_dir().unwrap().count()), (0, 1));
                assert_eq!(fs::read(&path).unwrap(), b"earlier");
            }
        }
    }
}

thread_local! {
    static CALLS: (CancelToken, AtomicU64) = Default::default();
}

/// False, and the cancel of this thread's token at the 5,000th call.
fn never(_: i64) -> bool {
    CALLS.with(|(token, calls)| (calls.fetch_add(1, Relaxed) == 5000).then(|| token.cancel()));
    false
}

#[snowq::query]
fn no_pairs(a: Source<Row>, b: Source<Row>) -> Query<Pairs> {
    a.join(b, a.few == b.few && never(a.id + b.id) as bool).aggregate(n = count())
}

#[test]
fn a_join_that_gives_no_rows_stops_within_a_batch_of_pairs() {
    let ctx = ExecutionContext::new().with_cancellation(CALLS.with(|calls| calls.0.clone()));
    let outcome = no_pairs(&*TABLE, &*TABLE).collect_with(&ctx.with_threads(1));
    assert!(matches!(outcome, Err(Error::Cancelled)));
    assert!(CALLS.with(|calls| calls.1.load(Relaxed)) <= 5000 + 1024);
}

/// Cancels once a file's first bytes are read, and counts the reports.
#[derive(Debug)]
struct Reading(CancelToken, AtomicU64);

impl Progress for Reading {
    fn expect(&self, _: u64) {}

    fn advance(&self, _: u64) {
        self.0.cancel();
        self.1.fetch_add(1, Relaxed);
    }
}

#[test]
fn scans_and_inference_stop_at_the_chunk_that_is_being_read() {
    let folder = tempfile::tempdir().unwrap();
    let stops = |work: &dyn Fn(&ExecutionContext) -> Result<()>| {
        let (token, ctx) = cancellable();
        let reading = Arc::new(Reading(token, AtomicU64::new(0)));
        let outcome = work(&ctx.with_threads(2).with_progress(reading.clone()));
        assert!(matches!(outcome, Err(Error::Cancelled)), "{outcome:?}");
        assert!(reading.1.load(Relaxed) <= 2);
    };
    for (format, path) in crate::disks::files(folder.path()) {
        let open = |ctx: &ExecutionContext| -> Result<DynSource> {
            Ok(match format {
                FileFormat::Csv => {
                    RawCsv::open(&path, CsvOptions::default())?.infer(ctx, |_| None)?.into()
                }
                _ => RawDataFile::open(&path, format)?.infer(ctx, |_| None)?.into(),
            })
        };
        if matches!(format, FileFormat::Csv | FileFormat::Jsonl) {
            stops(&|ctx| open(ctx).map(drop));
        }
        let file = open(&ExecutionContext::new()).unwrap();
        let nothing = DynQuery::parse("t.filter(id % 2 == 5)", [("t", file)]).unwrap();
        stops(&|ctx| nothing.collect(ctx).map(drop));
    }
}

/// Work is cut into steps of 65,536 rows, and long sorts take another way when they can be stopped.
#[test]
fn work_in_steps_gives_the_answers_of_work_in_one_piece() {
    const LONG: i64 = 6 * ROWS;
    let table: Table<Row> = (0..LONG).map(row).collect();
    let column = |text: &str| {
        let query = DynQuery::parse(text, [("t", table.as_dyn().clone().into())]).expect(text);
        let result = query.collect(&cancellable().1).expect(text);
        Vec::from_iter(result.rows().map(|row| match row[0] {
            snowq::plan::Value::Int64(number) => number,
            snowq::plan::Value::Double(number) => number as i64,
            _ => -1,
        }))
    };
    let check = |text: &str, expected: &dyn Fn(i64) -> i64| {
        assert!(column(text) == Vec::from_iter((0..LONG).map(expected)), "{text}");
    };
    let sum = |first: i64, last: i64| (first + last) * (last - first + 1) / 2;
    // Two short partitions come before a long one.
    let part = |id: i64| [(0, 99), (100, 199), (200, LONG - 1)][id.min(200) as usize / 100];
    let over = "over(k).order_by(id)";
    let window = |call: &str, rows: &str| {
        format!(
            "t.derive(k = if id < 100 {{ 0 }} else if id < 200 {{ 1 }} else {{ 2 }}).select(w = {call}.{over}{rows})"
        )
    };
    check(&window("sum(id)", ""), &|id| sum(part(id).0, part(id).1));
    check(&window("sum(id)", ".rows(0..)"), &|id| sum(id, part(id).1));
    check(&window("sum(id)", ".rows(..=70000)"), &|id| {
        sum(part(id).0, part(id).1.min(id + 70_000))
    });
    check(&window("sum(id)", ".rows(-70000..=0)"), &|id| sum(part(id).0.max(id - 70_000), id));
    check(&window("median(id)", ""), &|id| (part(id).0 + part(id).1) / 2);
    check("t.derive(k = id.div_euclid(10)).select(r = rank().order_by(desc(k)))", &|id| {
        (LONG - 1 - id) / 10 * 10 + 1
    });

    let mut order = Vec::from_iter(0..LONG);
    order.sort_by_cached_key(|&id| (id == 0, row(id).text));
    let by_text = "t.derive(s = if id == 0 { \"z\" } else { format!(\"a long start {text}\") }).sort(s).select(id)";
    assert!(column(by_text) == order);
    let joined = "let u = t; t.join(u, t.id * 1000003 == u.id * 1000003 && t.text == u.text).aggregate(s = sum(u.id))";
    assert_eq!(column(joined), [sum(0, LONG - 1)]);
}

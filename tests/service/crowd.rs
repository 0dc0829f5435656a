//! Sixteen threads run mixed queries over one table, and some of those are stopped or fail.
//!
//! It runs a few rounds or, with `SNOWQ_CROWD_SECONDS` set, for that long. What it counts belongs to
//! the whole process, so it runs in one of its own.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use snowq::plan::Value;
use snowq::{CancelToken, DynQuery, Error, ExecutionContext, Query, Result, Source};

use crate::{ROWS, Row, TABLE, counting, query, row};

const THREADS: u64 = 16;
const ROUNDS: u64 = 3;
const QUERIES_IN_A_ROUND: usize = 2;
/// Set in the process that does the work.
const IS_ALONE: &str = "SNOWQ_CROWD_IS_ALONE";

#[snowq::query]
fn large(t: Source<Row>, least: f64) -> Query<Large> {
    t.filter(x > least && few != 3).select(id)
}

#[snowq::query]
fn by_key(t: Source<Row>) -> Query<ByKey> {
    t.group_by(sparse).aggregate(total = sum(id)).sort(sparse).select(total)
}

/// A query of one Int64 column, and its rows as plain Rust finds them.
fn cases() -> Vec<(DynQuery, Vec<i64>)> {
    let rows = Vec::from_iter((0..ROWS).map(row));
    let mut keys = BTreeMap::<i64, Vec<i64>>::new();
    rows.iter().for_each(|row| keys.entry(row.sparse).or_default().push(row.id));
    let mut by_text = Vec::from_iter(0..ROWS);
    by_text.sort_by_key(|&id| &rows[id as usize].text);
    let passing = rows.iter().filter(|row| row.x > 2000.0 && row.few != 3);
    let pairs = keys.values().map(|ids| ids.len() as i64 * ids.iter().sum::<i64>()).sum();
    vec![
        (large(&*TABLE, 2000.0).into_dyn(), passing.map(|row| row.id).collect()),
        (by_key(&*TABLE).into_dyn(), keys.values().map(|ids| ids.iter().sum()).collect()),
        (query("t.select(text).distinct().aggregate(n = count())"), vec![keys.len() as i64]),
        (query("t.sort(text).select(id)"), by_text),
        (query("let u = t; t.join(u, t.sparse == u.sparse).aggregate(s = sum(u.id))"), vec![pairs]),
        (
            query("t.select(n = row_number().over(few).order_by(id))"),
            (0..ROWS).map(|id| id / 7 + 1).collect(),
        ),
    ]
}

/// Reads up to `batches` of `query`, checks their rows against `answer`, and calls `between` after each.
fn read(
    (query, answer): &(DynQuery, Vec<i64>),
    ctx: &ExecutionContext,
    batches: usize,
    between: impl Fn(),
) -> Result<()> {
    let (mut answer, mut all) = (answer.iter(), query.batches(ctx)?);
    for _ in 0..batches {
        let Some(batch) = all.next().transpose()? else {
            assert_eq!(answer.len(), 0, "{query:?}");
            break;
        };
        for row in 0..batch.len() {
            assert_eq!(batch.values(row), [Value::Int64(*answer.next().unwrap())], "{query:?}");
        }
        between();
    }
    Ok(())
}

struct Service {
    cases: Vec<(DynQuery, Vec<i64>)>,
    free: ExecutionContext,
    limited: ExecutionContext,
    tiny: ExecutionContext,
}

impl Service {
    /// Runs one query in the way that has this `number`, and says how it went.
    fn serve(&self, number: u64) -> &'static str {
        let mut random = fastrand::Rng::with_seed(number);
        let at = random.usize(..self.cases.len());
        // The last is a window, which cannot spill.
        let is_limited = random.bool() && at + 1 < self.cases.len();
        let (case, ctx) = (&self.cases[at], if is_limited { &self.limited } else { &self.free });
        let (token, pause) = (CancelToken::new(), Duration::from_micros(random.u64(..50_000)));
        let cancellable = ctx.clone().with_cancellation(token.clone());
        let outcome = match number % 9 {
            0 => read(case, &cancellable, usize::MAX, || token.cancel()),
            1 => thread::scope(|scope| {
                scope.spawn(|| {
                    thread::sleep(pause);
                    token.cancel();
                });
                read(case, &cancellable, usize::MAX, || ())
            }),
            2 => read(
                case,
                &ctx.clone().with_deadline(Instant::now() + pause / 50),
                usize::MAX,
                || thread::sleep(pause / 50),
            ),
            3 => return read(case, ctx, 1, || ()).map(|()| "dropped").unwrap(),
            4 => query("t.sort(x).aggregate(s = sum(sparse * sparse))").collect(ctx).map(drop),
            5 => query("t.select(r = rank().order_by(x))").collect(&self.tiny).map(drop),
            _ => read(case, ctx, usize::MAX, || ()),
        };
        match (number % 9, outcome) {
            (1 | 6.., Ok(())) => {
                if is_limited {
                    "answered under the limit"
                } else {
                    "answered"
                }
            }
            (0 | 1, Err(Error::Cancelled)) => "cancelled",
            (2, Err(Error::DeadlineExceeded)) => "late",
            (4, Err(Error::Arithmetic(_))) => "overflowed",
            (5, Err(Error::Memory { .. })) => "out of memory",
            (way, outcome) => panic!("way {way} of {:?}: {outcome:?}", case.0),
        }
    }
}

/// The open files and the threads of this process, where the system lists them.
fn handles() -> [usize; 2] {
    ["/proc/self/fd", "/proc/self/task"]
        .map(|list| std::fs::read_dir(list).map_or(0, Iterator::count))
}

#[test]
fn sixteen_threads_get_right_answers_and_leak_nothing() {
    if env::var_os(IS_ALONE).is_none() {
        let mut alone = Command::new(env::current_exe().unwrap());
        let output = alone.args(["crowd::", "--nocapture"]).env(IS_ALONE, "1").output().unwrap();
        print!(
            "{}{}",
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr)
        );
        return assert!(output.status.success());
    }
    let seconds = env::var("SNOWQ_CROWD_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let (folder, free) = (tempfile::tempdir().unwrap(), ExecutionContext::new());
    let service = Service {
        cases: cases(),
        // A limit that these rows would reach allows one thread, so the operators are told to spill sooner.
        limited: free
            .clone()
            .with_memory_limit(64 << 20)
            .with_spilling_above(256 << 10)
            .with_temp_dir(&folder),
        tiny: free.clone().with_memory_limit(64 << 10),
        free,
    };
    // This starts the pool.
    read(&service.cases[0], &service.free, usize::MAX, || ()).unwrap();
    let ([files, threads], start) = (handles(), Instant::now());
    let (mut outcomes, mut held, mut rounds) = (BTreeMap::<_, u64>::new(), None, 0);
    while rounds < ROUNDS || start.elapsed().as_secs() < seconds {
        let work = |thread: u64| -> [_; QUERIES_IN_A_ROUND] {
            let first = (rounds * THREADS + thread) * QUERIES_IN_A_ROUND as u64;
            std::array::from_fn(|at| service.serve(first + at as u64))
        };
        thread::scope(|scope| {
            let workers =
                Vec::from_iter((0..THREADS).map(|thread| scope.spawn(move || work(thread))));
            let all = workers.into_iter().flat_map(|worker| worker.join().unwrap());
            all.for_each(|outcome| *outcomes.entry(outcome).or_default() += 1);
        });
        let contexts = [&service.free, &service.limited, &service.tiny];
        assert_eq!(contexts.map(ExecutionContext::memory_used), [0; 3]);
        assert_eq!((handles()[0], folder.path().read_dir().unwrap().count()), (files, 0));
        // A thread that has been joined can still be listed for a moment.
        assert!(handles()[1] < threads + THREADS as usize);
        let (first, now) = (*held.get_or_insert_with(counting::held), counting::held());
        assert!(now < first + (64 << 10), "{first} bytes after the first round, and now {now}");
        rounds += 1;
    }
    println!("{rounds} rounds: {outcomes:?}");
    println!("bytes held after the first round and the last: {held:?}, {}", counting::held());
    assert_eq!(outcomes.len(), 7);
}

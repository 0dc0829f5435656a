//! Queries inside a host's own threads: plain ones, tokio's and rayon's.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, LazyLock, Mutex, OnceLock, mpsc};
use std::thread;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use snowq::{Csv, ExecutionContext, Query, Schema, Source, Table};
use tempfile::NamedTempFile;
use tokio::runtime::Builder;

/// Enough for several morsels, and so for several threads.
const ROWS: i64 = 40_000;

#[derive(Schema)]
struct Sale {
    id: i64,
    shop: String,
}

fn sales() -> Table<Sale> {
    (0..ROWS).map(|id| Sale { id, shop: format!("the shop on corner {:>12}", id % 4) }).collect()
}

/// The chain that is used twice is computed once, under a lock.
#[snowq::query]
fn shares(sales: Source<Sale>) -> Query<Share> {
    let totals = sales.group_by(shop).aggregate(total = sum(id));
    let again = totals;
    totals.join(again, using(shop)).sort(shop).select(total = totals.total + again.total)
}

#[snowq::query]
fn thirds(sales: Source<Sale>) -> Query<Third> {
    sales.filter(id % 3 == 0).select(id)
}

/// A table and a file of the same rows. The file has more than one chunk.
struct Data {
    table: Table<Sale>,
    file: NamedTempFile,
}

impl Data {
    fn new() -> Self {
        let (table, file) = (sales(), NamedTempFile::new().unwrap());
        table.write_csv(file.path()).unwrap();
        Data { table, file }
    }

    /// Runs one of four kinds of query, and checks its answer.
    fn check(&self, kind: usize, ctx: &ExecutionContext) {
        let csv = || Csv::<Sale>::open(self.file.path()).unwrap();
        match kind % 4 {
            0 => check_shares(&self.table, ctx),
            1 => check_shares(csv(), ctx),
            2 => check_stream(&self.table, ctx),
            _ => check_stream(csv(), ctx),
        }
    }

    fn check_all(&self, ctx: &ExecutionContext) {
        (0..4).for_each(|kind| self.check(kind, ctx));
    }
}

fn check_shares(sales: impl Source<Sale>, ctx: &ExecutionContext) {
    let total = |shop| Share { total: 2 * (shop..ROWS).step_by(4).sum::<i64>() };
    assert_eq!(shares(sales).to_vec_with(ctx).unwrap(), [0, 1, 2, 3].map(total));
}

fn check_stream(sales: impl Source<Sale>, ctx: &ExecutionContext) {
    let rows = thirds(sales).batches_with(ctx).unwrap().flat_map(Result::unwrap);
    assert!(rows.map(|row| row.id).eq((0..ROWS).step_by(3)));
}

fn pool(threads: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

fn threads(count: usize) -> ExecutionContext {
    ExecutionContext::new().with_threads(count)
}

#[test]
fn many_queries_share_one_table_and_one_context() {
    let (data, start) = (Data::new(), Barrier::new(8));
    let contexts = [ExecutionContext::new(), threads(5)];
    thread::scope(|scope| {
        for at in 0..8 {
            let (data, start, ctx) = (&data, &start, &contexts[at / 4]);
            scope.spawn(move || {
                start.wait();
                data.check(at, ctx);
            });
        }
    });
}

#[test]
fn queries_run_in_tasks_and_blocking_threads_of_both_tokio_runtimes() {
    let data = Arc::new(Data::new());
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        builder.worker_threads(2).build().unwrap().block_on(async {
            let (direct, blocking) = (data.clone(), data.clone());
            let direct = tokio::spawn(async move {
                // The context's own threads end inside the task, and a stream crosses an await.
                direct.check_all(&threads(5));
                let mut rows = 0;
                for batch in thirds(&direct.table).batches().unwrap() {
                    rows += batch.unwrap().len();
                    tokio::task::yield_now().await;
                }
                assert_eq!(rows, 13_334);
            });
            let all = move || blocking.check_all(&ExecutionContext::new());
            tokio::task::spawn_blocking(all).await.unwrap();
            direct.await.unwrap();
        });
    }
}

#[test]
fn queries_run_inside_nested_parallel_loops() {
    let data = Data::new();
    for size in [1, 3] {
        pool(size).install(|| {
            assert_eq!(ExecutionContext::new().threads(), size);
            [ExecutionContext::new(), threads(2)].par_iter().for_each(|ctx| {
                (0..4).into_par_iter().for_each(|kind| data.check(kind, ctx));
            });
        });
    }
}

/// A thread that ran the pool's other jobs while it waited would meet its own lock.
#[test]
fn a_caller_may_hold_a_lock_that_the_pools_other_jobs_want() {
    let data = Data::new();
    let (loaded, turn) = (OnceLock::new(), Mutex::new(()));
    pool(4).install(|| {
        (0..16).into_par_iter().with_max_len(1).for_each(|_| {
            let table = loaded.get_or_init(|| Table::<Sale>::read_csv(data.file.path()).unwrap());
            let _turn = turn.lock().unwrap();
            check_shares(table, &ExecutionContext::new());
        });
    });
}

#[test]
fn a_query_ends_while_every_other_thread_of_its_pool_is_blocked() {
    let (data, pool) = (Data::new(), pool(2));
    let ((started, has_started), (finish, may_finish)) = (mpsc::channel(), mpsc::channel::<()>());
    pool.spawn(move || {
        started.send(()).unwrap();
        _ = may_finish.recv();
    });
    has_started.recv().unwrap();
    pool.install(|| data.check_all(&ExecutionContext::new()));
    drop(finish);
}

static SALES: LazyLock<Table<Sale>> = LazyLock::new(sales);

#[test]
fn a_limit_reads_ahead_on_every_thread_and_reports_no_error_past_its_end() {
    #[snowq::query]
    fn page(sales: Source<Sale>, skip: usize, take: usize) -> Query<Page> {
        // The sum overflows from 30,000 on.
        let rare = sales.filter(id + (i64::MAX - 29_999) > 0 && id % 1000 == 0);
        rare.offset(skip).limit(take).select(id)
    }

    for ctx in [threads(1), threads(2), threads(4).with_batch_size(3)] {
        for (skip, take) in [(0, 1), (5, 12), (28, 2)] {
            let ids = (0..ROWS).step_by(1000).skip(skip).take(take);
            let found = page(&*SALES, skip, take).to_vec_with(&ctx).unwrap();
            assert_eq!(found, Vec::from_iter(ids.map(|id| Page { id })));
        }
        let error = page(&*SALES, 28, 3).collect_with(&ctx).unwrap_err().to_string();
        assert!(error.contains("30000"), "{error}");
    }
}

#[test]
fn a_stream_of_a_huge_join_starts_without_holding_it() {
    #[snowq::query]
    fn pairs(sales: Source<Sale>) -> Query<Pair> {
        sales
            .filter(id > 10_000)
            .select(id)
            .cross_join(sales.filter(id > 10_000).select(other = id))
    }

    let batches = pairs(&*SALES).batches_with(&threads(3)).unwrap();
    assert_eq!(batches.take(500).filter(|batch| !batch.as_ref().unwrap().is_empty()).count(), 500);
}

/// What a test's two workers share with [`faulty`].
static MEETING: Barrier = Barrier::new(2);
static FAILING_THREAD: AtomicUsize = AtomicUsize::new(0);

/// Panics on one of a pool's two threads. Two rows in different morsels hold each thread until the
/// other is inside the kernel too.
fn faulty(id: i64) -> i64 {
    if id == 10_000 || id == 20_000 {
        MEETING.wait();
        let thread = rayon::current_thread_index().unwrap();
        if thread == FAILING_THREAD.load(Ordering::Relaxed) {
            panic::panic_any(thread);
        }
    }
    id
}

#[test]
fn a_panic_in_a_kernel_on_any_thread_reaches_the_caller_and_leaves_all_usable() {
    #[snowq::query]
    fn failing(sales: Source<Sale>) -> Query<Failing> {
        sales.filter(id >= 10_000).select(id = faulty(id) as i64)
    }

    #[snowq::query]
    fn twice(rows: Source<Failing>) -> Query<Twice> {
        let shared = rows.filter(id % 2 == 0);
        shared.concat(shared)
    }

    let (ctx, query) = (ExecutionContext::new(), failing(&*SALES));
    pool(2).install(|| {
        for thread in [0, 1] {
            FAILING_THREAD.store(thread, Ordering::Relaxed);
            let expect_panic = |run: &mut dyn FnMut()| {
                let payload = panic::catch_unwind(AssertUnwindSafe(run)).unwrap_err();
                assert_eq!(payload.downcast_ref(), Some(&thread));
                check_shares(&*SALES, &ctx);
            };
            expect_panic(&mut || drop(query.collect_with(&ctx)));
            expect_panic(&mut || drop(twice(&query).collect_with(&ctx)));
            let mut batches = query.batches_with(&ctx).unwrap();
            expect_panic(&mut || drop(batches.next()));
            assert!(batches.next().is_none());
        }
    });
}

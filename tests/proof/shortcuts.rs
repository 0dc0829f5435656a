//! That the engine saves the work that it says it does, as the plan and the profile show.

use snowq::plan::Value::Int64;
use snowq::{DynQuery, ExecutionContext, Query, Schema, Source, Table};

/// Enough for two blocks, of which the second is the smaller.
const ROWS: i64 = 400_000;

#[derive(Schema)]
struct Sale {
    id: i64,
    shop: i64,
}

#[derive(Schema)]
struct Shop {
    shop: i64,
    size: i64,
}

fn sales(rows: i64) -> Table<Sale> {
    (0..rows).map(|id| Sale { id, shop: id * 7 % 100 }).collect()
}

fn shops() -> Table<Shop> {
    (0..100).map(|shop| Shop { shop, size: shop % 10 }).collect()
}

fn query(text: &str, rows: i64) -> DynQuery {
    let tables = [("sales", sales(rows).into_dyn_source()), ("shops", shops().into_dyn_source())];
    DynQuery::parse(text, tables).unwrap()
}

/// The rows of the result, and the rows that all operators of this name give.
fn rows_out(operator: &str, text: &str) -> (usize, i64) {
    let ctx = ExecutionContext::new().with_threads(2).with_profiling();
    let result = query(text, ROWS).collect(&ctx).unwrap();
    let mut all = ctx.profile().unwrap().operators;
    all.retain(|line| line.name == operator);
    assert!(!all.is_empty(), "{}", ctx.profile().unwrap());
    (result.len(), all.iter().map(|line| line.rows_out as i64).sum())
}

/// The filter that stands right above each scan, where there is one.
fn filters_at_scans(text: &str) -> Vec<String> {
    let plan = query(text, 1).explain();
    let lines = plan.lines().map(|line| line.trim_start_matches(['│', '├', '└', '─', ' ']));
    let lines = Vec::from_iter(lines);
    let scans = lines.array_windows().filter(|[_, below]| below.starts_with("Scan"));
    scans.filter_map(|[above, _]| above.strip_prefix("Filter ")).map(String::from).collect()
}

#[test]
fn a_limit_stops_the_scan() {
    let (rows, scanned) = rows_out("Scan", "sales.filter(shop == 7).limit(5)");
    assert!(rows == 5 && scanned < ROWS / 4, "{rows} of {scanned}");
}

#[test]
fn a_sort_and_a_limit_are_a_top_k() {
    let plan = query("sales.sort(desc(shop)).select(id).offset(2).limit(5)", 1).explain();
    assert!(plan.contains("TopK") && !plan.contains("Sort"), "{plan}");
}

#[test]
fn a_chain_that_is_used_twice_is_scanned_once() {
    let text = "let some = sales.filter(id % 1000 == 0); some.concat(some)";
    assert_eq!(rows_out("Scan", text), (800, ROWS));
}

#[test]
fn blocks_outside_a_filter_are_skipped() {
    let (rows, scanned) = rows_out("Scan", "sales.filter((300_000..300_010).contains(id))");
    assert!(rows == 10 && scanned < ROWS / 2, "{rows} of {scanned}");
}

#[test]
fn the_keys_of_the_build_side_reach_the_scan_of_the_probe_side() {
    let (rows, scanned) = rows_out("Scan", "sales.join(shops, id == shops.shop)");
    assert!(rows == 100 && scanned < ROWS / 10, "{rows} of {scanned}");
}

#[test]
fn the_keys_of_the_build_side_pass_under_a_projection() {
    let text = "sales.derive(next = id + 1).join(shops.filter(size == 3), using(shop))";
    let (rows, projected) = rows_out("Project", text);
    assert!(rows as i64 == ROWS / 10 && projected < ROWS / 2, "{rows} of {projected}");
}

#[test]
fn a_filter_passes_through_a_join() {
    let text = "sales.join(shops, using(shop)).filter(size == 3 && id > 5)";
    assert_eq!(filters_at_scans(text), ["id > 5", "size == 3"]);
}

#[test]
fn a_filter_stays_above_the_side_that_a_join_pads() {
    let text = "sales.left_join(shops, using(shop)).filter(size.is_none() && id > 5)";
    assert_eq!(filters_at_scans(text), ["id > 5"]);
}

#[test]
fn each_side_takes_its_part_of_an_or() {
    let text = "sales.join(shops, using(shop)).filter(size == 3 && id > 5 || size == 4 && id < 2)";
    assert_eq!(filters_at_scans(text), ["id > 5 || id < 2", "size == 3 || size == 4"]);
}

#[test]
fn many_matches_come_in_bounded_batches() {
    let text = "let other = sales; sales.join(other, sales.id % 2 == other.id % 2)";
    let ctx = ExecutionContext::new().with_threads(2).with_batch_size(64);
    let batches = query(text, 400).batches(&ctx).unwrap();
    let lengths = Vec::from_iter(batches.map(|batch| batch.unwrap().len()));
    assert_eq!(lengths.iter().sum::<usize>(), 400 * 200);
    assert_eq!(lengths.iter().max(), Some(&64));
}

#[test]
fn an_error_past_a_satisfied_limit_is_not_reported() {
    for (threads, bad) in [(1, 5), (4, 5), (4, 30_000)] {
        let ctx = ExecutionContext::new().with_threads(threads);
        let run = |limit| {
            let text = format!("sales.select(x = 1 % (id - {bad})).limit({limit})");
            query(&text, 60_000).collect(&ctx).map(|table| table.len())
        };
        assert_eq!(run(bad).unwrap(), bad);
        assert!(run(bad + 1).unwrap_err().to_string().contains("division by zero"));
    }
}

#[snowq::query]
fn page(sales: Source<Sale>, skip: i64, rows: i64) -> Query<Page> {
    sales.sort(desc(id)).offset(skip).limit(rows).select(id)
}

#[test]
fn a_limit_comes_from_a_parameter() {
    let ids = |skip, rows| {
        let found = page(sales(50), skip, rows).collect();
        found.map(|table| Vec::from_iter(table.rows().map(|row| row.id)))
    };
    assert_eq!(ids(2, 3).unwrap(), [47, 46, 45]);
    assert_eq!(ids(48, i64::MAX).unwrap(), [1, 0]);
    assert!(ids(0, 0).unwrap().is_empty());
    for (skip, rows) in [(0, -1), (-1, 1)] {
        assert!(ids(skip, rows).unwrap_err().to_string().contains("cannot be -1"));
    }
}

#[snowq::query]
fn latest(sales: Source<Sale>, shops: Source<Shop>, within: i64) -> Query<Latest> {
    let known = sales.join(shops, using(shop));
    let last = known.aggregate(id = max(id));
    known.filter(id > last.id - within)
}

#[snowq::query]
fn larger(a: Source<Latest>, b: Source<Latest>, rows: i64) -> Query<Larger> {
    let both = a.concat(b);
    let usual = both.aggregate(size = avg(size));
    both.filter(size > usual.size).sort(id).limit(rows).select(id)
}

/// Each of the three queries has its own shared chain, scalar and parameter.
#[test]
fn a_query_with_joins_and_scalars_is_a_source() {
    let query = larger(latest(sales(50), shops(), 3), latest(sales(20), shops(), 2), 9).into_dyn();
    let rows = Vec::from_iter(query.collect(&ExecutionContext::new()).unwrap().rows());
    // Sales 47, 48, 49, 18 and 19 are in shops of sizes 9, 6, 3, 6 and 3.
    assert_eq!(rows, [18, 47, 48].map(|id| [Int64(id)]));
}

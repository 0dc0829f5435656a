//! Runs each query of the corpus in every way that SnowQ can, on tables of several sizes.

mod queries;

use std::fs::{self, File};
use std::path::Path;
use std::sync::LazyLock;

use snowq::format::csv::write_table;
use snowq::plan::Value;
use snowq::{Date, DynQuery, DynSource, ExecutionContext, Schema, Source, Timestamp};

use crate::answer::{Answer, Rewrites, definition, values};
use crate::data::{Data, PARALLEL_ROWS, TABLES, columns};
use crate::row_engine::{Fault, Table};
use crate::ways;

#[derive(Schema)]
pub struct Item {
    pub id: i64,
    pub kind: Option<String>,
    pub note: String,
    pub n: Option<i64>,
    pub big: Option<i64>,
    pub price: f64,
    pub x: Option<f64>,
    pub flag: Option<bool>,
    pub day: Option<Date>,
    pub at: Option<Timestamp>,
}

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/corpus.csv");

/// The corpus sums whole cents, so a row that is lost or counted twice moves a total by far more.
const SLACK: f64 = 1e-5;

/// The fixture's rows as the row engine reads them, repeated or cut to `len`.
fn fixture(len: Option<usize>) -> Data {
    let schema = Item::schema();
    let Table { columns, rows } = Table::read_csv(Path::new(FIXTURE), columns(&schema));
    let rows: Vec<Vec<Value>> = rows.into_iter().map(|row| values(row, &columns)).collect();
    Data::new(&schema, rows.iter().cycle().take(len.unwrap_or(rows.len())).cloned().collect())
}

static WHOLE: LazyLock<Data> = LazyLock::new(|| fixture(None));
static TINY: LazyLock<[Data; 3]> = LazyLock::new(|| [0, 1, 2].map(|len| fixture(Some(len))));
static LARGE: LazyLock<Data> = LazyLock::new(|| fixture(Some(PARALLEL_ROWS)));

/// A table or a file of `Item`s.
pub struct Items(DynSource);

impl Source<Item> for Items {
    fn into_dyn_source(self) -> DynSource {
        self.0
    }
}

pub enum Expected {
    Sql(&'static str),
    Fault(Fault),
}

/// The size above which nothing spills.
const NEVER: usize = usize::MAX;

pub struct Case {
    name: &'static str,
    text: &'static str,
    compiled: fn(Items) -> DynQuery,
    expected: Expected,
}

impl Case {
    fn check(&self) {
        let written = definition(self.text);
        let answer = |data: &Data| Answer::new(&written, &[(TABLES[0], &data.rows)]);
        let fault = if let Expected::Fault(fault) = self.expected { Some(fault) } else { None };
        assert_eq!(answer(&WHOLE).rows.err().map(|f| f.fault), fault);
        let run = |data: &Data,
                   answer: &Answer,
                   way: &str,
                   query: &DynQuery,
                   (threads, batch, spill)| {
            let ctx = ExecutionContext::new().with_threads(threads).with_batch_size(batch);
            let ctx = ctx.with_spilling_above(spill);
            // No rewrite may hide an error here, since the corpus uses each value that fails.
            if let Err(difference) = answer.check(query.collect(&ctx), Rewrites::Off, |_| SLACK) {
                let rows = data.table.len();
                panic!(
                    "{way}, {rows} rows, {threads} threads, batches of {batch}, spilling above {spill}: {difference}"
                );
            }
            assert_eq!(ctx.memory_used(), 0);
        };
        for data in TINY.iter().chain([&*WHOLE]) {
            let answer = answer(data);
            for (from, source) in data.sources() {
                let compiled = (self.compiled)(Items(source.clone()));
                let mut all =
                    vec![("on the matrix", compiled.without_fusion()), ("compiled", compiled)];
                // The ways differ in how a plan is made, which does not depend on the source.
                for way in ways::ALL.into_iter().filter(|_| from == "a table") {
                    all.push((
                        way.name,
                        (way.build)(self.text, &written, vec![(TABLES[0], source.clone())])
                            .unwrap(),
                    ));
                }
                for (way, query) in all {
                    let settings = [(1, 1, NEVER), (1, 1024, NEVER), (3, 7, NEVER), (3, 7, 0)];
                    // How a plan was made has no bearing on how it spills.
                    for setting in
                        settings.into_iter().filter(|it| it.2 == NEVER || way == "compiled")
                    {
                        run(data, &answer, &format!("{way} from {from}"), &query, setting);
                    }
                }
            }
        }
        let compiled = (self.compiled)(Items(LARGE.table.clone().into()));
        let answer = answer(&LARGE);
        for spill in [NEVER, 20_000] {
            run(&LARGE, &answer, "compiled", &compiled, (3, 1024, spill));
        }
    }
}

/// Writes, for each query that has SQL, that SQL and the compiled query's schema and rows.
#[test]
#[ignore = "scripts/compare_duckdb.py runs it"]
fn export() {
    let Some(folder) = std::env::var_os("SNOWQ_EXPORT") else { return };
    let ctx = ExecutionContext::new();
    let file = snowq::Csv::<Item>::open(FIXTURE).unwrap();
    for case in queries::CORPUS {
        let Expected::Sql(sql) = case.expected else { continue };
        let result = (case.compiled)(Items((&file).into_dyn_source())).collect(&ctx).unwrap();
        let path = Path::new(&folder).join(case.name);
        let types = result.schema().iter().map(|field| format!("{}:{}\n", field.name, field.ty));
        fs::write(path.with_extension("sql"), sql).unwrap();
        fs::write(path.with_extension("schema"), String::from_iter(types)).unwrap();
        write_table(&ctx, &result, File::create(path.with_extension("csv")).unwrap()).unwrap();
    }
}

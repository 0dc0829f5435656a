use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use snowq::data::{Batch, Column};
use snowq::exec::{BoxedOperator, Operator};
use snowq::plan::build::{col, scan, sum};
use snowq::plan::{Field, Options, Schema, Type, Value};
use snowq::registry::{BuildContext, Extension};
use snowq::{DynQuery, DynTable, ExecutionContext, Registry, Result};

use crate::{rows, tables};

/// Says that it passes its input on, and edits each batch.
#[derive(Clone)]
struct Edit {
    edit: fn(&mut Batch),
    closes: Arc<AtomicUsize>,
}

struct Editing(Edit, BoxedOperator);

impl Extension for Edit {
    fn name(&self) -> &str {
        "edit"
    }

    fn schema(&self, options: &Options, input: &Schema) -> Result<Schema, String> {
        options.iter().next().map_or(Ok(input.clone()), |_| Err("it has no options".to_owned()))
    }

    fn create(
        &self,
        _: &BuildContext<'_>,
        _: &Options,
        input: BoxedOperator,
    ) -> Result<BoxedOperator> {
        Ok(Box::new(Editing(self.clone(), input)))
    }
}

impl Operator for Editing {
    fn schema(&self) -> &Schema {
        self.1.schema()
    }

    fn open(&mut self, ctx: &ExecutionContext) -> Result<()> {
        self.1.open(ctx)
    }

    fn next(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        let found = self.1.next(ctx, batch)?;
        if found {
            (self.0.edit)(batch);
        }
        Ok(found)
    }

    fn close(&mut self, ctx: &ExecutionContext) {
        self.0.closes.fetch_add(1, Relaxed);
        self.1.close(ctx);
    }
}

fn registry(edit: fn(&mut Batch)) -> Registry {
    Registry::standard().with(Edit { edit, closes: Arc::default() })
}

fn total(edit: fn(&mut Batch)) -> Result<DynQuery> {
    let built = scan("t").extension("edit", Options::default()).aggregate([("s", sum(col("a")))]);
    registry(edit).query(&built, tables())
}

#[test]
fn an_extension_gets_every_column() {
    assert_eq!(rows(total(|batch| assert_eq!(batch.columns().len(), 2))), [[Value::Int64(45)]]);
}

#[test]
fn it_may_pass_on_the_long_columns_behind_a_selective_filter() {
    let schema = Schema::new([Field::required("a", Type::Int64)]);
    let table =
        DynTable::from_rows(schema, &Vec::from_iter((0..9000).map(|a| vec![(a % 100).into()])));
    let built = scan("t").filter(col("a").eq(7)).extension("edit", Options::default());
    assert_eq!(rows(registry(|_| ()).query(&built, [("t", table.unwrap().into())])).len(), 90);
}

#[test]
fn its_refusal_is_a_mistake_in_the_query() {
    let built = scan("t").extension("edit", Options::default().with("x", 1));
    let error = registry(|_| ()).query(&built, tables()).unwrap_err();
    assert_eq!(error.to_string(), "`edit`: it has no options");
}

#[test]
fn a_query_keeps_its_extensions_as_the_source_of_another() {
    let built = scan("t").extension("edit", Options::default());
    let inner = registry(|batch| batch.truncate(4)).query(&built, tables()).unwrap();
    let skip_one = registry(|batch| {
        let len = batch.len();
        batch.selection_mut().keep_range(1..len);
    });
    assert_eq!(rows(skip_one.query(&built, [("t", inner.into())])).len(), 3);
}

#[test]
fn a_bad_batch_is_an_error() {
    fn set(batch: &mut Batch, ty: Type, value: Value, len: usize) {
        batch.columns_mut()[0] = Column::from_values(ty, &vec![value; len]);
    }
    type Case = (fn(&mut Batch), &'static str);
    let cases: [Case; 9] = [
        (|batch| _ = batch.start(1, 10), "1 columns for a schema of 2"),
        (|batch| _ = batch.start(2, 5000), "the batch size is 1024"),
        (|batch| batch.selection_mut().keep_range(5..11), "past its last"),
        (|batch| set(batch, Type::Double, 1.0.into(), 10), "the schema says Int64"),
        (|batch| set(batch, Type::Int64, 1.into(), 9), "has 9 rows"),
        (|batch| set(batch, Type::Int64, Value::Null, 10), "holds a null"),
        (
            |b| b.columns_mut()[0].overwrite().reset(Type::Int64).values.resize(10, 0.5),
            "valid array",
        ),
        (|b| b.columns_mut()[1].overwrite().reset_text().0.values.resize(10, 7), "valid array"),
        (
            |b| b.columns_mut()[1].overwrite().reset(Type::String).values.resize(10, 0i64),
            "valid array",
        ),
    ];
    for (edit, fault) in cases {
        let error = total(edit).unwrap().collect(&ExecutionContext::new()).unwrap_err().to_string();
        assert!(error.starts_with("the extension \"edit\"") && error.contains(fault), "{error}");
    }
}

#[test]
fn dropping_batches_closes_the_query_once() {
    for pulled in [0, 1, usize::MAX] {
        let edit = Edit { edit: |_| (), closes: Arc::default() };
        let built = scan("t").extension("edit", Options::default());
        let query = Registry::standard().with(edit.clone()).query(&built, tables()).unwrap();
        let batches = query.batches(&ExecutionContext::new().with_batch_size(4)).unwrap();
        assert_eq!(batches.take(pulled).count(), pulled.min(3));
        assert_eq!(edit.closes.load(Relaxed), 1);
    }
}

//! An operator of one's own, which numbers the rows, in a hand-built plan and in a JSON plan.

use snowq::data::Batch;
use snowq::exec::{BoxedOperator, Operator, Slot};
use snowq::plan::build::{col, scan};
use snowq::plan::{Field, Options, Schema, Type, Value};
use snowq::registry::{BuildContext, Extension};
use snowq::{DynTable, ExecutionContext, Registry, Result};

/// Adds a column that counts the rows from 1. The option `column` is its name.
struct RowNumber;

impl Extension for RowNumber {
    fn name(&self) -> &str {
        "row_number"
    }

    fn schema(&self, options: &Options, input: &Schema) -> Result<Schema, String> {
        let Some(Value::String(name)) = options.value("column") else {
            return Err("the option `column` must be the name of the new column".to_owned());
        };
        Ok(Schema::new(input.iter().cloned().chain([Field::required(name, Type::Int64)])))
    }

    fn create(
        &self,
        _: &BuildContext<'_>,
        options: &Options,
        input: BoxedOperator,
    ) -> Result<BoxedOperator> {
        let schema = self.schema(options, input.schema()).map_err(snowq::Error::Schema)?;
        Ok(Box::new(Numbering { input, schema, slot: Slot::default(), rows: 0 }))
    }
}

struct Numbering {
    input: BoxedOperator,
    schema: Schema,
    slot: Slot,
    rows: i64,
}

impl Operator for Numbering {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn open(&mut self, ctx: &ExecutionContext) -> Result<()> {
        self.input.open(ctx)?;
        self.slot = ctx.register("RowNumber");
        Ok(())
    }

    fn next(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        let mut input = Batch::default();
        if !self.input.next(ctx, &mut input)? {
            return Ok(false);
        }
        let mut timer = ctx.timer(self.slot);
        timer.count(input.len(), input.len());
        let columns = batch.start(self.schema.len(), input.len());
        let (copies, numbers) = columns.split_at_mut(input.columns().len());
        // A filter leaves its input's columns whole and selects some of their rows.
        for (copy, column) in copies.iter_mut().zip(input.columns()) {
            copy.overwrite().gather(column, input.rows());
        }
        let numbers = numbers[0].overwrite().reset::<i64>(Type::Int64);
        for _ in 0..input.len() {
            self.rows += 1;
            numbers.push(Some(self.rows));
        }
        Ok(true)
    }

    fn close(&mut self, ctx: &ExecutionContext) {
        self.input.close(ctx);
    }
}

const STORED: &str = r#"{
  "version": 1,
  "from": "cities",
  "steps": [
    {"filter": {"ne": [{"col": "city"}, "Oslo"]}},
    {"extension": {"name": "row_number", "options": {"column": "n"}}}
  ]
}"#;

/// The same query's result, from a hand-built plan and from a stored one.
fn results() -> Result<[DynTable; 2]> {
    let registry = Registry::standard().with(RowNumber);
    let rows = ["Lima", "Oslo", "Pune"].map(|city| vec![Value::from(city)]);
    let cities = DynTable::from_rows(Schema::new([Field::required("city", Type::String)]), &rows)?;
    let tables = || [("cities", cities.clone().into())];

    let built = scan("cities")
        .filter(col("city").ne("Oslo"))
        .extension("row_number", Options::default().with("column", "n"));
    let ctx = ExecutionContext::new();
    Ok([
        registry.query(&built, tables())?.collect(&ctx)?,
        registry.query_from_json(STORED, tables())?.collect(&ctx)?,
    ])
}

fn main() -> Result<()> {
    let [built, stored] = results()?;
    println!("{built}\n\n{stored}");
    Ok(())
}

#[test]
fn both_plans_number_the_rows_that_pass_the_filter() {
    let expected = [[Value::from("Lima"), Value::from(1)], [Value::from("Pune"), Value::from(2)]];
    for table in results().unwrap() {
        assert_eq!(Vec::from_iter(table.rows()), expected);
    }
}

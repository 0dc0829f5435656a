//! Queries at a memory limit. The corpus and the generated queries also run with spilling forced.

use std::sync::LazyLock;

use snowq::plan::{Field, Schema, Type, Value};
use snowq::{DynQuery, DynTable, Error, ExecutionContext};

const ROWS: i64 = 60_000;
/// The table takes several times this.
const LIMIT: usize = 512 << 10;

static TABLE: LazyLock<DynTable> = LazyLock::new(|| {
    let fields = [
        Field::required("id", Type::Int64),
        Field::required("sparse", Type::Int64),
        Field::nullable("few", Type::Int64),
        Field::required("text", Type::String),
        Field::required("x", Type::Double),
    ];
    let row = |id: i64| {
        let (few, key) =
            (if id % 11 == 0 { Value::Null } else { Value::Int64(id % 7) }, id * 7919 % 40_009);
        let text = Value::String(format!("the text of {}", id * 31 % 70_001));
        vec![Value::Int64(id), Value::Int64(key << 30), few, text, Value::Double(key as f64 / 4.0)]
    };
    DynTable::from_rows(Schema::new(fields), &Vec::from_iter((0..ROWS).map(row))).unwrap()
});

fn query(text: &str) -> DynQuery {
    DynQuery::parse(text, [("t", TABLE.clone().into())]).unwrap()
}

/// The rows, streamed so that the result itself is not held to the limit.
fn rows(text: &str, ctx: &ExecutionContext) -> snowq::Result<Vec<String>> {
    let mut rows = Vec::new();
    for batch in query(text).batches(ctx)? {
        let batch = batch?;
        assert!(ctx.memory_used() <= ctx.memory_limit(), "{text}: {}", ctx.memory_used());
        rows.extend((0..batch.len()).map(|row| format!("{:?}", batch.values(row))));
    }
    Ok(rows)
}

#[test]
fn what_spills_gives_the_same_rows_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let limited = ExecutionContext::new().with_memory_limit(LIMIT).with_temp_dir(&folder);
    let nowhere = limited.clone().with_temp_dir(folder.path().join("missing"));
    for (text, is_ordered) in [
        ("t.sort(desc(few), text)", true),
        ("t.derive(y = x + 1.0).sort(few).offset(100).limit(50000)", true),
        (
            "t.group_by(sparse).aggregate(n = count(), a = first(text), z = last(id), s = sum(x))",
            false,
        ),
        ("t.group_by(sparse).aggregate(m = median(x), n = count_distinct(few))", false),
        ("t.select(text, few).distinct()", false),
        (
            "let u = t; t.full_join(u, t.sparse == u.sparse && t.id < u.id).select(t.id, other = u.text)",
            false,
        ),
        ("let u = t.filter(few > 2); t.anti_join(u, t.text == u.text)", false),
        ("let u = t.derive(y = x * 2.0, z = x + 0.1); u.concat(u)", true),
    ] {
        let [mut free, mut spilled] =
            [&ExecutionContext::new(), &limited].map(|ctx| rows(text, ctx).expect(text));
        if !is_ordered {
            free.sort();
            spilled.sort();
        }
        assert!(free.len() > 20_000 && free == spilled, "{text}");
        // That it fails with nowhere to spill shows that it did spill.
        let error = rows(text, &nowhere).expect_err(text).to_string();
        assert!(error.contains("missing: cannot spill to this folder"), "{error}");
        assert_eq!((limited.memory_used(), folder.path().read_dir().unwrap().count()), (0, 0));
    }
}

#[test]
fn what_cannot_spill_names_itself_and_the_limit() {
    let ctx = ExecutionContext::new().with_memory_limit(LIMIT);
    for (text, name) in [
        ("t.filter(id > 0)", "Collect"),
        ("t.derive(r = rank().order_by(x)).aggregate(r = max(r))", "Window"),
        ("t.aggregate(m = median(x.sqrt()), n = median(x.ln()))", "HashAggregate"),
        (
            "let u = t.select(k = id * 0, y = x); t.join(u, id * 0 == k).aggregate(s = sum(x + y))",
            "HashJoin",
        ),
    ] {
        let error = query(text).collect(&ctx).expect_err(text);
        assert!(
            matches!(error, Error::Memory { operator, limit: LIMIT } if operator == name),
            "{error}"
        );
        assert!(error.to_string().contains("the limit of 512 KiB"), "{error}");
        assert_eq!(ctx.memory_used(), 0);
    }
}

#[test]
fn the_default_limit_follows_the_machine() {
    let mut system = sysinfo::System::new().unwrap();
    system.refresh_memory();
    let limit = ExecutionContext::new().memory_limit() as u64;
    assert!(limit > 0 && limit <= system.total_memory() / 4 * 3);
}

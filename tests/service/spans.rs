//! The spans of the feature `tracing`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use snowq::ExecutionContext;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber, field};

use crate::{ROWS, query};

#[derive(Clone, Debug, Default)]
struct Span {
    name: &'static str,
    /// Its number among the spans, if it names one and does not take the thread's current span.
    parent: Option<usize>,
    fields: BTreeMap<&'static str, String>,
    /// How many times it has been entered, and left.
    visits: [usize; 2],
}

impl field::Visit for Span {
    fn record_debug(&mut self, field: &field::Field, value: &dyn std::fmt::Debug) {
        self.fields.insert(field.name(), format!("{value:?}").replace('"', ""));
    }
}

struct Recorder(Arc<Mutex<Vec<Span>>>);

fn number(id: &Id) -> usize {
    id.into_u64() as usize - 1
}

impl Subscriber for Recorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, given: &Attributes<'_>) -> Id {
        let (name, parent) = (given.metadata().name(), given.parent().map(number));
        let (mut span, mut spans) =
            (Span { name, parent, ..Span::default() }, self.0.lock().unwrap());
        given.record(&mut span);
        spans.push(span);
        Id::from_u64(spans.len() as u64)
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        values.record(&mut self.0.lock().unwrap()[number(id)]);
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event<'_>) {}

    fn enter(&self, id: &Id) {
        self.0.lock().unwrap()[number(id)].visits[0] += 1;
    }

    fn exit(&self, id: &Id) {
        self.0.lock().unwrap()[number(id)].visits[1] += 1;
    }
}

/// The spans of `work`, whose subscriber only this thread has.
fn spans(work: impl FnOnce()) -> Vec<Span> {
    // While there is one subscriber, a thread without it can switch a span off for all the others.
    let _second = tracing::Dispatch::new(Recorder(Arc::default()));
    let spans = Arc::default();
    tracing::subscriber::with_default(Recorder(Arc::clone(&spans)), work);
    spans.lock().unwrap().clone()
}

#[test]
fn a_query_has_one_span_with_its_operators_under_it_and_none_of_its_data() {
    let text = "let all = t.aggregate(n = count()); t.filter(id < all.n && text != \"secret\").group_by(few).aggregate(secret = max(text))";
    let spans = spans(|| drop(query(text).collect(&ExecutionContext::new().with_threads(3))));
    let (whole, operators) = spans.split_first().unwrap();
    assert_eq!((whole.name, whole.parent), ("query", None));
    assert_eq!([&whole.fields["outcome"], &whole.fields["rows"]], ["ok", "7"]);
    for span in operators {
        assert_eq!((span.name, span.parent), ("operator", Some(0)));
        assert!(span.fields.contains_key("busy_us") && span.visits[0] == span.visits[1]);
    }
    let groups = operators.iter().rfind(|span| span.fields["kind"] == "HashAggregate").unwrap();
    assert_eq!([&groups.fields["rows_in"], &groups.fields["rows_out"]], [&ROWS.to_string(), "7"]);
    assert!(groups.visits[0] > 0 && !format!("{spans:?}").contains("secret"));
}

#[test]
fn a_span_tells_how_its_query_ended() {
    let (ctx, folder) = (ExecutionContext::new(), tempfile::tempdir().unwrap());
    let spans = spans(|| {
        query("t").batches(&ctx).unwrap().next();
        query("t.limit(5)").batches(&ctx).unwrap().for_each(drop);
        query("t.limit(6)").write_csv(&ctx, folder.path().join("out")).unwrap();
        _ = query("t.select(a = sparse * sparse)").collect(&ctx);
        _ = query("t").batches(&ctx.clone().with_deadline(Instant::now()));
    });
    let ends = spans.iter().filter(|span| span.name == "query");
    let ends = Vec::from_iter(
        ends.map(|span| format!("{} {}", span.fields["outcome"], span.fields["rows"])),
    );
    assert_eq!(ends, ["dropped 1024", "ok 5", "ok 6", "error 0", "deadline 0"]);
}

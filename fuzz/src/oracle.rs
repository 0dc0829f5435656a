//! Holds a query that parses to the row engine's answer, and to its own JSON.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{LazyLock, Once};

use snowq::plan::definition::{Binding, Chain, Expr, Query, StepKind};
use snowq::plan::{Value, json};
use snowq::{DynQuery, DynSource, Error, ExecutionContext};

use crate::answer::{Answer, Rewrites, words};
use crate::data::{DATA, TABLES};
use crate::row_engine::Fault;

/// Joins multiply rows, so a query with more scans than this is checked but not run.
const MOST_SCANS: usize = 6;
const MOST_JOINS: usize = 2;

static CONTEXTS: LazyLock<[ExecutionContext; 2]> = LazyLock::new(|| {
    [1024, 2].map(|rows| ExecutionContext::new().with_threads(1).with_batch_size(rows))
});

/// Panics if SnowQ gets `query` wrong. A refusal is never wrong.
pub fn check(query: &Query) {
    let tables = || TABLES.into_iter().zip(DATA.iter().map(|data| DynSource::from(data.1.clone())));
    let plain = match DynQuery::without_rewrites(query, tables()) {
        Ok(plain) => plain,
        Err(refusal) => return assert!(!refusal.to_string().is_empty()),
    };
    let rewritten = DynQuery::new(query, tables()).expect("rewrites refuse nothing");
    let text = json::write(query, &[]);
    let stored = json::read(&text).document.expect("what is written can be read").query;
    assert_eq!(json::write(&stored, &[]), text);
    let through_json = DynQuery::new(&stored, tables()).expect("JSON keeps a query valid");
    assert_eq!(through_json.explain(), rewritten.explain());

    let drawn = plain.explain();
    if drawn.matches("Scan").count() > MOST_SCANS || drawn.matches("Join").count() > MOST_JOINS {
        return;
    }
    let traits = Traits::of(query);
    let rows = Vec::from_iter(TABLES.into_iter().zip(DATA.iter().map(|data| &data.0)));
    let (built, [wide, narrow]) = ([rewritten, plain], &*CONTEXTS);
    let results = [built[0].collect(wide), built[1].collect(narrow)];
    if !traits.has_one_answer() || results.iter().any(|it| it.as_ref().is_err_and(is_refusal)) {
        return;
    }
    let Some(answer) = &supported(|| Answer::new(query, &rows)) else { return };
    // A join or a limit may skip the row that fails.
    let rewrites = [Rewrites::On, if traits.may_skip { Rewrites::On } else { Rewrites::Off }];
    for ((built, result), rewrites) in built.iter().zip(results).zip(rewrites) {
        let slack = if traits.rounds { 1e-9 * magnitude(answer) } else { 0.0 };
        // A key, a least or a greatest value may be either zero, and dividing by it shows which.
        let is_open = |difference: &String| {
            traits.shows_sign
                && answer.has_loose_zeros
                && (difference.contains("inf") || difference.contains("-0"))
        };
        if let Some(difference) =
            answer.check(result, rewrites, |_| slack).err().filter(|it| !is_open(it))
        {
            panic!("{difference}\n{}", built.explain());
        }
    }
}

/// The row engine's answer, unless it panics, as it does at a `format!` style or an exponent that
/// it lacks. Any other panic still reaches libFuzzer.
fn supported(answer: impl FnOnce() -> Answer) -> Option<Answer> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let abort = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !info.location().is_some_and(|place| place.file().contains("row_engine")) {
                abort(info);
            }
        }));
    });
    panic::catch_unwind(AssertUnwindSafe(answer)).ok()
}

/// Whether `error` is about a value in the query, and not a fault that the row engine knows.
fn is_refusal(error: &Error) -> bool {
    use Fault::*;
    let (Error::Arithmetic(message) | Error::Execution(message)) = error else {
        panic!("{error:?}")
    };
    let faults = [Overflow, DivisionByZero, TimeOutOfRange, NoSuchDate, NotInFormat, BadPattern];
    !faults.into_iter().any(|fault| message.contains(words(fault)))
}

/// The greatest finite Double in an answer, or 1.
fn magnitude(answer: &Answer) -> f64 {
    let size = |value: &Value| match value {
        Value::Double(x) if x.is_finite() => x.abs(),
        _ => 0.0,
    };
    answer.rows.iter().flatten().flatten().map(size).fold(1.0, f64::max)
}

/// What in a query leaves its answer open, or is beyond the row engine.
#[derive(Default)]
struct Traits {
    /// A step has left the order of the rows unspecified.
    loses_order: bool,
    /// Something that depends on the order comes after such a step.
    is_open: bool,
    /// The order of its additions moves the last digits of a result.
    rounds: bool,
    may_skip: bool,
    /// Something can tell `-0.0` from `0.0`.
    shows_sign: bool,
    /// The calls that can multiply the length of a text.
    growths: usize,
    is_unsupported: bool,
}

impl Traits {
    fn of(query: &Query) -> Self {
        let mut traits = Traits::default();
        for item in &query.lets {
            match &item.value {
                Binding::Chain(chain) => traits.chain(chain),
                Binding::Constant(value) => traits.expr(value),
            }
        }
        traits.chain(&query.chain);
        traits
    }

    fn has_one_answer(&self) -> bool {
        !self.is_open && !self.is_unsupported && self.growths <= 6
    }

    fn chain(&mut self, chain: &Chain) {
        for step in &chain.steps {
            match &step.kind {
                StepKind::Filter(predicate) => self.expr(predicate),
                StepKind::Select(all) | StepKind::Derive(all) => {
                    all.iter().for_each(|output| self.expr(&output.value));
                }
                StepKind::Aggregate { keys, outputs } => {
                    keys.iter().chain(outputs).for_each(|output| self.expr(&output.value));
                    self.loses_order |= !keys.is_empty();
                }
                StepKind::Sort(keys) => keys.iter().for_each(|key| self.expr(&key.value)),
                StepKind::Limit(_) | StepKind::Offset(_) => {
                    self.is_open |= self.loses_order;
                    self.may_skip = true;
                }
                StepKind::Distinct => self.loses_order = true,
                StepKind::Concat(other) => self.chain(other),
                StepKind::Join { other, on, .. } => {
                    self.chain(other);
                    self.expr(on);
                    (self.loses_order, self.may_skip) = (true, true);
                }
                StepKind::CrossJoin(other) => {
                    self.chain(other);
                    (self.loses_order, self.may_skip) = (true, true);
                }
                StepKind::Drop(_) | StepKind::Rename(_) | StepKind::Extension { .. } => {}
            }
        }
    }

    fn expr(&mut self, expr: &Expr) {
        let (name, arguments) = match expr {
            // Its `like` takes exponential time.
            Expr::Literal(Value::String(text), _) => {
                return self.is_unsupported |= text.matches('%').count() > 4;
            }
            Expr::Call(name, arguments) => (name.text.as_str(), arguments),
            _ => return,
        };
        arguments.iter().for_each(|argument| self.expr(argument));
        self.is_open |= self.loses_order
            && matches!(
                name,
                "first" | "last" | "lag" | "lead" | "row_number" | "cum_sum" | "rows"
            );
        self.shows_sign |= matches!(name, "div" | "powi" | "powf" | "format");
        self.growths += usize::from(matches!(name, "format" | "replace"));
        self.rounds |= matches!(
            name,
            "sum" | "cum_sum" | "avg" | "variance" | "stddev" | "corr" | "median" | "quantile"
        );
    }
}

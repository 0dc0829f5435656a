//! Exclusive time and row counts for each operator.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::trace::Trace;

/// One operator's figures, summed over its workers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OperatorProfile {
    /// The kind of operator.
    pub name: String,
    /// The time spent in the operator itself, without its inputs.
    pub time: Duration,
    /// The batches that it took or made.
    pub calls: u64,
    /// The rows that it took.
    pub rows_in: u64,
    /// The rows that it gave.
    pub rows_out: u64,
}

/// The figures of every operator, each after its inputs. `Display` gives a table.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// One entry for each operator.
    pub operators: Vec<OperatorProfile>,
}

impl Profile {
    /// The time of all operators together, on all threads.
    pub fn total(&self) -> Duration {
        self.operators.iter().map(|operator| operator.time).sum()
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.operators.iter().map(|operator| operator.name.len()).fold(8, usize::max);
        let ms = |time: Duration| time.as_secs_f64() * 1e3;
        writeln!(
            f,
            "{:width$} {:>12} {:>10} {:>12} {:>12}",
            "operator", "exclusive ms", "calls", "rows in", "rows out"
        )?;
        for OperatorProfile { name, time, calls, rows_in, rows_out } in &self.operators {
            writeln!(f, "{name:width$} {:12.3} {calls:10} {rows_in:12} {rows_out:12}", ms(*time))?;
        }
        write!(f, "{:width$} {:12.3}", "sum", ms(self.total()))
    }
}

/// An operator's line in the profile, from [`register`](super::ExecutionContext::register).
#[derive(Clone, Copy, Debug, Default)]
pub struct Slot {
    pub(super) line: usize,
    pub(super) span: usize,
}

#[derive(Debug, Default)]
pub(super) struct Profiler(Mutex<Vec<OperatorProfile>>);

impl Profiler {
    fn lock(&self) -> MutexGuard<'_, Vec<OperatorProfile>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn register(&self, name: &str) -> usize {
        let mut operators = self.lock();
        operators.push(OperatorProfile { name: name.to_owned(), ..OperatorProfile::default() });
        operators.len() - 1
    }

    pub fn report(&self) -> Profile {
        Profile { operators: self.lock().clone() }
    }
}

/// Charges the time until it is dropped to an operator. It does nothing unless the query is profiled
/// or traced.
#[derive(Debug)]
pub struct Timer<'a> {
    profiler: Option<&'a Profiler>,
    trace: Option<&'a Trace>,
    start: Option<Instant>,
    slot: Slot,
    rows: Option<(usize, usize)>,
}

impl<'a> Timer<'a> {
    #[inline]
    pub(super) fn start(
        profiler: Option<&'a Profiler>,
        trace: Option<&'a Trace>,
        slot: Slot,
    ) -> Self {
        trace.inspect(|trace| trace.enter(slot.span));
        let start = (profiler.is_some() || trace.is_some()).then(Instant::now);
        Timer { profiler, trace, start, slot, rows: None }
    }

    /// Counts one call, which took `rows_in` rows and gave `rows_out`.
    #[inline]
    pub fn count(&mut self, rows_in: usize, rows_out: usize) {
        self.rows = Some((rows_in, rows_out));
    }

    #[cold]
    fn record(&self, time: Duration) {
        let add = |operator: &mut OperatorProfile| {
            if let Some((rows_in, rows_out)) = self.rows {
                operator.calls += 1;
                operator.rows_in += rows_in as u64;
                operator.rows_out += rows_out as u64;
            }
            operator.time += time;
        };
        if let Some(profiler) = self.profiler {
            profiler.lock().get_mut(self.slot.line).map(add);
        }
        self.trace.inspect(|trace| trace.exit(self.slot.span, add));
    }
}

impl Drop for Timer<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(start) = self.start {
            self.record(start.elapsed());
        }
    }
}

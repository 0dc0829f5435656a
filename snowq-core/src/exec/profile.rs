//! Exclusive time and row counts for each operator.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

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
pub struct Slot(usize);

#[derive(Debug, Default)]
pub(super) struct Profiler(Mutex<Vec<OperatorProfile>>);

impl Profiler {
    fn lock(&self) -> MutexGuard<'_, Vec<OperatorProfile>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn register(&self, name: &str) -> Slot {
        let mut operators = self.lock();
        operators.push(OperatorProfile { name: name.to_owned(), ..OperatorProfile::default() });
        Slot(operators.len() - 1)
    }

    pub fn report(&self) -> Profile {
        Profile { operators: self.lock().clone() }
    }
}

/// Charges the time until it is dropped to an operator. It does nothing unless profiling is on.
#[derive(Debug)]
pub struct Timer<'a> {
    running: Option<(&'a Profiler, Instant)>,
    slot: Slot,
    rows: Option<(usize, usize)>,
}

impl<'a> Timer<'a> {
    #[inline]
    pub(super) fn start(profiler: Option<&'a Profiler>, slot: Slot) -> Self {
        Timer { running: profiler.map(|profiler| (profiler, Instant::now())), slot, rows: None }
    }

    /// Counts one call, which took `rows_in` rows and gave `rows_out`.
    #[inline]
    pub fn count(&mut self, rows_in: usize, rows_out: usize) {
        self.rows = Some((rows_in, rows_out));
    }

    #[cold]
    fn record(&self, profiler: &Profiler, start: Instant) {
        if let Some(operator) = profiler.lock().get_mut(self.slot.0) {
            if let Some((rows_in, rows_out)) = self.rows {
                operator.calls += 1;
                operator.rows_in += rows_in as u64;
                operator.rows_out += rows_out as u64;
            }
            operator.time += start.elapsed();
        }
    }
}

impl Drop for Timer<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some((profiler, start)) = self.running {
            self.record(profiler, start);
        }
    }
}

//! Counts the memory that operators hold, against the context's limit.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{Error, Result};

/// Every machine has this much, so a query that holds less never asks what the default limit is.
const ASSURED: usize = 32 << 20;

/// The bytes that all the queries of one context hold.
#[derive(Debug, Default)]
pub(super) struct Accountant {
    given_limit: Option<usize>,

    used: AtomicUsize,
}

impl Accountant {
    pub fn new(limit: usize) -> Self {
        Accountant { given_limit: Some(limit), used: 0.into() }
    }

    pub fn given_limit(&self) -> Option<usize> {
        self.given_limit
    }

    pub fn limit(&self) -> usize {
        // It is a fact of the machine, and to find it takes as long as a small query.
        static AVAILABLE: LazyLock<usize> = LazyLock::new(available);
        self.given_limit.unwrap_or_else(|| *AVAILABLE / 4 * 3)
    }

    /// Whether `bytes` are within the limit.
    #[inline]
    pub fn allows(&self, bytes: usize) -> bool {
        bytes <= self.given_limit.unwrap_or(ASSURED) || bytes <= self.limit()
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }
}

/// The machine's memory or, if that is less, the container's.
fn available() -> usize {
    /// What is assumed of a system that does not say.
    const UNKNOWN: usize = 4 << 30;
    let Ok(mut system) = System::new() else { return UNKNOWN };
    system.refresh_memory();
    let own = sysinfo::get_current_pid().ok().and_then(|pid| {
        let wanted = ProcessRefreshKind::nothing();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
        system.process(pid)?.cgroup_limits()
    });
    let groups =
        [own, system.cgroup_limits()].into_iter().flatten().map(|group| group.total_memory);
    let least = groups.chain([system.total_memory()]).filter(|&bytes| bytes > 0).min();
    least.map_or(UNKNOWN, |bytes| bytes.try_into().unwrap_or(usize::MAX))
}

/// One operator's part of the memory. Its clones are the same part, given back when the last is
/// dropped.
#[derive(Clone, Debug)]
pub struct Reservation(Arc<Held>);

#[derive(Debug)]
struct Held {
    accountant: Arc<Accountant>,
    operator: &'static str,
    bytes: AtomicUsize,
    /// If it can spill, it does so past this size, whatever the limit.
    spill_above: usize,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.accountant.used.fetch_sub(*self.bytes.get_mut(), Relaxed);
    }
}

impl Reservation {
    pub(super) fn new(
        accountant: Arc<Accountant>,
        operator: &'static str,
        spill_above: usize,
    ) -> Self {
        Reservation(Arc::new(Held { accountant, operator, bytes: 0.into(), spill_above }))
    }

    /// Holds `bytes` from now on. Past the limit it is an [`Error::Memory`], and the operator should
    /// let go of what it has.
    pub fn resize(&self, bytes: usize) -> Result<()> {
        self.set(bytes);
        self.check()
    }

    /// As [`resize`](Self::resize), with no check.
    pub(crate) fn set(&self, bytes: usize) {
        self.update(&mut self.bytes(), bytes);
    }

    /// Notes that one worker holds `now`, where it had held `counted`.
    #[inline]
    pub(crate) fn update(&self, counted: &mut usize, now: usize) {
        let change = now.wrapping_sub(std::mem::replace(counted, now));
        if change != 0 {
            self.0.bytes.fetch_add(change, Relaxed);
            self.0.accountant.used.fetch_add(change, Relaxed);
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.bytes.load(Relaxed)
    }

    fn others(&self) -> usize {
        self.0.accountant.used().saturating_sub(self.bytes())
    }

    /// The most that the operator may hold now. A little is always allowed, so that it is the large
    /// holders that fail or spill, and a small query is not starved by them.
    fn room(&self) -> usize {
        let limit = self.0.accountant.limit();
        limit.saturating_sub(self.others()).max(limit / 32)
    }

    /// Fails if more is held than there is room for.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        let accountant = &self.0.accountant;
        if accountant.allows(accountant.used()) || self.bytes() <= self.room() {
            return Ok(());
        }
        Err(self.refusal())
    }

    /// The error of an operator that cannot do with less.
    pub(crate) fn refusal(&self) -> Error {
        Error::Memory { operator: self.0.operator, limit: self.0.accountant.limit() }
    }

    /// What an operator that can spill may hold: from half of the room to three quarters. The rest is
    /// left to the operators around it, to buffers, and to what the allocator keeps of freed memory.
    pub(crate) fn share(&self) -> usize {
        const BUFFERS: usize = 128 << 20;
        let room = self.room();
        room / 2 + (room / 4).saturating_sub(BUFFERS)
    }

    /// Whether holding `bytes` would be within the [`share`](Self::share).
    #[inline]
    pub(crate) fn affords(&self, bytes: usize) -> bool {
        let accountant = &self.0.accountant;
        let with_margin = self.others().saturating_add(bytes.saturating_mul(2));
        bytes <= self.0.spill_above && (accountant.allows(with_margin) || bytes <= self.share())
    }

    /// Whether one of `workers` should spill its `own` part of what is held. One that has little
    /// leaves it to the others.
    #[inline]
    pub(crate) fn calls_for_spill(&self, own: usize, workers: usize) -> bool {
        !self.affords(self.bytes()) && own > 0 && own >= self.bytes() / (2 * workers)
    }
}

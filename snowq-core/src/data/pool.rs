//! The text of a loaded column that is too varied for a dictionary.
//!
//! Every worker copies its strings straight here, so nothing is left to join or to recode after the
//! last row.

use std::mem;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::buffer::Pages;
use super::{Storage, Strings};

pub(super) struct Pool {
    /// The strings, and how far the pages of each of their buffers have been asked for.
    state: Mutex<(Strings, [usize; 2])>,
    pub storage: Storage,
}

impl Pool {
    pub fn new(storage: Storage) -> Arc<Self> {
        Arc::new(Pool { state: Mutex::default(), storage })
    }

    fn lock(&self) -> MutexGuard<'_, (Strings, [usize; 2])> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Calls `add` with the strings, which have room for about `count` of `from`.
    pub fn add<R>(&self, from: &Strings, count: usize, add: impl FnOnce(&mut Strings) -> R) -> R {
        let mut state = self.lock();
        let (strings, asked) = &mut *state;
        strings.expect(from, count, self.storage.expected_rows());
        let (result, pages) = (add(strings), strings.next_pages(asked));
        drop(state);
        // Fresh pages cost several times what the copy does, so nobody is kept waiting for them.
        pages.into_iter().for_each(Pages::populate);
        result
    }

    /// Adds all of `own`, and gives their codes.
    pub fn adopt(&self, own: &Strings) -> Range<i64> {
        let count = own.count();
        let first = self.add(own, count, |strings| strings.push_run(own, 0..count));
        first..first + count as i64
    }

    /// The strings. The pool is left empty.
    pub fn take(&self) -> Strings {
        mem::take(&mut self.lock().0)
    }
}

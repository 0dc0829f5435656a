//! The hashers of rows and keys.
//!
//! With debug assertions, `SNOWQ_COLLIDE` in the environment makes every hash zero. No answer may
//! depend on hashes that differ, and the tests are run that way to show it.

use std::hash::{BuildHasher, Hash};

/// Seeded at random, so that keys cannot be chosen to collide.
pub(crate) type Fast = Hasher<foldhash::fast::RandomState>;

/// The same, with every bit well mixed.
pub(crate) type Mixed = Hasher<foldhash::quality::RandomState>;

/// The same in every run. Keys that collide here may cost balance between threads, but no search.
pub(crate) fn fixed() -> Hasher<foldhash::fast::FixedState> {
    Hasher(foldhash::fast::FixedState::with_seed(0x5eed))
}

/// The last step of every hash.
#[inline(always)]
pub(crate) fn finish(hash: u64) -> u64 {
    #[cfg(debug_assertions)]
    {
        use std::sync::LazyLock;
        static COLLIDES: LazyLock<bool> =
            LazyLock::new(|| std::env::var_os("SNOWQ_COLLIDE").is_some());
        if *COLLIDES {
            return 0;
        }
    }
    hash
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Hasher<S>(S);

impl<S: BuildHasher> BuildHasher for Hasher<S> {
    type Hasher = S::Hasher;

    #[inline(always)]
    fn build_hasher(&self) -> S::Hasher {
        self.0.build_hasher()
    }

    #[inline(always)]
    fn hash_one<T: Hash>(&self, value: T) -> u64 {
        finish(self.0.hash_one(value))
    }
}

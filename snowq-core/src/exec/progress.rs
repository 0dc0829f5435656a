//! How far a long run has come.

/// Hears how much of its files a run has read. Any thread may call it.
pub trait Progress: std::fmt::Debug + Send + Sync {
    /// A pass over a file of this many bytes begins.
    fn expect(&self, bytes: u64);

    /// This many more bytes have been read.
    fn advance(&self, bytes: u64);
}

/// Hears nothing.
impl Progress for () {
    fn expect(&self, _: u64) {}

    fn advance(&self, _: u64) {}
}

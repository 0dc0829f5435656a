//! Ctrl-C and SIGTERM.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};
use snowq::CancelToken;

/// How often the signals are looked at.
const GLANCE: Duration = Duration::from_millis(20);
/// How long a cancelled command has to tidy up. One that waits for a pipe never does.
const GRACE: Duration = Duration::from_millis(150);

/// The signals that have come.
#[derive(Default)]
pub struct Interrupts {
    /// The handler itself sets this. Ctrl-C also ends the writer of standard input, and what that has
    /// written must not pass for the whole even for a moment.
    is_cancelled: Arc<AtomicBool>,
    signal: Arc<AtomicUsize>,
}

impl Interrupts {
    /// Catches the signals. One that cannot be caught still ends the process.
    pub fn catch() -> Interrupts {
        let own = Interrupts::default();
        for signal in [SIGINT, SIGTERM] {
            _ = flag::register_usize(signal, Arc::clone(&own.signal), signal as usize);
            _ = flag::register(signal, Arc::clone(&own.is_cancelled));
        }
        // With a handler, a write past `ulimit -f` is an error like that of a full disk.
        #[cfg(unix)]
        let _ = flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
        own
    }

    pub fn token(&self) -> CancelToken {
        Arc::clone(&self.is_cancelled).into()
    }

    /// Returns once the sender of `running` is dropped, unless a signal has come. Then the process
    /// dies of that signal, which tells a shell to stop its script too.
    pub fn wait_for(&self, running: &Receiver<()>) {
        let signal = || self.signal.load(SeqCst) as i32;
        while signal() == 0 && running.recv_timeout(GLANCE) == Err(RecvTimeoutError::Timeout) {}
        if signal() == 0 {
            return;
        }
        if running.recv_timeout(GRACE) == Err(RecvTimeoutError::Timeout)
            && io::stderr().is_terminal()
        {
            // The command has not cleared its progress bar.
            _ = io::stderr().write_all(b"\r\x1b[2K");
        }
        _ = low_level::emulate_default_handler(signal());
    }
}

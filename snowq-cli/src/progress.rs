//! The progress bar.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Once};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use snowq::ExecutionContext;
use snowq::exec::Progress;

/// Work that ends sooner shows no bar.
const PATIENCE: Duration = Duration::from_millis(400);

const LAYOUT: &str = "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left";

#[derive(Debug)]
struct Bar {
    bar: ProgressBar,
    shown: Once,
}

impl Progress for Bar {
    fn expect(&self, bytes: u64) {
        self.bar.inc_length(bytes);
    }

    fn advance(&self, bytes: u64) {
        if self.bar.elapsed() > PATIENCE {
            self.shown.call_once(|| self.bar.set_draw_target(ProgressDrawTarget::stderr()));
        }
        self.bar.inc(bytes);
    }
}

/// Runs `work` under `ctx`, with a bar on standard error if that is a terminal and the work is long.
pub fn watch<T>(
    ctx: &ExecutionContext,
    label: &'static str,
    work: impl FnOnce(&ExecutionContext) -> T,
) -> T {
    if !io::stderr().is_terminal() {
        return work(ctx);
    }
    let style = ProgressStyle::with_template(LAYOUT).expect("a valid template");
    let bar = ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden());
    let bar = bar.with_style(style).with_message(label);
    let outcome =
        work(&ctx.clone().with_progress(Arc::new(Bar { bar: bar.clone(), shown: Once::new() })));
    bar.finish_and_clear();
    outcome
}

//! The flags of every command that runs a query.

use clap::Args;
use clap::builder::RangedU64ValueParser;
use snowq::ExecutionContext;

#[derive(Args)]
#[command(next_help_heading = "Execution")]
pub struct Settings {
    /// Rows passed between operators at a time
    #[arg(long, value_name = "ROWS", default_value_t = ExecutionContext::DEFAULT_BATCH_SIZE)]
    #[arg(value_parser = from_one_to(ExecutionContext::MAX_BATCH_SIZE))]
    batch_size: usize,
    /// Threads to run on [default: one for each core]
    #[arg(long, value_name = "N", value_parser = from_one_to(ExecutionContext::MAX_THREADS))]
    threads: Option<usize>,
    /// Print each operator's time and rows to standard error
    #[arg(long)]
    profile: bool,
}

fn from_one_to(most: usize) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most as u64)
}

impl Settings {
    pub fn context(&self) -> ExecutionContext {
        let mut ctx = ExecutionContext::new().with_batch_size(self.batch_size);
        if let Some(threads) = self.threads {
            ctx = ctx.with_threads(threads);
        }
        if self.profile { ctx.with_profiling() } else { ctx }
    }
}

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
    /// Spill to temporary files past this much, as in 256M or 4G [default: 3/4 of the memory]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory_limit: Option<usize>,
    /// Print each operator's time and rows to standard error
    #[arg(long)]
    profile: bool,
}

fn from_one_to(most: usize) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most as u64)
}

/// Bytes, or a number of K, M, G or T, which are powers of 1,024.
fn size(text: &str) -> Result<usize, &'static str> {
    let text = text.trim().to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = ["", "K", "M", "G", "T"].iter().position(|known| {
        unit.strip_prefix(known).is_some_and(|rest| ["", "B", "IB"].contains(&rest))
    });
    let bytes = number
        .trim()
        .parse::<f64>()
        .ok()
        .zip(power)
        .map(|(n, power)| n * 1024f64.powi(power as i32));
    bytes
        .filter(|&bytes| bytes >= 1.0)
        .map(|bytes| bytes as usize)
        .ok_or("write a size such as 256M or 1.5G")
}

impl Settings {
    pub fn apply(&self, ctx: ExecutionContext) -> ExecutionContext {
        let mut ctx = ctx.with_batch_size(self.batch_size);
        if let Some(threads) = self.threads {
            ctx = ctx.with_threads(threads);
        }
        if let Some(bytes) = self.memory_limit {
            ctx = ctx.with_memory_limit(bytes);
        }
        if self.profile { ctx.with_profiling() } else { ctx }
    }
}

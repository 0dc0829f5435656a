//! The `snowq` command.

mod causes;
mod generate;
mod output;
mod progress;
mod query;
mod reference;
mod report;
mod settings;
mod tables;
mod typed;

use std::process::ExitCode;
use std::thread;

use clap::Parser;

use crate::report::Failure;

/// Many times what the deepest query takes in a debug build, whatever the system gives `main`.
const STACK_BYTES: usize = 64 << 20;

/// An analytical query engine for CSV files.
#[derive(Parser)]
#[command(name = "snowq", version)]
enum Command {
    /// Answer a query about some files
    #[command(after_help = "Example:\n  snowq query \
        'flights.filter(dep_delay > 60).group_by(carrier).aggregate(n = count())' flights.csv")]
    Query(query::Query),
    /// Print a query as a JSON plan, with each table's path, options and types
    Plan(query::Written),
    /// Run a JSON plan
    Run(query::Run),
    /// Write a CSV file of made-up quotes and trades
    Generate(generate::Generate),
    /// Run one of two compiled queries on a file from `generate`
    Reference(reference::Reference),
}

impl Command {
    fn run(self) -> Result<(), Failure> {
        match self {
            Command::Query(command) => command.run(),
            Command::Plan(command) => command.print_plan(),
            Command::Run(command) => command.run(),
            Command::Generate(command) => Ok(command.run()?),
            Command::Reference(command) => command.run(),
        }
    }
}

fn main() -> ExitCode {
    let command = Command::parse();
    let outcome = match thread::Builder::new().stack_size(STACK_BYTES).spawn(|| command.run()) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(cause) => {
            Err(snowq::Error::Execution(format!("cannot start a thread: {cause}")).into())
        }
    };
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

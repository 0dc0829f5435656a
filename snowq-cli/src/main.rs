//! The `snowq` command.

mod causes;
mod census;
mod generate;
mod help;
mod interrupt;
mod output;
mod progress;
mod query;
mod reference;
mod report;
mod rust;
mod settings;
mod summarize;
mod tables;
mod terminal;
mod typed;

use std::process::ExitCode;
use std::sync::mpsc;
use std::thread;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use snowq::ExecutionContext;

use crate::interrupt::Interrupts;
use crate::report::{Failure, Panics};

/// Many times what the deepest query takes in a debug build, whatever the system gives `main`.
const STACK_BYTES: usize = 64 << 20;

/// Answers questions about CSV, Parquet, Arrow and JSON Lines files.
#[derive(Parser)]
#[command(name = "snowq", version, after_help = help::ALL, max_term_width = 100)]
enum Command {
    /// Answer a query about some files, or print it as a Rust program
    #[command(after_help = help::QUERY, override_usage = help::usage!("query"))]
    Query(query::Query),
    /// Show each column's type, nulls, range and histogram
    #[command(after_help = help::SUMMARIZE)]
    Summarize(summarize::Summarize),
    /// Print the Rust struct for a file's rows
    #[command(after_help = help::SCHEMA)]
    Schema(rust::PrintSchema),
    /// Print a query as a JSON plan, with each table's path, options and types
    #[command(after_help = help::PLAN, override_usage = help::usage!("plan"))]
    Plan(query::Written),
    /// Run a JSON plan
    #[command(after_help = help::RUN)]
    Run(query::Run),
    /// Write a file of made-up quotes and trades
    #[command(after_help = help::GENERATE)]
    Generate(generate::Generate),
    /// Run one of two compiled queries on a file from `generate`
    #[command(after_help = help::REFERENCE)]
    Reference(reference::Reference),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = help::COMPLETIONS)]
    Completions {
        /// The shell that will read it
        shell: Shell,
    },
}

impl Command {
    fn run(self, ctx: ExecutionContext) -> Result<(), Failure> {
        match self {
            Command::Query(command) => command.run(ctx),
            Command::Summarize(command) => command.run(ctx),
            Command::Schema(command) => command.run(ctx),
            Command::Plan(command) => command.print_plan(ctx),
            Command::Run(command) => command.run(ctx),
            Command::Generate(command) => command.run(ctx),
            Command::Reference(command) => command.run(ctx),
            Command::Completions { shell } => {
                // The generator panics if its writer fails, as a closed pipe would.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Command::command(), "snowq", &mut script);
                Ok(output::write_to(None, |out| out.write_all(&script))?)
            }
        }
    }
}

fn main() -> ExitCode {
    let (command, panics) = (Command::parse(), Panics::hold());
    let (interrupts, (is_running, running)) = (Interrupts::catch(), mpsc::channel());
    let ctx = ExecutionContext::new().with_cancellation(interrupts.token());
    let run = move || {
        let _until_the_end = is_running;
        command.run(ctx)
    };
    let outcome = match thread::Builder::new().stack_size(STACK_BYTES).spawn(run) {
        Ok(thread) => {
            interrupts.wait_for(&running);
            thread.join().unwrap_or_else(|_| Err(panics.last()))
        }
        Err(cause) => {
            Err(snowq::Error::Execution(format!("cannot start a thread: {cause}")).into())
        }
    };
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

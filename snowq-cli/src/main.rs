//! The `snowq` command.

mod generate;
mod reference;
mod settings;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::Parser;
use snowq::Error;

/// An analytical query engine for CSV files.
#[derive(Parser)]
#[command(name = "snowq", version)]
enum Command {
    /// Write a CSV file of made-up quotes and trades
    Generate(generate::Generate),
    /// Run one of two compiled queries on a file from `generate`
    Reference(reference::Reference),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Generate(command) => command.run(),
        Command::Reference(command) => command.run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(Error::Io { source, .. }) if source.kind() == ErrorKind::BrokenPipe => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

//! The command line: one module for each subcommand, and the argument groups that they share.

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Tells you at kubectl apply, or before the merge, that no node can run a Pod.
#[derive(Parser)]
#[command(name = "podfit", version, propagate_version = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Explains the rules
    Rules,
}

/// The exit status when podfit could not do its job. clap gives the same for a bad argument.
const TROUBLE: u8 = 2;

/// Runs the `podfit` command on the process's arguments, and returns its exit status.
pub fn run() -> ExitCode {
    let outcome: anyhow::Result<ExitCode> = match Cli::parse().command {
        Command::Rules => Ok(ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        let _ = writeln!(anstream::stderr(), "error: {error:#}");
        ExitCode::from(TROUBLE)
    })
}

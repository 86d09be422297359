//! The command line.

use std::process::ExitCode;

/// Runs the `podfit` command on the process's arguments, and returns its exit status.
pub fn run() -> ExitCode {
    ExitCode::from(2)
}

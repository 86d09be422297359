//! Runs the built binary as its users do. Nothing here needs a control plane.

mod lint;
mod operator;
mod project;
mod recorded;
mod serve;
mod transcripts;

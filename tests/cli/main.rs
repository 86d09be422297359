//! Runs the built binary as its users do. Nothing here needs a control plane.

mod operator;
mod project;
mod serve;

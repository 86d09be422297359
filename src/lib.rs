//! podfit says whether a Pod or workload can be scheduled, before Kubernetes leaves it Pending.
//!
//! The product is the `podfit` command; its flags and reports are the stable interface. The library
//! exists to run that command, and [`run`] is all that it exports.

// A module imports only from the groups above its own. Down to `operator` the code is synchronous and
// pure: no clock, network or log.
mod duration;
mod mismatch;
mod quantity;
mod words;

mod finding;
mod manifest;
mod model;

mod cluster;
mod settings;

mod autoscaler;
mod schedule;
mod workload;

mod rules;

mod verdict;

mod policy;

mod operator;

mod live;
mod report;
mod snapshot;

mod tls;

mod webhook;

mod cli;

#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;

pub use cli::run;

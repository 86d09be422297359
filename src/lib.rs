//! podfit says whether a Pod or workload can be scheduled, before Kubernetes leaves it Pending.
//!
//! The product is the `podfit` command; its flags and reports are the stable interface. The library
//! exists to run that command, and [`run`] is all that it exports.

// A module imports only from the groups above its own. Down to `inspect` the code is synchronous and
// pure: no clock, network or log.
mod parallel;
mod work;

mod text;

mod api;

mod finding;

mod manifest;

mod cluster;

mod kinds;

mod settings;

mod scheduler;
mod workload;

mod admission;
mod autoscaler;
mod kueue;
mod rules;

mod simulate;

mod explain;

mod judge;

mod policy;

mod inspect;

mod fix;
mod input;

mod render;

mod report;
mod snapshot;
mod watch;

mod tls;

mod webhook;

mod cli;

#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;

pub use cli::run;

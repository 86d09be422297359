//! A running cluster as a source of `Change`s: read once for a command, or watched for the webhook.

mod api;
mod backoff;
mod cache;
mod connection;
mod dry_run;
mod failure;
mod freshness;
mod kubeconfig;
mod page;
mod proxy;
mod session;
mod state_format;
mod state_keeper;
mod sync_state;
mod watcher;
mod watching;
mod writer;

pub use cache::Cache;
pub use connection::{Connection, describe};
pub use session::{Listing, Session};
pub use state_keeper::StateKeeper;
pub use watching::Watching;

//! A running cluster as a source of `Change`s: read once for a command, or watched for the webhook.

mod api;
mod cache;
mod connection;
mod failure;
mod kubeconfig;
mod page;
mod proxy;
mod session;
mod sync_state;
mod watcher;

pub use cache::{Cache, Watching};
pub use connection::{Connection, describe};
pub use session::{Listing, Session};

//! A running cluster as a source of `Change`s: read once for a command, or watched for the webhook.

mod connection;

pub use connection::{Connection, describe};

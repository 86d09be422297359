//! `podfit serve --cluster FILE` and `podfit certs`, over real TLS.

mod answers;
mod lifecycle;
mod requests;
mod server;

//! podfit against a real control plane on loopback: `cargo test --test control-plane`.

#![allow(dead_code, unused_imports)]

mod dice;
mod evidence;
mod harness;
#[path = "../recording/mod.rs"]
mod recording;

mod differential;
mod operator;
mod plane;
mod releases;
mod snapshot;

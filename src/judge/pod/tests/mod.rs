//! From a manifest and a small cluster to the verdict, the words and the patch that a user gets.

mod never;
mod patches;
mod properties;
mod uninstall;
mod unmodelled;
mod waits;

use serde_json::{Value, json};

use crate::api::Kind;
use crate::cluster::Change;
use crate::finding::{Finding, Rule, Severity, Verdict};
use crate::judge::fixture::*;
use crate::judge::{Judge, Judgement, NodeOutcome};
use crate::workload::Subject;

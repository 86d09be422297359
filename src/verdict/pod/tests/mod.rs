//! From a manifest and a small cluster to the verdict, the words and the patch that a user gets.

mod blind;
mod never;
mod patches;
mod properties;
mod uninstall;
mod waits;

use serde_json::{Value, json};

use crate::cluster::Change;
use crate::finding::{Finding, Rule, Severity, Verdict};
use crate::model::Kind;
use crate::verdict::fixture::*;
use crate::verdict::{Judge, Judgement, Outcome};
use crate::workload::Subject;

//! The answer for one Pod or workload.

use std::fmt;

use serde::Serialize;

use crate::api::{QosClass, Str};
use crate::finding::{Finding, Verdict};
use crate::workload::Subject;

#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    pub kind: Str,
    pub namespace: Str,
    pub name: Str,
    pub verdict: Verdict,
    pub replicas: Replicas,
    pub qos_class: Option<QosClass>,
    /// What kube-scheduler would say of the first replica that no node can take.
    pub scheduler_message: Option<String>,
    /// Each node's answer to the first replica, if the judge was asked for it.
    pub nodes: Option<NodeReport>,
    pub findings: Vec<Finding>,
    pub capacity: Option<Capacity>,
    /// Makes an `unknown` worth a warning.
    pub no_present_node_fits: bool,
    /// It is an update that leaves scheduling no worse than it was, so it must not be denied.
    pub no_worse: bool,
}

impl Judgement {
    pub fn new(subject: &Subject, verdict: Verdict) -> Self {
        Self {
            kind: subject.kind.clone(),
            namespace: subject.namespace.clone(),
            name: subject.name.clone(),
            verdict,
            replicas: Replicas::default(),
            qos_class: None,
            scheduler_message: None,
            nodes: None,
            findings: Vec::new(),
            capacity: None,
            no_present_node_fits: false,
            no_worse: false,
        }
    }

    /// "Deployment shop/web".
    pub fn title(&self) -> String {
        format!("{} {}/{}", self.kind, self.namespace, self.name)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Replicas {
    pub wanted: u32,
    /// The pods of the new template that end up running on the present nodes.
    pub fit: u32,
}

/// How many replicas there is room for, on top of what runs now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Capacity {
    pub more: u32,
    /// The count was stopped before anything ran out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub at_least: bool,
}

impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.more, self.at_least) {
            (0, false) => f.write_str("room for no more"),
            (more, false) => write!(f, "room for {more} more"),
            (more, true) => write!(f, "room for at least {more} more"),
        }
    }
}

/// Every list is sorted by node name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeReport {
    pub feasible: Vec<String>,
    /// Empty when a node is feasible.
    pub preemptible: Vec<String>,
    /// Those that tie for the top score.
    pub best: Vec<String>,
    pub rows: Vec<NodeRow>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeRow {
    pub name: String,
    pub outcome: NodeOutcome,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NodeOutcome {
    /// The reasons that the first failing filter gives.
    Rejected(Vec<String>),
    /// The weighted score of each plugin, and their sum.
    Scored { total: i64, parts: Vec<(&'static str, i64)> },
}

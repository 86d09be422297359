//! One pod's verdict, and the findings that explain it.
//!
//! [`Case::decide`] only compares sets of nodes. The words come later, from [`Case::explain`], with a file for
//! each kind of constraint.

mod claims;
mod conflict;
mod edits;
mod eligibility;
mod growth;
mod labels;
mod neighbours;
mod outcome;
mod phrases;
mod request_fixes;
mod requests;
mod spread;
mod taints;
#[cfg(test)]
mod tests;
mod unmodelled;
mod volumes;
mod waiting;

use jsonptr::PointerBuf;

use crate::api::{Pod, PodSpec};
use crate::autoscaler::Outlook;
use crate::cluster::{Cluster, NodeSet};
use crate::finding::{Finding, Rule, Severity, Verdict};
use crate::scheduler::{Preemption, SchedulingCycle};
use crate::settings::Settings;
use crate::workload::Subject;
use eligibility::Eligibility;

pub use unmodelled::blind_spot;

/// The next pod of a subject, against the cluster as the cycle sees it.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub cycle: &'a SchedulingCycle<'a>,
    pub settings: &'a Settings,
    pub subject: &'a Subject<'a>,
    /// How many equal pods are still to be placed, this one included.
    pub replicas: u32,
    /// The reader may not learn the names of other namespaces' pods.
    pub redact_other_namespaces: bool,
}

pub struct Decision {
    /// `ScalesUp` only if new nodes would take all of [`Case::replicas`].
    pub verdict: Verdict,
    pub feasible: NodeSet,
    /// Set if the verdict is `Preempts`.
    pub preemption: Option<Preemption>,
    /// How many of the replicas new nodes would take.
    pub added: u32,
    /// Why the verdict is `Unknown`, if an autoscaler is not the reason.
    doubt: Option<Finding>,
    /// Set if the pod neither fits nor preempts.
    stuck: Option<(Eligibility, Outlook)>,
}

impl<'a> Case<'a> {
    pub fn decide(&self) -> Decision {
        let feasible = self.cycle.feasible();
        let mut decision =
            Decision { verdict: Verdict::Fits, feasible, preemption: None, added: 0, doubt: None, stuck: None };
        if decision.feasible.is_empty() {
            self.decide_without_room(&mut decision);
        }
        decision.doubt = self.doubt(&decision);
        if decision.doubt.is_some() {
            (decision.verdict, decision.preemption, decision.added) = (Verdict::Unknown, None, 0);
        }
        decision
    }

    /// Whether a present node could run the pod if it were empty and healthy, which rules out `never`.
    pub fn has_home(&self) -> bool {
        !self.eligibility().nodes.is_empty()
    }

    fn decide_without_room(&self, decision: &mut Decision) {
        let eligibility = self.eligibility();
        let has_home = !eligibility.nodes.is_empty();
        decision.preemption = if has_home { self.cycle.preemption() } else { None };
        if decision.preemption.is_some() {
            decision.verdict = Verdict::Preempts;
            return;
        }
        let outlook = self.outlook(&eligibility);
        decision.verdict = match outlook {
            Outlook::Adds { replicas, .. } => {
                decision.added = replicas;
                if replicas >= self.replicas { Verdict::ScalesUp } else { Verdict::Waits }
            }
            Outlook::Later { .. } => Verdict::Waits,
            _ if has_home || self.names_absent_node() => Verdict::Waits,
            Outlook::Unreadable { .. } => Verdict::Unknown,
            Outlook::RuledOut(_) => Verdict::Never,
        };
        decision.stuck = Some((eligibility, outlook));
    }

    /// The findings for a decision that this case made, the most telling first.
    pub fn explain(&self, decision: &Decision) -> Vec<Finding> {
        let mut findings: Vec<Finding> = decision.doubt.iter().cloned().collect();
        let Some((eligibility, outlook)) = &decision.stuck else {
            findings.extend(decision.preemption.as_ref().map(|preemption| self.victims(preemption)));
            findings.extend(self.caveats(&decision.feasible));
            return findings;
        };
        if decision.verdict != Verdict::ScalesUp {
            findings.extend(self.obstacles(eligibility, decision));
        }
        // If only a node that is yet to come suits the pod, what the present ones lack is not why it waits.
        let is_the_cause =
            eligibility.nodes.is_empty() && decision.verdict == Verdict::Waits && !self.names_absent_node();
        let at = if is_the_cause { 0 } else { findings.len() };
        findings.splice(at..at, self.pools(outlook, decision.verdict));
        findings
    }

    fn obstacles(&self, eligibility: &Eligibility, decision: &Decision) -> Vec<Finding> {
        if self.names_absent_node() {
            return vec![self.absent_node()];
        }
        let mut findings = Vec::new();
        if !eligibility.nodes.is_empty() {
            // Whatever else is in the way rests on what podfit cannot see.
            if decision.doubt.is_none() {
                findings = self.waiting(eligibility);
            }
        } else if !eligibility.scope.is_empty() {
            findings = self.conflicts(eligibility);
            if decision.verdict == Verdict::Never {
                findings.iter_mut().for_each(|finding| finding.severity = Severity::Error);
            } else if decision.doubt.is_none() {
                findings.extend(self.faulty_claims());
            }
        } else if decision.doubt.is_none() {
            findings.push(warning(Rule::NodeUnavailable, self.spec_pointer(), "no node is there to run it"));
        }
        findings.extend(findings.first().and_then(|first| self.bypass(first.severity)));
        findings
    }

    fn cluster(&self) -> &'a Cluster {
        self.cycle.cluster()
    }

    /// The pod as the scheduler would see it.
    fn pod(&self) -> &'a Pod {
        &self.cycle.pending_pod().pod
    }

    fn spec(&self) -> &'a PodSpec {
        &self.pod().spec
    }

    /// The pod's spec as its author wrote it, before defaults and admission.
    fn written(&self) -> &'a PodSpec {
        &self.subject.template().spec
    }

    fn spec_pointer(&self) -> PointerBuf {
        self.subject.pod_spec_pointer()
    }

    /// Whether the pod names its node, so that only the kubelet's checks apply.
    fn is_bound(&self) -> bool {
        !self.spec().node_name.is_empty()
    }

    fn names_absent_node(&self) -> bool {
        let node = || self.cluster().node_id(&self.spec().node_name);
        self.is_bound() && !node().is_some_and(|node| self.cycle.nodes().contains(node))
    }
}

/// An obstacle is a warning until the verdict makes it an error.
fn warning(rule: Rule, pointer: PointerBuf, message: impl Into<String>) -> Finding {
    Finding::new(rule, Severity::Warning, pointer, message)
}

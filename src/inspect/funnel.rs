//! How the nodes fall away, constraint by constraint.

use serde::Serialize;

use crate::api::{Pod, PodSpec, resource};
use crate::scheduler::{Constraint, FilterResult, PendingPod, SchedulingCycle};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub constraint: String,
    /// The nodes that pass this constraint and all before it.
    pub left: usize,
    /// The nodes that fail it, whatever else they fail.
    pub ruled_out: usize,
}

/// All nodes, then each constraint that some node fails, in the scheduler's order.
pub fn funnel(cycle: &SchedulingCycle, filter_results: &[FilterResult]) -> Vec<Step> {
    let mut left = cycle.nodes().clone();
    let mut steps = vec![Step { constraint: "all nodes".into(), left: left.len(), ruled_out: 0 }];
    for FilterResult { constraint, passing } in filter_results {
        let ruled_out = cycle.nodes().clone().minus(passing).len();
        if ruled_out > 0 {
            left.intersect(passing);
            steps.push(Step { constraint: name(constraint, cycle.pending_pod()), left: left.len(), ruled_out });
        }
    }
    if cycle.rejection().is_some() && !left.is_empty() {
        steps.push(Step { constraint: "claims".into(), left: 0, ruled_out: cycle.nodes().len() });
    }
    steps
}

/// A constraint in a word or three.
pub fn name(constraint: &Constraint, pending_pod: &PendingPod) -> String {
    let spec = &pending_pod.pod.spec;
    let claim = |&volume: &usize| {
        let claim = pending_pod.pod.claim_names().find(|(index, _)| *index == volume);
        claim.map(|(_, name)| name).unwrap_or_default()
    };
    match constraint {
        Constraint::NodeName => "node name".into(),
        Constraint::Os => "operating system".into(),
        Constraint::Cordon => "cordons".into(),
        Constraint::Taints => "taints".into(),
        Constraint::NodeAffinity if is_daemon(&pending_pod.pod) => "its own node".into(),
        Constraint::NodeAffinity if spec.affinity.node_affinity.required.is_none() => "node selector".into(),
        Constraint::NodeAffinity => "node affinity".into(),
        Constraint::Ports => "host ports".into(),
        Constraint::Resource(name) if name == resource::PODS => "pod count".into(),
        Constraint::Resource(name) => name.to_string(),
        Constraint::Disks => "disks in use".into(),
        Constraint::ClaimInUse(volume) => format!("claim {} in use", claim(volume)),
        Constraint::AttachLimit => "attach limit".into(),
        Constraint::VolumeAffinity(volume) | Constraint::VolumeZone(volume) => format!("place of {}", claim(volume)),
        Constraint::VolumeBinding(volume) => format!("volume for {}", claim(volume)),
        Constraint::VolumeCapacity(volume) => format!("storage for {}", claim(volume)),
        Constraint::SpreadKey(index) => format!("label {}", spread_key(spec, *index)),
        Constraint::Skew(index) => format!("spread by {}", short(spread_key(spec, *index))),
        Constraint::Affinity => "pod affinity".into(),
        Constraint::AntiAffinity(index) => {
            let term = spec.affinity.pod_anti_affinity.required.get(*index);
            format!("anti-affinity by {}", short(term.map_or("", |term| &term.topology_key)))
        }
        Constraint::Repelled => "other pods' anti-affinity".into(),
        Constraint::Nominated => "nominated pods".into(),
        Constraint::Closed => "serverless nodes".into(),
    }
}

/// Whether a DaemonSet has made the pod for one node.
pub fn is_daemon(pod: &Pod) -> bool {
    let mut terms = pod.spec.affinity.node_affinity.required.iter().flat_map(|required| &required.terms);
    pod.metadata.controller().is_some_and(|owner| owner.is_daemon_set())
        && terms.any(|term| !term.match_fields.is_empty())
}

pub fn spread_key(spec: &PodSpec, index: usize) -> &str {
    spec.topology_spread_constraints.get(index).map_or("", |spread| &spread.topology_key)
}

/// `zone` for `topology.kubernetes.io/zone`.
fn short(key: &str) -> &str {
    key.rsplit_once('/').map_or(key, |(_, name)| name)
}

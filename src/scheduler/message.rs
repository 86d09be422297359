//! What kube-scheduler 1.34 would say of a pod.

use std::collections::BTreeMap;

use super::{Constraint, Fault, FilterResult, Rejection, SchedulingCycle};
use crate::api::resource;
use crate::cluster::NodeSet;

impl SchedulingCycle<'_> {
    /// The scheduler's message up to the part on preemption. `None` if a node is feasible or the scheduler is bypassed.
    pub fn message(&self) -> Option<String> {
        let total = self.nodes().len();
        if self.pending_pod().is_pinned() {
            return None;
        } else if total == 0 {
            return Some("no nodes available to schedule pods".to_owned());
        }
        let body = match self.rejection() {
            Some(rejection) => self.rejection_text(rejection),
            None if !self.feasible().is_empty() => return None,
            None => {
                let counted = self.reasons().into_iter().map(|(reason, nodes)| format!("{} {reason}", nodes.len()));
                let mut counted: Vec<String> = counted.collect();
                counted.sort_unstable();
                counted.join(", ")
            }
        };
        Some(format!("0/{total} nodes are available: {body}."))
    }

    /// Each reason with the nodes that give it. A node gives only those of the first plugin that it fails.
    pub fn reasons(&self) -> Vec<(String, NodeSet)> {
        let mut left = self.nodes().clone();
        if let Some(rejection) = self.rejection() {
            return vec![(self.rejection_text(rejection), left)];
        }
        let mut reasons = BTreeMap::<String, NodeSet>::new();
        let mut record = |reason: &dyn Fn() -> String, failed: NodeSet, left: &mut NodeSet| {
            if !failed.is_empty() {
                left.subtract(&failed);
                reasons.entry(reason()).or_default().unite(&failed);
            }
        };
        if let Some(named) = self.narrowed() {
            record(&|| "node(s) didn't satisfy plugin(s) [NodeAffinity]".into(), left.clone().minus(&named), &mut left);
        }
        for plugin in
            self.filter_results_beside_nominees().chunk_by(|a, b| share_a_plugin(&a.constraint, &b.constraint))
        {
            let entered = left.clone();
            for lane in plugin.chunk_by(|a, b| !are_both_reported(&a.constraint, &b.constraint)) {
                let mut undecided = entered.clone();
                for FilterResult { constraint, passing } in lane {
                    record(&|| reason(constraint), undecided.clone().minus(passing), &mut left);
                    undecided.intersect(passing);
                }
            }
        }
        reasons.into_iter().collect()
    }

    fn rejection_text(&self, rejection: &Rejection) -> String {
        let Rejection::Volume { claim, fault, .. } = rejection else { return "pod affinity terms conflict".to_owned() };
        let metadata = &self.pending_pod().pod.metadata;
        let (namespace, pod) = (&metadata.namespace, &metadata.name);
        match fault {
            Fault::Missing => format!("persistentvolumeclaim \"{claim}\" not found"),
            Fault::Lost(volume) => {
                format!("persistentvolumeclaim \"{claim}\" bound to non-existent persistentvolume \"{volume}\"")
            }
            Fault::Deleting => format!("persistentvolumeclaim \"{claim}\" is being deleted"),
            Fault::NotOwned => {
                format!("PVC {namespace}/{claim} was not created for pod {namespace}/{pod} (pod is not owner)")
            }
            Fault::Unbound => "pod has unbound immediate PersistentVolumeClaims".to_owned(),
            Fault::MissingVolume(volume) => format!("persistentvolume \"{volume}\" not found"),
        }
    }
}

/// Only the two plugins that can give a node several reasons need to be told apart.
fn share_a_plugin(a: &Constraint, b: &Constraint) -> bool {
    use Constraint::{Resource, VolumeAffinity, VolumeBinding, VolumeCapacity};
    let binds = |it: &Constraint| matches!(it, VolumeAffinity(_) | VolumeBinding(_) | VolumeCapacity(_));
    matches!((a, b), (Resource(_), Resource(_))) || (binds(a) && binds(b))
}

/// For neighbours within a plugin: whether a node that fails the first is still tested against the second.
fn are_both_reported(a: &Constraint, b: &Constraint) -> bool {
    matches!(a, Constraint::Resource(_) | Constraint::VolumeAffinity(_)) && a != b
}

fn reason(constraint: &Constraint) -> String {
    let text = match constraint {
        Constraint::Resource(name) if name == resource::PODS => "Too many pods",
        Constraint::Resource(name) => return format!("Insufficient {name}"),
        Constraint::NodeName => "node(s) didn't match the requested node name",
        Constraint::Os => "node(s) didn't match the pod's operating system",
        Constraint::Cordon => "node(s) were unschedulable",
        Constraint::Taints => "node(s) had untolerated taint(s)",
        Constraint::NodeAffinity => "node(s) didn't match Pod's node affinity/selector",
        Constraint::Ports => "node(s) didn't have free ports for the requested pod ports",
        Constraint::Disks => "node(s) had no available disk",
        Constraint::ClaimInUse(_) => {
            "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
        }
        Constraint::AttachLimit => "node(s) exceed max volume count",
        Constraint::VolumeAffinity(_) => "node(s) didn't match PersistentVolume's node affinity",
        Constraint::VolumeBinding(_) => "node(s) didn't find available persistent volumes to bind",
        Constraint::VolumeCapacity(_) => "node(s) did not have enough free storage",
        Constraint::VolumeZone(_) => "node(s) had no available volume zone",
        Constraint::SpreadKey(_) => "node(s) didn't match pod topology spread constraints (missing required label)",
        Constraint::Skew(_) => "node(s) didn't match pod topology spread constraints",
        Constraint::Affinity => "node(s) didn't match pod affinity rules",
        Constraint::AntiAffinity(_) => "node(s) didn't match pod anti-affinity rules",
        Constraint::Repelled => "node(s) didn't satisfy existing pods anti-affinity rules",
        Constraint::Nominated => "node(s) were held for a nominated pod",
        Constraint::Closed => "node(s) take no further pod",
    };
    text.to_owned()
}

//! Finds the running pods that no node would take again, with one probe for all pods that the filters see alike.

use std::sync::Arc;

use foldhash::HashMap;

use super::Scope;
use super::existing_pods::{incoming, probe, replacement};
use crate::api::{Str, Taint};
use crate::autoscaler::{is_default_scheduler, is_temporary};
use crate::cluster::{Cluster, PodId, Pull, Resident, Shape, Stance};
use crate::scheduler::Overlay;
use crate::settings::Settings;

/// All that the filters can tell of a pod. Its labels count only through the terms that match them.
#[derive(PartialEq, Eq, Hash)]
struct Likeness<'a> {
    shape: *const Shape,
    namespace: &'a str,
    claims: &'a [Str],
    barred_by: Vec<*const Stance>,
    matches_own_terms: Vec<bool>,
}

impl<'a> Likeness<'a> {
    fn of(cluster: &'a Cluster, pod: &'a Resident) -> Self {
        let (spec, namespace, labels) = (&pod.shape.spec, pod.namespace(), pod.labels());
        let barring = cluster.stances_toward(namespace, labels).filter(|(stance, _)| stance.pull == Pull::Bars);
        let affinities = spec
            .affinity
            .pod_affinity
            .required
            .iter()
            .map(|term| cluster.term_matches(term, namespace, namespace, labels));
        let spreads =
            spec.hard_spreads().map(|(_, spread)| spread.label_selector.as_ref().is_some_and(|it| it.matches(labels)));
        Self {
            shape: Arc::as_ptr(&pod.shape),
            namespace,
            claims: &pod.claims,
            barred_by: barring.map(|(stance, _)| std::ptr::from_ref(stance)).collect(),
            matches_own_terms: affinities.chain(spreads).collect(),
        }
    }
}

/// Whether a restart or a drain would send the pod, or one in its place, to the scheduler.
pub fn is_movable(pod: &Resident) -> bool {
    !pod.terminating && !pod.mirror && !is_daemon(pod)
}

fn is_daemon(pod: &Resident) -> bool {
    pod.owner.as_ref().is_some_and(|owner| owner.is_daemon_set())
}

/// The DaemonSet pods that would not be made again, each with the lasting taint that has since come to its node.
pub fn shunned<'c>(cluster: &'c Cluster, settings: &Settings) -> Vec<(PodId, &'c Taint)> {
    let mut shunned = Vec::new();
    for (taint, nodes) in cluster.taints_where(|taint| taint.repels(&[]) && !is_temporary(taint, cluster, settings)) {
        let is_shunned = |&id: &PodId| {
            let pod = cluster.pod(id);
            is_daemon(pod) && !pod.terminating && taint.repels(&pod.shape.spec.tolerations)
        };
        shunned.extend(nodes.iter().flat_map(|node| cluster.pods_on(node)).filter(is_shunned).map(|id| (id, taint)));
    }
    shunned.sort_by_key(|&(id, _)| (&cluster.pod(id).name, id));
    shunned.dedup_by_key(|(id, _)| *id);
    shunned
}

/// The pods that have no feasible node once they are gone from their own, and the ownerless ones that podfit
/// cannot judge, which a policy may deny.
pub fn suspects(cluster: &Cluster, settings: &Settings, scope: Scope) -> Vec<PodId> {
    let mut groups = HashMap::<Likeness, Vec<PodId>>::default();
    for (id, pod) in cluster.pods().filter(|(_, pod)| is_movable(pod) && scope.has(pod.namespace())) {
        groups.entry(Likeness::of(cluster, pod)).or_default().push(id);
    }
    let mut suspects = Vec::new();
    for (likeness, mut pods) in groups {
        let mut pod = replacement(cluster, pods[0]);
        pod.spec.node_name = Str::default();
        if !is_default_scheduler(&pod.spec.scheduler_name, settings) || !pod.spec.resource_claims.is_empty() {
            suspects.extend(pods.into_iter().filter(|&id| cluster.pod(id).owner.is_none()));
            continue;
        }
        let mut probe = probe(cluster, Overlay::default(), incoming(cluster, pod));
        // Only affinity and spread can get worse when a pod leaves.
        if likeness.matches_own_terms.is_empty() && !probe.feasible().is_empty() {
            continue;
        }
        pods.retain(|&id| {
            probe.evict(id);
            let node = cluster.pod(id).node;
            let has_place = cluster.present().contains(node) && probe.fits_on(node) || !probe.feasible().is_empty();
            probe.restore(id);
            !has_place
        });
        suspects.append(&mut pods);
    }
    suspects
}

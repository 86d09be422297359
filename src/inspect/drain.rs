//! Takes nodes out of a cluster as an operator does: cordon them, delete their pods, and then delete them.

use std::cmp::Reverse;

use super::Scope;
use super::chooser::Chooser;
use super::existing_pods::{cycle, pending_pod, replacement};
use super::unreschedulable::is_movable;
use crate::api::{Effect, Key, Kind, Object, Pod, Str, Taint};
use crate::cluster::{Change, Cluster, NodeSet, PodId};
use crate::scheduler::Overlay;
use crate::text::words::{agree, count};

#[derive(Default)]
pub struct Drain {
    nodes: usize,
    evicted: usize,
    ownerless: usize,
    preempted: usize,
    chooser: Chooser,
    /// The pods that no remaining node takes.
    pub(super) unplaced: Vec<Pod>,
    /// The pods that find a place only once the nodes are deleted.
    pub(super) delayed: Vec<Pod>,
}

impl Drain {
    /// Leaves `cluster` without the nodes, and with the pods that could move in their new places.
    pub fn run(cluster: &mut Cluster, nodes: &NodeSet) -> Self {
        let bound_pods: Vec<PodId> = nodes.iter().flat_map(|node| cluster.pods_on(node)).collect();
        let movable = bound_pods.iter().filter(|&&id| is_movable(cluster.pod(id)));
        let queue: Vec<Pod> = movable.map(|&id| replacement(cluster, id)).collect();
        let ownerless = queue.iter().filter(|pod| pod.metadata.controller().is_none()).count();
        let mut drain = Self { nodes: nodes.len(), evicted: queue.len(), ownerless, ..Self::default() };
        let mut keys = Vec::new();
        for id in nodes.iter() {
            let mut node = cluster.node(id).clone();
            node.spec.unschedulable = true;
            node.spec.taints.push(Taint::new(Taint::UNSCHEDULABLE, "", Effect::NoSchedule));
            let node = Object::Node(Box::new(node));
            keys.push(node.key());
            cluster.apply(Change::Put(node));
        }
        bound_pods.into_iter().for_each(|id| evict(cluster, id));

        let waiting = drain.settle(cluster, nodes, queue);
        keys.into_iter().for_each(|key| cluster.apply(Change::Delete(key)));
        let (waiting, mut unplaced): (Vec<_>, Vec<_>) = waiting.into_iter().partition(depends_on_others);
        unplaced.append(&mut drain.settle(cluster, &NodeSet::default(), waiting.clone()));
        drain.unplaced = unplaced;
        let has_place = |pod: &Pod| cluster.pod_id(&pod.metadata.namespace, &pod.metadata.name).is_some();
        drain.delayed = waiting.into_iter().filter(has_place).collect();
        drain
    }

    /// The whole drain in a line, whichever namespaces the report covers.
    pub fn summary(&self, scope: Scope) -> String {
        let mut text = format!("without {}, {} must move", count(self.nodes, "node"), count(self.evicted, "pod"));
        if self.preempted > 0 {
            text += &format!(" and {} more {} preempted", self.preempted, agree(self.preempted, "is", "are"));
        }
        text += &match self.unplaced.len() {
            0 => "; the other nodes have room for all".to_owned(),
            n => format!("; {n} {} no place on the other nodes", agree(n, "finds", "find")),
        };
        let unlisted = self.unplaced.iter().filter(|pod| !scope.has(&pod.metadata.namespace)).count();
        if unlisted > 0 {
            text += &format!(" ({unlisted} outside this namespace)");
        }
        if let n @ 1.. = self.ownerless {
            text += &format!("; {n} {} no controller, and must be created again by hand", agree(n, "has", "have"));
        }
        text
    }

    /// Places pods, the highest priority first, until no more can be placed. Returns the rest.
    fn settle(&mut self, cluster: &mut Cluster, closed: &NodeSet, mut queue: Vec<Pod>) -> Vec<Pod> {
        loop {
            queue.sort_by_cached_key(turn);
            let (mut left, mut has_moved, preempted) = (Vec::new(), false, self.preempted);
            for alike in queue.chunk_by(is_alike) {
                let (places, victims) = places(cluster, &mut self.chooser, closed, alike);
                self.preempted += victims.len();
                for victim in victims {
                    left.extend(is_movable(cluster.pod(victim)).then(|| replacement(cluster, victim)));
                    evict(cluster, victim);
                }
                left.extend_from_slice(&alike[places.len()..]);
                for (pod, node) in alike.iter().zip(places) {
                    let mut pod = Box::new(pod.clone());
                    pod.spec.node_name = node.into();
                    cluster.apply(Change::Put(Object::Pod(pod)));
                    has_moved = true;
                }
            }
            // A pod that was passed over may have been waiting for one that came after it.
            if !has_moved || self.preempted == preempted && !left.iter().any(depends_on_others) {
                return left;
            }
            queue = left;
        }
    }
}

fn turn(pod: &Pod) -> (Reverse<Option<i32>>, Str, Str) {
    (Reverse(pod.spec.priority), pod.metadata.namespace.clone(), pod.metadata.name.clone())
}

/// Whether the pod can gain a place when another pod arrives, or when an empty node goes.
fn depends_on_others(pod: &Pod) -> bool {
    pod.spec.hard_spreads().next().is_some() || !pod.spec.affinity.pod_affinity.required.is_empty()
}

pub fn is_alike(one: &Pod, other: &Pod) -> bool {
    let (ours, theirs) = (&one.metadata, &other.metadata);
    (&ours.namespace, &ours.labels, &one.spec) == (&theirs.namespace, &theirs.labels, &other.spec)
}

/// The node for each of the first pods, and the pods that they preempt.
fn places(cluster: &Cluster, chooser: &mut Chooser, closed: &NodeSet, alike: &[Pod]) -> (Vec<String>, Vec<PodId>) {
    // A pod that tolerates the cordon would come back, only to be lost with the node.
    let mut overlay = Overlay::default();
    overlay.close(closed);
    let mut cycle = cycle(cluster, overlay, pending_pod(cluster, alike[0].clone()));
    let (mut places, mut victims) = (Vec::new(), Vec::new());
    while places.len() < alike.len() {
        let free = chooser.choose(&mut cycle).map(|node| (node, Vec::new()));
        let Some((node, evicted)) = free.or_else(|| cycle.preemption().map(|it| (it.node, it.victims))) else { break };
        evicted.iter().for_each(|&victim| cycle.evict(victim));
        victims.extend(evicted);
        cycle.place(node);
        places.push(cluster.node_name(node).to_owned());
    }
    (places, victims)
}

fn evict(cluster: &mut Cluster, id: PodId) {
    let pod = cluster.pod(id);
    cluster.apply(Change::Delete(Key { kind: Kind::Pod, namespace: pod.namespace().clone(), name: pod.name.clone() }));
}

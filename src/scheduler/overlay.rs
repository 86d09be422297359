//! Changes that are supposed, and not made: the index itself is only read.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Incoming;
use super::volumes::{Binding, Handle};
use crate::api::{Labels, PodSpec, Str, Usage};
use crate::cluster::{Cluster, NodeId, NodeSet, PodId};

#[derive(Clone, Debug, Default)]
pub struct Overlay {
    pub(super) evicted: BTreeSet<PodId>,
    pub(super) arrivals: Vec<Arrival>,
    pub(super) closed: NodeSet,
}

/// A pod that has been placed.
#[derive(Clone, Debug)]
pub(super) struct Arrival {
    pub pod: Arc<Incoming>,
    pub node: NodeId,
    pub bindings: Vec<Binding>,
    pub handles: Vec<Handle>,
}

impl Overlay {
    pub fn evict(&mut self, pod: PodId) {
        self.evicted.insert(pod);
    }

    pub fn is_evicted(&self, pod: PodId) -> bool {
        self.evicted.contains(&pod)
    }

    pub fn evicted(&self) -> impl Iterator<Item = PodId> {
        self.evicted.iter().copied()
    }

    /// The pods that have been placed, in order.
    pub fn placed(&self) -> impl Iterator<Item = (&Arc<Incoming>, NodeId)> {
        self.arrivals.iter().map(|arrival| (&arrival.pod, arrival.node))
    }

    /// The PersistentVolumes that placed pods have taken: the pod, its claim's name, and the volume's name.
    pub fn bindings(&self) -> impl Iterator<Item = (&Incoming, &Str, &Str)> {
        self.arrivals
            .iter()
            .flat_map(|it| it.bindings.iter().map(|binding| (&*it.pod, &binding.claim, &binding.volume)))
    }

    /// Lets no new pod onto these nodes. They still form domains, and their pods still count.
    pub fn close(&mut self, nodes: &NodeSet) {
        self.closed.unite(nodes);
    }

    /// Every pod that the overlay takes away (-1) or adds (1).
    pub(super) fn moves<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = (Tenant<'a>, i32)> {
        let gone = self.evicted.iter().map(|&id| (Tenant::resident(cluster, id), -1));
        gone.chain(self.arrivals.iter().map(|arrival| (arrival.tenant(), 1)))
    }
}

impl Arrival {
    pub fn tenant(&self) -> Tenant<'_> {
        Tenant { handles: Some(&self.handles), ..Tenant::incoming(&self.pod, self.node) }
    }
}

/// A pod on a node, whether it runs there or is only supposed to.
#[derive(Clone, Copy, Debug)]
pub struct Tenant<'a> {
    pub namespace: &'a Str,
    pub name: &'a Str,
    pub labels: &'a Labels,
    pub spec: &'a PodSpec,
    pub usage: &'a Usage,
    pub node: NodeId,
    pub(super) claims: &'a [Str],
    pub(super) terminating: bool,
    /// What it attaches, where the cluster does not hold its claims.
    pub(super) handles: Option<&'a [Handle]>,
}

impl<'a> Tenant<'a> {
    pub(super) fn resident(cluster: &'a Cluster, id: PodId) -> Self {
        let pod = cluster.pod(id);
        Self {
            namespace: pod.namespace(),
            name: &pod.name,
            labels: pod.labels(),
            spec: &pod.shape.spec,
            usage: &pod.shape.usage,
            node: pod.node,
            claims: &pod.claims,
            terminating: pod.terminating,
            handles: None,
        }
    }

    pub(super) fn incoming(incoming: &'a Incoming, node: NodeId) -> Self {
        let metadata = &incoming.pod.metadata;
        Self {
            namespace: &metadata.namespace,
            name: &metadata.name,
            labels: &metadata.labels,
            spec: &incoming.pod.spec,
            usage: &incoming.usage,
            node,
            claims: &incoming.claim_names,
            terminating: false,
            handles: None,
        }
    }
}

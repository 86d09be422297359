//! One pod against the cluster, as an overlay has changed it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::overlay::Arrival;
use super::plugins::{self, Check, Motive};
use super::pod_context::Scene;
use super::scores::Scorer;
use super::volumes::Storage;
use super::{Constraint, Incoming, Mount, Overlay, Rejection, Score, Sieve, Skew, Tenant};
use crate::api::{Str, Taint};
use crate::cluster::{Cluster, NodeId, NodeSet, PodId};

pub struct Probe<'c> {
    cluster: &'c Cluster,
    incoming: Arc<Incoming>,
    overlay: Overlay,
    storage: Storage<'c>,
    rejection: Option<Rejection>,
    pub(super) checks: Vec<Check<'c>>,
    /// The pods of equal or higher priority for which room is being made on each node.
    nominees: BTreeMap<NodeId, Vec<Incoming>>,
    /// Made when a node is first chosen, and kept in step from then on.
    scorer: Option<Scorer<'c>>,
}

impl<'c> Probe<'c> {
    pub fn new(cluster: &'c Cluster, overlay: Overlay, incoming: Arc<Incoming>) -> Self {
        let scene = Scene { cluster, incoming: &incoming };
        let is_scheduled = !incoming.is_pinned();
        let storage = if is_scheduled { Storage::new(scene, &overlay) } else { Storage::default() };
        let mut checks = plugins::checks(scene, &storage);
        if is_scheduled && !overlay.closed.is_empty() {
            checks.push(Check::fixed(Constraint::Closed, cluster.present().clone().minus(&overlay.closed)));
        }
        for (tenant, sign) in overlay.moves(cluster) {
            checks.iter_mut().for_each(|check| check.shift(scene, &tenant, sign, Motive::Settled));
        }
        let names_conflict = is_scheduled && plugins::named_nodes(scene).is_some_and(|names| names.is_empty());
        let rejection = names_conflict.then_some(Rejection::NamesConflict).or_else(|| storage.rejection());
        let nominees = if is_scheduled { nominees(scene) } else { BTreeMap::new() };
        Self { cluster, incoming, overlay, storage, rejection, checks, nominees, scorer: None }
    }

    pub fn cluster(&self) -> &'c Cluster {
        self.cluster
    }

    pub fn incoming(&self) -> &Arc<Incoming> {
        &self.incoming
    }

    pub fn overlay(&self) -> &Overlay {
        &self.overlay
    }

    /// For a probe of a pod with other labels or claims.
    pub fn into_overlay(self) -> Overlay {
        self.overlay
    }

    pub fn nodes(&self) -> &'c NodeSet {
        self.cluster.present()
    }

    pub(super) fn scene(&self) -> Scene<'c, '_> {
        Scene { cluster: self.cluster, incoming: &self.incoming }
    }

    pub fn rejection(&self) -> Option<&Rejection> {
        self.rejection.as_ref()
    }

    /// Each volume that has a claim. Empty for a pod that names its node.
    pub fn volumes(&self) -> &[Mount<'c>] {
        &self.storage.mounts
    }

    pub fn feasible(&self) -> NodeSet {
        if self.rejection.is_some() {
            return NodeSet::default();
        }
        let mut nodes = self.nodes().clone();
        self.checks.iter().for_each(|check| check.narrow(self.scene(), &mut nodes));
        let promised = self.promised(&nodes);
        nodes.minus(&promised)
    }

    pub fn fits_on(&self, node: NodeId) -> bool {
        self.rejection.is_none()
            && self.nodes().contains(node)
            && self.checks.iter().all(|check| check.admits(self.scene(), node))
            && (!self.nominees.contains_key(&node) || self.trial().admits(node))
    }

    /// Those of `nodes` that the pod does not fit beside their nominated pods.
    fn promised(&self, nodes: &NodeSet) -> NodeSet {
        let mut trial = None;
        let nominated = self.nominees.keys().copied().filter(|&node| nodes.contains(node));
        nominated.filter(|&node| !trial.get_or_insert_with(|| self.trial()).admits(node)).collect()
    }

    /// The feasible nodes that tie for the top score.
    pub fn best(&self) -> NodeSet {
        let feasible = self.feasible();
        match &self.scorer {
            _ if feasible.len() <= 1 => feasible,
            Some(scorer) => scorer.best(&feasible),
            None => self.new_scorer().best(&feasible),
        }
    }

    /// The best node. The scheduler breaks a tie at random; this takes the first by name.
    pub fn choose(&mut self) -> Option<NodeId> {
        let mut nodes = self.feasible();
        if nodes.len() > 1 {
            let scorer = self.scorer.take().unwrap_or_else(|| self.new_scorer());
            nodes = self.scorer.insert(scorer).best(&nodes);
        }
        self.cluster.first_by_name(&nodes)
    }

    pub fn scores(&self) -> Vec<(NodeId, Score)> {
        self.new_scorer().scores(&self.feasible())
    }

    fn new_scorer(&self) -> Scorer<'c> {
        let mut scorer = Scorer::new(self.scene());
        self.overlay.moves(self.cluster).for_each(|(tenant, sign)| scorer.shift(self.scene(), &tenant, sign));
        scorer
    }

    /// Puts a copy of the pod on a node.
    pub fn place(&mut self, node: NodeId) {
        let handles = self.storage.handles(self.scene(), self.overlay.arrivals.len() + 1);
        let arrival = Arrival { pod: self.incoming.clone(), node, bindings: self.storage.bindings(node), handles };
        self.shift(&arrival.tenant(), 1);
        let takes_volumes = !arrival.bindings.is_empty();
        self.overlay.arrivals.push(arrival);
        if takes_volumes {
            self.rebuild();
        }
    }

    /// Takes away the pod that was last placed on a node.
    pub fn unplace(&mut self, node: NodeId) {
        let Some(position) = self.overlay.arrivals.iter().rposition(|arrival| arrival.node == node) else { return };
        let arrival = self.overlay.arrivals.remove(position);
        self.shift(&arrival.tenant(), -1);
        if !arrival.bindings.is_empty() {
            self.rebuild();
        }
    }

    pub fn evict(&mut self, pod: PodId) {
        if self.overlay.evicted.insert(pod) {
            self.shift(&Tenant::resident(self.cluster, pod), -1);
        }
    }

    pub fn restore(&mut self, pod: PodId) {
        if self.overlay.evicted.remove(&pod) {
            self.shift(&Tenant::resident(self.cluster, pod), 1);
        }
    }

    fn shift(&mut self, tenant: &Tenant, sign: i32) {
        let scene = Scene { cluster: self.cluster, incoming: &self.incoming };
        self.checks.iter_mut().for_each(|check| check.shift(scene, tenant, sign, Motive::Settled));
        self.scorer.iter_mut().for_each(|scorer| scorer.shift(scene, tenant, sign));
    }

    /// Which volumes are left to bind is worked out once, so it has to be worked out again when one is taken.
    fn rebuild(&mut self) {
        *self = Self::new(self.cluster, std::mem::take(&mut self.overlay), self.incoming.clone());
    }

    /// What the node has free once the overlay is applied.
    pub fn free(&self, resource: &str, node: NodeId) -> i64 {
        let moves = self.overlay.moves(self.cluster).filter(|(tenant, _)| tenant.node == node);
        let taken = moves.map(|(tenant, sign)| tenant.usage.of(resource) * i64::from(sign));
        taken.fold(self.cluster.free(resource, node), i64::saturating_sub)
    }

    /// As [`Self::free`], for all nodes at once. A node past the end has none.
    pub fn free_column(&self, resource: &str) -> Vec<i64> {
        let mut column = self.cluster.free_column(resource).to_vec();
        for (tenant, sign) in self.overlay.moves(self.cluster) {
            if let Some(free) = column.get_mut(tenant.node.index()) {
                *free = free.saturating_sub(tenant.usage.of(resource) * i64::from(sign));
            }
        }
        column
    }

    /// Whether this taint keeps the pod off a node. For a pod that names its node, the kubelet's rule applies.
    pub fn repelled_by(&self, taint: &Taint) -> bool {
        plugins::is_repelled(self.scene(), taint)
    }

    /// Each constraint on its own, in the scheduler's order. A [`Self::rejection`] is not among them.
    pub fn sieves(&self) -> Vec<Sieve> {
        let mut sieves = self.plain_sieves();
        if !self.nominees.is_empty() {
            let others = sieves.iter().fold(self.nodes().clone(), |nodes, sieve| nodes.and(&sieve.passing));
            let passing = self.nodes().clone().minus(&self.promised(&others));
            sieves.push(Sieve { constraint: Constraint::Nominated, passing });
        }
        sieves
    }

    fn plain_sieves(&self) -> Vec<Sieve> {
        let sieve = |check: &Check<'c>| {
            let mut passing = self.nodes().clone();
            check.narrow(self.scene(), &mut passing);
            Sieve { constraint: check.constraint.clone(), passing }
        };
        self.checks.iter().map(sieve).collect()
    }

    /// As the scheduler reports them: a node that fails with its nominated pods is not tried without them.
    pub(super) fn sieves_beside_nominees(&self) -> Vec<Sieve> {
        let (mut sieves, mut trial) = (self.plain_sieves(), None);
        for &node in self.nominees.keys() {
            let passed = trial.get_or_insert_with(|| self.trial()).beside_nominees(node, |trial| trial.results(node));
            if passed.contains(&false) {
                for (Sieve { passing, .. }, passed) in sieves.iter_mut().zip(passed) {
                    if passed { passing.insert(node) } else { passing.remove(node) }
                }
            }
        }
        sieves
    }

    /// The only nodes that the scheduler looks at, if the pod's node affinity names them.
    pub(super) fn narrowed(&self) -> Option<NodeSet> {
        let names = plugins::named_nodes(self.scene()).filter(|_| !self.incoming.is_pinned())?;
        Some(names.into_iter().filter_map(|name| self.cluster.node_id(name)).collect())
    }

    /// How the hard spread constraint at `index` stands.
    pub fn skew(&self, index: usize) -> Option<Skew> {
        self.checks.iter().find(|check| check.constraint == Constraint::Skew(index))?.skew()
    }

    /// A CSI driver that cannot attach the pod's volumes to the node, and its limit there.
    pub fn exhausted_driver(&self, node: NodeId) -> Option<&'c (Str, i32)> {
        self.checks.iter().find_map(|check| check.exhausted_driver(self.scene(), node))
    }

    pub(super) fn nominees_on(&self, node: NodeId) -> impl Iterator<Item = Tenant<'_>> {
        self.nominees.get(&node).into_iter().flatten().map(move |nominee| Tenant::incoming(nominee, node))
    }
}

fn nominees(Scene { cluster, incoming }: Scene) -> BTreeMap<NodeId, Vec<Incoming>> {
    let (own, mut nominees) = (&incoming.pod.metadata, BTreeMap::<_, Vec<_>>::new());
    for pod in cluster.nominated() {
        let is_itself = (&pod.metadata.namespace, &pod.metadata.name) == (&own.namespace, &own.name);
        if let Some(node) = cluster.node_id(&pod.status.nominated_node_name)
            && !is_itself
            && cluster.priority_of(pod) >= cluster.priority_of(&incoming.pod)
        {
            nominees.entry(node).or_default().push(Incoming::new(pod.clone(), cluster.version()));
        }
    }
    nominees
}

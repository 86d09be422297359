//! The nodes that could run the pod if they were empty and healthy. Nothing else may lead to `never`.

use super::Case;
use super::claims::Pin;
use crate::api::{Requirement, Str, Taint, label, resource};
use crate::autoscaler::is_temporary;
use crate::cluster::NodeSet;
use crate::workload::Controller;

pub(super) struct Eligibility {
    /// Every node, or the one that the pod is meant for.
    pub scope: NodeSet,
    /// Each fact with the nodes that meet it. Of two that conflict, the later one gets the blame.
    pub facts: Vec<(PermanentConstraint, NodeSet)>,
    /// The nodes in scope that meet every fact.
    pub nodes: NodeSet,
}

/// Something that the pod asks of a node, and that no other pod and no passing state can change.
pub(super) enum PermanentConstraint {
    /// The operating system that the kubelet holds a bound pod to.
    Os(Str),
    Volume(Pin),
    /// One entry of `nodeSelector`.
    Label(Requirement),
    Affinity,
    Key(Str, Topology),
    /// A request, against the node's whole allocatable.
    Size(Str),
    Taints,
}

/// The constraint that needs a topology key, by its index.
#[derive(Clone, Copy)]
pub(super) enum Topology {
    Spread(usize),
    Affinity(usize),
}

impl Eligibility {
    /// The nodes in scope that meet the chosen facts.
    pub fn meeting(&self, chosen: impl Fn(usize, &PermanentConstraint) -> bool) -> NodeSet {
        let facts = self.facts.iter().enumerate().filter(|(index, (fact, _))| chosen(*index, fact));
        facts.fold(self.scope.clone(), |nodes, (_, (_, passing))| nodes.and(passing))
    }
}

impl Case<'_> {
    pub(super) fn eligibility(&self) -> Eligibility {
        let (cluster, spec) = (self.cluster(), self.spec());
        let mut scope = self.cycle.nodes().clone();
        let mut facts = Vec::new();
        if self.is_bound() {
            scope.intersect(&cluster.node_id(&spec.node_name).into_iter().collect());
            let named = self.pod().metadata.labels.get(label::OS).into_iter().chain([spec.os.name.as_str()]);
            for os in named.filter(|os| !os.is_empty()) {
                let other =
                    cluster.nodes_with(label::OS).minus(&cluster.nodes_meeting(&Requirement::equals(label::OS, os)));
                facts.push((PermanentConstraint::Os(os.into()), scope.clone().minus(&other)));
            }
        } else {
            facts.extend(self.pins().into_iter().map(|(pin, reaching)| (PermanentConstraint::Volume(pin), reaching)));
        }
        for requirement in spec.node_selector.requirements() {
            let passing = cluster.nodes_meeting(&requirement);
            facts.push((PermanentConstraint::Label(requirement), passing));
        }
        match &spec.affinity.node_affinity.required {
            Some(required) if self.is_pinned_daemon() => scope.intersect(&cluster.nodes_matching(required)),
            Some(required) => facts.push((PermanentConstraint::Affinity, cluster.nodes_matching(required))),
            None => {}
        }
        facts.extend(
            self.topology_keys()
                .map(|(key, user)| (PermanentConstraint::Key(key.clone(), user), cluster.nodes_with(key))),
        );

        // A pod that asks for a device is meant for the nodes that have it, so their taints are its fault.
        // One that asks for much cpu is not meant for whichever tainted node happens to be large.
        let (devices, others): (Vec<_>, Vec<_>) = self.requested().partition(|(name, _)| resource::is_extended(name));
        let size = |(name, amount): (&str, i64)| {
            (PermanentConstraint::Size(name.into()), self.large_enough(name, amount, &scope))
        };
        facts.extend(devices.into_iter().map(size));
        facts.push((
            PermanentConstraint::Taints,
            scope.clone().minus(&cluster.nodes_repelling(|taint| self.bars_for_good(taint))),
        ));
        facts.extend(others.into_iter().chain([(resource::PODS, 1)]).map(size));

        let nodes = facts.iter().fold(scope.clone(), |nodes, (_, passing)| nodes.and(passing));
        Eligibility { scope, facts, nodes }
    }

    /// Whether the DaemonSet controller has put one node's name in place of the written affinity.
    pub(super) fn is_pinned_daemon(&self) -> bool {
        self.subject.controller == Controller::DaemonSet
            && self.spec().affinity.node_affinity.required != self.written().affinity.node_affinity.required
    }

    pub(super) fn topology_keys(&self) -> impl Iterator<Item = (&Str, Topology)> {
        let spreads = self.spec().hard_spreads().map(|(index, it)| (&it.topology_key, Topology::Spread(index)));
        let terms = self.spec().affinity.pod_affinity.required.iter().enumerate();
        spreads
            .chain(terms.map(|(index, it)| (&it.topology_key, Topology::Affinity(index))))
            .filter(|_| !self.is_bound())
    }

    /// What the scheduler compares with a node's room, in its units.
    pub(super) fn requested(&self) -> impl Iterator<Item = (&str, i64)> {
        let requests = self.cycle.pending_pod().requests.iter().map(|(name, it)| (name.as_str(), it.amount(name)));
        requests.filter(|&(name, amount)| amount > 0 && resource::is_scheduled(name))
    }

    pub(super) fn bars_for_good(&self, taint: &Taint) -> bool {
        self.cycle.repelled_by(taint) && !is_temporary(taint, self.cluster(), self.settings)
    }

    /// The nodes that allocate this much, or that will once they have reported in full.
    fn large_enough(&self, name: &str, amount: i64, scope: &NodeSet) -> NodeSet {
        let cluster = self.cluster();
        let mut nodes = cluster.nodes_allocating(name, amount);
        let is_device = resource::is_extended(name);
        let mut doubtful = scope.clone().minus(&nodes);
        if !is_device {
            doubtful.subtract(&cluster.allocating_among(doubtful.clone(), resource::PODS, 1));
        }
        for id in doubtful.iter() {
            let node = cluster.node(id);
            // A restarting plugin lists its device at 0, and an unhealthy device is left out of allocatable.
            let may_return = || match node.allocatable().get(name) {
                Some(listed) if listed.amount(name) == 0 => true,
                // The kubelet does not check a resource that its node does not list.
                None if self.is_bound() => true,
                _ => node.status.capacity.amount(name) >= amount,
            };
            if node.allocatable().is_empty() || (is_device && may_return()) {
                nodes.insert(id);
            }
        }
        nodes
    }
}

//! PodTopologySpread: the pod's `ScheduleAnyway` constraints, or the default ones if it has no constraint at all.

use super::{MAX_SCORE, Scene, Tenant, normalise};
use crate::api::{Kind, Selector, Service, Spread, label};
use crate::cluster::{NodeId, NodeSet};
use crate::scheduler::domain_counts::Tally;

const DEFAULTS: [(&str, i32); 2] = [(label::HOSTNAME, 3), (label::ZONE, 5)];
/// The raw score of a node that lacks one of the keys.
const IGNORED: i64 = -1;

pub struct Crowding<'c> {
    axes: Vec<Axis<'c>>,
    /// The nodes that are scored. The defaults score every node, whatever keys it has.
    keyed: NodeSet,
}

struct Axis<'c> {
    selector: Option<Selector>,
    max_skew: i32,
    eligible: NodeSet,
    tally: Tally<'c>,
    /// For the hostname key the scheduler counts by node, even where two nodes share the value.
    by_node: Option<Vec<i32>>,
}

impl<'c> Crowding<'c> {
    pub fn new(scene: Scene<'c, '_>) -> Self {
        let own = &scene.spec().topology_spread_constraints;
        let soft = own.iter().filter(|spread| !spread.is_hard());
        let keyed = scene.keyed(soft.clone());
        let defaults = own.is_empty().then(|| defaults(scene)).into_iter().flatten().collect::<Vec<_>>();
        Self { axes: soft.chain(&defaults).map(|spread| Axis::new(scene, spread, &keyed)).collect(), keyed }
    }

    pub fn shift(&mut self, scene: Scene, tenant: &Tenant, sign: i32) {
        let counts = |selector: &Selector| !selector.is_empty() && selector.matches(tenant.labels);
        if tenant.namespace == scene.namespace() && !tenant.terminating {
            let matching = self.axes.iter_mut().filter(|axis| axis.selector.as_ref().is_some_and(counts));
            matching.for_each(|axis| axis.add(tenant.node, sign));
        }
    }

    pub fn score(&self, feasible: &NodeSet, nodes: &[NodeId], scores: &mut [i64]) {
        if self.axes.is_empty() {
            return;
        }
        let scored = feasible.clone().and(&self.keyed);
        let mut sums = vec![0.0; nodes.len()];
        for axis in &self.axes {
            let (weight, base) = (((axis.domains(&scored) + 2) as f64).ln(), f64::from(axis.max_skew) - 1.0);
            for (sum, &node) in sums.iter_mut().zip(nodes) {
                *sum += axis.count(node).map_or(0.0, |count| f64::from(count) * weight + base);
            }
        }
        let (mut least, mut most) = (i64::MAX, 0);
        for ((score, sum), &node) in scores.iter_mut().zip(sums).zip(nodes) {
            *score = IGNORED;
            if scored.contains(node) {
                *score = (sum + 0.5) as i64;
                (least, most) = (least.min(*score), most.max(*score));
            }
        }
        normalise(scores, |raw| match raw {
            IGNORED => 0,
            _ if most == 0 => MAX_SCORE,
            _ => MAX_SCORE * (most + least - raw) / most,
        });
    }
}

impl<'c> Axis<'c> {
    fn new(scene: Scene<'c, '_>, spread: &Spread, keyed: &NodeSet) -> Self {
        let mut axis = Self {
            selector: scene.spread_selector(spread),
            max_skew: spread.max_skew.max(1),
            eligible: scene.included(spread, keyed.clone()),
            tally: Tally::new(scene.cluster, &spread.topology_key),
            by_node: (spread.topology_key == label::HOSTNAME).then(|| vec![0; scene.cluster.width()]),
        };
        for group in scene.spread_groups(axis.selector.as_ref()) {
            group.members.iter().filter(|pod| !pod.terminating).for_each(|pod| axis.add(pod.node, 1));
        }
        axis
    }

    fn add(&mut self, node: NodeId, sign: i32) {
        match &mut self.by_node {
            Some(counts) => counts[node.index()] += sign,
            None if self.eligible.contains(node) => self.tally.add(node, sign),
            None => {}
        }
    }

    /// `None` for a node without the key.
    fn count(&self, node: NodeId) -> Option<i32> {
        let domain = self.tally.topology.domain_of(node)?;
        Some(self.by_node.as_ref().map_or_else(|| self.tally.of(domain), |counts| counts[node.index()]))
    }

    /// The nodes without the key count as one more domain.
    fn domains(&self, scored: &NodeSet) -> usize {
        let topology = self.tally.topology;
        match self.by_node {
            Some(_) => scored.len(),
            None => topology.count_among(scored) + usize::from(!scored.clone().minus(&topology.nodes()).is_empty()),
        }
    }
}

/// They keep apart the pods that share the pod's Services and its controller.
fn defaults(scene: Scene) -> Vec<Spread> {
    let of_controller = || {
        let owner = scene.incoming.pod.metadata.controller()?;
        let kind = Kind::of(&owner.api_version, &owner.kind)?;
        matches!(kind, Kind::ReplicaSet | Kind::StatefulSet | Kind::ReplicationController).then_some(())?;
        Some(scene.cluster.object(kind, scene.namespace(), &owner.name)?.workload()?.spec.selector.0.clone())
    };
    let mut selector = scene.incoming.siblings.clone().or_else(of_controller).unwrap_or_default();
    for service in
        scene.cluster.within::<Service>(scene.namespace()).filter(|it| it.spec.selector.all_in(scene.labels()))
    {
        service.spec.selector.iter().for_each(|(key, value)| selector.match_labels.insert(key.clone(), value.clone()));
    }
    let spread = |(key, max_skew): (&str, i32)| Spread {
        max_skew,
        topology_key: key.into(),
        label_selector: Some(selector.clone()),
        ..Spread::default()
    };
    if selector.is_empty() { Vec::new() } else { DEFAULTS.map(spread).into() }
}

//! InterPodAffinity: the pod's required anti-affinity, and that of the pods which run.

use super::{Check, Constraint, Filter, Motive, Scene, Tenant, Test};
use crate::api::PodTerm;
use crate::cluster::{NodeId, NodeSet, Pull};
use crate::scheduler::domain_counts::{Tallies, Tally};

/// One term of the incoming pod.
#[derive(Clone)]
pub struct Avoidance<'c> {
    term: usize,
    tally: Tally<'c>,
}

/// The terms of other pods that match the incoming one.
#[derive(Clone, Default)]
pub struct Repulsion<'c>(Tallies<'c>);

pub fn checks<'c>(scene: Scene<'c, '_>) -> impl Iterator<Item = Check<'c>> {
    let own = scene.spec().affinity.pod_anti_affinity.required.iter().enumerate().map(move |(index, term)| {
        let mut tally = Tally::new(scene.cluster, &term.topology_key);
        tally.add_groups(&scene.targeted(term), 1);
        Check {
            constraint: Constraint::AntiAffinity(index),
            test: Test::AntiAffinity(Avoidance { term: index, tally }),
        }
    });
    let mut repulsion = Repulsion::default();
    for (stance, holders) in scene.cluster.stances_toward(scene.namespace(), scene.labels()) {
        if stance.pull == Pull::Bars {
            let tally = repulsion.0.of(scene.cluster, &stance.term.topology_key);
            holders.iter().for_each(|(&node, &pods)| tally.add(node, pods));
        }
    }
    own.chain([Check { constraint: Constraint::Repelled, test: Test::Repelled(repulsion) }])
}

impl Avoidance<'_> {
    fn matches(&self, scene: Scene, tenant: &Tenant) -> bool {
        scene.targets(&scene.spec().affinity.pod_anti_affinity.required[self.term], tenant.namespace, tenant.labels)
    }
}

impl<'c> Filter<'c> for Avoidance<'c> {
    fn admits(&self, _: Scene, node: NodeId) -> bool {
        !self.tally.is_occupied(node)
    }

    fn narrow(&self, _: Scene, nodes: &mut NodeSet) {
        nodes.subtract(&self.tally.above(0));
    }

    fn shift(&mut self, scene: Scene, tenant: &Tenant, sign: i32, _: Motive) {
        if self.matches(scene, tenant) {
            self.tally.add(tenant.node, sign);
        }
    }

    fn blames(&self, scene: Scene, tenant: &Tenant, node: NodeId) -> bool {
        self.tally.topology.are_together(tenant.node, node) && self.matches(scene, tenant)
    }
}

impl Repulsion<'_> {
    /// With nothing to check, the plugin is left out, and so misses the terms of nominated pods too.
    pub fn is_skipped(&self, scene: Scene) -> bool {
        let affinity = &scene.spec().affinity;
        affinity.pod_affinity.required.is_empty()
            && affinity.pod_anti_affinity.required.is_empty()
            && self.0.iter().all(Tally::is_empty)
    }
}

fn repelling<'t>(scene: Scene, tenant: &Tenant<'t>) -> impl Iterator<Item = &'t PodTerm> {
    tenant.spec.affinity.pod_anti_affinity.required.iter().filter(move |term| scene.is_target(term, tenant.namespace))
}

impl<'c> Filter<'c> for Repulsion<'c> {
    fn admits(&self, _: Scene, node: NodeId) -> bool {
        !self.0.iter().any(|tally| tally.is_occupied(node))
    }

    fn narrow(&self, _: Scene, nodes: &mut NodeSet) {
        self.0.iter().for_each(|tally| nodes.subtract(&tally.above(0)));
    }

    fn shift(&mut self, scene: Scene<'c, '_>, tenant: &Tenant, sign: i32, _: Motive) {
        repelling(scene, tenant).for_each(|term| self.0.of(scene.cluster, &term.topology_key).add(tenant.node, sign));
    }

    fn blames(&self, scene: Scene, tenant: &Tenant, node: NodeId) -> bool {
        repelling(scene, tenant).any(|term| scene.cluster.topology(&term.topology_key).are_together(tenant.node, node))
    }
}

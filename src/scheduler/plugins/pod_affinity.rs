//! InterPodAffinity: the node must share each term's domain with a pod that matches all the terms.

use super::{Check, Constraint, Filter, Motive, Scene, Tenant, Test};
use crate::api::Labels;
use crate::cluster::{NodeId, NodeSet};
use crate::scheduler::domain_counts::Tally;

#[derive(Clone)]
pub struct Attraction<'c> {
    /// One for each term.
    tallies: Vec<Tally<'c>>,
    matches_itself: bool,
}

pub fn check<'c>(scene: Scene<'c, '_>) -> Option<Check<'c>> {
    let terms = &scene.spec().affinity.pod_affinity.required;
    let mut groups = scene.targeted(terms.first()?);
    groups.retain(|group| matches_all(scene, &group.identity.namespace, &group.identity.labels));
    let mut tallies: Vec<Tally> = terms.iter().map(|term| Tally::new(scene.cluster, &term.topology_key)).collect();
    tallies.iter_mut().for_each(|tally| tally.add_groups(&groups, 1));
    let filter = Attraction { tallies, matches_itself: matches_all(scene, scene.namespace(), scene.labels()) };
    Some(Check { constraint: Constraint::Affinity, test: Test::Affinity(filter) })
}

fn matches_all(scene: Scene, namespace: &str, labels: &Labels) -> bool {
    scene.spec().affinity.pod_affinity.required.iter().all(|term| scene.targets(term, namespace, labels))
}

impl Attraction<'_> {
    /// The first of a set of pods that need each other may go to any node that has the keys.
    fn is_first(&self) -> bool {
        self.matches_itself && self.tallies.iter().all(Tally::is_empty)
    }
}

impl<'c> Filter<'c> for Attraction<'c> {
    fn admits(&self, _: Scene, node: NodeId) -> bool {
        self.tallies.iter().all(|tally| tally.at(node).is_some_and(|count| count > 0 || self.is_first()))
    }

    fn narrow(&self, _: Scene, nodes: &mut NodeSet) {
        let is_first = self.is_first();
        for tally in &self.tallies {
            nodes.intersect(&if is_first { tally.topology.nodes() } else { tally.above(0) });
        }
    }

    fn shift(&mut self, scene: Scene, tenant: &Tenant, sign: i32, _: Motive) {
        if matches_all(scene, tenant.namespace, tenant.labels) {
            self.tallies.iter_mut().for_each(|tally| tally.add(tenant.node, sign));
        }
    }

    /// The pods that draw it elsewhere.
    fn blames(&self, scene: Scene, tenant: &Tenant, _: NodeId) -> bool {
        matches_all(scene, tenant.namespace, tenant.labels)
    }
}

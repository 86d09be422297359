//! InterPodAffinity: the pod's preferred terms, and the terms of running pods that match it.

use super::{MAX_SCORE, Scene, Tenant, normalise};
use crate::cluster::{NodeId, Pull};
use crate::scheduler::domain_counts::Tallies;

/// The weight that each domain has gathered.
pub struct Company<'c>(Tallies<'c>);

impl<'c> Company<'c> {
    pub fn new(scene: Scene<'c, '_>) -> Self {
        let (cluster, mut weights) = (scene.cluster, Tallies::default());
        for (term, weight) in scene.spec().affinity.weighted_pod_terms() {
            weights.of(cluster, &term.topology_key).add_groups(&scene.targeted(term), weight);
        }
        for (stance, holders) in cluster.stances_toward(scene.namespace(), scene.labels()) {
            if let Pull::Weighs(weight) = stance.pull {
                let tally = weights.of(cluster, &stance.term.topology_key);
                holders.iter().for_each(|(&node, &pods)| tally.add(node, weight.wrapping_mul(pods)));
            }
        }
        Self(weights)
    }

    pub fn shift(&mut self, scene: Scene<'c, '_>, tenant: &Tenant, sign: i32) {
        let ours = scene.spec().affinity.weighted_pod_terms();
        let ours = ours.filter(|(term, _)| scene.targets(term, tenant.namespace, tenant.labels));
        let theirs = Pull::of_terms(&tenant.spec.affinity).filter_map(|(term, pull)| match pull {
            Pull::Weighs(weight) if scene.is_target(term, tenant.namespace) => Some((term, weight)),
            _ => None,
        });
        for (term, weight) in ours.chain(theirs) {
            self.0.of(scene.cluster, &term.topology_key).add(tenant.node, weight.wrapping_mul(sign));
        }
    }

    pub fn score(&self, nodes: &[NodeId], scores: &mut [i64]) {
        if self.0.iter().next().is_none() {
            return;
        }
        for tally in self.0.iter() {
            scores.iter_mut().zip(nodes).for_each(|(score, &node)| *score += i64::from(tally.at(node).unwrap_or(0)));
        }
        let (least, most) =
            scores.iter().fold((i64::MAX, i64::MIN), |(least, most), &raw| (least.min(raw), most.max(raw)));
        normalise(scores, |raw| (MAX_SCORE as f64 * ((raw - least) as f64 / (most - least).max(1) as f64)) as i64);
    }
}

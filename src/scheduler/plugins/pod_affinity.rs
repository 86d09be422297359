//! InterPodAffinity: the node must share each term's domain with a pod that matches all the terms.

use super::{Check, Constraint, Filter, PodContext, PodOnNode, ShiftCause, Test};
use crate::api::Labels;
use crate::cluster::{NodeId, NodeSet};
use crate::scheduler::domain_counts::DomainCounts;

#[derive(Clone)]
pub struct PodAffinityFilter<'c> {
    /// One for each term.
    domain_counts: Vec<DomainCounts<'c>>,
    matches_itself: bool,
}

pub fn check<'c>(context: PodContext<'c, '_>) -> Option<Check<'c>> {
    let terms = &context.spec().affinity.pod_affinity.required;
    let mut groups = context.targeted(terms.first()?);
    groups.retain(|group| matches_all(context, &group.identity.namespace, &group.identity.labels));
    let mut domain_counts: Vec<DomainCounts> =
        terms.iter().map(|term| DomainCounts::new(context.cluster, &term.topology_key)).collect();
    domain_counts.iter_mut().for_each(|counts| counts.add_groups(&groups, 1));
    let filter = PodAffinityFilter {
        domain_counts,
        matches_itself: matches_all(context, context.namespace(), context.labels()),
    };
    Some(Check { constraint: Constraint::Affinity, test: Test::Affinity(filter) })
}

fn matches_all(context: PodContext, namespace: &str, labels: &Labels) -> bool {
    context.spec().affinity.pod_affinity.required.iter().all(|term| context.targets(term, namespace, labels))
}

impl PodAffinityFilter<'_> {
    /// The first of a set of pods that need each other may go to any node that has the keys.
    fn is_first(&self) -> bool {
        self.matches_itself && self.domain_counts.iter().all(DomainCounts::is_empty)
    }
}

impl<'c> Filter<'c> for PodAffinityFilter<'c> {
    fn admits(&self, _: PodContext, node: NodeId) -> bool {
        self.domain_counts.iter().all(|counts| counts.at(node).is_some_and(|count| count > 0 || self.is_first()))
    }

    fn narrow(&self, _: PodContext, nodes: &mut NodeSet) {
        let is_first = self.is_first();
        for counts in &self.domain_counts {
            nodes.intersect(&if is_first { counts.topology.nodes() } else { counts.above(0) });
        }
    }

    fn shift(&mut self, context: PodContext, placed_pod: &PodOnNode, sign: i32, _: ShiftCause) {
        if matches_all(context, placed_pod.namespace, placed_pod.labels) {
            self.domain_counts.iter_mut().for_each(|counts| counts.add(placed_pod.node, sign));
        }
    }

    /// The pods that draw it elsewhere.
    fn blames(&self, context: PodContext, placed_pod: &PodOnNode, _: NodeId) -> bool {
        matches_all(context, placed_pod.namespace, placed_pod.labels)
    }
}

//! The pod and the cluster together, and the questions about them that filters and scores share.

use super::Incoming;
use crate::api::{Inclusion, Labels, Operator, PodSpec, PodTerm, Selector, Spread, Str};
use crate::cluster::{Cluster, Group, NodeSet};

#[derive(Clone, Copy)]
pub struct Scene<'c, 'p> {
    pub cluster: &'c Cluster,
    pub incoming: &'p Incoming,
}

impl<'c, 'p> Scene<'c, 'p> {
    pub fn spec(self) -> &'p PodSpec {
        &self.incoming.pod.spec
    }

    pub fn namespace(self) -> &'p Str {
        &self.incoming.pod.metadata.namespace
    }

    pub fn labels(self) -> &'p Labels {
        &self.incoming.pod.metadata.labels
    }

    /// Whether one of the incoming pod's terms matches a pod of this namespace and these labels.
    pub fn targets(self, term: &PodTerm, namespace: &str, labels: &Labels) -> bool {
        term.label_selector.as_ref().is_some_and(|selector| selector.matches(labels)) && self.covers(term, namespace)
    }

    /// Whether the term of a pod in `home` matches the incoming pod.
    pub fn is_target(self, term: &PodTerm, home: &str) -> bool {
        self.cluster.term_matches(term, home, self.namespace(), self.labels())
    }

    fn covers(self, term: &PodTerm, namespace: &str) -> bool {
        // The scheduler tests the incoming pod's selector against no labels at all, beside the namespaces that it lists.
        let is_negative = |selector: &Selector| selector.matches(&Labels::default());
        (self.cluster.version().widens_negative_namespace_selectors()
            && term.namespace_selector.as_ref().is_some_and(is_negative))
            || self.cluster.term_covers(term, self.namespace(), namespace)
    }

    /// The running pods that one of the incoming pod's terms matches.
    pub fn targeted(self, term: &PodTerm) -> Vec<&'c Group> {
        let Some(selector) = &term.label_selector else { return Vec::new() };
        if term.namespaces.is_empty() && term.namespace_selector.is_none() {
            return self.cluster.groups_matching(self.namespace(), selector);
        }
        let covered = self.cluster.inhabited_namespaces().filter(|namespace| self.covers(term, namespace));
        covered.flat_map(|namespace| self.cluster.groups_matching(namespace, selector)).collect()
    }

    /// The selector of a spread constraint, with its label keys merged.
    pub fn spread_selector(self, spread: &Spread) -> Option<Selector> {
        let mut selector = spread.label_selector.clone()?;
        selector.merge_keys(&spread.match_label_keys, Operator::In, self.labels());
        Some(selector)
    }

    /// The nodes that have the topology key of each of `spreads`.
    pub fn keyed<'s>(self, spreads: impl Iterator<Item = &'s Spread>) -> NodeSet {
        spreads.fold(self.cluster.present().clone(), |nodes, it| nodes.and(&self.cluster.nodes_with(&it.topology_key)))
    }

    /// Those of `nodes` that a spread constraint's two inclusion policies let count.
    pub fn included(self, spread: &Spread, mut nodes: NodeSet) -> NodeSet {
        if spread.node_affinity_policy != Some(Inclusion::Ignore) {
            nodes.intersect(&self.cluster.nodes_for(self.spec()));
        }
        if spread.node_taints_policy == Some(Inclusion::Honor) {
            nodes.subtract(&self.cluster.nodes_repelling(|taint| taint.repels(&self.spec().tolerations)));
        }
        nodes
    }

    /// The running pods that a spread constraint counts. An empty selector counts none.
    pub fn spread_groups(self, selector: Option<&Selector>) -> Vec<&'c Group> {
        let selector = selector.filter(|selector| !selector.is_empty());
        selector.map(|selector| self.cluster.groups_matching(self.namespace(), selector)).unwrap_or_default()
    }
}

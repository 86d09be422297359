//! NodeResourcesFit: each request, and the pod itself, must fit in what the node has free.

use foldhash::HashMap;

use super::{Check, Constraint, Filter, PodContext, PodOnNode, ShiftCause, Test};
use crate::api::Str;
use crate::cluster::{NodeId, NodeSet};

#[derive(Clone)]
pub struct NodeResourcesFit {
    resource: Str,
    request: i64,
    passing: NodeSet,
    /// What is free on the nodes where a pod has come or gone. For the others the index holds.
    free: HashMap<NodeId, i64>,
}

pub fn checks<'c>(context: PodContext<'c, '_>, is_checked: impl Fn(&str) -> bool) -> impl Iterator<Item = Check<'c>> {
    context.pending_pod.usage.amounts.iter().filter(move |(name, _)| is_checked(name)).map(move |(name, request)| {
        let mut passing = context.cluster.present().clone();
        passing.keep_at_least(context.cluster.free_column(name), *request);
        let room = NodeResourcesFit { resource: name.clone(), request: *request, passing, free: HashMap::default() };
        Check { constraint: Constraint::Resource(name.clone()), test: Test::NodeResourcesFit(room) }
    })
}

impl<'c> Filter<'c> for NodeResourcesFit {
    fn admits(&self, _: PodContext, node: NodeId) -> bool {
        self.passing.contains(node)
    }

    fn narrow(&self, _: PodContext, nodes: &mut NodeSet) {
        nodes.intersect(&self.passing);
    }

    fn shift(&mut self, context: PodContext, placed_pod: &PodOnNode, sign: i32, _: ShiftCause) {
        let node = placed_pod.node;
        let free = self.free.entry(node).or_insert_with(|| context.cluster.free(&self.resource, node));
        *free = free.saturating_sub(placed_pod.usage.of(&self.resource) * i64::from(sign));
        if *free >= self.request { self.passing.insert(node) } else { self.passing.remove(node) }
    }

    fn blames(&self, _: PodContext, placed_pod: &PodOnNode, node: NodeId) -> bool {
        placed_pod.node == node && placed_pod.usage.of(&self.resource) > 0
    }
}

//! NodePorts and the inline disks of VolumeRestrictions: things that two pods on one node cannot both have.

use foldhash::HashMap;

use super::{Check, Constraint, Filter, PodContext, PodOnNode, ShiftCause, Test};
use crate::cluster::{NodeId, NodeSet, PodId};

#[derive(Clone)]
pub struct ConflictFilter {
    clashes: fn(PodContext, &PodOnNode) -> bool,
    /// How many pods on each node are in the way.
    rivals: HashMap<NodeId, i32>,
}

pub fn ports(context: PodContext) -> Option<Check<'static>> {
    let ports = context.spec().host_ports(context.cluster.version());
    ports.clone().next()?;
    let suspects = ports.flat_map(|port| context.cluster.pods_with_host_port(port.host_port));
    Some(check(context, Constraint::Ports, suspects, |context, placed_pod| {
        let version = context.cluster.version();
        placed_pod
            .spec
            .host_ports(version)
            .any(|theirs| context.spec().host_ports(version).any(|ours| ours.clashes(theirs)))
    }))
}

pub fn disks(context: PodContext) -> Option<Check<'static>> {
    context.spec().volumes.iter().find(|volume| volume.is_inline_disk())?;
    Some(check(context, Constraint::Disks, context.cluster.pods_with_inline_disks(), |context, placed_pod| {
        placed_pod.spec.volumes.iter().any(|theirs| context.spec().volumes.iter().any(|ours| ours.clashes(theirs)))
    }))
}

fn check(
    context: PodContext,
    constraint: Constraint,
    suspects: impl Iterator<Item = PodId>,
    clashes: fn(PodContext, &PodOnNode) -> bool,
) -> Check<'static> {
    let mut suspects: Vec<PodId> = suspects.collect();
    suspects.sort_unstable();
    suspects.dedup();
    let mut filter = ConflictFilter { clashes, rivals: HashMap::default() };
    suspects
        .into_iter()
        .for_each(|id| filter.shift(context, &PodOnNode::bound(context.cluster, id), 1, ShiftCause::Settled));
    Check { constraint, test: Test::ConflictFilter(filter) }
}

impl Filter<'_> for ConflictFilter {
    fn admits(&self, _: PodContext, node: NodeId) -> bool {
        self.rivals.get(&node).is_none_or(|&rivals| rivals == 0)
    }

    fn narrow(&self, _: PodContext, nodes: &mut NodeSet) {
        self.rivals.iter().filter(|(_, rivals)| **rivals != 0).for_each(|(&node, _)| nodes.remove(node));
    }

    fn shift(&mut self, context: PodContext, placed_pod: &PodOnNode, sign: i32, _: ShiftCause) {
        if (self.clashes)(context, placed_pod) {
            *self.rivals.entry(placed_pod.node).or_default() += sign;
        }
    }

    fn blames(&self, context: PodContext, placed_pod: &PodOnNode, node: NodeId) -> bool {
        placed_pod.node == node && (self.clashes)(context, placed_pod)
    }
}

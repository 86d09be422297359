//! VolumeRestrictions: a `ReadWriteOncePod` claim that any pod uses closes every node.

use super::{Check, Constraint, Filter, PodContext, PodOnNode, ShiftCause, Storage, Test};
use crate::api::Str;
use crate::cluster::{NodeId, NodeSet};

#[derive(Clone)]
pub struct ReadWriteOncePodFilter {
    claim: Str,
    users: i32,
    /// The scheduler counts a claim in use once, and then each pod that a trial moves.
    tried: i32,
}

pub fn checks<'c>(context: PodContext<'c, '_>, storage: &Storage) -> impl Iterator<Item = Check<'c>> {
    let for_one = storage.mounts.iter().filter(|it| it.claim.as_ref().is_some_and(|claim| claim.is_for_one_pod()));
    for_one.filter(|mount| !mount.is_ephemeral).map(move |mount| {
        let cluster = context.cluster;
        let users = cluster.pods_with_claim(context.namespace(), &mount.name);
        let users = users.filter(|&id| cluster.present().contains(cluster.pod(id).node)).count() as i32;
        let filter = ReadWriteOncePodFilter { claim: mount.name.clone(), users, tried: 0 };
        Check { constraint: Constraint::ClaimInUse(mount.index), test: Test::ReadWriteOncePodFilter(filter) }
    })
}

impl ReadWriteOncePodFilter {
    fn is_free(&self) -> bool {
        self.users.min(1) + self.tried <= 0
    }
}

impl Filter<'_> for ReadWriteOncePodFilter {
    fn admits(&self, _: PodContext, _: NodeId) -> bool {
        self.is_free()
    }

    fn narrow(&self, _: PodContext, nodes: &mut NodeSet) {
        if !self.is_free() {
            *nodes = NodeSet::default();
        }
    }

    fn shift(&mut self, context: PodContext, placed_pod: &PodOnNode, sign: i32, cause: ShiftCause) {
        if self.blames(context, placed_pod, placed_pod.node) {
            *(if cause == ShiftCause::Trial { &mut self.tried } else { &mut self.users }) += sign;
        }
    }

    fn blames(&self, context: PodContext, placed_pod: &PodOnNode, _: NodeId) -> bool {
        placed_pod.claims.contains(&self.claim)
            && placed_pod.namespace == context.namespace()
            && context.cluster.present().contains(placed_pod.node)
    }
}

//! VolumeRestrictions: a `ReadWriteOncePod` claim that any pod uses closes every node.

use super::{Check, Constraint, Filter, Motive, Scene, Storage, Tenant, Test};
use crate::api::Str;
use crate::cluster::{NodeId, NodeSet};

#[derive(Clone)]
pub struct SoleUse {
    claim: Str,
    users: i32,
    /// The scheduler counts a claim in use once, and then each pod that a trial moves.
    tried: i32,
}

pub fn checks<'c>(scene: Scene<'c, '_>, storage: &Storage) -> impl Iterator<Item = Check<'c>> {
    let for_one = storage.mounts.iter().filter(|it| it.claim.as_ref().is_some_and(|claim| claim.is_for_one_pod()));
    for_one.filter(|mount| !mount.is_ephemeral).map(move |mount| {
        let cluster = scene.cluster;
        let users = cluster.pods_with_claim(scene.namespace(), &mount.name);
        let users = users.filter(|&id| cluster.present().contains(cluster.pod(id).node)).count() as i32;
        let filter = SoleUse { claim: mount.name.clone(), users, tried: 0 };
        Check { constraint: Constraint::ClaimInUse(mount.index), test: Test::SoleUse(filter) }
    })
}

impl SoleUse {
    fn is_free(&self) -> bool {
        self.users.min(1) + self.tried <= 0
    }
}

impl Filter<'_> for SoleUse {
    fn admits(&self, _: Scene, _: NodeId) -> bool {
        self.is_free()
    }

    fn narrow(&self, _: Scene, nodes: &mut NodeSet) {
        if !self.is_free() {
            *nodes = NodeSet::default();
        }
    }

    fn shift(&mut self, scene: Scene, tenant: &Tenant, sign: i32, motive: Motive) {
        if self.blames(scene, tenant, tenant.node) {
            *(if motive == Motive::Trial { &mut self.tried } else { &mut self.users }) += sign;
        }
    }

    fn blames(&self, scene: Scene, tenant: &Tenant, _: NodeId) -> bool {
        tenant.claims.contains(&self.claim)
            && tenant.namespace == scene.namespace()
            && scene.cluster.present().contains(tenant.node)
    }
}

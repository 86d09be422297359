//! NodePorts and the inline disks of VolumeRestrictions: things that two pods on one node cannot both have.

use foldhash::HashMap;

use super::{Check, Constraint, Filter, Motive, Scene, Tenant, Test};
use crate::cluster::{NodeId, NodeSet, PodId};

#[derive(Clone)]
pub struct Clashes {
    clashes: fn(Scene, &Tenant) -> bool,
    /// How many pods on each node are in the way.
    rivals: HashMap<NodeId, i32>,
}

pub fn ports(scene: Scene) -> Option<Check<'static>> {
    let ports = scene.spec().host_ports(scene.cluster.version());
    ports.clone().next()?;
    let suspects = ports.flat_map(|port| scene.cluster.pods_with_host_port(port.host_port));
    Some(check(scene, Constraint::Ports, suspects, |scene, tenant| {
        let version = scene.cluster.version();
        tenant.spec.host_ports(version).any(|theirs| scene.spec().host_ports(version).any(|ours| ours.clashes(theirs)))
    }))
}

pub fn disks(scene: Scene) -> Option<Check<'static>> {
    scene.spec().volumes.iter().find(|volume| volume.is_inline_disk())?;
    Some(check(scene, Constraint::Disks, scene.cluster.pods_with_inline_disks(), |scene, tenant| {
        tenant.spec.volumes.iter().any(|theirs| scene.spec().volumes.iter().any(|ours| ours.clashes(theirs)))
    }))
}

fn check(
    scene: Scene,
    constraint: Constraint,
    suspects: impl Iterator<Item = PodId>,
    clashes: fn(Scene, &Tenant) -> bool,
) -> Check<'static> {
    let mut suspects: Vec<PodId> = suspects.collect();
    suspects.sort_unstable();
    suspects.dedup();
    let mut filter = Clashes { clashes, rivals: HashMap::default() };
    suspects.into_iter().for_each(|id| filter.shift(scene, &Tenant::resident(scene.cluster, id), 1, Motive::Settled));
    Check { constraint, test: Test::Clashes(filter) }
}

impl Filter<'_> for Clashes {
    fn admits(&self, _: Scene, node: NodeId) -> bool {
        self.rivals.get(&node).is_none_or(|&rivals| rivals == 0)
    }

    fn narrow(&self, _: Scene, nodes: &mut NodeSet) {
        self.rivals.iter().filter(|(_, rivals)| **rivals != 0).for_each(|(&node, _)| nodes.remove(node));
    }

    fn shift(&mut self, scene: Scene, tenant: &Tenant, sign: i32, _: Motive) {
        if (self.clashes)(scene, tenant) {
            *self.rivals.entry(tenant.node).or_default() += sign;
        }
    }

    fn blames(&self, scene: Scene, tenant: &Tenant, node: NodeId) -> bool {
        tenant.node == node && (self.clashes)(scene, tenant)
    }
}

//! NodeResourcesFit: each request, and the pod itself, must fit in what the node has free.

use foldhash::HashMap;

use super::{Check, Constraint, Filter, Motive, Scene, Tenant, Test};
use crate::api::Str;
use crate::cluster::{NodeId, NodeSet};

#[derive(Clone)]
pub struct Room {
    resource: Str,
    request: i64,
    passing: NodeSet,
    /// What is free on the nodes where a pod has come or gone. For the others the index holds.
    free: HashMap<NodeId, i64>,
}

pub fn checks<'c>(scene: Scene<'c, '_>, is_checked: impl Fn(&str) -> bool) -> impl Iterator<Item = Check<'c>> {
    scene.incoming.usage.amounts.iter().filter(move |(name, _)| is_checked(name)).map(move |(name, request)| {
        let mut passing = scene.cluster.present().clone();
        passing.keep_at_least(scene.cluster.free_column(name), *request);
        let room = Room { resource: name.clone(), request: *request, passing, free: HashMap::default() };
        Check { constraint: Constraint::Resource(name.clone()), test: Test::Room(room) }
    })
}

impl<'c> Filter<'c> for Room {
    fn admits(&self, _: Scene, node: NodeId) -> bool {
        self.passing.contains(node)
    }

    fn narrow(&self, _: Scene, nodes: &mut NodeSet) {
        nodes.intersect(&self.passing);
    }

    fn shift(&mut self, scene: Scene, tenant: &Tenant, sign: i32, _: Motive) {
        let node = tenant.node;
        let free = self.free.entry(node).or_insert_with(|| scene.cluster.free(&self.resource, node));
        *free = free.saturating_sub(tenant.usage.of(&self.resource) * i64::from(sign));
        if *free >= self.request { self.passing.insert(node) } else { self.passing.remove(node) }
    }

    fn blames(&self, _: Scene, tenant: &Tenant, node: NodeId) -> bool {
        tenant.node == node && tenant.usage.of(&self.resource) > 0
    }
}

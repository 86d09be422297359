//! NodeResourcesFit: each request, and the pod itself, must fit in what the node has free.

use std::borrow::Cow;

use super::{Check, Constraint, Filter, Motive, Scene, Tenant, Test};
use crate::cluster::{NodeId, NodeSet};
use crate::model::Str;

#[derive(Clone)]
pub struct Room<'c> {
    resource: Str,
    request: i64,
    /// The index's own column, until a pod comes or goes.
    free: Cow<'c, [i64]>,
}

pub fn checks<'c>(scene: Scene<'c, '_>, is_checked: impl Fn(&str) -> bool) -> impl Iterator<Item = Check<'c>> {
    scene.incoming.usage.amounts.iter().filter(move |(name, _)| is_checked(name)).map(move |(name, request)| {
        let room = Room { resource: name.clone(), request: *request, free: scene.cluster.free_column(name).into() };
        Check { constraint: Constraint::Resource(name.clone()), test: Test::Room(room) }
    })
}

impl<'c> Filter<'c> for Room<'c> {
    fn admits(&self, _: Scene, node: NodeId) -> bool {
        self.free.get(node.index()).is_some_and(|&free| free >= self.request)
    }

    fn narrow(&self, _: Scene, nodes: &mut NodeSet) {
        nodes.intersect(&NodeSet::at_least(&self.free, self.request));
    }

    fn shift(&mut self, _: Scene, tenant: &Tenant, sign: i32, _: Motive) {
        let amount = tenant.usage.of(&self.resource);
        if let Some(free) = self.free.to_mut().get_mut(tenant.node.index()) {
            *free = free.saturating_sub(amount * i64::from(sign));
        }
    }

    fn blames(&self, _: Scene, tenant: &Tenant, node: NodeId) -> bool {
        tenant.node == node && tenant.usage.of(&self.resource) > 0
    }
}

//! The filters, in the scheduler's order.

mod conflicts;
mod kubelet;
mod node_resources_fit;
mod node_volume_limits;
mod pod_affinity;
mod pod_anti_affinity;
mod pod_topology_spread;
mod volume_restrictions;

use super::pod_context::Scene;
use super::volumes::{self, Storage};
use super::{Constraint, Tenant};
use crate::api::{Effect, Operator, Str, Taint};
use crate::cluster::{NodeId, NodeSet};

pub use kubelet::CRITICAL;
pub use pod_topology_spread::Skew;

/// Why a pod comes or goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Motive {
    /// The cluster has changed, and the scheduler would start afresh from it.
    Settled,
    /// The scheduler is trying out a victim or a nominated pod. It patches its counts, not quite as it makes them.
    Trial,
}

/// A filter whose answer depends on the other pods.
trait Filter<'c> {
    fn admits(&self, scene: Scene<'c, '_>, node: NodeId) -> bool;

    /// Keeps those of `nodes` that it admits.
    fn narrow(&self, scene: Scene<'c, '_>, nodes: &mut NodeSet);

    /// Follows a pod that comes (`sign` 1) or goes (-1).
    fn shift(&mut self, scene: Scene<'c, '_>, tenant: &Tenant, sign: i32, motive: Motive);

    /// Whether this pod counts against `node`.
    fn blames(&self, scene: Scene<'c, '_>, tenant: &Tenant, node: NodeId) -> bool;
}

#[derive(Clone)]
enum Test<'c> {
    /// It depends on the node alone.
    Fixed(NodeSet),
    Room(node_resources_fit::Room),
    Clashes(conflicts::Clashes),
    SoleUse(volume_restrictions::SoleUse),
    AttachLimit(node_volume_limits::AttachLimit),
    Spread(pod_topology_spread::Balance<'c>),
    Affinity(pod_affinity::Attraction<'c>),
    AntiAffinity(pod_anti_affinity::Avoidance<'c>),
    Repelled(pod_anti_affinity::Repulsion<'c>),
}

/// Runs `$moving` on whichever [`Filter`] a test is, or `$fixed` on its set.
macro_rules! on {
    ($test:expr, $set:pat => $fixed:expr, $filter:ident => $moving:expr) => {
        match $test {
            Test::Fixed($set) => $fixed,
            Test::Room($filter) => $moving,
            Test::Clashes($filter) => $moving,
            Test::SoleUse($filter) => $moving,
            Test::AttachLimit($filter) => $moving,
            Test::Spread($filter) => $moving,
            Test::Affinity($filter) => $moving,
            Test::AntiAffinity($filter) => $moving,
            Test::Repelled($filter) => $moving,
        }
    };
}

#[derive(Clone)]
pub struct Check<'c> {
    pub constraint: Constraint,
    test: Test<'c>,
}

impl<'c> Check<'c> {
    pub fn fixed(constraint: Constraint, passing: NodeSet) -> Self {
        Self { constraint, test: Test::Fixed(passing) }
    }

    pub fn admits(&self, scene: Scene<'c, '_>, node: NodeId) -> bool {
        on!(&self.test, set => set.contains(node), filter => filter.admits(scene, node))
    }

    pub fn narrow(&self, scene: Scene<'c, '_>, nodes: &mut NodeSet) {
        on!(&self.test, set => nodes.intersect(set), filter => filter.narrow(scene, nodes));
    }

    pub fn shift(&mut self, scene: Scene<'c, '_>, tenant: &Tenant, sign: i32, motive: Motive) {
        on!(&mut self.test, _ => {}, filter => filter.shift(scene, tenant, sign, motive));
    }

    pub fn blames(&self, scene: Scene<'c, '_>, tenant: &Tenant, node: NodeId) -> bool {
        on!(&self.test, _ => false, filter => filter.blames(scene, tenant, node))
    }

    /// Whether evicting pods can turn its no into a yes.
    pub fn yields_to_eviction(&self) -> bool {
        !matches!(self.test, Test::Fixed(_) | Test::Affinity(_))
    }

    /// Whether evicting pods can turn its yes into a no.
    pub fn needs_company(&self) -> bool {
        matches!(self.test, Test::Affinity(_))
    }

    /// Whether the scheduler would leave the plugin out of this pod's cycle, and so out of its trials.
    pub fn is_skipped(&self, scene: Scene) -> bool {
        matches!(&self.test, Test::Repelled(repulsion) if repulsion.is_skipped(scene))
    }

    pub fn exhausted_driver(&self, scene: Scene<'c, '_>, node: NodeId) -> Option<&'c (Str, i32)> {
        if let Test::AttachLimit(limit) = &self.test { limit.exhausted(scene.cluster, node) } else { None }
    }

    pub fn skew(&self) -> Option<Skew> {
        if let Test::Spread(balance) = &self.test { Some(balance.skew()) } else { None }
    }
}

/// Every check that bears on the pod, against the cluster as the index has it.
pub fn checks<'c>(scene: Scene<'c, '_>, storage: &Storage<'c>) -> Vec<Check<'c>> {
    if scene.incoming.is_pinned() {
        return kubelet::checks(scene);
    }
    let mut checks = Vec::with_capacity(12);
    checks.extend([cordon(scene), taints(scene), node_affinity(scene)]);
    checks.extend(conflicts::ports(scene));
    checks.extend(node_resources_fit::checks(scene, |_| true));
    checks.extend(conflicts::disks(scene));
    checks.extend(volume_restrictions::checks(scene, storage));
    checks.extend(node_volume_limits::check(scene, storage));
    checks.extend(volumes::sieves(scene, storage).into_iter().map(|it| Check::fixed(it.constraint, it.passing)));
    checks.extend(pod_topology_spread::checks(scene));
    checks.extend(pod_affinity::check(scene));
    checks.extend(pod_anti_affinity::checks(scene));
    checks
}

fn cordon(scene: Scene) -> Check<'static> {
    let mut nodes = scene.cluster.present().clone();
    let taint = Taint { key: Str::new_static(Taint::UNSCHEDULABLE), effect: Effect::NoSchedule, ..Taint::default() };
    if !taint.is_tolerated(&scene.spec().tolerations) {
        nodes.subtract(scene.cluster.cordoned());
    }
    Check::fixed(Constraint::Cordon, nodes)
}

/// Whether the taint keeps the pod off its node.
pub fn is_repelled(scene: Scene, taint: &Taint) -> bool {
    if scene.incoming.is_pinned() {
        kubelet::is_repelled(scene, taint)
    } else {
        taint.repels(&scene.spec().tolerations)
    }
}

fn taints(scene: Scene) -> Check<'static> {
    let tainted = scene.cluster.nodes_repelling(|taint| is_repelled(scene, taint));
    Check::fixed(Constraint::Taints, scene.cluster.present().clone().minus(&tainted))
}

fn node_affinity(scene: Scene) -> Check<'static> {
    Check::fixed(Constraint::NodeAffinity, scene.cluster.nodes_for(scene.spec()))
}

/// If every node affinity term names nodes, the names that any term leaves possible. The scheduler looks at no others.
pub fn named_nodes<'p>(scene: Scene<'_, 'p>) -> Option<Vec<&'p str>> {
    let required = scene.spec().affinity.node_affinity.required.as_ref().filter(|it| !it.terms.is_empty())?;
    let mut names = Vec::new();
    for term in &required.terms {
        let fields = term.match_fields.iter().filter(|field| field.operator == Operator::In);
        let first = fields.clone().next()?.values.iter();
        names.extend(first.filter(|name| fields.clone().all(|it| it.values.contains(name))).map(|name| name.as_str()));
    }
    Some(names)
}

//! The filters, in the scheduler's order.

mod conflicts;
mod kubelet;
mod node_resources_fit;
mod node_volume_limits;
mod pod_affinity;
mod pod_anti_affinity;
mod pod_topology_spread;
mod volume_restrictions;

use super::pod_context::PodContext;
use super::volumes::{self, Storage};
use super::{Constraint, PodOnNode};
use crate::api::{Effect, Operator, Str, Taint};
use crate::cluster::{NodeId, NodeSet};

pub use kubelet::CRITICAL;
pub use pod_topology_spread::Skew;

/// Why a pod comes or goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ShiftCause {
    /// The cluster has changed, and the scheduler would start afresh from it.
    Settled,
    /// The scheduler is trying out a victim or a nominated pod. It patches its counts, not quite as it makes them.
    Trial,
}

/// A filter whose answer depends on the other pods.
trait Filter<'c> {
    fn admits(&self, context: PodContext<'c, '_>, node: NodeId) -> bool;

    /// Keeps those of `nodes` that it admits.
    fn narrow(&self, context: PodContext<'c, '_>, nodes: &mut NodeSet);

    /// Follows a pod that comes (`sign` 1) or goes (-1).
    fn shift(&mut self, context: PodContext<'c, '_>, placed_pod: &PodOnNode, sign: i32, cause: ShiftCause);

    /// Whether this pod counts against `node`.
    fn blames(&self, context: PodContext<'c, '_>, placed_pod: &PodOnNode, node: NodeId) -> bool;
}

#[derive(Clone)]
enum Test<'c> {
    /// It depends on the node alone.
    Fixed(NodeSet),
    NodeResourcesFit(node_resources_fit::NodeResourcesFit),
    ConflictFilter(conflicts::ConflictFilter),
    ReadWriteOncePodFilter(volume_restrictions::ReadWriteOncePodFilter),
    AttachLimit(node_volume_limits::AttachLimit),
    Spread(pod_topology_spread::TopologySpreadFilter<'c>),
    Affinity(pod_affinity::PodAffinityFilter<'c>),
    AntiAffinity(pod_anti_affinity::PodAntiAffinityFilter<'c>),
    Repelled(pod_anti_affinity::ExistingAntiAffinityFilter<'c>),
}

/// Runs `$moving` on whichever [`Filter`] a test is, or `$fixed` on its set.
macro_rules! on {
    ($test:expr, $set:pat => $fixed:expr, $filter:ident => $moving:expr) => {
        match $test {
            Test::Fixed($set) => $fixed,
            Test::NodeResourcesFit($filter) => $moving,
            Test::ConflictFilter($filter) => $moving,
            Test::ReadWriteOncePodFilter($filter) => $moving,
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

    pub fn admits(&self, context: PodContext<'c, '_>, node: NodeId) -> bool {
        on!(&self.test, set => set.contains(node), filter => filter.admits(context, node))
    }

    pub fn narrow(&self, context: PodContext<'c, '_>, nodes: &mut NodeSet) {
        on!(&self.test, set => nodes.intersect(set), filter => filter.narrow(context, nodes));
    }

    pub fn shift(&mut self, context: PodContext<'c, '_>, placed_pod: &PodOnNode, sign: i32, cause: ShiftCause) {
        on!(&mut self.test, _ => {}, filter => filter.shift(context, placed_pod, sign, cause));
    }

    pub fn blames(&self, context: PodContext<'c, '_>, placed_pod: &PodOnNode, node: NodeId) -> bool {
        on!(&self.test, _ => false, filter => filter.blames(context, placed_pod, node))
    }

    /// Whether evicting pods can turn its no into a yes.
    pub fn yields_to_eviction(&self) -> bool {
        !matches!(self.test, Test::Fixed(_) | Test::Affinity(_))
    }

    /// Whether evicting pods can turn its yes into a no.
    pub fn needs_other_pods(&self) -> bool {
        matches!(self.test, Test::Affinity(_))
    }

    /// Whether the scheduler would leave the plugin out of this pod's cycle, and so out of its trials.
    pub fn is_skipped(&self, context: PodContext) -> bool {
        matches!(&self.test, Test::Repelled(filter) if filter.is_skipped(context))
    }

    pub fn exhausted_driver(&self, context: PodContext<'c, '_>, node: NodeId) -> Option<&'c (Str, i32)> {
        if let Test::AttachLimit(limit) = &self.test { limit.exhausted(context.cluster, node) } else { None }
    }

    pub fn skew(&self) -> Option<Skew> {
        if let Test::Spread(balance) = &self.test { Some(balance.skew()) } else { None }
    }
}

/// Every check that bears on the pod, against the cluster as the index has it.
pub fn checks<'c>(context: PodContext<'c, '_>, storage: &Storage<'c>) -> Vec<Check<'c>> {
    if context.pending_pod.is_pinned() {
        return kubelet::checks(context);
    }
    let mut checks = Vec::with_capacity(12);
    checks.extend([cordon(context), taints(context), node_affinity(context)]);
    checks.extend(conflicts::ports(context));
    checks.extend(node_resources_fit::checks(context, |_| true));
    checks.extend(conflicts::disks(context));
    checks.extend(volume_restrictions::checks(context, storage));
    checks.extend(node_volume_limits::check(context, storage));
    checks.extend(
        volumes::filter_results(context, storage).into_iter().map(|it| Check::fixed(it.constraint, it.passing)),
    );
    checks.extend(pod_topology_spread::checks(context));
    checks.extend(pod_affinity::check(context));
    checks.extend(pod_anti_affinity::checks(context));
    checks
}

fn cordon(context: PodContext) -> Check<'static> {
    let mut nodes = context.cluster.present().clone();
    let taint = Taint { key: Str::new_static(Taint::UNSCHEDULABLE), effect: Effect::NoSchedule, ..Taint::default() };
    if !taint.is_tolerated(&context.spec().tolerations) {
        nodes.subtract(context.cluster.cordoned());
    }
    Check::fixed(Constraint::Cordon, nodes)
}

/// Whether the taint keeps the pod off its node.
pub fn is_repelled(context: PodContext, taint: &Taint) -> bool {
    if context.pending_pod.is_pinned() {
        kubelet::is_repelled(context, taint)
    } else {
        taint.repels(&context.spec().tolerations)
    }
}

fn taints(context: PodContext) -> Check<'static> {
    let tainted = context.cluster.nodes_repelling(|taint| is_repelled(context, taint));
    Check::fixed(Constraint::Taints, context.cluster.present().clone().minus(&tainted))
}

fn node_affinity(context: PodContext) -> Check<'static> {
    Check::fixed(Constraint::NodeAffinity, context.cluster.nodes_for(context.spec()))
}

/// If every node affinity term names nodes, the names that any term leaves possible. The scheduler looks at no others.
pub fn named_nodes<'p>(context: PodContext<'_, 'p>) -> Option<Vec<&'p str>> {
    let required = context.spec().affinity.node_affinity.required.as_ref().filter(|it| !it.terms.is_empty())?;
    let mut names = Vec::new();
    for term in &required.terms {
        let fields = term.match_fields.iter().filter(|field| field.operator == Operator::In);
        let first = fields.clone().next()?.values.iter();
        names.extend(first.filter(|name| fields.clone().all(|it| it.values.contains(name))).map(|name| name.as_str()));
    }
    Some(names)
}

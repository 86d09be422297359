//! What the kubelet checks of a pod that names its node, in place of the scheduler's filters.

use super::{Check, Constraint, PodContext, conflicts, node_affinity, node_resources_fit, taints};
use crate::api::{Effect, QosClass, Taint, annotation, label, resource};

/// The priority from which the kubelet counts a pod as critical.
pub const CRITICAL: i32 = 2_000_000_000;

pub fn checks<'c>(context: PodContext<'c, '_>) -> Vec<Check<'c>> {
    let cluster = context.cluster;
    let id = cluster.node_id(&context.spec().node_name);
    let node = id.map(|id| cluster.node(id));
    let mut checks = vec![Check::fixed(Constraint::NodeName, id.into_iter().collect())];
    if let Some(os) = node.and_then(|node| node.metadata.labels.get(label::OS)) {
        let asked = [context.labels().get(label::OS).unwrap_or_default(), &context.spec().os.name];
        if asked.iter().any(|&asked| !asked.is_empty() && asked != os) {
            checks.push(Check::fixed(Constraint::Os, cluster.present().clone().minus(&id.into_iter().collect())));
        }
    }
    let is_listed = |name: &str| !resource::is_extended(name) || node.is_some_and(|node| node.allocatable().has(name));
    checks.extend(node_resources_fit::checks(context, is_listed));
    checks.push(node_affinity(context));
    checks.extend(conflicts::ports(context));
    checks.push(taints(context));
    checks
}

/// `NoSchedule` taints are the scheduler's business, but three of them show the pressure under which a kubelet
/// refuses all but critical pods.
pub fn is_repelled(context: PodContext, taint: &Taint) -> bool {
    let (pod, spec) = (&context.pending_pod.pod, context.spec());
    if pod.metadata.annotation(annotation::MIRROR).is_some() {
        return false;
    }
    let is_ordinary = || context.cluster.priority_of(pod) < CRITICAL;
    match (taint.effect, taint.key.strip_prefix("node.kubernetes.io/")) {
        (Effect::NoExecute, _) => taint.repels(&spec.tolerations),
        (_, Some("disk-pressure" | "pid-pressure")) => is_ordinary(),
        (_, Some("memory-pressure")) => {
            is_ordinary()
                && spec.qos_class(context.cluster.version()) == QosClass::BestEffort
                && taint.repels(&spec.tolerations)
        }
        _ => false,
    }
}

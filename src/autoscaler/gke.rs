//! GKE: node auto-provisioning, Autopilot, compute classes and its scheduler names.

use super::labels::Offer;
use super::node_template::{Daemons, Fit, NodeTemplate, selects};
use super::pool::{Pool, Standing};
use super::template_from_node::TemplateNodes;
use super::{NodeRequest, Outlook, Query};
use crate::api::{
    ComputeClass, Kind, Labels, PodSpec, Resources, Taint, Toleration, TolerationOperator, label, resource,
};
use crate::cluster::Cluster;
use crate::settings::Settings;

pub const POOL_LABEL: &str = "cloud.google.com/gke-nodepool";
const CLASS_LABEL: &str = "cloud.google.com/compute-class";
/// On a namespace, the class of the pods that select none.
const DEFAULT_CLASS_LABEL: &str = "cloud.google.com/default-compute-class";
const BUILT_IN_CLASSES: &[&str] =
    &["Balanced", "Scale-Out", "Performance", "Accelerator", "autopilot", "autopilot-spot"];
const WELL_KNOWN: [&str; 2] = ["cloud.google.com/*", "*.gke.io/*"];
const DEVICES: [&str; 3] = [resource::NVIDIA_GPU, "google.com/tpu", "networking.gke.io.networks/*"];

/// Whether a pod with this `schedulerName` is placed by kube-scheduler's own filters.
pub fn is_default_scheduler(name: &str, settings: &Settings) -> bool {
    matches!(name, "" | "default-scheduler" | "gke.io/default-scheduler" | "gke.io/optimize-utilization-scheduler")
        || settings.default_schedulers.iter().any(|listed| listed == name)
}

pub fn pools(Query { cluster, settings, need }: Query<'_>) -> Vec<Pool<'_>> {
    let spec = &need.pod.spec;
    let default = cluster.namespace_label(&need.pod.metadata.namespace, DEFAULT_CLASS_LABEL).unwrap_or("default");
    let serves = |name: &str| name == default || selects(spec, CLASS_LABEL, name);
    let classes = cluster.all::<ComputeClass>().filter(|class| serves(&class.metadata.name));
    let mut pools: Vec<Pool> = classes.map(|class| class_pool(class, spec)).collect();
    let autopilot = is_autopilot(cluster);
    if !autopilot && cluster.label_values(POOL_LABEL).next().is_none() && cluster.all::<ComputeClass>().next().is_none()
    {
        return pools;
    }
    let title = if autopilot { "GKE Autopilot" } else { "GKE node auto-provisioning" };
    let pool = |shape, standing| Pool {
        title: title.into(),
        shapes: vec![shape],
        standing,
        ignores_expendable: true,
        ..Pool::default()
    };
    let is_on = autopilot || cluster.label_values(POOL_LABEL).any(|(name, _)| name.starts_with("nap-"));
    if is_on {
        // A pod that names no class suits too, since it then accepts any value.
        let mut shape = provisioned(&Labels::default(), &[], spec);
        shape.labels.close(CLASS_LABEL, BUILT_IN_CLASSES);
        pools.push(pool(shape, Standing::Ready));
    }
    // Nothing in the cluster says that auto-provisioning is off, or which classes GKE has built in by now.
    if !settings.no_other_pools {
        let why = if is_on {
            "may know the compute class or the pool that it selects"
        } else {
            "may add a node for it, if that is turned on"
        };
        let help = "if it cannot, set `noOtherPools: true` in the policy, and declare any pool that is at zero".into();
        let mut shape = provisioned(&Labels::default(), &[], spec);
        // The autoscaler is built in, and only its status tells of the pools that are at zero.
        if !cluster.knows(Kind::StatusConfigMap) {
            shape.labels.unset(POOL_LABEL);
        }
        pools.push(pool(shape, Standing::Unsure { why, help }));
    }
    pools
}

/// The shapes of every compute class.
pub fn shapes(cluster: &Cluster) -> impl Iterator<Item = NodeTemplate<'_>> {
    static NO_POD: std::sync::LazyLock<PodSpec> = std::sync::LazyLock::new(PodSpec::default);
    cluster.all::<ComputeClass>().flat_map(|class| class_pool(class, &NO_POD).shapes)
}

fn is_autopilot(cluster: &Cluster) -> bool {
    // Every node of an Autopilot cluster is named so, and one is enough to tell.
    cluster.nodes().next().is_some_and(|(_, node)| node.metadata.name.starts_with("gk3-"))
        || cluster.label_values("cloud.google.com/autopilot-managed-node").next().is_some()
}

/// GKE lets a Pod that selects Arm or a compute class tolerate the taint of that name. Its template shows none of that.
pub fn tolerated_at_admission(query: Query, daemons: &Daemons) -> Option<Outlook> {
    let Query { cluster, need, .. } = query;
    let (spec, own) = (&need.pod.spec, cluster.nodes_with(POOL_LABEL));
    let is_selected = |taint: &Taint| {
        let is_named = [label::ARCH, CLASS_LABEL].contains(&taint.key.as_str());
        need.is_template && is_named && selects(spec, &taint.key, &taint.value) && taint.repels(&spec.tolerations)
    };
    let taints: Vec<&Taint> = cluster.taints_where(is_selected).map(|(taint, _)| taint).collect();
    let first = taints.first()?;
    let mut pod = need.pod.clone();
    pod.spec.tolerations.extend(taints.iter().map(|taint| Toleration::exists(&taint.key, taint.effect)));
    let admitted = Query { need: &NodeRequest { pod: &pod, ..*need }, ..query };
    let model = TemplateNodes::new(admitted).of(&cluster.nodes_repelling(is_selected).and(&own))?;
    (!matches!(model.fit(admitted, daemons), Fit::RuledOut(_))).then(|| Outlook::Unreadable {
        message: format!("GKE gives its pods a toleration for {first} as they are created"),
        help: format!("tolerate {} in the template, and podfit can count its replicas", first.key),
    })
}

fn class_pool<'a>(class: &'a ComputeClass, spec: &'a PodSpec) -> Pool<'a> {
    let (name, common) = (&class.metadata.name, &class.spec.node_pool_config);
    let priorities =
        if class.spec.priorities.is_empty() { std::slice::from_ref(common) } else { &class.spec.priorities };
    let shapes = priorities.iter().map(|priority| {
        let labels = common.node_labels.iter().chain(priority.node_labels.iter());
        let mut labels: Labels = labels.map(|(key, value)| (key.clone(), value.clone())).collect();
        labels.insert(CLASS_LABEL, name.clone());
        provisioned(&labels, &[common.taints.as_slice(), &priority.taints].concat(), spec)
    });
    let creates = class.spec.node_pool_auto_creation.enabled || class.spec.autopilot.enabled;
    Pool {
        names: vec![name.clone()],
        title: format!("ComputeClass {name}"),
        shapes: shapes.collect(),
        standing: if creates { Standing::Ready } else { Standing::undeclared(name) },
        ignores_expendable: true,
        ..Pool::default()
    }
}

/// A node of a pool that GKE makes for the pod. It gets any custom label that the pod both selects and tolerates.
fn provisioned<'a>(labels: &Labels, taints: &[Taint], spec: &'a PodSpec) -> NodeTemplate<'a> {
    let agrees = |key: &str, value: &str| spec.node_selector.get(key).is_none_or(|selected| selected == value);
    let tolerated =
        spec.tolerations.iter().filter(|it| it.operator != TolerationOperator::Equal || agrees(&it.key, &it.value));
    // A toleration with no key tolerates whichever taint goes with the label.
    let separated = tolerated.map(|toleration| if toleration.key.is_empty() { "*" } else { toleration.key.as_str() });
    let mut labels = Offer::described(labels, &[], WELL_KNOWN.into_iter().chain(separated));
    // The new pool's name is GKE's to choose.
    labels.set(POOL_LABEL, "nap-*");
    NodeTemplate { devices: DEVICES.to_vec(), ..NodeTemplate::described(labels, taints.to_vec(), Resources::default()) }
}

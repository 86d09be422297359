//! Karpenter's NodePools, as on AWS, EKS Auto Mode and AKS.

use std::cmp::Reverse;

use super::labels::Offer;
use super::node_template::{NodeTemplate, SizeLabel, TemplateSource};
use super::pool::{Pool, Standing};
use crate::api::quantity::{Quantity, show};
use crate::api::{Condition, NodeOverlay, NodePool, Resources, resource};
use crate::cluster::Cluster;

pub const POOL_LABEL: &str = "karpenter.sh/nodepool";
const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
/// The key under which `limits` and `status.resources` count nodes.
const NODES: &str = "nodes";
const GPUS: [&str; 2] = [resource::NVIDIA_GPU, "amd.com/gpu"];
/// They are in a provider's domain, but only the nodes of the cloud's own managed pools have them.
const MANAGED_POOL_LABELS: [&str; 3] =
    ["eks.amazonaws.com/nodegroup", "eks.amazonaws.com/capacityType", "kubernetes.azure.com/agentpool"];

/// What a cloud's provider adds to Karpenter.
struct Provider {
    /// The API group of its NodeClass.
    group: &'static str,
    /// The labels that a pod may select although the pool does not mention them.
    well_known: &'static [&'static str],
    /// The labels that count cpus, MiB of memory and GPUs.
    size_labels: [&'static str; 3],
    devices: &'static [&'static str],
}

const AWS_DEVICES: &[&str] = &["aws.amazon.com/neuron*", "habana.ai/gaudi", "vpc.amazonaws.com/*"];

const PROVIDERS: [Provider; 3] = [
    Provider {
        group: "karpenter.k8s.aws",
        well_known: &["karpenter.k8s.aws/*", "topology.k8s.aws/*", "nvidia.com/gpu.present"],
        size_labels: [
            "karpenter.k8s.aws/instance-cpu",
            "karpenter.k8s.aws/instance-memory",
            "karpenter.k8s.aws/instance-gpu-count",
        ],
        devices: AWS_DEVICES,
    },
    Provider {
        group: "eks.amazonaws.com",
        well_known: &["eks.amazonaws.com/*", "topology.k8s.aws/*", "nvidia.com/gpu.present"],
        size_labels: [
            "eks.amazonaws.com/instance-cpu",
            "eks.amazonaws.com/instance-memory",
            "eks.amazonaws.com/instance-gpu-count",
        ],
        devices: AWS_DEVICES,
    },
    Provider {
        group: "karpenter.azure.com",
        well_known: &[
            "karpenter.azure.com/*",
            "kubernetes.azure.com/*",
            "storageprofile",
            "storagetier",
            "accelerator",
        ],
        size_labels: [
            "karpenter.azure.com/sku-cpu",
            "karpenter.azure.com/sku-memory",
            "karpenter.azure.com/sku-gpu-count",
        ],
        devices: &[],
    },
];

/// In the order in which Karpenter tries them.
pub fn pools(cluster: &Cluster) -> Vec<Pool<'_>> {
    let mut objects: Vec<&NodePool> = cluster.all::<NodePool>().collect();
    objects.sort_by_key(|object| (Reverse(object.spec.weight), &object.metadata.name));
    objects.into_iter().map(|object| pool(cluster, object)).collect()
}

fn pool<'a>(cluster: &'a Cluster, object: &'a NodePool) -> Pool<'a> {
    let (name, spec, status) = (&object.metadata.name, &object.spec, &object.status);
    let present = cluster.label_values(POOL_LABEL).find(|(value, _)| value == name).map_or(0, |(_, count)| count);
    let present = u32::try_from(present).unwrap_or(u32::MAX);
    let count = |amount: i64| u32::try_from(amount.max(0)).unwrap_or(u32::MAX);
    let limits = spec.limits.iter().filter(|(name, _)| *name != NODES);
    let left = limits.map(|(name, limit)| (name.clone(), limit.minus(status.resources.get(name).unwrap_or_default())));
    let (left, shape) = (left.collect::<Resources>(), shape(cluster, object));
    let not_ready = Condition::find(&status.conditions, "Ready").filter(|ready| ready.status == "False");
    let standing = match (spec.replicas, not_ready) {
        _ if object.metadata.is_deleting() => Standing::Closed("is being deleted"),
        (Some(wanted), _) if count(wanted) > present => {
            Standing::Later("is static, and still lacks some of its nodes".into())
        }
        (Some(_), _) => Standing::Closed("is static, so it adds no node for a pod"),
        (None, Some(ready)) if ready.reason.is_empty() => Standing::Later("is not Ready".into()),
        (None, Some(ready)) => Standing::Later(format!("is not Ready ({})", ready.reason)),
        (None, None) => exhausted(&shape, &left).map_or(Standing::Ready, |name| {
            Standing::Later(format!("is at its limit of {} {name}", show(name, spec.limits.amount(name))))
        }),
    };
    Pool {
        names: vec![name.clone()],
        title: format!("NodePool {name}"),
        nodes: count(status.nodes.unwrap_or(0).max(status.resources.amount(NODES))).max(present),
        max_nodes: spec.limits.has(NODES).then(|| count(spec.limits.amount(NODES))),
        shapes: vec![shape],
        standing,
        left,
        ignores_expendable: false,
    }
}

/// The resource whose limit is exceeded, or leaves too little for even the smallest node.
fn exhausted<'a>(shape: &NodeTemplate, left: &'a Resources) -> Option<&'a str> {
    let smallest = |name: &str| {
        let label = shape.size_labels.iter().find(|label| label.resource == name && resource::is_pod_level(name));
        let floor = label.and_then(|label| Some(label.unit.times(shape.labels.floor(label.key)?)));
        floor.unwrap_or_default().max(Quantity::from_millis(matches!(name, resource::CPU | resource::MEMORY).into()))
    };
    left.iter().find(|(name, left)| *left < smallest(name)).map(|(name, _)| name.as_str())
}

fn shape<'a>(cluster: &'a Cluster, object: &'a NodePool) -> NodeTemplate<'a> {
    let template = &object.spec.template;
    let class = &template.spec.node_class_ref;
    // A pool that names no NodeClass, or that of another cloud, may be like any of the known ones.
    let own = PROVIDERS.iter().find(|provider| provider.group == class.group);
    let providers = own.map_or(PROVIDERS.as_slice(), std::slice::from_ref);
    let well_known = providers.iter().flat_map(|provider| provider.well_known).copied();
    let mut labels = Offer::described(&template.metadata.labels, &template.spec.requirements, well_known);
    labels.set(POOL_LABEL, object.metadata.name.clone());
    labels.set("karpenter.sh/registered", "true");
    labels.set("karpenter.sh/initialized", "true");
    labels.close(CAPACITY_TYPE, &["on-demand", "spot", "reserved"]);
    MANAGED_POOL_LABELS.iter().for_each(|key| labels.forbid(key));
    if !class.group.is_empty() && !class.kind.is_empty() {
        labels.set(format!("{}/{}", class.group, class.kind.to_lowercase()), class.name.clone());
    }
    match own.map(|provider| provider.group) {
        Some("eks.amazonaws.com") => labels.set("eks.amazonaws.com/compute-type", "auto"),
        Some(_) => {}
        None => labels.open_domain(&class.group),
    }

    // An overlay may apply to any instance type, and so lifts the bound on what it names.
    let overlaid = cluster.all::<NodeOverlay>().flat_map(|overlay| overlay.spec.capacity.iter());
    let overlaid: Vec<&str> = overlaid.map(|(name, _)| name.as_str()).collect();
    let size_labels = providers.iter().flat_map(size_labels).filter(|label| !overlaid.contains(&label.resource));
    let size_labels: Vec<SizeLabel> = size_labels.collect();
    let bounded = size_labels.iter().filter_map(|it| Some((it.resource, it.unit.times(labels.ceiling(it.key)?))));
    let size = bounded.collect();
    let limited = object.spec.limits.iter().map(|(name, _)| name.as_str()).filter(|name| resource::is_extended(name));
    let provided = providers.iter().flat_map(|provider| provider.devices).copied();
    let devices = GPUS.into_iter().chain(provided).chain(limited).chain(overlaid).collect();
    let described = NodeTemplate::described(labels, template.spec.taints.as_slice(), size);
    NodeTemplate { devices, size_labels, origin: TemplateSource::Machine, ..described }
}

fn size_labels(provider: &Provider) -> [SizeLabel; 4] {
    let [cpu, memory, gpus] = provider.size_labels;
    let label = |key, resource, unit| SizeLabel { key, resource, unit: Quantity::from_units(unit) };
    [
        label(cpu, resource::CPU, 1),
        label(memory, resource::MEMORY, 1 << 20),
        label(gpus, GPUS[0], 1),
        label(gpus, GPUS[1], 1),
    ]
}

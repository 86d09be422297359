//! Cluster API's MachineDeployments, MachineSets and MachinePools that cluster-autoscaler scales.

use super::labels::Offer;
use super::node_template::NodeTemplate;
use super::pool::{Pool, Standing};
use super::template_from_node::TemplateNodes;
use crate::api::annotation::{CAPACITY_PREFIX, GROUP_SIZE_PREFIX};
use crate::api::quantity::Quantity;
use crate::api::{Kind, Labels, MachineGroup, Resources, Str, Taint, resource};
use crate::cluster::Cluster;

pub fn pools<'a>(cluster: &'a Cluster, models: &TemplateNodes<'a>) -> Vec<Pool<'a>> {
    let pool = |(kind, group, max_nodes): (Kind, &'a MachineGroup, u32)| {
        let meta = &group.metadata;
        let shapes: Vec<NodeTemplate> =
            models.of(&models.machines(&meta.name)).into_iter().chain(shape(group)).collect();
        let nodes = u32::try_from(group.spec.replicas.unwrap_or(0)).unwrap_or(0);
        Pool {
            names: vec![meta.name.clone(), id(kind, group)],
            title: format!("{kind} {}", meta.name),
            // Without annotations the size comes from the infrastructure template, which podfit does not read.
            standing: if shapes.is_empty() { Standing::undeclared(&meta.name) } else { Standing::Ready },
            shapes,
            nodes,
            max_nodes: Some(max_nodes),
            left: Resources::default(),
            ignores_expendable: true,
        }
    };
    scaled(cluster).map(pool).collect()
}

pub fn shapes(cluster: &Cluster) -> impl Iterator<Item = NodeTemplate<'_>> {
    scaled(cluster).filter_map(|(_, group, _)| shape(group))
}

/// The names under which cluster-autoscaler's status lists these same groups.
pub fn ids(cluster: &Cluster) -> Vec<Str> {
    scaled(cluster).map(|(kind, group, _)| id(kind, group)).collect()
}

fn id(kind: Kind, group: &MachineGroup) -> Str {
    smol_str::format_smolstr!("{kind}/{}/{}", group.metadata.namespace, group.metadata.name)
}

/// The groups that have both size annotations, each with its maximum.
fn scaled(cluster: &Cluster) -> impl Iterator<Item = (Kind, &MachineGroup, u32)> {
    Kind::MACHINE_GROUPS.into_iter().flat_map(|kind| cluster.objects(kind)).filter_map(|object| {
        let (group, meta) = (object.machine_group()?, object.meta());
        let size = |bound: &str| meta.annotation(&format!("{GROUP_SIZE_PREFIX}{bound}-size"))?.trim().parse().ok();
        // A MachineSet inherits the annotations of its MachineDeployment, which is the one that scales.
        let is_owned = meta.owner_references.iter().any(|owner| owner.kind == Kind::MachineDeployment.name());
        size("min").and(size("max")).filter(|_| !is_owned && !meta.is_deleting()).map(|max| (object.kind(), group, max))
    })
}

/// What the scale-from-zero annotations describe. Cpu and memory are the least that they must give.
fn shape(group: &MachineGroup) -> Option<NodeTemplate<'_>> {
    let text = |name: &str| group.metadata.annotation(&format!("{CAPACITY_PREFIX}{name}"));
    let quantity = |name: &str| text(name)?.trim().parse::<Quantity>().ok().filter(|it| *it > Quantity::ZERO);
    let items = |name: &str| text(name).into_iter().flat_map(|list| list.split(',')).map(str::trim);
    let sizes = [
        (resource::CPU, Some(quantity("cpu")?)),
        (resource::MEMORY, Some(quantity("memory")?)),
        (resource::EPHEMERAL_STORAGE, quantity("ephemeral-disk")),
        (resource::PODS, quantity("maxPods").or(Some(Quantity::from_units(110)))),
        (text("gpu-type").unwrap_or(resource::NVIDIA_GPU), quantity("gpu-count")),
    ];
    let size = sizes.into_iter().filter_map(|(name, quantity)| Some((name, quantity?))).collect();

    let template = &group.spec.template;
    let synced = template.metadata.labels.iter().filter(|(key, _)| reaches_the_node(key));
    let synced = synced.map(|(key, value)| (key.as_str(), value.as_str()));
    let labels: Labels = synced.chain(items("labels").filter_map(|pair| pair.split_once('='))).collect();
    // A taint that is set only at initialization is there to be removed.
    let kept = template.spec.taints.iter().filter(|taint| taint.propagation != "OnInitialization");
    let kept = kept.map(|taint| Taint::new(&taint.key, &taint.value, taint.effect));
    let taints: Vec<Taint> = kept.chain(items("taints").filter_map(Taint::parse)).collect();
    Some(NodeTemplate::described(Offer::described(&labels, &[], []), taints, size))
}

/// Whether Cluster API copies this label of a Machine to its Node.
fn reaches_the_node(key: &str) -> bool {
    let domains = ["node-role.kubernetes.io", "node-restriction.kubernetes.io", "node.cluster.x-k8s.io"];
    key.split_once('/').is_some_and(|(domain, _)| domains.iter().any(|known| domain.ends_with(known)))
}

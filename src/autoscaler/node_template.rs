//! One kind of node that could be added, and whether a pod would run on it.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::Query;
use super::labels::{Offer, Search};
use crate::api::quantity::{Quantity, show};
use crate::api::{
    ContainerPort, Kind, Node, NodeSelector, NodeSelectorTerm, Operator, PodSpec, Requirement, Resources, Taint,
    resource,
};
use crate::cluster::{Cluster, NodeId};
use crate::scheduler::{is_temporary, is_temporary_anywhere};
use crate::text::wildcard;

#[derive(Clone, Debug)]
pub struct NodeTemplate<'a> {
    pub labels: Offer<'a>,
    pub taints: Cow<'a, [Taint]>,
    /// The most that one node has. Cpu, memory, ephemeral storage and pods are unbounded where they are absent.
    pub size: Cow<'a, Resources>,
    /// Patterns for the further resources that a node may have in any amount.
    pub devices: Vec<&'a str>,
    /// The labels by which a pod can choose its node's size.
    pub size_labels: Vec<SizeLabel>,
    pub origin: TemplateSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TemplateSource {
    /// A description, whose size is what a node allocates.
    Described,
    /// A description whose size is the whole machine's, of which the system keeps some.
    Machine,
    /// A present node.
    Copy(NodeId),
    /// A node that has left and may come back, or that is yet to finish starting.
    Same,
}

/// A label that counts a resource, in steps of `unit`.
#[derive(Clone, Copy, Debug)]
pub struct SizeLabel {
    pub key: &'static str,
    pub resource: &'static str,
    pub unit: Quantity,
}

/// How a shape suits a pod. Each reason is a predicate whose subject is the pool.
pub enum Fit {
    /// One node holds this many replicas.
    Holds(u32),
    Later(String),
    /// Only a taint named after a device is in the way, and admission may add the toleration.
    DeviceTaint(Taint),
    RuledOut(String),
}

impl<'a> NodeTemplate<'a> {
    pub fn described(labels: Offer<'a>, taints: impl Into<Cow<'a, [Taint]>>, size: Resources) -> Self {
        let (taints, size) = (taints.into(), Cow::Owned(size));
        Self { labels, taints, size, devices: Vec::new(), size_labels: Vec::new(), origin: TemplateSource::Described }
    }

    pub fn of_present(cluster: &'a Cluster, id: NodeId) -> Self {
        let node = cluster.node(id);
        Self::of_node(node, Offer::like(&node.metadata.labels), TemplateSource::Copy(id))
    }

    /// The very node, and not a new one like it.
    pub fn of_same(node: &'a Node) -> Self {
        Self::of_node(node, Offer::returning(&node.metadata.name, &node.metadata.labels), TemplateSource::Same)
    }

    fn of_node(node: &'a Node, labels: Offer<'a>, origin: TemplateSource) -> Self {
        let size = Cow::Borrowed(node.allocatable());
        Self { size, origin, ..Self::described(labels, node.spec.taints.as_slice(), Resources::default()) }
    }

    /// Lasting obstacles are looked for first, so that a passing one never hides them.
    pub fn fit(&self, query: Query, daemons: &Daemons) -> Fit {
        let Query { need, .. } = query;
        let spec = &need.pod.spec;
        let mut required = need.node.labels.clone();
        let mut selectors: Vec<&NodeSelector> = need.node.selectors.iter().collect();
        if let Err(unmet) = Search::run(&self.labels, &required, &selectors) {
            return Fit::RuledOut(self.explain(unmet));
        }
        let is_device = |taint: &&Taint| {
            need.is_template && resource::is_extended(&taint.key) && need.requests.amount(&taint.key) > 0
        };
        let repelling = self.taints.iter().filter(|taint| taint.repels(&spec.tolerations) && self.lasts(taint, query));
        let (device_taints, taints): (Vec<_>, Vec<_>) = repelling.partition(is_device);
        if let Some(taint) = taints.first() {
            return Fit::RuledOut(format!("has the taint {taint}, which the pod does not tolerate"));
        }
        if let Some(why) = self.too_small(need.requests) {
            return Fit::RuledOut(why);
        }
        for label in self.size_labels.iter().filter(|label| need.requests.amount(label.resource) > 0) {
            let asked = need.requests.amount(label.resource);
            let steps = asked.unsigned_abs().div_ceil(label.unit.amount(label.resource).unsigned_abs());
            required.push(Requirement::new(label.key, Operator::Gte, [steps.to_string()]));
            if Search::run(&self.labels, &required, &selectors).is_err() {
                let asked = show(label.resource, asked);
                return Fit::RuledOut(format!(
                    "makes no node with {asked} {} at the {} that the pod selects",
                    label.resource, label.key
                ));
            }
        }
        if let Some(&taint) = device_taints.first() {
            return Fit::DeviceTaint(taint.clone());
        }
        selectors.extend(need.for_now);
        if !need.for_now.is_empty() && Search::run(&self.labels, &required, &selectors).is_err() {
            return Fit::Later("adds no node where the pod's affinity, spread or claims let it go now".to_owned());
        }
        self.room(query, daemons)
    }

    /// Whether the pod asks for one of its devices, or for a label that marks the pool out.
    pub fn is_sought_by(&self, spec: &PodSpec, requests: &Resources) -> bool {
        let has = |name: &str| self.size.amount(name) > 0 || self.taints.iter().any(|taint| taint.key == name);
        requests.iter().any(|(name, _)| resource::is_extended(name) && has(name))
            || self.labels.marks().any(|(key, value)| selects(spec, key, value))
    }

    fn lasts(&self, taint: &Taint, Query { cluster, settings, .. }: Query) -> bool {
        match self.origin {
            TemplateSource::Described | TemplateSource::Machine => !is_temporary_anywhere(taint, settings),
            TemplateSource::Copy(_) | TemplateSource::Same => !is_temporary(taint, cluster, settings),
        }
    }

    fn explain(&self, unmet: Option<&Requirement>) -> String {
        match unmet {
            None => "cannot match a node selector that has no terms".to_owned(),
            Some(unmet) if unmet.key == Requirement::NODE_NAME => format!("cannot add a node with {unmet}"),
            Some(unmet) => match self.labels.instead_of(&unmet.key) {
                Some(instead) => format!("cannot add a node with {unmet}: {instead}"),
                None if unmet.accepts(None) => format!("cannot add a node with {unmet}"),
                None => format!("does not set the label {}", unmet.key),
            },
        }
    }

    fn too_small(&self, requests: &Resources) -> Option<String> {
        let asked = requests.iter().filter(|(name, _)| resource::is_scheduled(name) && requests.amount(name) > 0);
        let is_copy = matches!(self.origin, TemplateSource::Copy(_) | TemplateSource::Same);
        asked.map(|(name, _)| name.as_str()).find_map(|name| match self.size.get(name).map(|has| has.amount(name)) {
            Some(has) if has >= requests.amount(name) => None,
            // A device plugin that restarts lists its device at 0.
            Some(0) if is_copy && resource::is_extended(name) => None,
            Some(has @ 1..) => Some(format!(
                "makes nodes with at most {} {name}, and the pod requests {}",
                show(name, has),
                show(name, requests.amount(name))
            )),
            None if !is_copy && matches!(name, resource::CPU | resource::MEMORY | resource::EPHEMERAL_STORAGE) => None,
            None if wildcard::any(&self.devices, name) => None,
            _ => Some(format!("makes no node with {name}")),
        })
    }

    /// How many replicas one node holds beside the DaemonSets that would land on it.
    fn room(&self, Query { cluster, need, .. }: Query, daemons: &Daemons) -> Fit {
        let mut taken = Resources::default();
        for daemon in daemons.of(cluster).iter().filter(|daemon| self.is_target_of(&daemon.spec)) {
            let ports = || need.pod.spec.host_ports(cluster.version());
            if let Some(port) = daemon.ports.iter().find(|port| ports().any(|own| own.clashes(port))) {
                // The DaemonSet may be in a namespace that the pod's author may not see, so it goes unnamed.
                return Fit::Later(format!("adds only nodes on which a DaemonSet takes host port {port}"));
            }
            taken.add(&daemon.requests);
        }
        if let TemplateSource::Copy(model) = self.origin {
            taken.raise(&resident(cluster, model));
        }
        let mut holds = if need.node.one_pod_per_node { 1 } else { i64::from(u32::MAX) };
        for (name, size) in self.size.iter() {
            let asked = if name == resource::PODS { 1 } else { need.requests.amount(name) };
            let kept = i64::from(self.origin == TemplateSource::Machine && resource::is_pod_level(name));
            let left = size.amount(name).saturating_sub(taken.amount(name)).max(0);
            match (left - kept).checked_div(asked).filter(|_| resource::is_scheduled(name) || name == resource::PODS) {
                None => {}
                Some(count @ 1..) => holds = holds.min(count),
                Some(_) if size.amount(name) == 0 => return Fit::Later(format!("has nodes that list {name} at 0 now")),
                Some(_) if left >= asked => {
                    return Fit::Later(format!(
                        "makes nodes with {} {name}, of which the system keeps some",
                        size.show(name)
                    ));
                }
                Some(_) => {
                    let (left, asked) = (show(name, left), show(name, asked));
                    return Fit::Later(format!(
                        "makes nodes on which DaemonSets leave {left} {name}, and the pod needs {asked}"
                    ));
                }
            }
        }
        Fit::Holds(holds.try_into().unwrap_or(u32::MAX))
    }

    fn is_target_of(&self, daemon: &PodSpec) -> bool {
        let matches = |term: &NodeSelectorTerm| {
            let mut requirements = term.match_expressions.iter();
            !term.is_empty() && term.match_fields.is_empty() && requirements.all(|it| self.labels.surely_meets(it))
        };
        daemon.node_name.is_empty()
            && daemon.node_selector.requirements().all(|requirement| self.labels.surely_meets(&requirement))
            && daemon.affinity.node_affinity.required.iter().all(|required| required.terms.iter().any(matches))
            && self.taints.iter().all(|it| !it.repels(&daemon.tolerations) || it.key.starts_with("node.kubernetes.io/"))
    }
}

/// Whether the node selector or a term of the required node affinity asks for this very label.
pub fn selects(spec: &PodSpec, key: &str, value: &str) -> bool {
    let terms = spec.affinity.node_affinity.required.iter().flat_map(|required| &required.terms);
    let mut lists = terms.flat_map(|term| &term.match_expressions).filter(|it| it.operator == Operator::In);
    spec.node_selector.get(key) == Some(value) || lists.any(|it| it.key == key && it.accepts(Some(value)))
}

/// What the DaemonSet and static pods of a node request, which its copies would run too.
fn resident(cluster: &Cluster, node: NodeId) -> Resources {
    let mut total = Resources::default();
    for pod in cluster.pods_on(node).map(|id| cluster.pod(id)).filter(|pod| !pod.terminating) {
        if pod.mirror || pod.owner.as_ref().is_some_and(|owner| owner.is_daemon_set()) {
            total.add(&pod.shared.requests);
            total.add(&one_pod());
        }
    }
    total
}

fn one_pod() -> Resources {
    Resources::from_iter([(resource::PODS, Quantity::from_units(1))])
}

/// The cluster's DaemonSets, read once for all pools and only if one gets as far as needing them.
#[derive(Default)]
pub struct Daemons(OnceCell<Vec<Daemon>>);

struct Daemon {
    spec: PodSpec,
    requests: Resources,
    ports: Vec<ContainerPort>,
}

impl Daemons {
    fn of(&self, cluster: &Cluster) -> &[Daemon] {
        self.0.get_or_init(|| {
            let sets = cluster.objects(Kind::DaemonSet).filter_map(|object| object.workload());
            let daemons = sets.filter(|set| !set.metadata.is_deleting()).map(|set| {
                let mut spec = set.spec.template.spec.clone();
                spec.apply_field_defaults(cluster.version());
                let mut requests = spec.requests(cluster.version());
                requests.add(&one_pod());
                let ports = spec.host_ports(cluster.version()).cloned().collect();
                Daemon { spec, requests, ports }
            });
            daemons.collect()
        })
    }
}

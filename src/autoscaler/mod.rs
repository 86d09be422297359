//! The nodes that a cluster could add, and the states of its present nodes that pass by themselves.
//!
//! Each source of nodes has a file that turns what it shows into [`pool::Pool`]s, and one check holds a pod
//! against any pool. Where a source leaves something unsaid, the guess is the one that lets the pod run.

mod cluster_api;
mod declared;
mod gke;
mod karpenter;
mod labels;
mod node_groups;
mod node_template;
mod pool;
mod serverless;
mod starting;
mod template_from_node;
#[cfg(test)]
mod tests;

use crate::api::{Kind, NodeSelector, Pod, PodSpec, Resources, Str, Taint};
use crate::cluster::Cluster;
use crate::scheduler::NewNodeNeeds;
use crate::settings::Settings;
use crate::text::words::list;
use node_template::{Daemons, Fit, NodeTemplate};
use pool::{Answer, Pool};
use template_from_node::TemplateNodes;

pub use gke::is_default_scheduler;
pub use serverless::{no_spare_room, virtual_nodes};

/// What pods that fit no present node ask of a new one.
pub struct NodeRequest<'a> {
    pub pod: &'a Pod,
    pub requests: &'a Resources,
    pub replicas: u32,
    pub node: &'a NewNodeNeeds,
    /// Admission may still change the pod. False for a DaemonSet, which no serverless node runs.
    pub is_template: bool,
    /// The domains that affinity, spread and unbound claims leave open today.
    pub for_now: &'a [NodeSelector],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outlook {
    /// An autoscaler can add nodes for this many of the replicas.
    Adds { message: String, replicas: u32 },
    /// A suitable node could come, but not now.
    Later { message: String },
    /// A pool could add a node that suits the pod, but that would not get it placed.
    NoHelp { message: String },
    /// Nodes may come whose shape podfit cannot read.
    Unreadable { message: String, help: String },
    /// Why each pool cannot run the pod. Empty if there are no pools.
    RuledOut(Vec<String>),
}

/// Everything that a source of pools may read.
#[derive(Clone, Copy)]
struct Query<'a> {
    cluster: &'a Cluster,
    settings: &'a Settings,
    need: &'a NodeRequest<'a>,
}

/// The best that any pool offers the pod.
pub fn outlook(cluster: &Cluster, settings: &Settings, need: &NodeRequest) -> Outlook {
    // A pod that names its node is never seen as unschedulable, so nothing is added for it.
    if !need.pod.spec.node_name.is_empty() {
        return Outlook::RuledOut(Vec::new());
    }
    let query = Query { cluster, settings, need };
    let (pools, daemons) = (pools(query), Daemons::default());
    let (mut adding, mut covered, mut later, mut unreadable, mut misses) = (Vec::new(), 0_u32, None, None, Vec::new());
    for pool in &pools {
        match pool.answer(query, &daemons) {
            Answer::Adds(replicas) => {
                adding.push(pool.title.as_str());
                covered = covered.saturating_add(replicas);
                if covered >= need.replicas {
                    break;
                }
            }
            Answer::Later(why) => later = later.or_else(|| Some(format!("{} {why}", pool.title))),
            Answer::Unreadable { why, help } if !settings.no_other_pools => {
                let message = || format!("{} {why}", pool.title);
                unreadable = unreadable.or_else(|| Some(Outlook::Unreadable { message: message(), help }));
            }
            Answer::Unreadable { .. } => misses.push(format!("{} is not among the policy's pools", pool.title)),
            Answer::MaybeTolerated(taint) => {
                let message = format!("{} can add a node if admission adds a toleration for {taint}", pool.title);
                unreadable =
                    Some(Outlook::Unreadable { message, help: format!("tolerate {} in the template", taint.key) });
            }
            Answer::RuledOut(why) => misses.push(format!("{} {why}", pool.title)),
        }
    }
    if !adding.is_empty() {
        let nodes = if need.replicas > 1 { "nodes" } else { "a node" };
        let message = format!("{} can add {nodes}", list(adding, 3));
        return Outlook::Adds { message, replicas: covered.min(need.replicas) };
    }
    misses.dedup();
    later
        .or_else(|| remembered(query, &daemons))
        .or_else(|| starting::node(query, &daemons, !pools.is_empty()))
        .map(|message| Outlook::Later { message })
        .or_else(|| gke::tolerated_at_admission(query, &daemons))
        .or(unreadable)
        .or_else(|| lost(query))
        .or_else(|| serverless::fargate(query))
        .unwrap_or(Outlook::RuledOut(misses))
}

/// Every pool, the declared ones first, in a fixed order.
fn pools(query: Query<'_>) -> Vec<Pool<'_>> {
    let models = TemplateNodes::new(query);
    let mut found = karpenter::pools(query.cluster);
    found.extend(cluster_api::pools(query.cluster, &models));
    found.extend(node_groups::pools(query.cluster, &models));
    found.extend(gke::pools(query));
    declared::replacing(query, found)
}

/// A pool that is being replaced, or that has shrunk to nothing, may bring such a node back.
fn remembered(query: Query, daemons: &Daemons) -> Option<String> {
    let mut removed_nodes = query.cluster.removed_nodes();
    let node =
        removed_nodes.find(|node| !matches!(NodeTemplate::of_same(node).fit(query, daemons), Fit::RuledOut(_)))?;
    Some(format!("node {} could run it and left only lately, so one like it may come back", node.metadata.name))
}

fn lost(query: Query) -> Option<Outlook> {
    let kinds = Kind::ALL.iter().filter(|kind| kind.describes_pools());
    let mut lost = kinds.filter_map(|&kind| Some((kind, query.cluster.lost(kind)?)));
    let (kind, why) = lost.next().filter(|_| !query.settings.no_other_pools)?;
    let what = kind.only_name().map_or(kind.plural().to_owned(), |name| format!("the ConfigMap {name}"));
    Some(Outlook::Unreadable {
        message: format!("an autoscaler may add a node for it, but podfit cannot read {what}: {why}"),
        help: format!("let podfit read {what}, or declare `pools` and set `noOtherPools: true` in the policy"),
    })
}

/// The values that a pool could give the label `key`, for "did you mean".
pub fn offered_values(cluster: &Cluster, settings: &Settings, key: &str) -> Vec<Str> {
    offered(cluster, settings, |shape| shape.labels.values(key))
}

/// The label keys that a pool could give a node, for "did you mean".
pub fn offered_keys(cluster: &Cluster, settings: &Settings) -> Vec<Str> {
    offered(cluster, settings, |shape| shape.labels.keys())
}

/// For each pool that the pod is plainly meant for, the taints that keep it out.
pub fn untolerated(cluster: &Cluster, settings: &Settings, spec: &PodSpec, requests: &Resources) -> Vec<Vec<Taint>> {
    offered(cluster, settings, |shape| {
        let repelling: Vec<Taint> = shape.taints.iter().filter(|it| it.repels(&spec.tolerations)).cloned().collect();
        let is_meant = !repelling.is_empty() && shape.is_sought_by(spec, requests);
        is_meant.then_some(repelling).into_iter().collect()
    })
}

fn offered<T: Ord>(cluster: &Cluster, settings: &Settings, read: impl Fn(&NodeTemplate) -> Vec<T>) -> Vec<T> {
    let pools = karpenter::pools(cluster).into_iter().flat_map(|pool| pool.shapes);
    let shapes = pools.chain(cluster_api::shapes(cluster)).chain(gke::shapes(cluster));
    let mut found: Vec<T> = shapes.chain(settings.pools.iter().map(declared::shape)).flat_map(|it| read(&it)).collect();
    found.sort_unstable();
    found.dedup();
    found
}

//! The nodes that come nearest to taking a pod, and what each of them lacks.

use std::cmp::Reverse;

use serde::Serialize;

use super::funnel::{is_daemon, name, spread_key};
use crate::api::quantity::show;
use crate::api::resource;
use crate::cluster::NodeId;
use crate::scheduler::{Constraint, FilterResult, SchedulingCycle};
use crate::text::words::{agree, count, list};

const SHOWN: usize = 3;

#[derive(Clone, Debug, Serialize)]
pub struct Miss {
    pub node: String,
    /// Each is a predicate whose subject is the node.
    pub reasons: Vec<String>,
}

pub fn nearest(cycle: &SchedulingCycle, filter_results: &[FilterResult]) -> Vec<Miss> {
    let failed =
        |node: NodeId| filter_results.iter().filter(move |it| !it.passing.contains(node)).map(|it| &it.constraint);
    let is_pinned = is_daemon(&cycle.pending_pod().pod);
    let own = cycle.cluster().nodes_for(&cycle.pending_pod().pod.spec);
    let distance = |node: NodeId| {
        let lasting = failed(node).filter(|constraint| lasts(cycle, constraint, node)).count();
        let shortfall = failed(node).map(|constraint| shortfall(cycle, constraint, node)).max();
        (lasting, failed(node).count(), shortfall, cycle.cluster().node_name(node), node.index())
    };
    let candidates =
        cycle.nodes().iter().filter(|&node| failed(node).next().is_some() && (!is_pinned || own.contains(node)));
    let mut ranked: Vec<_> = candidates.map(|node| (distance(node), node)).collect();
    ranked.sort_unstable_by_key(|(distance, _)| *distance);
    // A node of the wrong kind is no near miss beside one that only lacks room.
    let least = ranked.first().map(|(distance, _)| distance.0);
    let near = ranked.into_iter().take(SHOWN).filter(|(distance, _)| Some(distance.0) == least);
    let miss = |node: NodeId| Miss {
        node: cycle.cluster().node_name(node).to_owned(),
        reasons: failed(node).map(|constraint| reason(cycle, constraint, node)).collect(),
    };
    near.map(|(_, node)| miss(node)).collect()
}

/// Whether the node would fail the constraint even if it were empty.
pub fn lasts(cycle: &SchedulingCycle, constraint: &Constraint, node: NodeId) -> bool {
    use Constraint::{Closed, NodeAffinity, NodeName, Os, Resource, SpreadKey, Taints, VolumeAffinity, VolumeZone};
    match constraint {
        Resource(name) => cycle.cluster().allocatable(name, node) < asked(cycle, name),
        Taints => !cycle.cluster().cordoned().contains(node),
        other => {
            matches!(other, NodeName | Os | NodeAffinity | VolumeAffinity(_) | VolumeZone(_) | SpreadKey(_) | Closed)
        }
    }
}

fn asked(cycle: &SchedulingCycle, name: &str) -> i64 {
    if name == resource::PODS { 1 } else { cycle.pending_pod().requests.amount(name) }
}

/// The share of a request that the node lacks, in thousandths.
fn shortfall(cycle: &SchedulingCycle, constraint: &Constraint, node: NodeId) -> i128 {
    let Constraint::Resource(name) = constraint else { return 1000 };
    let asked = i128::from(asked(cycle, name));
    (asked - i128::from(cycle.free(name, node))) * 1000 / asked.max(1)
}

fn reason(cycle: &SchedulingCycle, constraint: &Constraint, id: NodeId) -> String {
    let (spec, node) = (&cycle.pending_pod().pod.spec, cycle.cluster().node(id));
    let beside = |what: &str| {
        let blocking_pods = cycle.blocking_pods(constraint, id);
        let mut names: Vec<String> =
            blocking_pods.iter().map(|pod| format!("{}/{}", pod.namespace, pod.name)).collect();
        names.sort_unstable();
        format!("{what} {}", if names.is_empty() { "another pod".to_owned() } else { list(names, SHOWN) })
    };
    match constraint {
        Constraint::Resource(name) => lack(cycle, name, id),
        Constraint::Cordon => "is cordoned".into(),
        Constraint::Taints => {
            let taints: Vec<_> = node.spec.taints.iter().filter(|taint| taint.repels(&spec.tolerations)).collect();
            format!("has the {} {}", agree(taints.len(), "taint", "taints"), list(taints, SHOWN))
        }
        Constraint::NodeAffinity => {
            let labels = &node.metadata.labels;
            let selected = spec.node_selector.requirements();
            let terms = spec.affinity.node_affinity.required.iter().flat_map(|required| &required.terms);
            let nearest =
                terms.min_by_key(|term| term.match_expressions.iter().filter(|it| !it.matches(labels)).count());
            let required = nearest.into_iter().flat_map(|term| term.match_expressions.iter().cloned());
            match selected.chain(required).find(|it| !it.matches(labels)) {
                Some(unmet) => match labels.get(&unmet.key) {
                    Some(value) => format!("has {}={value}, and the pod asks for {unmet}", unmet.key),
                    None => format!("lacks the label {}", unmet.key),
                },
                None => "is not among the nodes that the pod names".into(),
            }
        }
        Constraint::SpreadKey(index) => format!("lacks the label {}", spread_key(spec, *index)),
        Constraint::Skew(index) => {
            let (key, skew) = (spread_key(spec, *index), cycle.skew(*index));
            match skew.iter().flat_map(|skew| &skew.domains).find(|(.., nodes)| nodes.contains(id)).zip(skew.as_ref()) {
                Some(((value, pods, _), skew)) => {
                    format!("is in {key}={value}, which has {pods} of these pods against the least of {}", skew.min)
                }
                None => format!("would upset the spread by {key}"),
            }
        }
        Constraint::Ports => beside("has a host port taken by"),
        Constraint::Disks => beside("has the pod's disk in use by"),
        Constraint::AntiAffinity(_) => beside("is too near"),
        Constraint::Repelled => beside("is barred by the anti-affinity of"),
        Constraint::Nominated => beside("is kept for"),
        Constraint::ClaimInUse(_) => beside("cannot have a claim that is held by"),
        Constraint::Affinity => "is near no pod that the pod's affinity asks for".into(),
        Constraint::AttachLimit => "can attach no more volumes".into(),
        Constraint::VolumeAffinity(_) | Constraint::VolumeZone(_) => {
            format!("is not in the {}", name(constraint, cycle.pending_pod()))
        }
        Constraint::VolumeBinding(_) | Constraint::VolumeCapacity(_) => {
            format!("can get no {}", name(constraint, cycle.pending_pod()))
        }
        Constraint::NodeName => "is not the node that the pod names".into(),
        Constraint::Os => "runs another operating system".into(),
        Constraint::Closed => "was made for one pod".into(),
    }
}

/// "lacks 200m cpu; shop/db-0 (2) and shop/web-1 (500m) hold the most there".
fn lack(cycle: &SchedulingCycle, name: &str, node: NodeId) -> String {
    let cluster = cycle.cluster();
    let (asked, whole) = (asked(cycle, name), cluster.allocatable(name, node));
    if name == resource::PODS {
        return format!("is at its limit of {}", count(whole.try_into().unwrap_or(0), "pod"));
    }
    if whole == 0 {
        return format!("has no {name}");
    }
    let lacks = format!("lacks {} {name}", show(name, asked.saturating_sub(cycle.free(name, node))));
    if whole < asked {
        return format!("{lacks}, and has only {} when empty", show(name, whole));
    }
    let holders = cluster.pods_on(node).map(|id| cluster.pod(id)).map(|pod| (pod.shared.requests.amount(name), pod));
    let mut holders: Vec<_> = holders.filter(|(held, _)| *held > 0).collect();
    holders.sort_unstable_by_key(|&(held, pod)| (Reverse(held), pod.namespace(), &pod.name));
    holders.truncate(SHOWN);
    let named = holders.iter().map(|(held, pod)| format!("{}/{} ({})", pod.namespace(), pod.name, show(name, *held)));
    match holders.len() {
        0 => lacks,
        n => format!("{lacks}; {} {} the most there", list(named, SHOWN), agree(n, "holds", "hold")),
    }
}

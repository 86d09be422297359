//! How many more replicas the present nodes hold, and what runs out.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::chooser::Chooser;
use super::existing_pods::cycle;
use super::funnel::name;
use super::nearest_nodes::lasts;
use crate::api::quantity::show;
use crate::api::{Str, label, resource};
use crate::cluster::{Cluster, NodeId, NodeSet};
use crate::finding::Verdict;
use crate::judge::{Capacity, Judge, Judgement};
use crate::scheduler::{Constraint, FilterResult, Overlay, SchedulingCycle};
use crate::workload::{Controller, Subject};

/// Where the count stops. A pod that requests nothing, on a node that claims any number of pods, has no other end.
const MAX_COUNT: u32 = 1_000_000;
/// The same for replicas that each bring claims, and so need a cycle each.
const MAX_WITH_CLAIMS: u32 = 2_000;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CapacityDetail {
    /// Every zone that has a node of the right kind. Nodes with no zone are under the empty name.
    pub by_zone: BTreeMap<Str, u32>,
    /// Every node of the right kind.
    pub by_node: BTreeMap<Str, u32>,
    /// What stops one more replica on those nodes, the most common first.
    pub runs_out: Vec<Limit>,
    /// What rules the other nodes out from the start.
    pub rules_out: Vec<Limit>,
    pub stranded: Stranded,
    /// The ResourceQuota that admits fewer pods than the nodes hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota: Option<QuotaRoom>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Limit {
    pub constraint: String,
    pub nodes: usize,
}

/// What stays free on the nodes where a resource has run out.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Stranded {
    pub free: BTreeMap<Str, String>,
    /// How many more replicas that would hold if it were on one node.
    pub replicas: u32,
}

#[derive(Clone, Debug, Serialize)]
pub struct QuotaRoom {
    pub name: Str,
    pub more: u32,
}

/// The subject's own verdict, and its room unless the API server would refuse its pods.
pub fn room(cluster: &Cluster, judge: &Judge, mut subject: Subject) -> (Judgement, Option<CapacityDetail>) {
    // An exemption is from being denied, and the count is wanted all the same.
    subject.exempt = None;
    let subject = &subject;
    let mut judgement = judge.alone(cluster, subject);
    judgement.capacity = Some(Capacity::default());
    let Some(first) = judge.replica(cluster, subject, 0).filter(|_| judgement.verdict != Verdict::Invalid) else {
        return (judgement, None);
    };
    let quota = judge.quota_room(cluster, &first);
    let mut count = Count { on: vec![0; cluster.width()], total: 0, at_least: false };
    let has_own_claims = !first.claims.is_empty();
    let mut cycle = cycle(cluster, Overlay::default(), first);
    if subject.controller == Controller::DaemonSet {
        count.one_each(&mut cycle, subject);
    } else if has_own_claims {
        let mut chooser = Chooser::default();
        while let Some(node) = chooser.choose(&mut cycle)
            && count.add(&mut cycle, node, MAX_WITH_CLAIMS)
            && let Some(next) = judge.replica(cluster, subject, count.total)
        {
            cycle = super::existing_pods::cycle(cluster, cycle.into_overlay(), next);
        }
    } else {
        count.fill(&mut cycle);
    }
    judgement.capacity = Some(Capacity { more: count.total, at_least: count.at_least });
    let quota = quota.filter(|(_, more)| *more < count.total).map(|(name, more)| QuotaRoom { name: name.into(), more });
    (judgement, Some(CapacityDetail { quota, ..count.describe(&cycle) }))
}

struct Count {
    /// Indexed by node.
    on: Vec<u32>,
    total: u32,
    at_least: bool,
}

impl Count {
    /// Places a replica, unless the count has reached `most`.
    fn add(&mut self, cycle: &mut SchedulingCycle, node: NodeId, most: u32) -> bool {
        self.at_least = self.total == most;
        if !self.at_least {
            cycle.place(node);
            self.on[node.index()] += 1;
            self.total += 1;
        }
        !self.at_least
    }

    fn fill(&mut self, cycle: &mut SchedulingCycle) {
        let spec = &cycle.pending_pod().pod.spec;
        let (near, apart) = (&spec.affinity.pod_affinity.required, &spec.affinity.pod_anti_affinity.required);
        // Where one replica's node decides another's, the count depends on the scheduler's own choices.
        let is_entangled = spec.hard_spreads().next().is_some()
            || !near.is_empty()
            || apart.iter().any(|term| term.topology_key != label::HOSTNAME)
            || cycle.pending_pod().pod.claim_names().next().is_some();
        if is_entangled {
            let mut chooser = Chooser::default();
            while chooser.choose(cycle).is_some_and(|node| self.add(cycle, node, MAX_COUNT)) {}
        } else {
            for node in cycle.feasible().iter() {
                while cycle.fits_on(node) && self.add(cycle, node, MAX_COUNT) {}
            }
        }
    }

    /// A DaemonSet has one more pod for each node that lacks its own.
    fn one_each(&mut self, cycle: &mut SchedulingCycle, subject: &Subject) {
        let cluster = cycle.cluster();
        let own = cluster.pods_matching(&subject.namespace, &subject.spec().selector.0).map(|id| cluster.pod(id));
        let own = own.filter(|pod| pod.owner.as_ref().is_some_and(|owner| owner.name == subject.name));
        for node in cycle.feasible().minus(&own.map(|pod| pod.node).collect()).iter() {
            _ = cycle.fits_on(node) && self.add(cycle, node, MAX_COUNT);
        }
    }

    /// `cycle` is full.
    fn describe(&self, cycle: &SchedulingCycle) -> CapacityDetail {
        let (cluster, filter_results) = (cycle.cluster(), cycle.filter_results());
        let mut suitable = cycle.nodes().clone();
        let mut rules_out = Vec::new();
        for FilterResult { constraint, passing } in &filter_results {
            let failing = suitable.clone().minus(passing);
            let unsuited: NodeSet = failing
                .iter()
                .filter(|&node| *constraint == Constraint::Cordon || lasts(cycle, constraint, node))
                .collect();
            rules_out.push(Limit { constraint: name(constraint, cycle.pending_pod()), nodes: unsuited.len() });
            suitable.subtract(&unsuited);
        }
        let (mut runs_out, mut full) = (Vec::new(), NodeSet::default());
        for FilterResult { constraint, passing } in &filter_results {
            let failing = suitable.clone().minus(passing);
            runs_out.push(Limit { constraint: name(constraint, cycle.pending_pod()), nodes: failing.len() });
            if matches!(constraint, Constraint::Resource(_)) {
                full.unite(&failing);
            }
        }
        runs_out.extend(cycle.rejection().map(|_| Limit { constraint: "claims".into(), nodes: suitable.len() }));
        for limits in [&mut rules_out, &mut runs_out] {
            limits.retain(|limit| limit.nodes > 0);
            limits.sort_by_key(|limit| Reverse(limit.nodes));
        }
        let (mut by_zone, mut by_node) = (BTreeMap::new(), BTreeMap::new());
        for id in suitable.iter() {
            let meta = &cluster.node(id).metadata;
            let zone = meta.labels.get(label::ZONE).or(meta.labels.get(label::BETA_ZONE)).unwrap_or_default();
            *by_zone.entry(zone.into()).or_default() += self.on[id.index()];
            by_node.insert(meta.name.clone(), self.on[id.index()]);
        }
        CapacityDetail { by_zone, by_node, runs_out, rules_out, stranded: stranded(cycle, &full), quota: None }
    }
}

fn stranded(cycle: &SchedulingCycle, full: &NodeSet) -> Stranded {
    let requests = &cycle.pending_pod().requests;
    let sum = |name: &str| {
        let column = cycle.free_column(name);
        full.iter()
            .filter_map(|node| column.get(node.index()))
            .fold(0_i64, |sum, &free| sum.saturating_add(free.max(0)))
    };
    let (mut free, mut replicas) = (BTreeMap::new(), sum(resource::PODS));
    for (name, _) in requests.iter().filter(|(name, _)| resource::is_scheduled(name) && requests.amount(name) > 0) {
        let left = sum(name);
        replicas = replicas.min(left / requests.amount(name));
        free.extend((left > 0).then(|| (name.clone(), show(name, left))));
    }
    Stranded { free, replicas: replicas.try_into().unwrap_or(u32::MAX) }
}

//! A Deployment's rolling update, and the deadlock in which no new pod can come and no old one may go.

use std::sync::Arc;

use jsonptr::PointerBuf;
use serde_json::json;

use super::{MAX_ASIDE, Run, Stop, scale_down, work_budget};
use crate::api::{IntOrPercent, Str};
use crate::cluster::{Cluster, NodeId};
use crate::finding::{Finding, Fix, Rule, Severity, Verdict};
use crate::scheduler::{PendingPod, SchedulingCycle};
use crate::workload::{OwnedPod, Provenance, QuotaCost, Running};

const DEFAULT_LIMIT: IntOrPercent = IntOrPercent::Percent(25);
/// The most old pods that are ranked anew at each step of a rollout. Past that, their first order stands.
const MAX_RANKED: usize = 500;

/// The pods of the old template, each list with the next to go at its end.
struct Old<'a> {
    unready: Vec<OwnedPod<'a>>,
    ready: Vec<OwnedPod<'a>>,
    /// Where the old template has just been scaled up to.
    added: Vec<NodeId>,
    /// What each of those costs.
    cost: QuotaCost,
    /// Where the pods of the new template were before this run.
    successors: Vec<NodeId>,
}

impl<'a> Old<'a> {
    fn new(mut pods: Vec<OwnedPod<'a>>, current: &[OwnedPod], cluster: &Cluster) -> Self {
        let successors: Vec<NodeId> = current.iter().filter_map(|pod| Some(cluster.pod(pod.id?).node)).collect();
        scale_down::rank(&mut pods, successors.iter().copied(), cluster);
        let (ready, unready) = pods.into_iter().partition(|pod| scale_down::is_ready(pod, cluster));
        Self { unready, ready, added: Vec::new(), cost: QuotaCost::default(), successors }
    }

    fn len(&self) -> u32 {
        (self.unready.len() + self.ready.len() + self.added.len()) as u32
    }
}

impl<'a> Run<'a> {
    pub(super) fn rolling_update(&mut self, running: Running<'a>) {
        if running.old.is_empty() {
            return self.replace_all(running);
        }
        let (wanted, limits) = (self.judgement.replicas.wanted, &self.subject().spec().strategy.rolling_update);
        let surge = limits.max_surge.unwrap_or(DEFAULT_LIMIT).rounded_up(wanted);
        let unavailable = limits.max_unavailable.unwrap_or(DEFAULT_LIMIT).rounded_down(wanted);
        let unavailable = if surge == 0 { unavailable.max(1) } else { unavailable }.min(wanted);

        let is_starting = running.current.is_empty();
        let (cluster, requests) = (self.cluster(), &self.cycle.pending_pod().requests);
        let mut bound = running.old.iter().filter_map(|pod| pod.id);
        self.is_resizing = bound.any(|id| cluster.pod(id).shared.requests != *requests);
        let mut old = Old::new(running.old, &running.current, cluster);
        self.keep(running.current);
        if is_starting {
            self.scale_old_template(&mut old);
        }
        let stop = self.roll(&mut old, wanted.saturating_add(surge), wanted - unavailable).err();
        let is_stuck = matches!(stop, Some(Stop::Full | Stop::Quota)) && old.len() > 0;
        let room = if is_stuck { self.room_without(&old) } else { 0 };
        if stop == Some(Stop::Full) {
            // New nodes must take the surge, and whatever the old pods' room will not hold.
            self.expect(self.pending.max(self.missing() - room));
        }
        self.conclude(stop);
        if self.judgement.verdict == Verdict::ScalesUp {
            (0..old.len()).for_each(|_| self.retire(&mut old));
            while self.missing() > self.pending && self.place().is_ok() {
                self.judgement.replicas.fit += 1;
            }
        } else if self.judgement.verdict == Verdict::Waits && room > 0 {
            let finding = self.deadlock(stop == Some(Stop::Quota), unavailable);
            self.add_findings(vec![finding]);
        }
    }

    /// An update that raises `replicas` too first scales the old template, whose pods then take the room for the surge.
    fn scale_old_template(&mut self, old: &mut Old) {
        let (cluster, subject) = (self.cluster(), self.subject());
        let before = match self.factory.provenance {
            Provenance::Request(Some(old)) => old.spec().replicas,
            _ => subject.stored(cluster).and_then(|stored| stored.spec.replicas),
        };
        let more = self.judgement.replicas.wanted.saturating_sub(old.len());
        let is_scaled = more > 0 && before.is_some_and(|before| i64::from(before) == i64::from(old.len()));
        let Some(sample) = old.ready.first().and_then(|pod| pod.id).filter(|_| is_scaled) else { return };
        let mut pod = cluster.whole_pod(sample);
        pod.spec.node_name = Str::default();
        old.cost = self.quota_usage.cost(&pod.spec, &[]);
        let pending_pod = Arc::new(PendingPod::new(pod, cluster.version()));
        let mut cycle = SchedulingCycle::new(cluster, self.cycle.overlay().clone(), pending_pod);
        for _ in 0..more.min(self.quota_usage.room(&old.cost)).min(MAX_ASIDE) {
            let next = self.spend(work_budget::PLACEMENT).ok().and_then(|()| self.picker.pick(&mut cycle, true));
            let Some(node) = next else { break };
            cycle.place(node);
            old.added.push(node);
        }
        self.quota_usage.charge(&old.cost, old.added.len() as i64);
        self.cycle = SchedulingCycle::new(cluster, cycle.into_overlay(), self.cycle.pending_pod().clone());
        self.picker.start_over();
        self.decision = None;
    }

    /// Keeps the pods of both templates to at most `most`, and those that run to at least `least`.
    fn roll(&mut self, old: &mut Old, most: u32, least: u32) -> Result<(), Stop> {
        loop {
            let allowed = most.saturating_sub(old.len()).min(self.judgement.replicas.wanted);
            let mut stop = None;
            while self.judgement.replicas.fit < allowed && stop.is_none() {
                self.expect(allowed - self.judgement.replicas.fit);
                match self.place() {
                    Ok(_) => self.judgement.replicas.fit += 1,
                    Err(blocked @ (Stop::Full | Stop::Quota)) => stop = Some(blocked),
                    Err(ended) => return Err(ended),
                }
            }
            let spare = (old.len() + self.judgement.replicas.fit).saturating_sub(least).min(old.len());
            if spare > 0 && old.ready.len() <= MAX_RANKED {
                let placed = self.cycle.overlay().placed().map(|(_, node)| node);
                scale_down::rank(&mut old.ready, placed.chain(old.successors.iter().copied()), self.cluster());
            }
            for _ in 0..spare {
                self.retire(old);
            }
            match stop {
                _ if spare > 0 => {}
                Some(Stop::Full) => {
                    self.preempt()?;
                    // An old pod that was evicted is made again, and is Pending.
                    let is_evicted = |pod: &mut OwnedPod| pod.id.is_some_and(|id| self.cycle.overlay().is_evicted(id));
                    old.unready.extend(old.ready.extract_if(.., is_evicted));
                    self.judgement.replicas.fit += 1;
                }
                Some(stop) => return Err(stop),
                None => return Ok(()),
            }
        }
    }

    fn retire(&mut self, old: &mut Old) {
        if old.unready.is_empty()
            && let Some(node) = old.added.pop()
        {
            unplace_old(&mut self.cycle, node);
            self.quota_usage.charge(&old.cost, -1);
            self.decision = None;
        } else if let Some(pod) = old.unready.pop().or_else(|| old.ready.pop()) {
            self.remove(pod);
        }
    }

    /// How many of the missing replicas would be placed if the old pods were gone.
    fn room_without(&self, old: &Old) -> u32 {
        let pods = [old.unready.as_slice(), &old.ready].concat();
        let (mut overlay, mut quota_usage) = (self.cycle.overlay().clone(), self.quota_usage.clone());
        pods.iter().filter_map(|pod| pod.id).for_each(|id| overlay.evict(id));
        let mut cycle = SchedulingCycle::new(self.cluster(), overlay, self.cycle.pending_pod().clone());
        old.added.iter().for_each(|&node| unplace_old(&mut cycle, node));
        quota_usage.charge(&old.cost, -(old.added.len() as i64));
        pods.iter().for_each(|pod| quota_usage.charge(&self.quota_usage.cost(pod.spec, &[]), -1));
        let (most, mut room) = (self.missing().min(quota_usage.room(&self.cost)).min(MAX_ASIDE), 0);
        let mut picker = self.picker.clone();
        while room < most
            && !(self.judge.out_of_time)()
            && let Some(node) = picker.pick(&mut cycle, true)
        {
            cycle.place(node);
            room += 1;
        }
        room
    }

    fn deadlock(&self, is_quota: bool, unavailable: u32) -> Finding {
        let (object, replicas) = (self.subject().object, self.judgement.replicas);
        let strategy = PointerBuf::from_tokens(["spec", "strategy"]);
        let field = PointerBuf::from_tokens(["spec", "strategy", "rollingUpdate", "maxUnavailable"]);
        let when = match replicas.fit {
            0 => "cannot start".to_owned(),
            fit => format!("stalls at {fit} of {} replicas", replicas.wanted),
        };
        let (trouble, fate) =
            if is_quota { ("is over the quota", "are not created") } else { ("has nowhere to go", "stay Pending") };
        let message = format!(
            "the rollout {when}: the next new pod {trouble} until an old one leaves, and with maxUnavailable at \
             {unavailable} none may"
        );
        let mut steps = vec![unavailable + 1, unavailable + 2, replicas.wanted.div_ceil(2)];
        steps.retain(|&step| step > unavailable && (step == 1 || step < replicas.wanted));
        steps.sort_unstable();
        steps.dedup();
        let gentle = steps
            .into_iter()
            .map(|step| Fix::new(format!("set maxUnavailable to {step}")).set(object, field.clone(), step));
        let recreate = Fix::new("use the strategy Recreate").set(object, strategy, json!({"type": "Recreate"}));
        Finding::new(Rule::RolloutDeadlock, Severity::Warning, field.clone(), message)
            .with_help(format!("the old pods go on running, and the new ones {fate}"))
            .proposing(gentle.chain([recreate]))
    }
}

/// Takes an added pod of the old template off a node. It lies beneath the new pods there, which came after it.
fn unplace_old(cycle: &mut SchedulingCycle, node: NodeId) {
    let above =
        cycle.overlay().placed().filter(|(pod, on)| *on == node && Arc::ptr_eq(pod, cycle.pending_pod())).count();
    (0..=above).for_each(|_| cycle.unplace(node));
    (0..above).for_each(|_| cycle.place(node));
}

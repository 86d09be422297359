//! Plays out what a controller and the scheduler would do with a workload, one pod at a time.
//!
//! A [`Run`] knows how to place, preempt and remove a pod. Each way of replacing pods has a file that drives it.

mod commit;
mod conclude;
mod daemon_set;
mod deployment;
mod held_back;
mod picker;
mod pod_factory;
mod scale_down;
mod stateful_set;
mod work_budget;

use std::sync::Arc;

use super::pod::{Case, Decision};
use super::{Judge, Judgement};
use crate::api::{Str, StrategyType, label};
use crate::autoscaler::no_spare_room;
use crate::cluster::{Cluster, NodeId, PodId};
use crate::finding::Verdict;
use crate::scheduler::{Overlay, Preemption, SchedulingCycle};
use crate::workload::{Controller, OwnedPod, Provenance, QuotaCost, QuotaUsage, Running, Subject};

use picker::Picker;

pub use pod_factory::PodFactory;
pub use work_budget::WorkBudget;

/// The most pods that are supposed beside those that are counted: of the old template, or left without a node.
const MAX_ASIDE: u32 = 5_000;
/// How much work is done between two looks at the clock.
const STRIDE: u64 = 32 * work_budget::PLACEMENT;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The answer for the user.
    Count,
    /// The answer, and the changes to the cluster that the next workload is to see.
    Commit,
    /// Only the verdict and its causes matter.
    Trial,
}

/// Why the next pod was not placed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    /// No node has a place for it now.
    Full,
    /// Its verdict is `never` or `unknown`, whichever pods may leave.
    Settled,
    Quota,
    /// Its controller will not make it. The driver says why.
    Withheld,
    OutOfTime,
    OutOfBudget,
}

pub struct Run<'a> {
    judge: Judge<'a>,
    factory: PodFactory<'a>,
    purpose: Purpose,
    judgement: Judgement,
    cycle: SchedulingCycle<'a>,
    quota_usage: QuotaUsage<'a>,
    cost: QuotaCost,
    /// The number of the pod that the cycle holds.
    ordinal: u32,
    /// How many pods are waiting for a node, the next one included.
    pending: u32,
    /// The last decision, while the cycle and `pending` are as they were for it.
    decision: Option<Decision>,
    picker: Picker<'a>,
    /// How many pods were placed in the nodes' order although the count may depend on their scores.
    unscored: u32,
    /// Whether the first replica has been described.
    has_begun: bool,
    /// Whether pods that have yet to leave differ in size from the new ones, so that it matters who sits beside whom.
    is_resizing: bool,
    /// How many of its pods have evicted others, and how many others.
    preempted: (u32, usize),
    budget: &'a WorkBudget,
    /// What was left of the budget at the last look at the clock.
    last_look: u64,
    /// The node and the number of each pod that was placed. This and the next two are kept for [`Purpose::Commit`].
    placed: Vec<(NodeId, u32)>,
    /// The Pending pods that were deleted.
    dropped: Vec<Str>,
    /// How many pods were made that hold quota and have no node.
    stranded: u32,
}

impl<'a> Run<'a> {
    pub fn new(
        judge: Judge<'a>,
        factory: PodFactory<'a>,
        purpose: Purpose,
        judgement: Judgement,
        budget: &'a WorkBudget,
    ) -> Self {
        let PodFactory { cluster, subject, provenance, .. } = factory;
        let ordinal = subject.ordinals(0).start;
        let pending_pod = factory.replica(ordinal);
        let mut overlay = Overlay::default();
        if pending_pod.pod.spec.node_name.is_empty() {
            overlay.close(&no_spare_room(cluster));
        }
        let quota_usage = match provenance {
            // The quota has counted a Pod that exists.
            Provenance::Restart | Provenance::Request(Some(_)) if subject.is_pod() => QuotaUsage::empty(cluster),
            _ => QuotaUsage::open(cluster, &subject.namespace),
        };
        Self {
            cost: quota_usage.cost(&pending_pod.pod.spec, &pending_pod.claims),
            cycle: SchedulingCycle::new(cluster, overlay, Arc::new(pending_pod)),
            pending: judgement.replicas.wanted,
            judge,
            factory,
            purpose,
            judgement,
            quota_usage,
            ordinal,
            decision: None,
            picker: Picker::new(budget),
            unscored: 0,
            has_begun: false,
            is_resizing: false,
            preempted: (0, 0),
            budget,
            last_look: budget.left(),
            placed: Vec::new(),
            dropped: Vec::new(),
            stranded: 0,
        }
    }

    pub fn simulate(&mut self, mut running: Running<'a>) {
        let subject = self.subject();
        running.leaving.drain(..).for_each(|pod| self.remove(pod));
        let (is_assumed, had_current, had_old) = (running.is_assumed, running.count(), running.old.len() as u32);
        let current = running.current.clone();
        match subject.controller {
            Controller::DaemonSet => self.daemon_set(running),
            Controller::StatefulSet => self.stateful_set(running),
            Controller::Deployment if subject.spec().strategy.r#type == StrategyType::RollingUpdate => {
                self.rolling_update(running)
            }
            _ => self.replace_all(running),
        }
        self.warn_if_irreplaceable();
        self.total_victims();
        self.note_unscored();
        if self.purpose == Purpose::Count && matches!(self.judgement.verdict, Verdict::Fits | Verdict::Preempts) {
            self.check_headroom();
        }
        if is_assumed {
            self.note_assumption();
        } else {
            self.hold_back(had_current, had_old);
        }
        if !self.has_begun && self.judge.nodes {
            // Every replica runs already, so the first is described as if none did.
            self.judgement.nodes = Some(self.case(&self.cycle_without(&current)).node_report());
        }
    }

    /// The old pods all go, and then the new ones all come.
    fn replace_all(&mut self, running: Running<'a>) {
        running.old.into_iter().for_each(|pod| self.remove(pod));
        self.keep(running.current);
        let stop = self.fill().err();
        self.conclude(stop);
    }

    /// Counts the pods of this template that run, up to the number that is wanted, and lets the others go.
    fn keep(&mut self, mut current: Vec<OwnedPod>) {
        if self.purpose == Purpose::Commit && current.len() > self.missing() as usize {
            scale_down::rank(&mut current, std::iter::empty(), self.cluster());
        }
        for pod in current {
            match pod.id {
                Some(_) if self.missing() > 0 => self.judgement.replicas.fit += 1,
                _ => self.remove(pod),
            }
        }
    }

    fn fill(&mut self) -> Result<(), Stop> {
        while self.missing() > 0 {
            self.expect(self.missing());
            self.turn_to(self.subject().ordinals(self.judgement.replicas.fit).end)?;
            self.place_or_preempt()?;
            self.judgement.replicas.fit += 1;
        }
        Ok(())
    }

    fn cluster(&self) -> &'a Cluster {
        self.factory.cluster
    }

    fn subject(&self) -> &'a Subject<'a> {
        self.factory.subject
    }

    fn missing(&self) -> u32 {
        self.judgement.replicas.wanted.saturating_sub(self.judgement.replicas.fit)
    }

    fn case<'p>(&'p self, cycle: &'p SchedulingCycle<'a>) -> Case<'p> {
        let Judge { settings, redact_other_namespaces, .. } = self.judge;
        Case { cycle, settings, subject: self.subject(), replicas: self.pending.max(1), redact_other_namespaces }
    }

    fn expect(&mut self, pending: u32) {
        if std::mem::replace(&mut self.pending, pending) != pending {
            self.decision = None;
        }
    }

    fn decide(&mut self) -> Decision {
        self.decision.take().unwrap_or_else(|| self.case(&self.cycle).decide())
    }

    fn spend(&mut self, work: u64) -> Result<(), Stop> {
        self.budget.spend(work);
        let left = self.budget.left();
        if left == 0 {
            return Err(Stop::OutOfBudget);
        }
        // However late it is, the first pod is decided, so that `never` is not missed.
        let is_due = self.has_begun && self.last_look - left >= STRIDE;
        if is_due {
            self.last_look = left;
        }
        if is_due && (self.judge.out_of_time)() { Err(Stop::OutOfTime) } else { Ok(()) }
    }

    /// Makes the replica of this number the next pod.
    fn turn_to(&mut self, ordinal: u32) -> Result<(), Stop> {
        if std::mem::replace(&mut self.ordinal, ordinal) != ordinal && self.subject().has_distinct_replicas() {
            let pending_pod = self.factory.replica(ordinal);
            self.cost = self.quota_usage.cost(&pending_pod.pod.spec, &pending_pod.claims);
            self.cycle = SchedulingCycle::new(self.cluster(), self.cycle.overlay().clone(), Arc::new(pending_pod));
            self.decision = None;
            self.picker.start_over();
            self.spend(work_budget::fresh_look(&self.cycle))?;
        }
        Ok(())
    }

    /// Puts the next pod on a node that has room for it.
    fn place(&mut self) -> Result<NodeId, Stop> {
        self.spend(work_budget::placement(&self.cycle))?;
        if self.quota_usage.room(&self.cost) == 0 {
            return Err(Stop::Quota);
        }
        if !self.has_begun {
            let decision = self.decide();
            if decision.verdict != Verdict::Fits {
                let is_settled = matches!(decision.verdict, Verdict::Never | Verdict::Unknown);
                self.decision = Some(decision);
                return Err(if is_settled { Stop::Settled } else { Stop::Full });
            }
            self.report(&decision);
            self.picker.candidates = decision.feasible;
        }
        // Scoring is most of a placement's cost, and is needed only if a later pod could tell where this one went.
        let (is_telling, may_score) = (self.is_order_telling(), self.picker.may_score());
        let by_score = is_telling || self.purpose == Purpose::Commit;
        let node = self.picker.pick(&mut self.cycle, by_score).ok_or(Stop::Full)?;
        self.unscored += u32::from(is_telling && !may_score);
        self.put(node);
        Ok(node)
    }

    /// Whether the workload's own count can depend on which node each pod gets.
    fn is_order_telling(&self) -> bool {
        let spec = &self.cycle.pending_pod().pod.spec;
        let reaches_other_nodes = spec.hard_spreads().next().is_some()
            || !spec.affinity.pod_affinity.required.is_empty()
            || spec.affinity.pod_anti_affinity.required.iter().any(|term| term.topology_key != label::HOSTNAME)
            || spec.volumes.iter().any(|volume| volume.has_claim());
        self.is_resizing || (reaches_other_nodes && self.missing() != 1)
    }

    fn place_or_preempt(&mut self) -> Result<NodeId, Stop> {
        match self.place() {
            Err(Stop::Full) => self.preempt(),
            other => other,
        }
    }

    fn preempt(&mut self) -> Result<NodeId, Stop> {
        let decision = self.decide();
        let Some(preemption) = &decision.preemption else {
            self.decision = Some(decision);
            return Err(Stop::Full);
        };
        self.spend(work_budget::preemption(&self.cycle))?;
        if self.judgement.verdict != Verdict::Preempts {
            self.report(&decision);
        }
        self.displace(preemption);
        Ok(preemption.node)
    }

    fn displace(&mut self, preemption: &Preemption) {
        self.judgement.verdict = Verdict::Preempts;
        self.preempted = (self.preempted.0 + 1, self.preempted.1 + preemption.victims.len());
        preemption.victims.iter().for_each(|&victim| self.evict(victim));
        self.put(preemption.node);
    }

    fn put(&mut self, node: NodeId) {
        self.cycle.place(node);
        self.quota_usage.charge(&self.cost, 1);
        self.decision = None;
        if self.purpose == Purpose::Commit {
            self.placed.push((node, self.ordinal));
        }
    }

    fn evict(&mut self, pod: PodId) {
        self.cycle.evict(pod);
        self.decision = None;
    }

    /// Deletes one of the workload's own pods.
    fn remove(&mut self, pod: OwnedPod) {
        self.quota_usage.charge(&self.quota_usage.cost(pod.spec, &[]), -1);
        match pod.id {
            Some(id) => self.evict(id),
            None => self.dropped.push(pod.name.clone()),
        }
    }

    fn cycle_without(&self, pods: &[OwnedPod]) -> SchedulingCycle<'a> {
        let mut overlay = self.cycle.overlay().clone();
        pods.iter().filter_map(|pod| pod.id).for_each(|id| overlay.evict(id));
        SchedulingCycle::new(self.cluster(), overlay, Arc::new(self.factory.replica(self.ordinal)))
    }
}

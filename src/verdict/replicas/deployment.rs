//! A Deployment's rolling update, and the deadlock in which no new pod can come and no old one may go.

use std::cmp::Reverse;

use foldhash::HashMap;
use jsonptr::PointerBuf;
use serde_json::json;

use super::{MOST_SCORED, Run, Stop};
use crate::cluster::{Cluster, NodeId};
use crate::finding::{Finding, Fix, Rule, Severity, Verdict};
use crate::model::IntOrPercent;
use crate::workload::{Member, Origin, Running};

const DEFAULT_LIMIT: IntOrPercent = IntOrPercent::Percent(25);

/// The pods of the old template, each list with the next to go at its end.
#[derive(Default)]
struct Old<'a> {
    unready: Vec<Member<'a>>,
    ready: Vec<Member<'a>>,
    /// Where the old template has just been scaled up to.
    added: Vec<NodeId>,
}

impl<'a> Old<'a> {
    /// The controller deletes first the pods that share a node with most others, and of those the youngest.
    fn new(pods: Vec<Member<'a>>, cluster: &Cluster) -> Self {
        let resident = |pod: &Member| pod.id.map(|id| cluster.pod(id));
        let (mut ready, unready): (Vec<_>, Vec<_>) =
            pods.into_iter().partition(|pod| resident(pod).is_some_and(|it| it.waiting.is_none()));
        ready.sort_by_key(|pod| resident(pod).map(|it| it.start));
        let mut crowd: HashMap<_, u32> = HashMap::default();
        let mut rank =
            |pod: &Member| *crowd.entry(resident(pod).map(|it| it.node)).and_modify(|n| *n += 1).or_default();
        ready.sort_by_cached_key(|pod| (rank(pod), resident(pod).map(|it| it.start), Reverse(pod.name)));
        let mut old = Self { unready, ready, added: Vec::new() };
        old.unready.sort_by_key(|pod| pod.id.is_none());
        old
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
        self.keep(running.current);
        let mut old = Old::new(running.old, self.cluster());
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
    /// Pods of the new template stand in for them, so this is followed only where the two are of one size.
    fn scale_old_template(&mut self, old: &mut Old) {
        let (cluster, subject) = (self.cluster(), self.subject());
        let before = match self.stamp.origin {
            Origin::Request(Some(old)) => old.spec().replicas,
            _ => subject.stored(cluster).and_then(|stored| stored.spec.replicas),
        };
        let is_alike =
            |pod: &Member| pod.id.is_some_and(|id| cluster.pod(id).shape.requests == self.probe.incoming().requests);
        if before.is_none_or(|before| i64::from(before) != i64::from(old.len()))
            || !old.ready.first().is_some_and(is_alike)
        {
            return;
        }
        let kept = self.placed.len();
        while old.len() < self.judgement.replicas.wanted
            && let Ok(node) = self.place()
        {
            old.added.push(node);
        }
        self.placed.truncate(kept);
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
            for _ in 0..spare {
                self.retire(old);
            }
            match stop {
                _ if spare > 0 => {}
                Some(Stop::Full) => {
                    self.preempt()?;
                    // An old pod that was evicted is made again, and is Pending.
                    let is_evicted = |pod: &mut Member| pod.id.is_some_and(|id| self.probe.overlay().is_evicted(id));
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
            self.probe.unplace(node);
            self.ledger.charge(&self.cost, -1);
            self.decision = None;
        } else if let Some(pod) = old.unready.pop().or_else(|| old.ready.pop()) {
            self.remove(pod);
        }
    }

    /// How many of the missing replicas would be placed if the old pods were gone.
    fn room_without(&self, old: &Old) -> u32 {
        let pods = [old.unready.as_slice(), &old.ready].concat();
        let (mut probe, mut ledger) = (self.probe_without(&pods), self.ledger.clone());
        old.added.iter().for_each(|&node| probe.unplace(node));
        ledger.charge(&self.cost, -(old.added.len() as i64));
        pods.iter().for_each(|pod| ledger.charge(&self.ledger.cost(pod.spec, &[]), -1));
        let (most, mut room) = (self.missing().min(ledger.room(&self.cost)).min(MOST_SCORED), 0);
        while room < most
            && !(self.judge.out_of_time)()
            && let Some(node) = probe.choose()
        {
            probe.place(node);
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
        let trouble = if is_quota { "is over the quota" } else { "has nowhere to go" };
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
            .with_help("the old pods go on running, and the new ones stay Pending")
            .proposing(gentle.chain([recreate]))
    }
}

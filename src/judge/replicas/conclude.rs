//! From where a run stopped to the workload's verdict, and the findings that belong to no single pod.

use jsonptr::PointerBuf;

use super::{Purpose, Run, Stop};
use crate::api::resource;
use crate::finding::{Finding, Fix, Rule, Severity, Verdict, at};
use crate::judge::Replicas;
use crate::judge::pod::Decision;
use crate::text::words::count;
use crate::workload::{Controller, Running, Tightest};

/// As many as Kubernetes supports in a whole cluster, so that no autoscaler would find room for more.
const MAX_PODS: i64 = 150_000;

impl<'a> Run<'a> {
    /// For a workload that asks for no pods.
    pub fn without_pods(&mut self, running: Running<'a>) {
        [running.current, running.old, running.leaving].concat().into_iter().for_each(|pod| self.remove(pod));
        let subject = self.subject();
        let finding = match subject.controller {
            Controller::DaemonSet => self.no_target(),
            _ if subject.workload().is_finished() => note(Rule::NoPods, subject.count_pointer(), "it has finished"),
            _ => note(Rule::NoPods, subject.count_pointer(), "it asks for no pods, so none was placed"),
        };
        self.judgement.findings.push(finding);
        self.judgement.nodes = self.judge.nodes.then(|| self.case(&self.cycle).node_report());
    }

    /// For a workload whose verdict does not come from placing its pods.
    pub fn hold(&mut self, running: Running<'a>, verdict: Verdict, why: Option<Finding>) {
        self.judgement.verdict = verdict;
        self.judgement.replicas.fit = running.count().min(self.judgement.replicas.wanted);
        self.judgement.findings.extend(why);
        if self.cluster().is_absent() || verdict == Verdict::Invalid {
            return;
        }
        let cycle = self.cycle_without(&[running.current, running.old, running.leaving].concat());
        self.judgement.no_present_node_fits = self.judgement.replicas.fit == 0 && cycle.feasible().is_empty();
        self.judgement.scheduler_message = self.judgement.no_present_node_fits.then(|| cycle.message()).flatten();
        self.judgement.nodes = self.judge.nodes.then(|| self.case(&cycle).node_report());
    }

    /// For a workload whose new pods are refused for now, which must not hide that they could never run.
    pub fn withhold(&mut self, running: Running<'a>) {
        self.hold(running, Verdict::Waits, None);
        self.conclude(Some(Stop::Withheld));
    }

    /// Adds what there is to say of a decision about the next pod.
    pub(super) fn report(&mut self, decision: &Decision) {
        let findings = self.case(&self.cycle).explain(decision);
        self.add_findings(findings);
        if decision.feasible.is_empty() && self.judgement.scheduler_message.is_none() {
            self.judgement.scheduler_message = self.cycle.message();
        }
        if !std::mem::replace(&mut self.has_begun, true) && self.judge.nodes {
            self.judgement.nodes = Some(self.case(&self.cycle).node_report());
        }
    }

    /// What stops a later replica matters more than a remark on an earlier one, so it goes first.
    pub(super) fn add_findings(&mut self, mut findings: Vec<Finding>) {
        self.judgement.findings.retain(|earlier| !findings.contains(earlier));
        findings.append(&mut self.judgement.findings);
        self.judgement.findings = findings;
    }

    /// Gives the verdict. With no `stop`, every replica runs.
    pub(super) fn conclude(&mut self, stop: Option<Stop>) {
        let Some(stop) = stop else { return };
        let fit = self.judgement.replicas.fit;
        self.judgement.verdict = Verdict::Waits;
        match stop {
            Stop::OutOfTime | Stop::OutOfBudget => return self.unfinished(stop),
            Stop::Full | Stop::Settled => {
                let decision = self.decide();
                self.report(&decision);
                self.judgement.no_present_node_fits = fit == 0 && decision.feasible.is_empty();
                self.judgement.verdict = match decision.verdict {
                    Verdict::Never if fit > 0 || !self.is_hopeless_for_all() => Verdict::Waits,
                    Verdict::Fits | Verdict::Preempts => Verdict::Waits,
                    verdict => verdict,
                };
            }
            // What holds it back today must not hide that it could never run.
            Stop::Quota | Stop::Withheld if !self.has_begun => {
                let decision = self.decide();
                if decision.verdict == Verdict::Never && fit == 0 && self.is_hopeless_for_all() {
                    self.judgement.verdict = Verdict::Never;
                    self.report(&decision);
                } else if self.judge.nodes {
                    self.judgement.nodes = Some(self.case(&self.cycle).node_report());
                }
                self.has_begun = true;
            }
            Stop::Quota | Stop::Withheld => {}
        }
        if stop != Stop::Withheld && matches!(self.judgement.verdict, Verdict::Waits | Verdict::ScalesUp) {
            self.check_quota(stop);
        }
        // A pod that waits for a node has been created, so the next workload finds its quota taken.
        let asked = match stop {
            Stop::Withheld => 0,
            _ if self.subject().starts_in_order() => 1,
            _ => self.pending,
        };
        self.stranded = self.quota_usage.tightest(&self.cost).map_or(0, |tightest| tightest.room.min(asked));
        self.quota_usage.charge(&self.cost, self.stranded.into());
    }

    fn check_quota(&mut self, stop: Stop) {
        let tightest = self.quota_usage.tightest(&self.cost).filter(|tightest| tightest.room < self.pending.max(1));
        let Some(Tightest { line, each, room }) = tightest else { return };
        let (subject, key, title) = (self.subject(), line.key, &line.quota.metadata.name);
        let (through, wanted) = (self.judgement.replicas.fit.saturating_add(room), self.judgement.replicas.wanted);
        let head = match wanted {
            1 => format!("the ResourceQuota {title} has no room for its pod"),
            _ => format!("the ResourceQuota {title} lets {through} of {wanted} replicas through"),
        };
        let (hard, each, used) = (line.hard.show(key), each.show(key), (line.used + each.times(room.into())).show(key));
        let message = format!("{head}: {used} of its {hard} {key} would be in use, and the next pod needs {each}");
        let pointer = if subject.is_pod() { subject.pod_spec_pointer() } else { subject.count_pointer() };
        let is_written = pointer.resolve(subject.object).is_ok_and(|count| count.is_number());
        let fewer =
            Fix::new(format!("ask for {}", count(through as usize, "replica"))).replace(pointer.clone(), through);
        let finding = Finding::new(Rule::Quota, Severity::Warning, pointer, message);
        let finding = finding.proposing((is_written && through > 0).then_some(fewer));
        let findings = &mut self.judgement.findings;
        findings.insert(if stop == Stop::Quota { 0 } else { findings.len() }, finding);
        self.judgement.verdict = Verdict::Waits;
    }

    fn unfinished(&mut self, stop: Stop) {
        let (cluster, replicas) = (self.cluster(), self.judgement.replicas);
        let slots =
            cluster.present().iter().map(|node| cluster.allocatable(resource::PODS, node)).fold(0, i64::saturating_add);
        let so_far = format!("having placed {} of {} replicas", replicas.fit, replicas.wanted);
        let (verdict, rule, message) = match stop {
            _ if i64::from(replicas.wanted) > slots.max(MAX_PODS) => {
                let message = format!("it wants {} pods, and all the nodes together take {slots}", replicas.wanted);
                (Verdict::Waits, Rule::NoRoom, format!("{message}; podfit stopped counting at {}", replicas.fit))
            }
            Stop::OutOfTime => (Verdict::Unknown, Rule::CannotTell, format!("podfit ran out of time, {so_far}")),
            _ => (Verdict::Unknown, Rule::CannotTell, format!("podfit reached its limit for one workload, {so_far}")),
        };
        self.judgement.verdict = verdict;
        self.add_findings(vec![Finding::new(rule, Severity::Warning, self.subject().count_pointer(), message)]);
    }

    /// Pods that run stay where they are, even after a change to the nodes that would keep their successors out.
    pub(super) fn warn_if_irreplaceable(&mut self) {
        let is_untried = !self.has_begun && self.judgement.verdict == Verdict::Fits && self.purpose != Purpose::Trial;
        if !is_untried || self.subject().is_pod() || self.subject().controller == Controller::DaemonSet {
            return;
        }
        let case = self.case(&self.cycle);
        if case.has_home() {
            return;
        }
        let decision = case.decide();
        let causes = if decision.verdict == Verdict::Never { case.explain(&decision) } else { Vec::new() };
        self.judgement.findings.extend(causes.into_iter().take(1).map(|cause| Finding {
            message: format!("its pods run, but could not be replaced: {}", cause.message),
            ..cause
        }));
    }

    /// Goes on to the most replicas that a HorizontalPodAutoscaler may ask for.
    pub(super) fn check_headroom(&mut self) {
        let subject = self.subject();
        let Some(autoscaler) = subject.autoscaler(self.cluster()) else { return };
        let (most, real) = (autoscaler.spec.max_replicas.try_into().unwrap_or(0), self.judgement.clone());
        self.judgement.replicas = Replicas { wanted: most, fit: real.replicas.wanted };
        let has_begun = std::mem::replace(&mut self.has_begun, true);
        let stop = self.fill().err();
        self.conclude(stop);
        let peak = std::mem::replace(&mut self.judgement, real);
        self.has_begun = has_begun;
        if peak.verdict == Verdict::Waits {
            let (name, fit) = (&autoscaler.metadata.name, peak.replicas.fit);
            let message = format!("the HorizontalPodAutoscaler {name} may ask for {most} replicas, but only {fit} fit");
            let mut finding = note(Rule::AutoscalerMaximum, subject.count_pointer(), message);
            finding.help = peak.findings.first().map(|cause| format!("past those, {}", cause.message));
            self.judgement.findings.push(finding);
        }
    }

    /// The finding on preemption names the victims of one replica, and later ones may have had more.
    pub(super) fn total_victims(&mut self) {
        let (replicas, victims) = self.preempted;
        let finding = self.judgement.findings.iter_mut().find(|finding| finding.rule == Rule::Preemption);
        if let Some(finding) = finding.filter(|_| replicas > 1) {
            finding.message += &format!("; in all, {replicas} of its pods would evict {victims}");
        }
    }

    pub(super) fn note_unscored(&mut self) {
        if self.unscored > 0 {
            let pods = count(self.unscored as usize, "pod");
            let message = format!("podfit placed {pods} without scoring the nodes, so the real count may differ");
            self.judgement.findings.push(note(Rule::CannotTell, self.subject().count_pointer(), message));
        }
    }

    pub(super) fn note_assumption(&mut self) {
        let why = match self.cluster().is_trimmed() {
            true => "a snapshot holds no env, commands or arguments",
            false => "podfit was not shown the template that its pods were made from",
        };
        let message = format!("it already runs, and its template is assumed to change: {why}");
        let pointer = at!(self.subject().template_pointer(), "spec");
        let help = "--live can tell, and so can `kubectl get` output that has the workload and its ReplicaSets";
        self.judgement.findings.push(note(Rule::AssumedChange, pointer, message).with_help(help));
    }
}

pub(super) fn note(rule: Rule, pointer: PointerBuf, message: impl Into<String>) -> Finding {
    Finding::new(rule, Severity::Note, pointer, message)
}

//! The way in to the engine: one object, from its manifest to its judgement.

use serde_json::Value;

use super::pod::blind_spot;
use super::replicas::{PodFactory, Purpose, Run, WorkBudget};
use super::{Judgement, Replicas, fixes, update};
use crate::cluster::{Change, Cluster};
use crate::finding::{Finding, Rule, Severity, Verdict};
use crate::rules;
use crate::scheduler::PendingPod;
use crate::settings::Settings;
use crate::workload::{Controller, Provenance, QuotaUsage, Running, Subject};

/// The revision of a template that no pod has yet.
const NEW_REVISION: &str = "new";

#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub settings: &'a Settings,
    /// Whether to report each node's answer to the first replica.
    pub nodes: bool,
    /// The reader may not learn the names of other namespaces' pods.
    pub redact_other_namespaces: bool,
    /// Asked now and then during long work.
    pub out_of_time: &'a dyn Fn() -> bool,
}

impl<'a> Judge<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, nodes: false, redact_other_namespaces: false, out_of_time: &|| false }
    }

    /// Judges a manifest as if nothing else were applied with it.
    pub fn alone(&self, cluster: &Cluster, subject: &Subject) -> Judgement {
        self.with_fixes(cluster, subject, Provenance::File, Purpose::Count).0
    }

    /// Judges the object of an admission request.
    pub fn review(&self, cluster: &Cluster, subject: &Subject, old: Option<&Subject>) -> Judgement {
        if old.is_some() && subject.is_pod() && !subject.template().spec.node_name.is_empty() {
            // It has its node, and an update cannot take that away.
            let replicas = Replicas { wanted: 1, fit: 1 };
            return Judgement { replicas, no_worse: true, ..Judgement::new(subject, Verdict::Fits) };
        }
        let mut judgement = self.with_fixes(cluster, subject, Provenance::Request(old), Purpose::Count).0;
        judgement.no_worse = old.is_some_and(|old| update::is_no_worse(self, cluster, old, subject, &judgement));
        judgement
    }

    /// Judges one of the cluster's own objects as after `kubectl rollout restart`, or a Pod as after its eviction.
    pub fn restart(&self, cluster: &Cluster, subject: &Subject) -> Judgement {
        self.with_fixes(cluster, subject, Provenance::Restart, Purpose::Count).0
    }

    /// The pod that would follow those that run now and `n` more, unless the API server would refuse it.
    pub fn replica(&self, cluster: &Cluster, subject: &Subject, n: u32) -> Option<PendingPod> {
        let running = Running::find(cluster, subject, Provenance::File);
        let (pod, refusals) =
            subject.finish(cluster, Provenance::File, running.revision.as_deref().unwrap_or(NEW_REVISION));
        let ordinal = subject.ordinals((running.current.len() + running.old.len()) as u32).end.saturating_add(n);
        refusals.is_empty().then(|| PodFactory::new(cluster, subject, Provenance::File, pod).replica(ordinal))
    }

    /// The ResourceQuota that lets the fewest of these pods through, and how many.
    pub fn quota_room<'c>(&self, cluster: &'c Cluster, pending_pod: &PendingPod) -> Option<(&'c str, u32)> {
        let quota_usage = QuotaUsage::open(cluster, &pending_pod.pod.metadata.namespace);
        let tightest = quota_usage.tightest(&quota_usage.cost(&pending_pod.pod.spec, &pending_pod.claims))?;
        Some((&tightest.line.quota.metadata.name, tightest.room))
    }

    pub(super) fn with_fixes(
        &self,
        cluster: &Cluster,
        subject: &Subject,
        provenance: Provenance,
        purpose: Purpose,
    ) -> (Judgement, Vec<Change>) {
        if subject.exempt.is_some() {
            // Its pods take their room all the same.
            let changes = (purpose == Purpose::Commit).then(|| self.judge(cluster, subject, provenance, purpose).1);
            let replicas = Replicas { wanted: subject.count(cluster), fit: 0 };
            return (Judgement { replicas, ..Judgement::new(subject, Verdict::Skipped) }, changes.unwrap_or_default());
        }
        let budget = WorkBudget::default();
        let (mut judgement, changes) = self.within(&budget, cluster, subject, provenance, purpose);
        let rejudge = |object: &Value| {
            let may_try = !budget.is_spent() && !(self.out_of_time)();
            let changed = Subject::read(object, &subject.namespace, self.settings).filter(|_| may_try)?;
            let (trial, _) =
                Self { nodes: false, ..*self }.within(&budget, cluster, &changed, provenance, Purpose::Trial);
            // One that was cut short before its first pod would pass for an improvement on `never`.
            (!budget.is_spent() || trial.replicas.fit > 0).then_some(trial)
        };
        fixes::check(&mut judgement, subject.object, rejudge);
        (judgement, changes)
    }

    /// Leaves the proposals of its findings unchecked.
    pub(super) fn judge(
        &self,
        cluster: &Cluster,
        subject: &Subject,
        provenance: Provenance,
        purpose: Purpose,
    ) -> (Judgement, Vec<Change>) {
        self.within(&WorkBudget::default(), cluster, subject, provenance, purpose)
    }

    fn within(
        &self,
        budget: &WorkBudget,
        cluster: &Cluster,
        subject: &Subject,
        provenance: Provenance,
        purpose: Purpose,
    ) -> (Judgement, Vec<Change>) {
        let running = Running::find(cluster, subject, provenance);
        let revision = match (&running.revision, purpose) {
            (Some(revision), _) => revision.clone(),
            (None, Purpose::Commit) => subject.revision(),
            (None, _) => NEW_REVISION.into(),
        };
        let (pod, mut findings) = subject.finish(cluster, provenance, &revision);
        findings.extend(rules::check(subject));
        let implies = |verdict| findings.iter().any(|finding| finding.implies == Some(verdict));

        let mut judgement = Judgement::new(subject, Verdict::Fits);
        judgement.qos_class = Some(pod.spec.qos_class(cluster.version()));
        judgement.replicas.wanted = subject.count(cluster);
        if findings.iter().any(|finding| finding.implies == Some(Verdict::Invalid) && !stops_only_new_pods(finding)) {
            judgement.verdict = Verdict::Invalid;
            return (settle(judgement, findings), Vec::new());
        }

        let is_daemon = subject.controller == Controller::DaemonSet;
        let is_hopeless = implies(Verdict::Never);
        let is_suspended = subject.spec().suspend || subject.workload().spec.suspend;
        let blind_spot = blind_spot(cluster, self.settings, subject, &pod);
        let (quota, others): (Vec<_>, Vec<_>) = findings.iter().partition(|finding| finding.rule == Rule::Quota);
        let is_refused_by_quota = !quota.is_empty();
        let is_implied = |verdict: &Verdict| others.iter().any(|finding| finding.implies == Some(*verdict));
        let missing_class = [Verdict::Unknown, Verdict::Waits].into_iter().find(is_implied);
        let mut run = Run::new(*self, PodFactory::new(cluster, subject, provenance, pod), purpose, judgement, budget);
        let wanted = run.count_targets();
        let is_running = running.count() >= wanted && running.old.is_empty();
        if wanted == 0 && (!is_daemon || is_hopeless || !cluster.present().is_empty()) {
            run.without_pods(running);
        } else if implies(Verdict::Invalid) && (wanted == 0 || !is_running) {
            run.hold(running, Verdict::Invalid, None);
        } else if is_hopeless && !is_suspended && running.count() == 0 {
            run.hold(running, Verdict::Never, None);
        } else if blind_spot.is_some() {
            run.hold(running, Verdict::Unknown, blind_spot);
        } else if let Some(verdict) = missing_class.filter(|_| !is_running) {
            run.hold(running, verdict, None);
        } else if is_refused_by_quota && !is_running {
            run.withhold(running);
        } else {
            run.simulate(running);
        }
        let (mut judgement, changes) = run.finish();
        if is_suspended && judgement.verdict == Verdict::Never {
            let pointer = jsonptr::PointerBuf::from_tokens(["spec", "suspend"]);
            let message = "it is suspended, and could not run if it were resumed as it is";
            findings.insert(0, Finding::new(Rule::CannotTell, Severity::Warning, pointer, message));
            judgement.verdict = Verdict::Unknown;
        }
        (settle(judgement, findings), changes)
    }
}

/// Whether it is a refusal by what the cluster holds today, which pods that already run may predate.
fn stops_only_new_pods(finding: &Finding) -> bool {
    matches!(finding.rule, Rule::LimitRange | Rule::Quota | Rule::MissingClass)
}

/// Joins the findings about the manifest to those about the cluster, each as grave as the verdict lets it be.
fn settle(mut judgement: Judgement, mut findings: Vec<Finding>) -> Judgement {
    // The findings that settle the verdict go first, and the other remarks on the manifest last.
    findings.sort_by_key(|finding| finding.implies != Some(judgement.verdict));
    let causes = findings.partition_point(|finding| finding.implies == Some(judgement.verdict));
    findings.splice(causes..causes, std::mem::take(&mut judgement.findings));
    for finding in &mut findings {
        if judgement.replicas.wanted == 0 && judgement.verdict == Verdict::Fits && finding.implies.is_some() {
            finding.severity = Severity::Note;
        } else if !matches!(judgement.verdict, Verdict::Never | Verdict::Invalid) {
            finding.severity = finding.severity.min(Severity::Warning);
            if judgement.verdict == Verdict::Fits && finding.implies.is_some() && stops_only_new_pods(finding) {
                finding.message.insert_str(0, "it runs now, but could not replace a pod: ");
            }
        }
        if finding.rule == Rule::CannotTell && judgement.verdict == Verdict::Unknown && judgement.no_present_node_fits {
            finding.severity = Severity::Warning;
        }
    }
    Judgement { findings, ..judgement }
}

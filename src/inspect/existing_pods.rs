//! Judges pods that exist, as admission left them, and addresses the findings to their owner.

use std::sync::Arc;

use json_patch::PatchOperation;
use jsonptr::Pointer;
use serde_json::Value;
use smol_str::format_smolstr;

use super::chooser::Chooser;
use super::owners::PodOwner;
use crate::api::{Kind, Object, Pod, PodStatus};
use crate::autoscaler::no_spare_room;
use crate::cluster::{Cluster, PodId};
use crate::finding::{Finding, Fix, Rule, Severity, Verdict};
use crate::judge::pod::{Case, blind_spot};
use crate::judge::{Judge, Judgement, Replicas, fixes};
use crate::scheduler::{Overlay, PendingPod, SchedulingCycle};
use crate::workload::Subject;

/// The most findings that a result keeps, where each pod of an owner has causes of its own.
const MAX_FINDINGS: usize = 10;

/// Pods that are alike, against the cluster as the overlay changes it.
pub struct ExistingPods<'a> {
    pub cluster: &'a Cluster,
    pub judge: &'a Judge<'a>,
    pub holder: &'a PodOwner,
    pub pod: &'a Pod,
    pub count: u32,
    pub overlay: Overlay,
}

/// The pod that would take the place of a running one. It names a node only if its template does.
pub fn replacement(cluster: &Cluster, id: PodId) -> Pod {
    let mut pod = cluster.whole_pod(id);
    let author = PodOwner::of_bound_pod(cluster, id).author(cluster).and_then(Object::workload);
    pod.spec.node_name = author.map(|workload| workload.spec.template.spec.node_name.clone()).unwrap_or_default();
    pod.status = PodStatus::default();
    // An ephemeral claim is named after its pod and goes with it, so the old one must not tie the new pod down.
    for volume in pod.spec.volumes.iter_mut().filter(|volume| volume.ephemeral.is_some()) {
        volume.name = format_smolstr!("{}-anew", volume.name);
    }
    pod
}

pub fn pending_pod(cluster: &Cluster, mut pod: Pod) -> PendingPod {
    pod.spec.priority = Some(cluster.priority_of(&pod));
    let of_class = || Some(cluster.priority_class(&pod.spec.priority_class_name)?.1);
    pod.spec.preemption_policy = pod.spec.preemption_policy.or_else(of_class);
    let controller = pod.metadata.controller().map(|owner| PodOwner::named(&pod.metadata.namespace, owner));
    let spreads = |it: &PodOwner| {
        [Kind::ReplicaSet, Kind::StatefulSet, Kind::ReplicationController].map(Some).contains(&it.stored)
    };
    let siblings =
        controller.filter(spreads).and_then(|it| Some(it.object(cluster)?.workload()?.spec.selector.0.clone()));
    let mut pending_pod = PendingPod::new(pod, cluster.version());
    pending_pod.siblings = siblings;
    pending_pod
}

pub fn cycle(cluster: &Cluster, mut overlay: Overlay, pending_pod: PendingPod) -> SchedulingCycle<'_> {
    overlay.close(&no_spare_room(cluster));
    SchedulingCycle::new(cluster, overlay, Arc::new(pending_pod))
}

pub fn manifest(pod: &Pod) -> Option<Value> {
    Object::Pod(Box::new(pod.clone())).to_value().ok()
}

impl ExistingPods<'_> {
    pub fn judgement(&self) -> Option<Judgement> {
        let actual = pending_pod(self.cluster, self.pod.clone());
        let written = self.holder.author(self.cluster).and_then(|author| author.to_value().ok());
        let mut judgement = match written.as_ref().and_then(|object| self.subject(object)) {
            Some(owner) if self.made_from(&owner).is_some_and(|made| is_alike(&made, &actual)) => {
                let mut judgement = self.trial(&owner, actual, self.judge.nodes);
                fixes::check(&mut judgement, owner.object, |changed| {
                    let owner = self.subject(changed)?;
                    Some(self.trial(&owner, self.made_from(&owner)?, false))
                });
                judgement
            }
            owner => {
                let object = manifest(self.pod)?;
                let mut judgement = self.trial(&self.subject(&object)?, actual, self.judge.nodes);
                fixes::check(&mut judgement, &object, |changed| {
                    let pod = pending_pod(self.cluster, Pod::deserialize(changed).ok()?);
                    Some(self.trial(&self.subject(changed)?, pod, false))
                });
                owner.iter().for_each(|owner| readdress(&mut judgement, &object, owner));
                judgement
            }
        };
        (judgement.kind, judgement.name) = (self.holder.kind.clone(), self.holder.name.clone());
        Some(judgement)
    }

    fn subject<'v>(&self, object: &'v Value) -> Option<Subject<'v>> {
        Subject::read(object, &self.holder.namespace, self.judge.settings)
    }

    /// What the template gives in this pod's place: with its claims, and on its node if it is a DaemonSet's.
    fn made_from(&self, owner: &Subject) -> Option<PendingPod> {
        let mut made = self.judge.replica(self.cluster, owner, 0)?.pod;
        made.metadata.name = self.pod.metadata.name.clone();
        made.spec.volumes = self.pod.spec.volumes.clone();
        if self.holder.is(Kind::DaemonSet) {
            made.spec.affinity.node_affinity = self.pod.spec.affinity.node_affinity.clone();
        }
        Some(pending_pod(self.cluster, made))
    }

    fn trial(&self, subject: &Subject, pending_pod: PendingPod, with_nodes: bool) -> Judgement {
        let (cluster, settings) = (self.cluster, self.judge.settings);
        let mut judgement = Judgement::new(subject, Verdict::Unknown);
        judgement.replicas.wanted = self.count;
        judgement.qos_class = Some(pending_pod.pod.spec.qos_class(cluster.version()));
        if let Some(reason) = blind_spot(cluster, settings, subject, &pending_pod.pod) {
            judgement.findings.push(reason);
            return judgement;
        }
        let mut cycle = cycle(cluster, self.overlay.clone(), pending_pod);
        judgement.nodes = with_nodes.then(|| {
            Case { cycle: &cycle, settings, subject, replicas: 1, redact_other_namespaces: false }.node_report()
        });
        // Each pod of these has a node or claims of its own, so one cannot stand for another's use of room.
        let copies = if self.holder.is(Kind::DaemonSet) || self.holder.is(Kind::StatefulSet) { 1 } else { self.count };
        let (mut placed, mut chooser) = (0, Chooser::frugal(cluster));
        while placed + 1 < copies
            && let Some(node) = chooser.choose(&mut cycle)
        {
            cycle.place(node);
            placed += 1;
        }
        let case =
            Case { cycle: &cycle, settings, subject, replicas: self.count - placed, redact_other_namespaces: false };
        let decision = case.decide();
        judgement.verdict = decision.verdict;
        judgement.replicas.fit = if decision.verdict == Verdict::Fits { self.count } else { placed };
        judgement.no_present_node_fits = decision.feasible.is_empty();
        judgement.scheduler_message = cycle.message();
        judgement.findings = case.explain(&decision);
        judgement
    }
}

/// Whether a pod asks of a node what its template does, so that the template's fields explain it.
fn is_alike(made: &PendingPod, actual: &PendingPod) -> bool {
    fn keys(pod: &Pod) -> Vec<&str> {
        let terms = pod.spec.affinity.pod_terms().map(|term| term.topology_key.as_str());
        terms.chain(pod.spec.topology_spread_constraints.iter().map(|it| it.topology_key.as_str())).collect()
    }
    let (ours, theirs) = (&made.pod.spec, &actual.pod.spec);
    // How long a pod stays on a failed node is a setting of the API server.
    let mut tolerations = ours.tolerations.iter().filter(|toleration| toleration.toleration_seconds.is_none());
    made.requests == actual.requests
        && ours.node_selector == theirs.node_selector
        && ours.affinity.node_affinity.required == theirs.affinity.node_affinity.required
        && ours.all_containers().map(|it| &it.name).eq(theirs.all_containers().map(|it| &it.name))
        && tolerations.all(|toleration| theirs.tolerations.contains(toleration))
        && keys(&made.pod) == keys(&actual.pod)
}

/// Moves findings about a pod to a template that differs from it. A fix stays if what it changes is the same in both.
fn readdress(judgement: &mut Judgement, pod: &Value, owner: &Subject) {
    let base = owner.template_pointer();
    for finding in &mut judgement.findings {
        finding.pointer = base.concat(&finding.pointer);
        finding.fix = finding.fix.take().and_then(|fix| moved(fix, pod, owner.object, base));
    }
    if matches!(judgement.verdict, Verdict::Waits | Verdict::Never) {
        let message = "these pods differ from its template: they are of an older revision, or admission changed them";
        judgement.findings.push(Finding::new(Rule::AssumedChange, Severity::Note, base.to_buf(), message));
    }
}

fn moved(mut fix: Fix, pod: &Value, owner: &Value, base: &Pointer) -> Option<Fix> {
    for operation in &mut fix.patch {
        let path = match operation {
            PatchOperation::Add(it) => &mut it.path,
            PatchOperation::Replace(it) => &mut it.path,
            PatchOperation::Remove(it) => &mut it.path,
            _ => return None,
        };
        let within = base.concat(path);
        if path.resolve(pod).ok() != within.resolve(owner).ok() {
            return None;
        }
        *path = within;
    }
    json_patch::patch(&mut owner.clone(), &fix.patch).ok().map(|()| fix)
}

/// How badly off a verdict leaves running pods. Not knowing is worse than knowing that a node will come.
pub fn gravity(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Skipped => 0,
        Verdict::Fits => 1,
        Verdict::Preempts => 2,
        Verdict::ScalesUp => 3,
        Verdict::Unknown => 4,
        Verdict::Waits => 5,
        Verdict::Never => 6,
        Verdict::Invalid => 7,
    }
}

/// One result for the pods of one owner, with the worst of their verdicts.
pub fn fold(mut judgements: Vec<Judgement>) -> Option<Judgement> {
    judgements.sort_by_key(|judgement| std::cmp::Reverse(gravity(judgement.verdict)));
    judgements.into_iter().reduce(|mut whole, part| {
        let Replicas { wanted, fit } = whole.replicas;
        whole.replicas = Replicas { wanted: wanted + part.replicas.wanted, fit: fit + part.replicas.fit };
        for finding in part.findings {
            if whole.findings.len() < MAX_FINDINGS && whole.findings.iter().all(|it| it.message != finding.message) {
                whole.findings.push(finding);
            }
        }
        whole
    })
}

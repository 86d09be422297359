//! What podfit cannot see, and so must not guess at.

use jsonptr::PointerBuf;

use super::eligibility::{Eligibility, PermanentConstraint};
use super::{Case, Decision};
use crate::api::{Effect, Kind, Pod, Taint, resource};
use crate::autoscaler::is_default_scheduler;
use crate::cluster::Cluster;
use crate::finding::{Finding, Rule, Severity, Verdict, at};
use crate::settings::Settings;
use crate::text::words::{agree, list};
use crate::workload::Subject;

const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
const JOB_CONTROLLER: &str = "kubernetes.io/job-controller";

/// Why no verdict can be given for this pod, whatever the nodes are like.
pub fn blind_spot(cluster: &Cluster, settings: &Settings, subject: &Subject, pod: &Pod) -> Option<Finding> {
    let spec = &pod.spec;
    let field = |name: &str| at!(subject.pod_spec_pointer(), name);
    if spec.node_name.is_empty() && !is_default_scheduler(&spec.scheduler_name, settings) {
        let message = format!("the scheduler {} places it, by rules of its own", spec.scheduler_name);
        let help = "if it filters as the default scheduler does, list it under `defaultSchedulers` in the policy";
        return Some(cannot_tell(field("schedulerName"), message).with_help(help));
    }
    if !spec.scheduling_gates.is_empty() {
        let gates = &spec.scheduling_gates;
        let message = format!(
            "it is held by the scheduling {} {}, and may be given selectors and tolerations before it is let go",
            agree(gates.len(), "gate", "gates"),
            list(gates.iter().map(|gate| &gate.name), 3),
        );
        return Some(cannot_tell(field("schedulingGates"), message));
    }
    if let Some(finding) = queued(subject) {
        return Some(finding);
    }
    if !spec.resource_claims.is_empty() {
        let message = "it has resource claims, and podfit does not model dynamic resource allocation";
        return Some(cannot_tell(field("resourceClaims"), message));
    }
    if cluster.is_absent() {
        let help = "pass --cluster FILE or --live to judge it against nodes";
        return Some(cannot_tell(subject.pod_spec_pointer(), "no cluster was given").with_help(help));
    }
    None
}

fn queued(subject: &Subject) -> Option<Finding> {
    // Kueue is done with a Pod that a controller made and that has no gate.
    let is_let_go = subject.is_pod() && subject.is_controlled();
    let queue = subject.meta().labels.get(QUEUE_LABEL).map(|queue| (queue, PointerBuf::new()));
    let in_template =
        || Some((subject.template().metadata.labels.get(QUEUE_LABEL)?, subject.template_pointer().to_buf()));
    let in_job = || {
        let queue = subject.workload().spec.job_template.as_ref()?.metadata.labels.get(QUEUE_LABEL)?;
        Some((queue, PointerBuf::from_tokens(["spec", "jobTemplate"])))
    };
    if let Some((queue, holder)) = queue.or_else(in_template).or_else(in_job).filter(|_| !is_let_go) {
        let message = format!("it goes through the Kueue queue {queue}, which adds selectors and tolerations later");
        return Some(cannot_tell(at!(holder, "metadata", "labels", QUEUE_LABEL), message));
    }
    if !subject.controller.is_batch() {
        return None;
    }
    let field = at!(subject.template_pointer().parent()?, "managedBy");
    let manager = field.resolve(subject.object).ok().and_then(|manager| manager.as_str());
    if let Some(manager) = manager.filter(|manager| *manager != JOB_CONTROLLER) {
        return Some(cannot_tell(field, format!("{manager} manages its Job, and may run it in another cluster")));
    }
    if subject.spec().suspend {
        let message = format!(
            "{} suspended, and suspended work may yet be given selectors and tolerations",
            if subject.kind == "Job" { "it is" } else { "its Jobs start" }
        );
        return Some(cannot_tell(at!(subject.template_pointer().parent()?, "suspend"), message));
    }
    None
}

pub(super) fn cannot_tell(pointer: PointerBuf, message: impl Into<String>) -> Finding {
    Finding::new(Rule::CannotTell, Severity::Note, pointer, message)
}

impl Case<'_> {
    /// Why the decision cannot be trusted, if it cannot.
    pub(super) fn doubt(&self, decision: &Decision) -> Option<Finding> {
        let mut finding = match (&decision.stuck, decision.verdict) {
            (Some((eligibility, _)), Verdict::Never) => self.doubt_of_never(eligibility),
            (_, Verdict::Unknown) => None,
            (Some(_), verdict) => self.lost_for(verdict).or_else(|| self.unread_storage()).or_else(|| self.overflow()),
            (None, verdict) => self.lost_for(verdict),
        }?;
        if decision.feasible.is_empty() {
            finding.severity = Severity::Warning;
        }
        Some(finding)
    }

    fn doubt_of_never(&self, eligibility: &Eligibility) -> Option<Finding> {
        let cluster = self.cluster();
        if let Some(finding) = self.lost(Kind::Node).or_else(|| self.overflow()) {
            return Some(finding);
        }
        if cluster.present().is_empty() {
            return Some(cannot_tell(self.spec_pointer(), "the cluster has no nodes to judge it against"));
        }
        let rests_on = |is_doubted: &dyn Fn(&PermanentConstraint) -> bool| {
            !eligibility.meeting(|_, fact| !is_doubted(fact)).is_empty()
        };
        let lost = [Kind::PersistentVolumeClaim, Kind::PersistentVolume, Kind::LimitRange, Kind::RuntimeClass];
        let lost: Vec<Kind> = lost.into_iter().filter(|&kind| cluster.lost(kind).is_some()).collect();
        let comes_from = |fact: &PermanentConstraint, kind: Kind| match (kind, fact) {
            (Kind::PersistentVolumeClaim | Kind::PersistentVolume, PermanentConstraint::Volume(_)) => true,
            (Kind::LimitRange, PermanentConstraint::Size(name)) => self.is_defaulted(name),
            (
                Kind::RuntimeClass,
                PermanentConstraint::Label(_) | PermanentConstraint::Taints | PermanentConstraint::Size(_),
            ) => self.needs(kind),
            _ => false,
        };
        if rests_on(&|fact| lost.iter().any(|&kind| comes_from(fact, kind))) {
            let used = lost.iter().find(|&&kind| eligibility.facts.iter().any(|(fact, _)| comes_from(fact, kind)));
            return self.lost(*used?);
        }

        let is_unlisted = |name: &str| resource::is_extended(name) && cluster.nodes_allocating(name, 1).is_empty();
        if cluster.version().may_back_extended_resources_with_claims()
            && let Some((name, _)) = self.requested().find(|(name, _)| is_unlisted(name))
            && rests_on(&|fact| matches!(fact, PermanentConstraint::Size(name) if is_unlisted(name)))
        {
            let message =
                format!("no node lists {name}, but in Kubernetes {} a DRA driver may serve it", cluster.version());
            return Some(cannot_tell(self.request_pointer(name), message));
        }
        self.device_taint(eligibility)
    }

    /// The ExtendedResourceToleration plugin changes Pods only, so a template shows nothing of it.
    fn device_taint(&self, eligibility: &Eligibility) -> Option<Finding> {
        let is_excused = |taint: &Taint| {
            let is_requested = || self.requested().any(|(name, _)| name == taint.key);
            taint.effect == Effect::NoSchedule && resource::is_extended(&taint.key) && is_requested()
        };
        let mut devices = self.requested().filter(|(name, _)| resource::is_extended(name)).peekable();
        if self.subject.is_pod() || devices.peek().is_none() {
            return None;
        }
        let cluster = self.cluster();
        let barred = cluster.nodes_repelling(|taint| self.bars_for_good(taint) && !is_excused(taint));
        let open = eligibility.meeting(|_, fact| !matches!(fact, PermanentConstraint::Taints)).minus(&barred);
        let (taint, _) = self.taints_on(&open, |taint| self.bars_for_good(taint)).into_iter().next()?;
        let message = format!("only the taint {taint} is in the way, and admission may give its pods the toleration");
        let help =
            "the ExtendedResourceToleration plugin does that where it is on; a written toleration works anywhere";
        Some(cannot_tell(at!(self.spec_pointer(), "tolerations"), message).with_help(help))
    }

    /// The scheduler wraps such a request around, and what it then does is an accident.
    fn overflow(&self) -> Option<Finding> {
        let mut requests = self.cycle.pending_pod().requests.iter();
        let (name, _) =
            requests.find(|(name, it)| resource::is_scheduled(name) && it.checked_amount(name).is_none())?;
        let message = format!("its request for {name} overflows the 64 bits in which the scheduler counts");
        Some(cannot_tell(self.request_pointer(name), message))
    }

    /// A kind that this verdict rests on and that could not be read.
    fn lost_for(&self, verdict: Verdict) -> Option<Finding> {
        let matters = |kind| match kind {
            Kind::PriorityClass => verdict != Verdict::Fits && !self.subject.is_pod(),
            _ => self.needs(kind),
        };
        let mut kinds = Kind::ALL.iter().copied();
        self.lost(kinds.find(|&kind| self.cluster().lost(kind).is_some() && matters(kind))?)
    }

    /// Whether objects of this kind bear on where the pod fits.
    fn needs(&self, kind: Kind) -> bool {
        let spec = self.spec();
        let is_template = !self.subject.is_pod();
        match kind {
            Kind::Node | Kind::Pod => true,
            Kind::RuntimeClass => is_template && !spec.runtime_class_name.is_empty(),
            Kind::LimitRange => {
                is_template && [resource::CPU, resource::MEMORY].iter().any(|name| self.is_unstated(name))
            }
            Kind::Namespace => {
                let affinity = &spec.affinity;
                let mut terms = affinity.pod_affinity.required.iter().chain(&affinity.pod_anti_affinity.required);
                terms.any(|term| term.namespace_selector.as_ref().is_some_and(|selector| !selector.is_empty()))
            }
            Kind::PersistentVolumeClaim
            | Kind::PersistentVolume
            | Kind::StorageClass
            | Kind::CsiNode
            | Kind::VolumeAttachment => !self.cycle.volumes().is_empty(),
            Kind::CsiDriver | Kind::CsiStorageCapacity => self.unbound_mounts().next().is_some(),
            _ => false,
        }
    }

    fn lost(&self, kind: Kind) -> Option<Finding> {
        let message = format!(
            "the answer depends on {}, which podfit cannot read: {}",
            kind.plural(),
            self.cluster().lost(kind)?
        );
        Some(cannot_tell(self.spec_pointer(), message))
    }
}

//! Which objects hold pods, and where.

use jsonptr::Pointer;

use crate::api::{Kind, Str, api_group};
use crate::settings::Settings;

/// What turns an object into pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::enum_variant_names, reason = "ReplicationController is the name of a kind")]
pub enum Controller {
    /// The object is a Pod itself.
    None,
    Deployment,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    DaemonSet,
    Job,
    CronJob,
    /// One that podfit knows only by where it keeps its template and its count.
    Custom,
}

/// Where an object keeps one pod template and its count.
pub(super) struct Layout<'s> {
    pub role: Str,
    pub controller: Controller,
    pub template: &'s Pointer,
    pub replicas: Option<&'s Pointer>,
}

const TEMPLATE: &Pointer = Pointer::from_static("/spec/template");
const JOB_TEMPLATE: &Pointer = Pointer::from_static("/spec/jobTemplate/spec/template");
const REPLICAS: &Pointer = Pointer::from_static("/spec/replicas");
const PARALLELISM: &Pointer = Pointer::from_static("/spec/parallelism");
const JOB_PARALLELISM: &Pointer = Pointer::from_static("/spec/jobTemplate/spec/parallelism");

/// The groups and kinds of custom resources that are laid out as a Deployment is.
const KNOWN_CUSTOM: [(&str, &str); 2] = [("argoproj.io", "Rollout"), ("apps.kruise.io", "CloneSet")];

impl<'s> Layout<'s> {
    /// One for each of the kind's pod sets.
    pub fn all(api_version: &str, kind: &str, settings: &'s Settings) -> Vec<Self> {
        let (controller, template, replicas) = match Kind::of(api_version, kind) {
            Some(Kind::Pod) => (Controller::None, Pointer::root(), None),
            Some(Kind::Deployment) => (Controller::Deployment, TEMPLATE, Some(REPLICAS)),
            Some(Kind::ReplicaSet) => (Controller::ReplicaSet, TEMPLATE, Some(REPLICAS)),
            Some(Kind::ReplicationController) => (Controller::ReplicationController, TEMPLATE, Some(REPLICAS)),
            Some(Kind::StatefulSet) => (Controller::StatefulSet, TEMPLATE, Some(REPLICAS)),
            Some(Kind::DaemonSet) => (Controller::DaemonSet, TEMPLATE, None),
            Some(Kind::Job) => (Controller::Job, TEMPLATE, Some(PARALLELISM)),
            Some(Kind::CronJob) => (Controller::CronJob, JOB_TEMPLATE, Some(JOB_PARALLELISM)),
            _ => return Self::custom(api_group(api_version), kind, settings),
        };
        vec![Self { role: Str::default(), controller, template, replicas }]
    }

    fn custom(group: &str, kind: &str, settings: &'s Settings) -> Vec<Self> {
        let declared = settings.custom_kinds.iter().filter(|custom| custom.group == group && custom.kind == kind);
        let mut places: Vec<_> = declared.map(|custom| (&*custom.template, custom.replicas.as_deref())).collect();
        if places.is_empty() && KNOWN_CUSTOM.contains(&(group, kind)) {
            places.push((TEMPLATE, Some(REPLICAS)));
        }
        let has_roles = places.len() > 1;
        let layout = |(template, replicas)| {
            let role = if has_roles { role(template) } else { Str::default() };
            Self { role, controller: Controller::Custom, template, replicas }
        };
        places.into_iter().map(layout).collect()
    }
}

/// `workers` for `/spec/workers/template`.
fn role(template: &Pointer) -> Str {
    let fields: Vec<&str> =
        template.as_str().split('/').filter(|it| !matches!(*it, "" | "spec" | "template")).collect();
    if fields.is_empty() { "template".into() } else { fields.join(".").into() }
}

impl Controller {
    pub fn is_batch(self) -> bool {
        matches!(self, Self::Job | Self::CronJob)
    }

    /// The kind under which the cluster stores such an object.
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::None => Some(Kind::Pod),
            Self::Deployment => Some(Kind::Deployment),
            Self::ReplicaSet => Some(Kind::ReplicaSet),
            Self::ReplicationController => Some(Kind::ReplicationController),
            Self::StatefulSet => Some(Kind::StatefulSet),
            Self::DaemonSet => Some(Kind::DaemonSet),
            Self::Job => Some(Kind::Job),
            Self::CronJob => Some(Kind::CronJob),
            Self::Custom => None,
        }
    }
}

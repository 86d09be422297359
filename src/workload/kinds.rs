//! Which objects hold pods, and where.

use jsonptr::Pointer;

use crate::api::{Kind, api_group};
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

/// Where an object keeps its pod template and its count.
pub(super) struct Layout<'s> {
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
    pub fn of(api_version: &str, kind: &str, settings: &'s Settings) -> Option<Self> {
        let (controller, template, replicas) = match Kind::of(api_version, kind) {
            Some(Kind::Pod) => (Controller::None, Pointer::root(), None),
            Some(Kind::Deployment) => (Controller::Deployment, TEMPLATE, Some(REPLICAS)),
            Some(Kind::ReplicaSet) => (Controller::ReplicaSet, TEMPLATE, Some(REPLICAS)),
            Some(Kind::ReplicationController) => (Controller::ReplicationController, TEMPLATE, Some(REPLICAS)),
            Some(Kind::StatefulSet) => (Controller::StatefulSet, TEMPLATE, Some(REPLICAS)),
            Some(Kind::DaemonSet) => (Controller::DaemonSet, TEMPLATE, None),
            Some(Kind::Job) => (Controller::Job, TEMPLATE, Some(PARALLELISM)),
            Some(Kind::CronJob) => (Controller::CronJob, JOB_TEMPLATE, Some(JOB_PARALLELISM)),
            _ => {
                let group = api_group(api_version);
                match settings.custom_kinds.iter().find(|custom| custom.group == group && custom.kind == kind) {
                    Some(custom) => (Controller::Custom, &*custom.template, custom.replicas.as_deref()),
                    None if KNOWN_CUSTOM.contains(&(group, kind)) => (Controller::Custom, TEMPLATE, Some(REPLICAS)),
                    None => return None,
                }
            }
        };
        Some(Self { controller, template, replicas })
    }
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

//! One pod template of an object, with its place in the object and its count.

use jsonptr::{Pointer, PointerBuf};
use serde::Deserialize;
use serde_json::Value;

use super::kinds::{Controller, Layout};
use super::reading::read;
use crate::api::{ObjectMeta, PodTemplateSpec, Str, Strategy, Workload, WorkloadSpec};
use crate::finding::{Finding, at};

/// The pods that one template makes. `object`, `kind`, `namespace` and `name` are those of the object that holds it.
#[derive(Clone, Debug)]
pub struct PodSet<'a> {
    pub object: &'a Value,
    pub kind: Str,
    pub namespace: Str,
    /// Its `generateName`, if it has no name yet.
    pub name: Str,
    /// What tells it from the object's other pod sets, such as `workers`. Empty if the kind has only one.
    pub role: Str,
    pub controller: Controller,
    /// A Pod is held as the template of an otherwise empty workload.
    workload: Workload,
    template_pointer: PointerBuf,
    count_pointer: Option<PointerBuf>,
    faults: Vec<Finding>,
    pub(super) is_blank: bool,
}

impl<'a> PodSet<'a> {
    /// `None` if the object has no template there. A value that cannot be read is left out, and listed in [`Self::faults`].
    pub(super) fn read(object: &'a Value, default_namespace: &str, layout: &Layout) -> Option<Self> {
        let mut faults = Vec::new();
        let workload = match layout.controller {
            Controller::None => {
                let template = read(object, Pointer::root(), &mut faults);
                Workload { spec: WorkloadSpec { template, ..WorkloadSpec::default() }, ..Workload::default() }
            }
            Controller::Custom => read_custom(object, layout, &mut faults)?,
            _ => read(object, Pointer::root(), &mut faults),
        };
        Some(Self {
            role: layout.role.clone(),
            controller: layout.controller,
            workload,
            template_pointer: layout.template.to_buf(),
            count_pointer: layout.replicas.map(Pointer::to_buf),
            faults,
            is_blank: false,
            ..Self::named(object, default_namespace)
        })
    }

    /// Stands for the pods of an object that podfit cannot make out.
    pub(super) fn blank(object: &'a Value, default_namespace: &str) -> Self {
        let metadata = read(object, Pointer::from_static("/metadata"), &mut Vec::new());
        Self { workload: Workload { metadata, ..Workload::default() }, ..Self::named(object, default_namespace) }
    }

    fn named(object: &'a Value, default_namespace: &str) -> Self {
        let text = |field: &str| object["metadata"][field].as_str().filter(|text| !text.is_empty());
        Self {
            object,
            kind: object["kind"].as_str().unwrap_or_default().into(),
            namespace: text("namespace").unwrap_or(default_namespace).into(),
            name: text("name").or_else(|| text("generateName")).unwrap_or_default().into(),
            role: Str::default(),
            controller: Controller::Custom,
            workload: Workload::default(),
            template_pointer: PointerBuf::new(),
            count_pointer: None,
            faults: Vec::new(),
            is_blank: true,
        }
    }

    /// The pod template as it was written, or the Pod itself.
    pub fn template(&self) -> &PodTemplateSpec {
        &self.spec().template
    }

    /// Where [`Self::template`] is in the object.
    pub fn template_pointer(&self) -> &Pointer {
        &self.template_pointer
    }

    pub fn pod_spec_pointer(&self) -> PointerBuf {
        at!(self.template_pointer, "spec")
    }

    /// The field that says how many pods there are, or the object's `spec` if its kind has none.
    pub fn count_pointer(&self) -> PointerBuf {
        self.count_pointer.clone().unwrap_or_else(|| PointerBuf::from_tokens(["spec"]))
    }

    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// The spec that holds the template: for a CronJob, that of its Jobs.
    pub fn spec(&self) -> &WorkloadSpec {
        match &self.workload.spec.job_template {
            Some(job) if self.controller == Controller::CronJob => &job.spec,
            _ => &self.workload.spec,
        }
    }

    /// How it replaces its pods, and the field of `spec` that says so.
    pub fn strategy(&self) -> Option<(&'static str, &Strategy)> {
        match self.controller {
            Controller::Deployment => Some(("strategy", &self.spec().strategy)),
            Controller::StatefulSet | Controller::DaemonSet => Some(("updateStrategy", &self.spec().update_strategy)),
            _ => None,
        }
    }

    /// The template with every field, and not only those that scheduling reads.
    pub fn template_value(&self) -> &'a Value {
        self.template_pointer.resolve(self.object).unwrap_or(&Value::Null)
    }

    pub fn meta(&self) -> &ObjectMeta {
        if self.is_pod() { &self.template().metadata } else { &self.workload.metadata }
    }

    /// The values that the API server could not decode.
    pub fn faults(&self) -> &[Finding] {
        &self.faults
    }

    pub fn is_pod(&self) -> bool {
        self.controller == Controller::None
    }

    pub fn is_controlled(&self) -> bool {
        self.meta().controller().is_some()
    }
}

/// `None` if it has no template of its own, as an Argo Rollout with a `workloadRef` has not.
fn read_custom(object: &Value, layout: &Layout, faults: &mut Vec<Finding>) -> Option<Workload> {
    layout.template.resolve(object).ok().filter(|template| !template["spec"]["containers"].is_null())?;
    let spec = WorkloadSpec {
        template: read(object, layout.template, faults),
        replicas: layout.replicas.and_then(|replicas| read(object, replicas, faults)),
        // Only a convention puts it there, so anything else in its place is no fault. One selector cannot tell
        // several roles apart, so each of those is known by its template's labels.
        selector: Deserialize::deserialize(&object["spec"]["selector"])
            .ok()
            .filter(|_| layout.role.is_empty())
            .unwrap_or_default(),
        suspend: object["spec"]["suspend"] == true,
        ..WorkloadSpec::default()
    };
    Some(Workload { metadata: read(object, Pointer::from_static("/metadata"), faults), spec, ..Workload::default() })
}

//! An object that holds pods, as it was written.

use jsonptr::{Pointer, PointerBuf};
use serde::Deserialize;
use serde_json::Value;

use super::kinds::{Controller, Layout};
use super::reading::read;
use crate::api::{ObjectMeta, PodTemplateSpec, Str, Strategy, Workload, WorkloadSpec, annotation};
use crate::finding::{Finding, at};
use crate::settings::Settings;

/// A Pod or a workload to be judged.
#[derive(Clone, Debug)]
pub struct Subject<'a> {
    pub object: &'a Value,
    pub kind: Str,
    pub namespace: Str,
    /// Its `generateName`, if it has no name yet.
    pub name: Str,
    /// Why the policy exempts it. If this is set, the verdict is `skipped`.
    pub exempt: Option<String>,
    pub controller: Controller,
    /// A Pod is held as the template of an otherwise empty workload.
    workload: Workload,
    template_pointer: PointerBuf,
    count_pointer: Option<PointerBuf>,
    faults: Vec<Finding>,
}

impl<'a> Subject<'a> {
    /// `None` if the object holds no pods. A value that cannot be read is left out, and listed in [`Self::faults`].
    pub fn read(object: &'a Value, default_namespace: &str, settings: &Settings) -> Option<Self> {
        let kind = object.get("kind")?.as_str()?;
        let layout = Layout::of(object.get("apiVersion")?.as_str()?, kind, settings)?;
        let mut faults = Vec::new();
        let workload = match layout.controller {
            Controller::None => {
                let template = read(object, Pointer::root(), &mut faults);
                Workload { spec: WorkloadSpec { template, ..WorkloadSpec::default() }, ..Workload::default() }
            }
            Controller::Custom => read_custom(object, &layout, &mut faults)?,
            _ => read(object, Pointer::root(), &mut faults),
        };
        let text = |field: &str| object["metadata"][field].as_str().filter(|text| !text.is_empty());
        Some(Self {
            object,
            kind: kind.into(),
            namespace: text("namespace").unwrap_or(default_namespace).into(),
            name: text("name").or_else(|| text("generateName")).unwrap_or_default().into(),
            exempt: None,
            controller: layout.controller,
            workload,
            template_pointer: layout.template.to_buf(),
            count_pointer: layout.replicas.map(Pointer::to_buf),
            faults,
        })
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

    pub fn annotation(&self, key: &str) -> Option<&'a str> {
        self.object["metadata"]["annotations"][key].as_str()
    }

    pub fn is_pod(&self) -> bool {
        self.controller == Controller::None
    }

    pub fn is_controlled(&self) -> bool {
        self.meta().controller().is_some()
    }

    pub fn is_mirror(&self) -> bool {
        self.is_pod() && self.annotation(annotation::MIRROR).is_some()
    }

    pub fn is_deleting(&self) -> bool {
        self.meta().is_deleting()
    }
}

/// `None` if it has no template of its own, as an Argo Rollout with a `workloadRef` has not.
fn read_custom(object: &Value, layout: &Layout, faults: &mut Vec<Finding>) -> Option<Workload> {
    layout.template.resolve(object).ok().filter(|template| !template["spec"]["containers"].is_null())?;
    let spec = WorkloadSpec {
        template: read(object, layout.template, faults),
        replicas: layout.replicas.and_then(|replicas| read(object, replicas, faults)),
        // Only a convention puts it there, so anything else in its place is no fault.
        selector: Deserialize::deserialize(&object["spec"]["selector"]).unwrap_or_default(),
        suspend: object["spec"]["suspend"] == true,
        ..WorkloadSpec::default()
    };
    Some(Workload { metadata: read(object, Pointer::from_static("/metadata"), faults), spec, ..Workload::default() })
}

//! An object that holds pods, as it was written.

use std::borrow::Cow;

use serde_json::Value;

use super::kinds::Layout;
use super::{PodSet, undescribed};
use crate::api::{Str, annotation, api_group};
use crate::cluster::Cluster;
use crate::finding::Finding;
use crate::kinds::{self, Assumptions, Description, Expansion, References};
use crate::settings::Settings;

/// A Pod or a workload to be judged.
///
/// A custom resource has no pod sets until [`Self::with_roles`] gives it those of its [`Self::expand`]. They cannot be
/// read with the object, since they may come from other objects of the cluster.
#[derive(Clone, Debug)]
pub struct Subject<'a> {
    pub object: &'a Value,
    pub kind: Str,
    pub namespace: Str,
    /// Its `generateName`, if it has no name yet.
    pub name: Str,
    /// Why the policy exempts it. If this is set, the verdict is `skipped`.
    pub exempt: Option<String>,
    /// Where to look for the objects that it names, before the cluster.
    pub references: References<'a>,
    /// What there is to say of the pods that podfit could not work out.
    pub unjudged: Vec<Finding>,
    /// Set once a custom resource has its roles.
    pub expansion: Option<&'a Expansion>,
    /// Never empty: an object of which no pods are known has a blank one, which holds its metadata.
    pod_sets: Vec<PodSet<'a>>,
}

impl<'a> Subject<'a> {
    /// `None` if the object holds no pods.
    pub fn read(object: &'a Value, default_namespace: &str, settings: &Settings) -> Option<Self> {
        let mut unjudged = Vec::new();
        let pod_set = match Layout::of(object.get("apiVersion")?.as_str()?, object.get("kind")?.as_str()?) {
            Some(layout) => PodSet::read(object, default_namespace, &layout),
            None => {
                if description(object, settings).is_none() {
                    unjudged.push(undescribed::sight(object)?);
                }
                PodSet::blank(object, default_namespace)
            }
        };
        Some(Self {
            object,
            kind: pod_set.kind.clone(),
            namespace: pod_set.namespace.clone(),
            name: pod_set.name.clone(),
            exempt: None,
            references: References::default(),
            unjudged,
            expansion: None,
            pod_sets: vec![pod_set],
        })
    }

    /// Reads another version of the same object, such as one with a fix applied.
    pub fn reread<'v>(&self, object: &'v Value, settings: &Settings) -> Option<Subject<'v>>
    where
        'a: 'v,
    {
        Some(Subject { references: self.references, ..Subject::read(object, &self.namespace, settings)? })
    }

    /// What the description of its kind makes of it. `None` if there is none, or if it has its roles already.
    pub fn expand(&self, settings: &Settings, cluster: Option<&Cluster>) -> Option<Expansion> {
        self.expansion.is_none().then(|| self.expand_with(settings, cluster, Assumptions::Made))?
    }

    pub fn expand_with(
        &self,
        settings: &Settings,
        cluster: Option<&Cluster>,
        assume: Assumptions,
    ) -> Option<Expansion> {
        let is_built_in = self.expansion.is_none() && !self.first_pod_set().is_blank;
        let (description, is_declared) = (!is_built_in).then(|| description(self.object, settings))??;
        let references = References { cluster, ..self.references };
        let mut expansion = description.expand(self.object, &self.namespace, references, assume);
        expansion.may_deny |= is_declared && !description.deny.is_given();
        Some(expansion)
    }

    pub fn with_roles<'s>(&'s self, expansion: &'s Option<Expansion>) -> Cow<'s, Subject<'s>> {
        let Some(expansion) = expansion else { return Cow::Borrowed(self) };
        let mut subject: Subject<'s> = self.clone();
        if !expansion.roles.is_empty() {
            subject.pod_sets = expansion.roles.iter().map(|role| PodSet::of_role(role, &self.namespace)).collect();
        }
        (subject.unjudged, subject.expansion) = (expansion.findings.clone(), Some(expansion));
        Cow::Owned(subject)
    }

    /// In the order in which they are placed.
    pub fn pod_sets(&self) -> &[PodSet<'a>] {
        if self.first_pod_set().is_blank { &[] } else { &self.pod_sets }
    }

    /// The only one of a built-in kind. What belongs to the object is the same in all of them.
    pub fn first_pod_set(&self) -> &PodSet<'a> {
        &self.pod_sets[0]
    }

    /// Its pod set of the same role as one of another version of the object.
    pub fn counterpart(&self, pod_set: &PodSet) -> Option<&PodSet<'a>> {
        self.pod_sets().iter().find(|own| own.role == pod_set.role)
    }

    /// How many pods all its pod sets want.
    pub fn count(&self, cluster: &Cluster) -> u32 {
        self.pod_sets().iter().map(|pod_set| pod_set.count(cluster)).fold(0, u32::saturating_add)
    }

    pub fn annotation(&self, key: &str) -> Option<&'a str> {
        self.object["metadata"]["annotations"][key].as_str()
    }

    pub fn is_pod(&self) -> bool {
        self.first_pod_set().is_pod()
    }

    pub fn is_controlled(&self) -> bool {
        self.first_pod_set().is_controlled()
    }

    pub fn is_mirror(&self) -> bool {
        self.is_pod() && self.annotation(annotation::MIRROR).is_some()
    }

    pub fn is_deleting(&self) -> bool {
        self.first_pod_set().meta().is_deleting()
    }
}

/// The description of the object's kind, and whether it is the policy's.
fn description<'s>(object: &Value, settings: &'s Settings) -> Option<(&'s Description, bool)> {
    let (group, kind) = (api_group(object["apiVersion"].as_str()?), object["kind"].as_str()?);
    let declared = settings.custom_kinds.iter().find(|it| it.is_for(group, kind));
    declared.map(|it| (it, true)).or_else(|| Some((kinds::find_built_in(group, kind)?, false)))
}

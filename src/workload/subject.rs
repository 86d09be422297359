//! An object that holds pods, as it was written.

use serde_json::Value;

use super::kinds::Layout;
use super::{PodSet, undescribed};
use crate::api::{Str, annotation};
use crate::cluster::Cluster;
use crate::finding::Finding;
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
    /// What there is to say of the pods that podfit could not work out.
    pub unjudged: Vec<Finding>,
    /// Never empty: an object of which no pods are known has a blank one, which holds its metadata.
    pod_sets: Vec<PodSet<'a>>,
}

impl<'a> Subject<'a> {
    /// `None` if the object holds no pods.
    pub fn read(object: &'a Value, default_namespace: &str, settings: &Settings) -> Option<Self> {
        let layouts = Layout::all(object.get("apiVersion")?.as_str()?, object.get("kind")?.as_str()?, settings);
        let mut pod_sets: Vec<_> =
            layouts.iter().filter_map(|it| PodSet::read(object, default_namespace, it)).collect();
        let mut unjudged = Vec::new();
        if layouts.is_empty() {
            unjudged.push(undescribed::sight(object)?);
            pod_sets.push(PodSet::blank(object, default_namespace));
        }
        let PodSet { kind, namespace, name, .. } = pod_sets.first()?;
        Some(Self {
            object,
            kind: kind.clone(),
            namespace: namespace.clone(),
            name: name.clone(),
            exempt: None,
            unjudged,
            pod_sets,
        })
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
        self.pod_sets.iter().find(|own| own.role == pod_set.role)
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

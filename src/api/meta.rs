//! What every object has: its metadata, and often conditions.

use std::fmt;

use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::declare::api;
use super::{Labels, Str};

/// The annotations that scheduling reads. All others are dropped at the door.
pub mod annotation {
    pub const IGNORE: &str = "podfit/ignore";
    pub const MIRROR: &str = "kubernetes.io/config.mirror";
    pub const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
    pub const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
    pub const STORAGE_CLASS: &str = "volume.beta.kubernetes.io/storage-class";
    pub const MIGRATED_PLUGINS: &str = "storage.alpha.kubernetes.io/migrated-plugins";
    pub const DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";
    pub const BETA_DEFAULT_CLASS: &str = "storageclass.beta.kubernetes.io/is-default-class";
    pub const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";
    pub const DEFAULT_TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/defaultTolerations";
    pub const MACHINE_OWNER: &str = "cluster.x-k8s.io/owner-name";
    pub const GROUP_SIZE_PREFIX: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-";
    pub const CAPACITY_PREFIX: &str = "capacity.cluster-autoscaler.kubernetes.io/";

    pub(super) fn is_read(key: &str) -> bool {
        matches!(
            key,
            IGNORE
                | MIRROR
                | BIND_COMPLETED
                | SELECTED_NODE
                | STORAGE_CLASS
                | MIGRATED_PLUGINS
                | DEFAULT_CLASS
                | BETA_DEFAULT_CLASS
                | TEMPLATE_GENERATION
                | DEFAULT_TOLERATIONS
                | MACHINE_OWNER
        ) || key.starts_with(GROUP_SIZE_PREFIX)
            || key.starts_with(CAPACITY_PREFIX)
    }
}

api! {
    struct ObjectMeta {
        name: Str,
        namespace: Str,
        uid: Str,
        labels: Labels,
        annotations: Annotations,
        owner_references: Vec<OwnerReference>,
        creation_timestamp: Option<Time>,
        deletion_timestamp: Option<Time>,
    }

    struct OwnerReference {
        api_version: Str,
        kind: Str,
        name: Str,
        controller: bool,
    }

    struct Condition {
        r#type: Str,
        status: Str,
        reason: Str,
    }
}

impl ObjectMeta {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.0.get(key)
    }

    pub fn annotate(&mut self, key: &str, value: &str) {
        self.annotations.0.insert(key, value);
    }

    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}

impl OwnerReference {
    pub fn is_daemon_set(&self) -> bool {
        self.kind == "DaemonSet"
    }
}

impl Condition {
    pub fn find<'a>(conditions: &'a [Self], name: &str) -> Option<&'a Self> {
        conditions.iter().find(|condition| condition.r#type == name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Annotations(Labels);

impl<'de> Deserialize<'de> for Annotations {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Read;

        impl<'de> Visitor<'de> for Read {
            type Value = Annotations;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a mapping of strings")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Annotations, A::Error> {
                let mut kept = Labels::default();
                while let Some(key) = map.next_key::<Str>()? {
                    if !annotation::is_read(&key) {
                        map.next_value::<IgnoredAny>()?;
                    } else if let Some(value) = map.next_value::<Option<Str>>()? {
                        kept.insert(key, value);
                    }
                }
                Ok(Annotations(kept))
            }
        }

        deserializer.deserialize_map(Read)
    }
}

/// Seconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        jiff::Timestamp::from_second(self.0).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Str::deserialize(deserializer)?;
        match text.parse::<jiff::Timestamp>() {
            Ok(time) => Ok(Self(time.as_second())),
            Err(_) => Err(de::Error::custom(format!("{text:?} is not a time such as 2025-01-31T12:00:00Z"))),
        }
    }
}

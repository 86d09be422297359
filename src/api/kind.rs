//! The kinds that a cluster holds, and an object of any of them.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use super::{
    ComputeClass, CsiDriver, CsiNode, CsiStorageCapacity, Digest, HorizontalPodAutoscaler, LimitRange, MachineGroup,
    Namespace, Node, NodeOverlay, NodePool, ObjectMeta, PersistentVolume, PersistentVolumeClaim, Pod,
    PodDisruptionBudget, PriorityClass, ResourceQuota, RuntimeClass, Service, StatusConfigMap, StorageClass, Str,
    VolumeAttachment, Workload,
};

/// Declares [`Kind`] and [`Object`] from one table: variant, type, kind, group, versions, plural, namespaced.
macro_rules! kinds {
    ($($variant:ident($type:ty) $name:literal $group:literal $versions:tt $plural:literal $namespaced:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $($variant,)+
        }

        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(untagged)]
        pub enum Object {
            $($variant(Box<$type>),)+
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)+ }
            }

            pub fn group(self) -> &'static str {
                match self { $(Self::$variant => $group,)+ }
            }

            /// The versions that podfit can read, the preferred one first.
            pub fn versions(self) -> &'static [&'static str] {
                match self { $(Self::$variant => &$versions,)+ }
            }

            pub fn plural(self) -> &'static str {
                match self { $(Self::$variant => $plural,)+ }
            }

            pub fn namespaced(self) -> bool {
                match self { $(Self::$variant => $namespaced,)+ }
            }
        }

        impl Object {
            fn fields<'de, D: Deserializer<'de>>(kind: Kind, deserializer: D) -> Result<Self, D::Error> {
                match kind { $(Kind::$variant => Deserialize::deserialize(deserializer).map(Self::$variant),)+ }
            }

            pub fn kind(&self) -> Kind {
                match self { $(Self::$variant(_) => Kind::$variant,)+ }
            }

            pub fn meta(&self) -> &ObjectMeta {
                match self { $(Self::$variant(object) => &object.metadata,)+ }
            }

            pub fn meta_mut(&mut self) -> &mut ObjectMeta {
                match self { $(Self::$variant(object) => &mut object.metadata,)+ }
            }
        }
    };
}

kinds! {
    Namespace(Namespace) "Namespace" "" ["v1"] "namespaces" false,
    PriorityClass(PriorityClass) "PriorityClass" "scheduling.k8s.io" ["v1"] "priorityclasses" false,
    RuntimeClass(RuntimeClass) "RuntimeClass" "node.k8s.io" ["v1"] "runtimeclasses" false,
    Node(Node) "Node" "" ["v1"] "nodes" false,
    Pod(Pod) "Pod" "" ["v1"] "pods" true,
    LimitRange(LimitRange) "LimitRange" "" ["v1"] "limitranges" true,
    ResourceQuota(ResourceQuota) "ResourceQuota" "" ["v1"] "resourcequotas" true,
    Service(Service) "Service" "" ["v1"] "services" true,
    PodDisruptionBudget(PodDisruptionBudget) "PodDisruptionBudget" "policy" ["v1"] "poddisruptionbudgets" true,
    PersistentVolumeClaim(PersistentVolumeClaim) "PersistentVolumeClaim" "" ["v1"] "persistentvolumeclaims" true,
    PersistentVolume(PersistentVolume) "PersistentVolume" "" ["v1"] "persistentvolumes" false,
    StorageClass(StorageClass) "StorageClass" "storage.k8s.io" ["v1"] "storageclasses" false,
    CsiDriver(CsiDriver) "CSIDriver" "storage.k8s.io" ["v1"] "csidrivers" false,
    CsiNode(CsiNode) "CSINode" "storage.k8s.io" ["v1"] "csinodes" false,
    CsiStorageCapacity(CsiStorageCapacity) "CSIStorageCapacity" "storage.k8s.io" ["v1"] "csistoragecapacities" true,
    VolumeAttachment(VolumeAttachment) "VolumeAttachment" "storage.k8s.io" ["v1"] "volumeattachments" false,
    Deployment(Workload) "Deployment" "apps" ["v1"] "deployments" true,
    ReplicaSet(Workload) "ReplicaSet" "apps" ["v1"] "replicasets" true,
    StatefulSet(Workload) "StatefulSet" "apps" ["v1"] "statefulsets" true,
    DaemonSet(Workload) "DaemonSet" "apps" ["v1"] "daemonsets" true,
    ReplicationController(Workload) "ReplicationController" "" ["v1"] "replicationcontrollers" true,
    Job(Workload) "Job" "batch" ["v1"] "jobs" true,
    CronJob(Workload) "CronJob" "batch" ["v1"] "cronjobs" true,
    HorizontalPodAutoscaler(HorizontalPodAutoscaler) "HorizontalPodAutoscaler" "autoscaling" ["v2"] "horizontalpodautoscalers" true,
    StatusConfigMap(StatusConfigMap) "ConfigMap" "" ["v1"] "configmaps" true,
    NodePool(NodePool) "NodePool" "karpenter.sh" ["v1", "v1beta1"] "nodepools" false,
    NodeOverlay(NodeOverlay) "NodeOverlay" "karpenter.sh" ["v1alpha1"] "nodeoverlays" false,
    ComputeClass(ComputeClass) "ComputeClass" "cloud.google.com" ["v1"] "computeclasses" false,
    MachineDeployment(MachineGroup) "MachineDeployment" "cluster.x-k8s.io" ["v1beta2", "v1beta1"] "machinedeployments" true,
    MachineSet(MachineGroup) "MachineSet" "cluster.x-k8s.io" ["v1beta2", "v1beta1"] "machinesets" true,
    MachinePool(MachineGroup) "MachinePool" "cluster.x-k8s.io" ["v1beta2", "v1beta1"] "machinepools" true,
}

/// A type that stands for exactly one kind, so that the cluster can be asked for it by type.
pub trait Stored {
    const KIND: Kind;

    fn from_object(object: &Object) -> Option<&Self>;
}

macro_rules! stored {
    ($($type:ident)+) => {$(
        impl Stored for $type {
            const KIND: Kind = Kind::$type;

            fn from_object(object: &Object) -> Option<&Self> {
                if let Object::$type(inner) = object { Some(inner) } else { None }
            }
        }
    )+};
}

stored! {
    Namespace PriorityClass RuntimeClass LimitRange ResourceQuota Service PodDisruptionBudget PersistentVolumeClaim PersistentVolume StorageClass CsiDriver
    CsiNode CsiStorageCapacity VolumeAttachment HorizontalPodAutoscaler StatusConfigMap NodePool NodeOverlay ComputeClass
}

impl Kind {
    pub const WORKLOADS: [Self; 7] = [
        Self::Deployment,
        Self::ReplicaSet,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::ReplicationController,
        Self::Job,
        Self::CronJob,
    ];
    pub const MACHINE_GROUPS: [Self; 3] = [Self::MachineDeployment, Self::MachineSet, Self::MachinePool];

    /// The kind of an object, whichever version of its group it is written in.
    pub fn of(api_version: &str, name: &str) -> Option<Self> {
        let group = api_group(api_version);
        Self::ALL.iter().copied().find(|kind| kind.name() == name && kind.group() == group)
    }

    /// The kind that was meant by a type that Kubernetes does not serve: a slip in its name, or a wrong or old group.
    pub fn meant(api_version: &str, name: &str) -> Option<Self> {
        if let Some(kind) = Self::of(api_version, name) {
            let holds_pods = kind == Self::Pod || Self::WORKLOADS.contains(&kind);
            return (holds_pods && api_version != kind.api_version()).then_some(kind);
        }
        // The group of a custom resource has a dot, and may reuse any kind's name.
        let group = api_group(api_version);
        let candidates = Self::ALL.iter().copied().filter(|kind| !group.contains('.') || kind.group() == group);
        candidates.filter(|kind| !kind.is_custom()).find(|kind| {
            let slips = if kind.name().len() < 8 { 1 } else { 2 };
            name.len().abs_diff(kind.name().len()) <= slips
                && strsim::osa_distance(&name.to_lowercase(), &kind.name().to_lowercase()) <= slips
        })
    }

    pub fn api_version(self) -> String {
        match self.group() {
            "" => self.versions()[0].to_owned(),
            group => format!("{group}/{}", self.versions()[0]),
        }
    }

    /// Whether it comes from a CRD, which a cluster may lack.
    pub fn is_custom(self) -> bool {
        matches!(self, Self::NodePool | Self::NodeOverlay | Self::ComputeClass) || Self::MACHINE_GROUPS.contains(&self)
    }

    /// Whether an autoscaler shows through it which nodes it could add.
    pub fn describes_pools(self) -> bool {
        self.is_custom() || self == Self::StatusConfigMap
    }

    /// Whether one object of it can be all that stands between a pod and `never`. While one cannot be read, the whole
    /// kind counts as unknown.
    pub fn offers_nodes(self) -> bool {
        self == Self::Node || self.describes_pools()
    }

    /// The name of the only objects of this kind that matter, in whichever namespace.
    pub fn only_name(self) -> Option<&'static str> {
        (self == Self::StatusConfigMap).then_some("cluster-autoscaler-status")
    }
}

/// `apps` for `apps/v1`, and nothing for `v1`.
pub fn api_group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The identity of an object. The namespace of a cluster-scoped one is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    pub namespace: Str,
    pub name: Str,
}

impl Object {
    /// Reads an object of the cluster. One without a namespace is in `default`.
    pub fn read<'de, D: Deserializer<'de>>(kind: Kind, deserializer: D) -> Result<Self, D::Error> {
        if Kind::WORKLOADS.contains(&kind) {
            Self::read_in(kind, &Value::deserialize(deserializer)?, "default").map_err(de::Error::custom)
        } else {
            Ok(Self::fields(kind, deserializer)?.placed("default"))
        }
    }

    /// Reads an object that is in `namespace` unless it names another.
    pub fn read_in(kind: Kind, value: &Value, namespace: &str) -> Result<Self, serde_json::Error> {
        let mut object = Self::fields(kind, value)?.placed(namespace);
        if let Some(workload) = object.workload_mut() {
            (workload.digest, workload.last_applied) = (Digest::within(value), Digest::last_applied(value));
        }
        Ok(object)
    }

    /// The field at which reading `value` fails. Tracking that is slow, so it is done only after a failure.
    pub fn fault_path(kind: Kind, value: &Value) -> serde_path_to_error::Path {
        let mut track = serde_path_to_error::Track::new();
        _ = Self::fields(kind, serde_path_to_error::Deserializer::new(value, &mut track));
        track.path()
    }

    fn placed(mut self, namespace: &str) -> Self {
        let (kind, meta) = (self.kind(), self.meta_mut());
        if !kind.namespaced() {
            meta.namespace = Str::default();
        } else if meta.namespace.is_empty() {
            meta.namespace = namespace.into();
        }
        // Only a claim's uid is ever compared, and only classes are ordered by age.
        if kind != Kind::PersistentVolumeClaim {
            meta.uid = Str::default();
        }
        if kind != Kind::StorageClass {
            meta.creation_timestamp = None;
        }
        self
    }

    pub fn key(&self) -> Key {
        Key { kind: self.kind(), namespace: self.meta().namespace.clone(), name: self.meta().name.clone() }
    }

    pub fn workload(&self) -> Option<&Workload> {
        match self {
            Self::Deployment(workload)
            | Self::ReplicaSet(workload)
            | Self::StatefulSet(workload)
            | Self::DaemonSet(workload)
            | Self::ReplicationController(workload)
            | Self::Job(workload)
            | Self::CronJob(workload) => Some(workload),
            _ => None,
        }
    }

    pub fn workload_mut(&mut self) -> Option<&mut Workload> {
        match self {
            Self::Deployment(workload)
            | Self::ReplicaSet(workload)
            | Self::StatefulSet(workload)
            | Self::DaemonSet(workload)
            | Self::ReplicationController(workload)
            | Self::Job(workload)
            | Self::CronJob(workload) => Some(workload),
            _ => None,
        }
    }

    pub fn machine_group(&self) -> Option<&MachineGroup> {
        match self {
            Self::MachineDeployment(group) | Self::MachineSet(group) | Self::MachinePool(group) => Some(group),
            _ => None,
        }
    }

    /// The object as a manifest, with only the fields that podfit reads.
    pub fn to_value(&self) -> Result<Value, serde_json::Error> {
        let mut value = serde_json::to_value(self)?;
        value["apiVersion"] = self.kind().api_version().into();
        value["kind"] = self.kind().name().into();
        Ok(value)
    }
}

/// Reduces an object to what scheduling reads: what a snapshot stores.
pub fn trim(kind: Kind, value: Value) -> Result<Value, serde_json::Error> {
    Object::fields(kind, &value)?.placed("default").to_value()
}

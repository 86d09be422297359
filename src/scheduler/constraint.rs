//! The reasons for which a node, or the whole pod, can be turned down. They are data until something words them.

use super::Fault;
use crate::api::Str;
use crate::cluster::NodeSet;

/// One thing that a node must satisfy. A number is the index of the volume, spread constraint or term in the pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Constraint {
    /// The pod names its node.
    NodeName,
    /// The kubelet's check of the operating system.
    Os,
    Cordon,
    Taints,
    /// `nodeSelector` and required node affinity together.
    NodeAffinity,
    Ports,
    /// Free room for a request, or for one more of `pods`.
    Resource(Str),
    Disks,
    /// A `ReadWriteOncePod` claim.
    ClaimInUse(usize),
    AttachLimit,
    /// The node affinity of a bound volume.
    VolumeAffinity(usize),
    /// A volume must exist there or be provisioned there.
    VolumeBinding(usize),
    VolumeCapacity(usize),
    VolumeZone(usize),
    SpreadKey(usize),
    Skew(usize),
    /// All required pod affinity terms, which one pod must match together.
    Affinity,
    AntiAffinity(usize),
    /// The required anti-affinity of the pods that run.
    Repelled,
    /// The node would do, but for the pods that it has been promised to.
    Nominated,
    /// The overlay lets no new pod there.
    Closed,
}

/// A constraint, and the nodes that it alone would let through.
#[derive(Clone, Debug)]
pub struct FilterResult {
    pub constraint: Constraint,
    pub passing: NodeSet,
}

/// Why the scheduler gives up before it looks at any node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rejection {
    /// Every node affinity term names nodes, and asks for two different names at once.
    NamesConflict,
    /// `index` is that of the volume in the pod.
    Volume { index: usize, claim: Str, fault: Fault },
}

//! kube-scheduler's default profile: which nodes can take a pod, which is best, and whom it would evict.
//!
//! A [`SchedulingCycle`] holds one pod against the cluster. Its filters and scores are built from the index, and then
//! follow each pod that is placed or evicted, so replicas, nominated pods and preemption share one code path.

mod blocking_pods;
mod constraint;
mod cycle;
mod domain_counts;
mod message;
mod overlay;
mod pending_pod;
mod plugins;
mod pod_context;
mod preemption;
mod scores;
#[cfg(test)]
mod tests;
mod trial;
mod volumes;

pub use constraint::{Constraint, FilterResult, Rejection};
pub use cycle::SchedulingCycle;
pub use overlay::{Overlay, PodOnNode};
pub use pending_pod::PendingPod;
pub use plugins::Skew;
pub use preemption::{ENOUGH_CANDIDATES, Preemption};
pub use scores::Score;
pub use volumes::{ClaimState, Fault, Migration, Mount, zone_rules};

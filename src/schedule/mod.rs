//! kube-scheduler's default profile: which nodes can take a pod, which is best, and whom it would evict.
//!
//! A [`Probe`] holds one pod against the cluster. Its filters and scores are built from the index, and then
//! follow each pod that is placed or evicted, so replicas, nominated pods and preemption share one code path.

mod constraint;
mod culprits;
mod filters;
mod incoming;
mod message;
mod overlay;
mod preemption;
mod probe;
mod scene;
mod scores;
mod tally;
#[cfg(test)]
mod tests;
mod trial;
mod volumes;

pub use constraint::{Constraint, Rejection, Sieve};
pub use filters::Skew;
pub use incoming::Incoming;
pub use overlay::{Overlay, Tenant};
pub use preemption::{ENOUGH_CANDIDATES, Preemption};
pub use probe::Probe;
pub use scores::Score;
pub use volumes::{ClaimState, Fault, Migration, Mount, zone_rules};

//! From an object to its pod sets: the pods that its controller would make, and those that it already has.

mod kinds;
mod pod_set;
mod pods;
pub mod reading;
mod running;
mod subject;
mod undescribed;

pub use kinds::Controller;
pub use pod_set::PodSet;
pub use pods::pin;
pub use running::{OwnedPod, Provenance, Running};
pub use subject::Subject;

//! Gives each Pod or workload its verdict, with findings that explain it and fixes that were checked.

pub mod fixes;
#[cfg(test)]
mod fixture;
mod judge;
mod judgement;
pub mod pod;
mod release;
mod replicas;
#[cfg(test)]
mod tests;
mod update;

pub use judge::Judge;
pub use judgement::{Capacity, Judgement, NodeOutcome, NodeReport, NodeRow, Replicas};
#[cfg(feature = "bench")]
pub use pod::Case;

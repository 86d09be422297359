//! Gives each Pod or workload its verdict, with findings that explain it and fixes that were checked.

mod fixes;
mod judgement;
mod pod;

pub use judgement::{Capacity, Judgement, NodeReport, NodeRow, Outcome, Replicas};

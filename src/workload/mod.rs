//! The workload layer.

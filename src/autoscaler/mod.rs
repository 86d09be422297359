//! The autoscaler layer.

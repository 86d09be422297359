//! The snapshot layer.

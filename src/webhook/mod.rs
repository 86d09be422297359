//! The webhook layer.

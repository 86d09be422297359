//! The schedule layer.

//! The quantity layer.

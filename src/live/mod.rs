//! The live layer.

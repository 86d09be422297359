//! The tls layer.

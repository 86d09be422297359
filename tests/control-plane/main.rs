//! podfit against a real control plane on loopback.

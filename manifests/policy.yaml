# The webhook's policy. docs/policy.md describes every key.
# "warn" turns each denial into a warning; "off" admits everything in silence.
mode: enforce

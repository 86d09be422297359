- id: podfit
  name: podfit
  description: Checks that the changed Kubernetes manifests can be scheduled.
  language: rust
  # The changed files are no whole release, and may hold no manifest at all.
  entry: podfit lint --independent --allow-empty --quiet
  files: \.(ya?ml|json)$
  exclude: (^|/)templates/
  require_serial: true

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - namespace.yaml
  - rbac.yaml
  - secret.yaml
  - state.yaml
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - webhook.yaml

configMapGenerator:
  - name: podfit-policy
    namespace: podfit
    files: [policy.yaml]
    options:
      # podfit reloads the policy, so a change needs no rollout.
      disableNameSuffixHash: true

labels:
  - pairs:
      app.kubernetes.io/name: podfit
      app.kubernetes.io/instance: podfit

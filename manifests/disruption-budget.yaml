apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podfit
  namespace: podfit
spec:
  maxUnavailable: 1
  # A broken podfit must not hold up a node drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: podfit
      app.kubernetes.io/instance: podfit

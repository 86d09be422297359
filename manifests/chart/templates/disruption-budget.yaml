apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "podfit.metadata" (list . "") }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "podfit.labels" . | nindent 6 }}

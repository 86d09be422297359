apiVersion: v1
kind: ConfigMap
{{ include "podfit.metadata" (list . "-policy") }}
data:
  policy.yaml: |
    {{- toYaml .Values.policy | nindent 4 }}

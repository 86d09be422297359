# podfit fills this with what it remembers of pools. It has no data, so that an upgrade leaves that alone.
apiVersion: v1
kind: ConfigMap
{{ include "podfit.metadata" (list . "-state") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "podfit.metadata" (list . "-state") }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ .Release.Name }}-state]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "podfit.metadata" (list . "-state") }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ .Release.Name }}-state
subjects:
  - kind: ServiceAccount
    name: {{ .Release.Name }}
    namespace: {{ .Release.Namespace | quote }}

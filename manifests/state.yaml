# The replicas keep here what they remember of nodes and pools that have gone. It is shipped with no
# data, so that applying it again leaves theirs alone.
apiVersion: v1
kind: ConfigMap
metadata:
  name: podfit-state
  namespace: podfit
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podfit-state
  namespace: podfit
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [podfit-state]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podfit-state
  namespace: podfit
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: podfit-state
subjects:
  - kind: ServiceAccount
    name: podfit
    namespace: podfit

# podfit fills this with its certificate. It is shipped empty because RBAC can limit a change to one
# name, but not a creation.
apiVersion: v1
kind: Secret
metadata:
  name: podfit-tls
  namespace: podfit
type: Opaque

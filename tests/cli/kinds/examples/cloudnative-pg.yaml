apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: cluster, annotations: {example.com/pods: "3"}}
spec:
  instances: 3
  storage: {size: 1Gi}
  walStorage: {size: 1Gi}
  resources: {requests: {cpu: 1}}
  affinity: {nodeSelector: {disk: ssd}}
---
apiVersion: postgresql.cnpg.io/v1
kind: Pooler
metadata: {name: pooler, annotations: {example.com/pods: "2"}}
spec:
  instances: 2
  template: {spec: {containers: [], nodeSelector: {disk: ssd}}}

# More objects for cluster.yaml: workloads that run there, each with a trouble that `why` or `audit` finds.
# api has a replica that finds no room.
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: store}
spec:
  replicas: 3
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      nodeSelector: {disktype: ssd}
      containers:
        - {name: api, image: api, resources: {requests: {cpu: 1500m, memory: 1Gi}}}
---
# search selects a label that its node no longer has.
apiVersion: apps/v1
kind: Deployment
metadata: {name: search, namespace: store}
spec:
  selector: {matchLabels: {app: search}}
  template:
    metadata: {labels: {app: search}}
    spec:
      nodeSelector: {disktype: nvme}
      containers:
        - {name: search, image: search, resources: {requests: {cpu: 500m, memory: 2Gi}}}
---
# edge has a pod on every general node, and so no node for the first pod of its next rollout.
apiVersion: apps/v1
kind: Deployment
metadata: {name: edge, namespace: gateway}
spec:
  replicas: 3
  selector: {matchLabels: {app: edge}}
  template:
    metadata: {labels: {app: edge}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: edge}}}
      containers:
        - {name: edge, image: edge, resources: {requests: {cpu: 100m, memory: 128Mi}}}
---
apiVersion: v1
kind: List
items:
  - &api-pod
    apiVersion: v1
    kind: Pod
    metadata: &api-meta
      name: api-7d9f-zq4mx
      namespace: store
      labels: {app: api, pod-template-hash: 7d9f}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-7d9f, controller: true}]
    spec: &api
      nodeSelector: {disktype: ssd}
      containers:
        - {name: api, image: api, resources: {requests: {cpu: 1500m, memory: 1Gi}}}
  - {<<: *api-pod, metadata: {<<: *api-meta, name: api-7d9f-b2xkd}, spec: {<<: *api, nodeName: general-1}}
  - {<<: *api-pod, metadata: {<<: *api-meta, name: api-7d9f-m8wtc}, spec: {<<: *api, nodeName: general-2}}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: search-5c6b-h7vrn
      namespace: store
      labels: {app: search, pod-template-hash: 5c6b}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: search-5c6b, controller: true}]
    spec:
      nodeName: general-3
      nodeSelector: {disktype: nvme}
      containers:
        - {name: search, image: search, resources: {requests: {cpu: 500m, memory: 2Gi}}}
  - &edge-pod
    apiVersion: v1
    kind: Pod
    metadata: &edge-meta
      name: edge-84fd-c5njp
      namespace: gateway
      labels: {app: edge, pod-template-hash: 84fd}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: edge-84fd, controller: true}]
    spec: &edge
      nodeName: general-1
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: edge}}}
      containers:
        - {name: edge, image: edge, resources: {requests: {cpu: 100m, memory: 128Mi}}}
  - {<<: *edge-pod, metadata: {<<: *edge-meta, name: edge-84fd-k9dws}, spec: {<<: *edge, nodeName: general-2}}
  - {<<: *edge-pod, metadata: {<<: *edge-meta, name: edge-84fd-t2lqg}, spec: {<<: *edge, nodeName: general-3}}

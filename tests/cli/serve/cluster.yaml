apiVersion: v1
kind: Node
metadata:
  name: general-1
  labels: {kubernetes.io/hostname: general-1, disktype: ssd}
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "110"}
---
apiVersion: v1
kind: Pod
metadata: {name: tenant, namespace: shop}
spec:
  nodeName: general-1
  containers:
    - name: app
      image: app
      resources:
        requests: {cpu: "2", memory: 4Gi}
---
apiVersion: v1
kind: Namespace
metadata:
  name: trial
  labels: {podfit/mode: warn}

# Three general nodes in three zones, a tainted GPU node, and the pods that run on them.
# For a real cluster, `podfit snapshot -o cluster.json` writes such a file.
apiVersion: v1
kind: Node
metadata:
  name: general-1
  labels:
    kubernetes.io/hostname: general-1
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    node.kubernetes.io/instance-type: m6i.xlarge
    topology.kubernetes.io/zone: eu-west-1a
    pool: general
    disktype: ssd
status:
  allocatable: {cpu: 3920m, memory: 14800Mi, ephemeral-storage: 70Gi, pods: 58}
---
apiVersion: v1
kind: Node
metadata:
  name: general-2
  labels:
    kubernetes.io/hostname: general-2
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    node.kubernetes.io/instance-type: m6i.xlarge
    topology.kubernetes.io/zone: eu-west-1b
    pool: general
    disktype: ssd
status:
  allocatable: {cpu: 3920m, memory: 14800Mi, ephemeral-storage: 70Gi, pods: 58}
---
apiVersion: v1
kind: Node
metadata:
  name: general-3
  labels:
    kubernetes.io/hostname: general-3
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    node.kubernetes.io/instance-type: m6i.xlarge
    topology.kubernetes.io/zone: eu-west-1c
    pool: general
    disktype: standard
status:
  allocatable: {cpu: 3920m, memory: 14800Mi, ephemeral-storage: 70Gi, pods: 58}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-1
  labels:
    kubernetes.io/hostname: gpu-1
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    node.kubernetes.io/instance-type: g5.2xlarge
    topology.kubernetes.io/zone: eu-west-1a
    pool: gpu
spec:
  taints:
    - {key: dedicated, value: gpu, effect: NoSchedule}
status:
  allocatable: {cpu: 7910m, memory: 30Gi, ephemeral-storage: 70Gi, pods: 58, nvidia.com/gpu: 1}
---
apiVersion: v1
kind: Pod
metadata: {name: coredns-1, namespace: kube-system, labels: {app: coredns}}
spec:
  nodeName: general-1
  containers:
    - name: coredns
      image: registry.k8s.io/coredns/coredns:v1.12.1
      resources:
        requests: {cpu: 100m, memory: 70Mi}
---
apiVersion: v1
kind: Pod
metadata: {name: prometheus-0, namespace: monitoring, labels: {app: prometheus}}
spec:
  nodeName: general-1
  containers:
    - name: prometheus
      image: quay.io/prometheus/prometheus:v3.5.0
      resources:
        requests: {cpu: 1, memory: 6Gi}
---
apiVersion: v1
kind: Pod
metadata: {name: postgres-0, namespace: data, labels: {app: postgres}}
spec:
  nodeName: general-2
  containers:
    - name: postgres
      image: postgres:17
      resources:
        requests: {cpu: 2, memory: 8Gi}
---
apiVersion: v1
kind: Pod
metadata: {name: kafka-0, namespace: data, labels: {app: kafka}}
spec:
  nodeName: general-3
  containers:
    - name: kafka
      image: apache/kafka:4.0.0
      resources:
        requests: {cpu: 1, memory: 4Gi}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: gp3
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer

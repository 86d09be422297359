# A cluster that grows: a NodePool of Karpenter with its class, and a managed node group that is at zero.
apiVersion: v1
kind: Node
metadata:
  name: ip-10-0-0-20
  labels:
    karpenter.sh/nodepool: general
    kubernetes.io/arch: amd64
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: m6i.2xlarge
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1a
status:
  allocatable: {cpu: 7910m, memory: 29Gi, pods: 58, ephemeral-storage: 71Gi}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [c6i, m6i]}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  amiSelectorTerms: [{alias: al2023@latest}]
  blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 80Gi}}]
status:
  subnets: [{zone: eu-west-1a}, {zone: eu-west-1b}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-autoscaler-status, namespace: kube-system}
data:
  status: |
    autoscalerStatus: Running
    nodeGroups:
      - name: eks-gpu-1cc3a6f4-9d0e-52b7-6c1d-0e8a7b5f4d21
        health: {status: Healthy, cloudProviderTarget: 0, minSize: 0, maxSize: 4}

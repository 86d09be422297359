apiVersion: v1
kind: List
items:
  - &node
    apiVersion: v1
    kind: Node
    metadata: {name: a, labels: {kubernetes.io/hostname: a, topology.kubernetes.io/zone: east, disk: ssd}}
    status: {allocatable: {cpu: 16, memory: 64Gi, pods: 110}}
  - <<: *node
    metadata: {name: b, labels: {kubernetes.io/hostname: b, topology.kubernetes.io/zone: west, disk: ssd}}
  - apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
    provisioner: disks.example.com
    volumeBindingMode: WaitForFirstConsumer
  - apiVersion: serving.kserve.io/v1alpha1
    kind: ClusterServingRuntime
    metadata: {name: sklearn}
    spec:
      supportedModelFormats: [{name: sklearn, autoSelect: true}]
      containers: [{name: kserve-container, resources: {requests: {cpu: 1}}}]
  - apiVersion: trainer.kubeflow.org/v1alpha1
    kind: ClusterTrainingRuntime
    metadata: {name: torch}
    spec:
      mlPolicy: {numNodes: 1}
      template:
        spec:
          replicatedJobs:
            - name: node
              template:
                metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}
                spec: {template: {spec: {containers: [{name: node, resources: {requests: {memory: 1Gi}}}]}}}

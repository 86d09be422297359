apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: trainjob, annotations: {example.com/pods: "3"}}
spec:
  runtimeRef: {name: torch}
  trainer: {numNodes: 3, resourcesPerNode: {requests: {cpu: 1}}}
  runtimePatches:
    - manager: example.com/admin
      trainingRuntimeSpec:
        template:
          spec:
            replicatedJobs: [{name: node, template: {spec: {template: {spec: {nodeSelector: {disk: ssd}}}}}}]

apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: jobset, annotations: {example.com/pods: "7"}}
spec:
  replicatedJobs:
    - name: driver
      template:
        spec:
          template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
    - name: workers
      replicas: 2
      template:
        spec:
          parallelism: 4
          completions: 3
          template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}

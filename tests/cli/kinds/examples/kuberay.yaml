apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: raycluster, annotations: {example.com/pods: "5"}}
spec:
  enableInTreeAutoscaling: true
  headGroupSpec:
    template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
  workerGroupSpecs:
    - groupName: small
      replicas: 1
      minReplicas: 2
      numOfHosts: 2
      template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
    - groupName: idle
      replicas: 3
      suspend: true
      template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: rayjob, annotations: {example.com/pods: "6"}}
spec:
  rayClusterSpec:
    enableInTreeAutoscaling: true
    headGroupSpec:
      template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
    workerGroupSpecs:
      - groupName: small
        replicas: 1
        minReplicas: 2
        numOfHosts: 2
        template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
      - groupName: idle
        replicas: 3
        suspend: true
        template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
---
apiVersion: ray.io/v1
kind: RayCronJob
metadata: {name: raycronjob, annotations: {example.com/pods: "5"}}
spec:
  jobTemplate:
    submissionMode: HTTPMode
    rayClusterSpec:
      enableInTreeAutoscaling: true
      headGroupSpec:
        template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
      workerGroupSpecs:
        - groupName: small
          replicas: 1
          minReplicas: 2
          numOfHosts: 2
          template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
        - groupName: idle
          replicas: 3
          suspend: true
          template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
---
apiVersion: ray.io/v1
kind: RayService
metadata: {name: rayservice, annotations: {example.com/pods: "5"}}
spec:
  rayClusterConfig:
    enableInTreeAutoscaling: true
    headGroupSpec:
      template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
    workerGroupSpecs:
      - groupName: small
        replicas: 1
        minReplicas: 2
        numOfHosts: 2
        template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
      - groupName: idle
        replicas: 3
        suspend: true
        template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}

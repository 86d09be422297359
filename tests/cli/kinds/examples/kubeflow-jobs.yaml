apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: pytorchjob, annotations: {example.com/pods: "3"}}
spec:
  pytorchReplicaSpecs:
    Master:
      template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
    Worker:
      replicas: 2
      template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
---
apiVersion: kubeflow.org/v1
kind: TFJob
metadata: {name: tfjob, annotations: {example.com/pods: "3"}}
spec:
  tfReplicaSpecs:
    Master:
      template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
    Worker:
      replicas: 2
      template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
---
apiVersion: kubeflow.org/v1
kind: XGBoostJob
metadata: {name: xgboostjob, annotations: {example.com/pods: "3"}}
spec:
  xgbReplicaSpecs:
    Master:
      template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
    Worker:
      replicas: 2
      template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
---
apiVersion: kubeflow.org/v1
kind: PaddleJob
metadata: {name: paddlejob, annotations: {example.com/pods: "3"}}
spec:
  paddleReplicaSpecs:
    Master:
      template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
    Worker:
      replicas: 2
      template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
---
apiVersion: kubeflow.org/v1
kind: JAXJob
metadata: {name: jaxjob, annotations: {example.com/pods: "3"}}
spec:
  jaxReplicaSpecs:
    Master:
      template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
    Worker:
      replicas: 2
      template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
---
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: mpijob, annotations: {example.com/pods: "1"}}
spec:
  mpiReplicaSpecs:
    Launcher:
      template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
    Worker:
      template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}

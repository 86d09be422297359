apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata: {name: inferenceservice, annotations: {example.com/pods: "3"}}
spec:
  predictor:
    minReplicas: 2
    nodeSelector: {disk: ssd}
    sklearn: {storageUri: s3://models/iris}
  transformer:
    minReplicas: 0
    containers: [{name: main, resources: {requests: {cpu: 1}}}]
---
apiVersion: serving.kserve.io/v1alpha2
kind: LLMInferenceService
metadata: {name: llminferenceservice, annotations: {example.com/pods: "3"}}
spec:
  replicas: 2
  template: {nodeSelector: {disk: ssd}}
  prefill: {}

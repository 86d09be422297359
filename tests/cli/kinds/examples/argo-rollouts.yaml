apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: rollout, annotations: {example.com/pods: "2"}}
spec:
  replicas: 2
  template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}

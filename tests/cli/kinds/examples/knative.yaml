apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: service, annotations: {example.com/pods: "2"}}
spec:
  template:
    metadata: {annotations: {autoscaling.knative.dev/min-scale: "2"}}
    spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}

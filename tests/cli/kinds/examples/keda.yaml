apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata: {name: scaledjob, annotations: {example.com/pods: "2"}}
spec:
  jobTargetRef:
    parallelism: 2
    template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}

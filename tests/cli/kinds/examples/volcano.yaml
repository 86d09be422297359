apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job, annotations: {example.com/pods: "3"}}
spec:
  tasks:
    - name: ps
      replicas: 1
      template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
    - name: worker
      replicas: 2
      template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: CronJob
metadata: {name: cronjob, annotations: {example.com/pods: "3"}}
spec:
  jobTemplate:
    spec:
      tasks:
        - name: ps
          replicas: 1
          template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
        - name: worker
          replicas: 2
          template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}

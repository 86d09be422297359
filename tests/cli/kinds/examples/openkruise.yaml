apiVersion: apps.kruise.io/v1alpha1
kind: CloneSet
metadata: {name: cloneset, annotations: {example.com/pods: "3"}}
spec:
  replicas: 3
  template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
---
apiVersion: apps.kruise.io/v1beta1
kind: StatefulSet
metadata: {name: statefulset, annotations: {example.com/pods: "3"}}
spec:
  replicas: 3
  template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
  volumeClaimTemplates:
    - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
apiVersion: apps.kruise.io/v1alpha1
kind: DaemonSet
metadata: {name: daemonset, annotations: {example.com/pods: "2"}}
spec:
  template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
---
apiVersion: apps.kruise.io/v1alpha1
kind: BroadcastJob
metadata: {name: broadcastjob, annotations: {example.com/pods: "2"}}
spec:
  template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}

apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata: {name: prometheus, annotations: {example.com/pods: "4"}}
spec:
  replicas: 2
  shards: 2
  nodeSelector: {disk: ssd}
  storage: {volumeClaimTemplate: {spec: {resources: {requests: {storage: 1Gi}}}}}
---
apiVersion: monitoring.coreos.com/v1alpha1
kind: PrometheusAgent
metadata: {name: prometheusagent, annotations: {example.com/pods: "1"}}
spec:
  nodeSelector: {disk: ssd}
---
apiVersion: monitoring.coreos.com/v1
kind: Alertmanager
metadata: {name: alertmanager, annotations: {example.com/pods: "3"}}
spec:
  replicas: 3
  nodeSelector: {disk: ssd}
---
apiVersion: monitoring.coreos.com/v1
kind: ThanosRuler
metadata: {name: thanosruler, annotations: {example.com/pods: "1"}}
spec:
  nodeSelector: {disk: ssd}

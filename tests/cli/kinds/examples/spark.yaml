apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata: {name: sparkapplication, annotations: {example.com/pods: "3"}}
spec:
  type: Python
  driver: {cores: 1, memory: 512m}
  executor: {instances: 2, memory: 4g, nodeSelector: {disk: ssd}}
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: ScheduledSparkApplication
metadata: {name: scheduledsparkapplication, annotations: {example.com/pods: "3"}}
spec:
  template:
    type: Python
    driver: {cores: 1, memory: 512m}
    executor: {instances: 2, memory: 4g, nodeSelector: {disk: ssd}}

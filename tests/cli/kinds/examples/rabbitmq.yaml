apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata: {name: rabbitmqcluster, annotations: {example.com/pods: "3"}}
spec:
  replicas: 3
  override: {statefulSet: {spec: {template: {spec: {containers: [], nodeSelector: {disk: ssd}}}}}}

apiVersion: elasticsearch.k8s.elastic.co/v1
kind: Elasticsearch
metadata: {name: elasticsearch, annotations: {example.com/pods: "5"}}
spec:
  nodeSets:
    - {name: masters, count: 3}
    - {name: data, count: 2, zoneAwareness: {}, podTemplate: {spec: {nodeSelector: {disk: ssd}}}}
---
apiVersion: kibana.k8s.elastic.co/v1
kind: Kibana
metadata: {name: kibana, annotations: {example.com/pods: "1"}}
spec:
  count: 1
  podTemplate: {spec: {nodeSelector: {disk: ssd}}}
---
apiVersion: apm.k8s.elastic.co/v1
kind: ApmServer
metadata: {name: apmserver, annotations: {example.com/pods: "2"}}
spec:
  count: 2
  podTemplate: {spec: {nodeSelector: {disk: ssd}}}
---
apiVersion: logstash.k8s.elastic.co/v1alpha1
kind: Logstash
metadata: {name: logstash, annotations: {example.com/pods: "2"}}
spec:
  count: 2
  podTemplate: {spec: {nodeSelector: {disk: ssd}}}
---
apiVersion: beat.k8s.elastic.co/v1beta1
kind: Beat
metadata: {name: beat, annotations: {example.com/pods: "2"}}
spec:
  type: filebeat
  daemonSet: {podTemplate: {spec: {nodeSelector: {disk: ssd}}}}
---
apiVersion: agent.k8s.elastic.co/v1alpha1
kind: Agent
metadata: {name: agent, annotations: {example.com/pods: "1"}}
spec:
  deployment: {podTemplate: {spec: {nodeSelector: {disk: ssd}}}}
